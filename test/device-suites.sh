#!/usr/bin/env bash
# Runs the suites that need a device on each transport in turn, inside one guest.
#
#   scripts/with-rdma --iwarp test/device-suites.sh BUILD-FOLDER [SUITE...]
set -uo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=test/bed/checks.sh
source "$here/bed/checks.sh"
# shellcheck source=test/bed/network.sh
source "$here/bed/network.sh"

build=$(realpath "$1")
bin=$build/bin
suites=("${@:2}")
((${#suites[@]})) ||
  suites=(device stream beast tokens threads allocations traps seam faults errors examples server transfers datagrams
    info cat interop pingpong rsocket)

# Each folder that is searched in vain costs a round trip to the host.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C

# The seam is loaded before AddressSanitizer's own library, which is harmless.
export ASAN_OPTIONS=verify_asan_link_order=0:${ASAN_OPTIONS-}

with_seam() {
  LD_PRELOAD=$build/test/seam/libseam.so "$@"
}

# Under the seam a device is as strict as hardware. The build with sanitizers runs without it, so
# the suite is seen both ways.
run_device_tests() {
  if [[ $build == */asan ]]; then
    "$bin/$1_tests"
  else
    with_seam "$bin/$1_tests"
  fi
}

run_suite() {
  case $1 in
    device | stream) run_device_tests "$1" ;;
    beast) "$bin/beast_tests" ;;
    tokens) "$bin/token_tests" ;;
    allocations) "$bin/allocation_tests" ;;
    traps) "$bin/traps" ;;
    threads) "$bin/thread_tests" ;;
    seam) with_seam "$bin/seam_tests" ;;
    faults) "$bin/fault_tests" ;;
    interop) "$here/interop/rdma-core-test.sh" "$bin" ;;
    pingpong | rsocket) "$here/interop/$1-test.sh" "$bin" ;;
    *) "$here/programs/$1-test.sh" "$bin" ;;
  esac
}

# A test may skip only what its transport lacks.
run_without_other_skips() {
  local log began=$SECONDS
  log=$(mktemp)
  run_suite "$1" 2>&1 | tee "$log" || return
  echo "($((SECONDS - began)) s)"
  ! grep '^SKIP' "$log" | grep -qv "^SKIP: $lacking lacks "
}

for transport in rxe siw; do
  [[ $transport == rxe ]] && lacking=RoCE || lacking=iWARP
  for suite in "${suites[@]}"; do
    network use "$transport" || exit
    check "$suite on $transport" run_without_other_skips "$suite"
  done
done
summarize
