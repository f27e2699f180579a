#pragma once

#include <string>

#include "rdma_info/diagnosis.hpp"
#include "rdma_info/survey.hpp"

namespace programs {

/// One object, on one line.
std::string to_json(const Survey& survey, const Diagnosis& diagnosis);

}  // namespace programs
