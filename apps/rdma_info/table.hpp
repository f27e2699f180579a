#pragma once

#include <string>

#include "rdma_info/diagnosis.hpp"
#include "rdma_info/survey.hpp"

namespace programs {

/// For people: each device, then the findings, then the verdict.
std::string to_table(const Survey& survey, const Diagnosis& diagnosis);

}  // namespace programs
