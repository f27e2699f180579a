#pragma once

#include "engine/completion_source.hpp"
#include "engine/tracer.hpp"

namespace asio_rdma::detail {

/// Stands before a queue pair's sink while transfers are traced, so that it costs nothing
/// otherwise.
class TransferTrace final : public CompletionSink {
 public:
  TransferTrace(Tracer& tracer, CompletionSink& sink) noexcept : tracer_(tracer), sink_(sink) {}

 private:
  void on_completion(const ibv_wc& completion) override {
    verbs::failure_of([&] { tracer_.completion(completion); });
    sink_.on_completion(completion);
  }
  void on_completions_lost(const verbs::Failure& failure) override {
    sink_.on_completions_lost(failure);
  }

  Tracer& tracer_;
  CompletionSink& sink_;
};

}  // namespace asio_rdma::detail
