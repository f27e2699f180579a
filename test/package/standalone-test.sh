#!/usr/bin/env bash
# standalone-test.sh BUILD ASIO-INCLUDE-FOLDER: uses a build for standalone Asio as a program without Boost does.
set -uo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=test/bed/checks.sh
source "$root/test/bed/checks.sh"
# shellcheck source=test/package/users.sh
source "$root/test/package/users.sh"

build=$1 asio=$2 jobs=1
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
copy_user_project
cp "$root/test/package/standalone_user.cpp" project/echo_client.cpp

by_find_package() {
  use_cmake found -DCMAKE_PREFIX_PATH="$work/prefix" "-DStandaloneAsio_INCLUDE_DIR=$asio" \
    -DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON
}

includes_no_boost() {
  local headers
  headers=$(printf '#include "%s"\n' prefix/include/asio_rdma/*.hpp |
    "${CXX:-c++}" -std=c++20 -DASIO_RDMA_STANDALONE -Iprefix/include -isystem "$asio" -x c++ -M -) &&
    [[ $headers == *asio/io_context.hpp* && $headers != */boost/* ]]
}

# echoes_by TRANSPORT COMMAND...
echoes_by() {
  [[ $("${@:2}") == "there by $1" ]]
}

refuses_boost() {
  local output
  ! output=$("${CXX:-c++}" -std=c++20 -Iprefix/include -o /dev/null "$root/apps/examples/callback_echo_client.cpp" \
    prefix/lib*/libasio_rdma.a 2>&1) && [[ $output == *'undefined reference'*'boost_version'* ]]
}

check "it installs" quietly cmake --install "$build" --prefix prefix
check "its headers include no Boost" includes_no_boost
check "find_package finds it without Boost" quietly by_find_package
check "pkg-config finds it" quietly use_pkg_config prefix
check "FetchContent builds it, here with rdma-core linked" quietly use_cmake fetched "-DGIT_URL=unused" \
  "-DFETCHCONTENT_SOURCE_DIR_ASIO_RDMA=$root" -DASIO_RDMA_STANDALONE=ON "-DStandaloneAsio_INCLUDE_DIR=$asio" \
  -DASIO_RDMA_LINK_RDMA_CORE=ON
for folder in found pkg-config-prefix fetched; do
  check "the program in $folder runs on TCP" echoes_by TCP env ASIO_RDMA_TRANSPORT=tcp_only "$folder/echo_client" 127.0.0.1
done
# shellcheck disable=SC2016  # For the guest's shell.
check "they run on RDMA" echoes_by $'RDMA\nthere by RDMA' "$root/scripts/with-rdma" --guest \
  sh -c 'found/echo_client "$RDMA_ADDRESS" && fetched/echo_client "$RDMA_ADDRESS"' </dev/null
check "a program on Boost.Asio fails to link" refuses_boost
summarize
