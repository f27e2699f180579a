#pragma once

#include <dlfcn.h>

#include "seam/control.hpp"
#include "support/bed.hpp"

namespace asio_rdma::test {

/// Has the preloaded seam follow a plan for as long as this lives.
class Seam {
 public:
  explicit Seam(seam::Plan plan = {}) : control_(find_control()) { follow(std::move(plan)); }
  Seam(const Seam&) = delete;
  Seam& operator=(const Seam&) = delete;
  ~Seam() { follow({}); }

  /// Also starts a new record.
  void follow(seam::Plan plan) const { control_.follow(std::move(plan)); }
  [[nodiscard]] seam::Record record() const { return control_.record(); }
  [[nodiscard]] std::size_t calls(const std::string& name) const { return record().calls[name]; }

 protected:
  void impersonate(std::string_view name) const { control_.impersonate(name); }

 private:
  static seam::Control find_control() {
    void* const function = dlsym(RTLD_DEFAULT, "asio_rdma_seam");
    REQUIRE_MESSAGE(function != nullptr, "run this program with libseam.so in LD_PRELOAD");
    return reinterpret_cast<decltype(&asio_rdma_seam)>(function)();
  }

  seam::Control control_;
};

}  // namespace asio_rdma::test
