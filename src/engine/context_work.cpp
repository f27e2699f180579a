#include "engine/context_work.hpp"

#include <asio_rdma/detail/asio.hpp>

#include ASIO_RDMA_ASIO(strand.hpp)

namespace asio_rdma::detail {
namespace {

template <class Executor>
const Executor* executor_as(const asio::any_io_executor& any) noexcept {
  return any.target_type() == typeid(Executor) ? any.target<Executor>() : nullptr;
}

template <class Context>
Context* context_behind(const asio::any_io_executor& any) noexcept {
  using Plain = typename Context::executor_type;
  using Tracked = std::decay_t<
      typename asio::prefer_result<Plain, asio::execution::outstanding_work_t::tracked_t>::type>;
  if (const auto* strand = executor_as<asio::strand<asio::any_io_executor>>(any)) {
    return context_behind<Context>(strand->get_inner_executor());
  }
  const bool is_of_context = executor_as<Plain>(any) || executor_as<asio::strand<Plain>>(any) ||
                             executor_as<Tracked>(any) || executor_as<asio::strand<Tracked>>(any);
  return is_of_context ? &static_cast<Context&>(asio::query(any, asio::execution::context))
                       : nullptr;
}

}  // namespace

void ContextWork::identify(const asio::any_io_executor& executor) noexcept {
  context_ = context_behind<asio::io_context>(executor);
  pool_ = context_behind<asio::thread_pool>(executor);
}

}  // namespace asio_rdma::detail
