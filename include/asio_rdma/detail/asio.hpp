#pragma once

// All that differs between Boost.Asio and standalone Asio. Every other header includes this first.

// After an #error the compiler would go on, and bury it under hundreds more. A missing file stops
// it.
#if __cplusplus < 202002L
#include "#error asio_rdma needs C++20; compile with -std=c++20"
#endif

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#if defined(ASIO_RDMA_STANDALONE)
#define ASIO_RDMA_ASIO(header) <asio/header>
#define ASIO_RDMA_ASIO_MACRO(name) ASIO_##name
#include <system_error>
#else
#define ASIO_RDMA_ASIO(header) <boost/asio/header>
#define ASIO_RDMA_ASIO_MACRO(name) BOOST_ASIO_##name
#include <boost/system/error_code.hpp>
#include <boost/system/system_error.hpp>
#include <boost/version.hpp>
#endif
// NOLINTEND(bugprone-macro-parentheses)

// Some releases of Asio use std::exchange without its header.
#include <utility>

#include ASIO_RDMA_ASIO(any_io_executor.hpp)
#include ASIO_RDMA_ASIO(associated_allocator.hpp)
#include ASIO_RDMA_ASIO(associated_cancellation_slot.hpp)
#include ASIO_RDMA_ASIO(associated_executor.hpp)
#include ASIO_RDMA_ASIO(async_result.hpp)
#include ASIO_RDMA_ASIO(buffer.hpp)
#include ASIO_RDMA_ASIO(cancellation_signal.hpp)
#include ASIO_RDMA_ASIO(compose.hpp)
#include ASIO_RDMA_ASIO(deferred.hpp)
#include ASIO_RDMA_ASIO(dispatch.hpp)
#include ASIO_RDMA_ASIO(error.hpp)
#include ASIO_RDMA_ASIO(execution/bad_executor.hpp)
#include ASIO_RDMA_ASIO(execution/outstanding_work.hpp)
#include ASIO_RDMA_ASIO(execution_context.hpp)
#include ASIO_RDMA_ASIO(executor_work_guard.hpp)
#include ASIO_RDMA_ASIO(io_context.hpp)
#include ASIO_RDMA_ASIO(ip/address.hpp)
#include ASIO_RDMA_ASIO(ip/tcp.hpp)
#include ASIO_RDMA_ASIO(ip/udp.hpp)
#include ASIO_RDMA_ASIO(prefer.hpp)
#include ASIO_RDMA_ASIO(recycling_allocator.hpp)
#include ASIO_RDMA_ASIO(socket_base.hpp)
#include ASIO_RDMA_ASIO(version.hpp)
// clang-format on

#if defined(ASIO_RDMA_STANDALONE)

// Each later `namespace asio_rdma` reopens this one, so no symbol is also the other kind's.
inline namespace asio_rdma_standalone {
namespace asio_rdma {

namespace asio = ::asio;

namespace detail {
namespace errors = ::std;
using ErrorCategory = ::std::error_category;
}  // namespace detail

}  // namespace asio_rdma
}  // namespace asio_rdma_standalone

#define ASIO_RDMA_IS_ERROR_CODE_ENUM std::is_error_code_enum

#else

namespace asio_rdma {

namespace asio = boost::asio;

namespace detail {

namespace errors = boost::system;

class ErrorCategory : public errors::error_category {
 protected:
  // An identity of its own keeps codes equal across copies of the library in one process.
  constexpr ErrorCategory() noexcept : error_category(0x6f1c'a510'4d3a'92e7) {}
  ~ErrorCategory() = default;
};

}  // namespace detail
}  // namespace asio_rdma

#define ASIO_RDMA_IS_ERROR_CODE_ENUM boost::system::is_error_code_enum

#endif

/// The library and its user share Asio's objects, so both must be compiled with the same Asio and
/// the same macros that change those objects. These types put them into the name of a function that
/// every user calls. A mismatch then fails to link, with a symbol that spells the user's side out.
namespace asio_rdma::detail {

namespace settings {

template <int Number>
struct boost_version {};
template <int Number>
struct standalone_version {};
template <int Blocks>
struct recycling_cache_size {};

struct io_uring_backend {};
struct epoll_backend {};
struct epoll_with_io_uring_backend {};
struct select_backend {};
struct handler_tracking {};
struct buffer_debugging {};
struct no_threads {};
struct no_eventfd {};
struct no_timerfd {};
struct no_recycling {};

template <class... Settings>
struct build_asio_rdma_with_the_same {};

}  // namespace settings

using LibraryMustBeBuiltAlike = settings::build_asio_rdma_with_the_same<
#if defined(BOOST_ASIO_HAS_IO_URING_AS_DEFAULT) || defined(ASIO_HAS_IO_URING_AS_DEFAULT)
    settings::io_uring_backend,
#elif !defined(BOOST_ASIO_HAS_EPOLL) && !defined(ASIO_HAS_EPOLL)
    settings::select_backend,
#elif defined(BOOST_ASIO_HAS_IO_URING) || defined(ASIO_HAS_IO_URING)
                                settings::epoll_with_io_uring_backend,
#else
                                settings::epoll_backend,
#endif
#if defined(BOOST_ASIO_ENABLE_HANDLER_TRACKING) || defined(ASIO_ENABLE_HANDLER_TRACKING) || \
    defined(BOOST_ASIO_CUSTOM_HANDLER_TRACKING) || defined(ASIO_CUSTOM_HANDLER_TRACKING)
    settings::handler_tracking,
#endif
#if defined(BOOST_ASIO_ENABLE_BUFFER_DEBUGGING) || defined(ASIO_ENABLE_BUFFER_DEBUGGING)
    settings::buffer_debugging,
#endif
#if !defined(BOOST_ASIO_HAS_THREADS) && !defined(ASIO_HAS_THREADS)
    settings::no_threads,
#endif
#if !defined(BOOST_ASIO_HAS_EVENTFD) && !defined(ASIO_HAS_EVENTFD)
    settings::no_eventfd,
#endif
#if !defined(BOOST_ASIO_HAS_TIMERFD) && !defined(ASIO_HAS_TIMERFD)
    settings::no_timerfd,
#endif
#if defined(BOOST_ASIO_DISABLE_SMALL_BLOCK_RECYCLING) || defined(ASIO_DISABLE_SMALL_BLOCK_RECYCLING)
    settings::no_recycling,
#endif
#if defined(BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE) || \
    defined(ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE)
    settings::recycling_cache_size<ASIO_RDMA_ASIO_MACRO(RECYCLING_ALLOCATOR_CACHE_SIZE)>,
#endif
#if defined(ASIO_RDMA_STANDALONE)
    settings::standalone_version<ASIO_VERSION>>;
#else
    settings::boost_version<BOOST_VERSION>>;
#endif

}  // namespace asio_rdma::detail
