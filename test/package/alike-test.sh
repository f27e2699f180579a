#!/usr/bin/env bash
# alike-test.sh LIBRARY: a program whose Asio is built otherwise than the library's fails to link, and is told why.
set -uo pipefail

library=$1
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
# shellcheck source=test/bed/checks.sh
source test/bed/checks.sh

# link FLAG...
link() {
  "${CXX:-c++}" -std=c++20 -Iinclude ${BOOST_ROOT:+-isystem "$BOOST_ROOT/include"} "$@" -o /dev/null \
    -x c++ - -x none "$library" -luring 2>&1 <<'END'
#include <asio_rdma/connection.hpp>
int main() { return asio_rdma::Connection().is_open(); }
END
}

# is_refused SETTING FLAG...
is_refused() {
  local output
  ! output=$(link "${@:2}") && grep -q "build_asio_rdma_with_the_same<.*$1" <<<"$output"
}

check "a program that is built alike links, and without rdma-core" link
check "handler tracking is refused" is_refused handler_tracking -DBOOST_ASIO_ENABLE_HANDLER_TRACKING
check "io_uring is refused" is_refused io_uring_backend -DBOOST_ASIO_HAS_IO_URING -DBOOST_ASIO_DISABLE_EPOLL
summarize
