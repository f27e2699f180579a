#!/usr/bin/env bash
# Builds without doctest, installs, moves the prefix, and uses it from another project.
set -uo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=test/bed/checks.sh
source "$root/test/bed/checks.sh"
cd "$root" || exit
work=$root/build/package
rm -rf "$work"

install_without_doctest() {
  cmake --preset release -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON --no-warn-unused-cli &&
    cmake --build build/release --parallel "$(nproc)" --target rdma_server rdma_client &&
    cmake --install build/release --prefix "$work/installed" &&
    mv "$work/installed" "$work/moved"
} >/dev/null

build_user_project() {
  cmake -S test/package -B "$work/user" -G Ninja -DCMAKE_PREFIX_PATH="$work/moved" &&
    cmake --build "$work/user"
} >/dev/null

echo_in_guest() {
  scripts/with-rdma --guest --timeout 120 bash -s "$work" <<'END' | grep -q 'from the package'
exec 3< <(exec "$1/moved/bin/rdma_server" --once)
read -r _ <&3
"$1/user/echo_client" "$RDMA_ADDRESS" 7471 'from the package'
END
}

check "it builds and installs without doctest" install_without_doctest
check "another project builds against the moved prefix" build_user_project
check "that project talks to the installed server" echo_in_guest
summarize
