#!/usr/bin/env bash
# Each public header compiles alone. With --measure, times connection.hpp against Asio's tcp.hpp.
set -uo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
# shellcheck source=scripts/lib/packages.sh
source scripts/lib/packages.sh
# shellcheck source=test/bed/checks.sh
source test/bed/checks.sh

# compile HEADER FLAG...
compile() {
  "${CXX:-c++}" -std=c++20 -Iinclude ${BOOST_ROOT:+-isystem "$BOOST_ROOT/include"} "${@:2}" \
    -x c++ - <<<"#include <$1>"
}

gives_one_error() {
  local errors
  errors=$(compile "$1" -std=c++17 -fsyntax-only 2>&1 | grep 'error:')
  [[ $errors == *'needs C++20'* && $errors != *$'\n'* ]]
}

test_each_header() {
  local header warnings
  read -ra warnings < <(grep -o -- '-Wall [^)]*' cmake/BuildFlags.cmake) || exit
  for header in include/asio_rdma/*.hpp; do
    check "${header##*/} compiles alone" compile "${header#include/}" -fsyntax-only "${warnings[@]}"
    check "${header##*/} gives one error in C++17" gives_one_error "${header#include/}"
  done
  summarize
}

# Processor time, in turns, and the least of several runs: other work on the machine disturbs that least.
measure() {
  local header TIMEFORMAT='%U %S' LC_ALL=C
  for _ in {1..5}; do
    for header in boost/asio/ip/tcp.hpp asio_rdma/connection.hpp; do
      printf '%s ' "$header"
      { time compile "$header" -O2 -c -o /dev/null 2>&3; } 3>&2 2>&1 || exit
    done
  done | awk '
    !($1 in least) || $2 + $3 < least[$1] { least[$1] = $2 + $3 }
    END {
      theirs = least["boost/asio/ip/tcp.hpp"]; ours = least["asio_rdma/connection.hpp"]
      printf "tcp.hpp %.2f s, connection.hpp %.2f s: %.2f times as long\n", theirs, ours, ours / theirs
    }'
}

case $* in
  '') run=test_each_header ;;
  --measure) run=measure ;;
  -h | --help) echo "Usage: test/package/headers-test.sh [--measure]" && exit ;;
  *) wrong_call "unknown argument $1" ;;
esac
require_packages build || exit
"$run"
