#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <boost/asio/recycling_allocator.hpp>
#include <boost/version.hpp>

/// The library and its user share Asio's objects, so both must be compiled with the same Boost and
/// the same macros that change those objects. These types put them into the name of a function that
/// every user calls. A mismatch then fails to link, with a symbol that spells the user's side out.
namespace asio_rdma::detail {

namespace settings {

template <int Number>
struct boost_version {};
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
#if defined(BOOST_ASIO_HAS_IO_URING_AS_DEFAULT)
    settings::io_uring_backend,
#elif !defined(BOOST_ASIO_HAS_EPOLL)
    settings::select_backend,
#elif defined(BOOST_ASIO_HAS_IO_URING)
    settings::epoll_with_io_uring_backend,
#else
    settings::epoll_backend,
#endif
#if defined(BOOST_ASIO_ENABLE_HANDLER_TRACKING) || defined(BOOST_ASIO_CUSTOM_HANDLER_TRACKING)
    settings::handler_tracking,
#endif
#if defined(BOOST_ASIO_ENABLE_BUFFER_DEBUGGING)
    settings::buffer_debugging,
#endif
#if !defined(BOOST_ASIO_HAS_THREADS)
    settings::no_threads,
#endif
#if !defined(BOOST_ASIO_HAS_EVENTFD)
    settings::no_eventfd,
#endif
#if !defined(BOOST_ASIO_HAS_TIMERFD)
    settings::no_timerfd,
#endif
#if defined(BOOST_ASIO_DISABLE_SMALL_BLOCK_RECYCLING)
    settings::no_recycling,
#endif
#if defined(BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE)
    settings::recycling_cache_size<BOOST_ASIO_RECYCLING_ALLOCATOR_CACHE_SIZE>,
#endif
    settings::boost_version<BOOST_VERSION>>;

}  // namespace asio_rdma::detail
