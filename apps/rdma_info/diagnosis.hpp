#pragma once

#include <string>
#include <vector>

#include "rdma_info/survey.hpp"

namespace programs {

/// Something that is wrong, and what to do about it.
struct Finding {
  std::string code;  ///< For scripts; it never changes.
  std::string problem;
  std::string cure;
  bool blocks = true;  ///< Whether it rules out the device, or the machine, that it is about.
};

struct Diagnosis {
  std::vector<Finding> findings;
  std::vector<std::string> usable_devices;

  [[nodiscard]] bool usable() const { return !usable_devices.empty(); }

  /// One device's trouble is only a warning while another works.
  [[nodiscard]] std::string severity(const Finding& finding) const {
    return finding.blocks && !usable() ? "error" : "warning";
  }
};

Diagnosis diagnose(const Survey& survey);

}  // namespace programs
