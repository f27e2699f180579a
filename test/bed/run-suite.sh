#!/usr/bin/env bash
# What ctest runs for each suite: COMMAND, on this machine or in a guest with that device.
#
#   run-suite.sh --packages=[GROUP,...] host|tcp|rxe|siw COMMAND...
#
# ASIO_RDMA_TEST_KERNEL is the guests' --kernel. With ASIO_RDMA_TEST_NO_SKIPS=1, a suite that cannot run fails.
set -uo pipefail

bed=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=scripts/lib/packages.sh
source "$bed/../../scripts/lib/packages.sh"
# shellcheck source=test/bed/guest-pool.sh
source "$bed/guest-pool.sh"

skip() {
  echo "cannot run here: $*"
  [[ ${ASIO_RDMA_TEST_NO_SKIPS-} != 1 ]] || exit 1
  exit 77
}

# ctest installs nothing.
skip_without() {
  local missing
  missing=$(missing_packages "$@" | xargs)
  [[ -z $missing ]] || skip "scripts/test would install these missing packages: $missing"
}

# A case may skip only what its transport, its device or Boost lacks.
allow_skips_for() {
  awk -v allowed="^SKIP: ($1|Boost) lacks " '
    { print; fflush() }
    /^SKIP/ && $0 !~ allowed { print "that is no reason to skip"; status = 1 }
    END { exit status }'
}

run_on_transport() {
  local transport=$1 option=--iwarp lacking=iWARP
  if [[ $transport == siw ]]; then
    skip_without guest iwarp
    guest_is_possible --iwarp || skip "no guest with Soft-iWARP can be had"
  else
    lacking=RoCE
    skip_without guest
    # A guest with both drivers can serve any later suite.
    [[ -z $(missing_packages iwarp) ]] && guest_is_possible --iwarp >/dev/null || option=--guest
    guest_is_possible "$option" || skip "no guest can be had"
  fi
  run_in_pool "$option" "$@" | allow_skips_for "$lacking" || exit 1
}

IFS=, read -ra groups <<<"${1#--packages=}"
skip_without "${groups[@]}"
open_pool
case $2 in
  host)
    [[ " ${groups[*]} " != *' guest '* ]] || guest_is_possible --guest || skip "no guest can be had"
    [[ " ${groups[*]} " != *' iwarp '* ]] || guest_is_possible --iwarp || skip "no guest with Soft-iWARP can be had"
    exec "${@:3}"
    ;;
  tcp)
    export ASIO_RDMA_TRANSPORT=tcp_only RDMA_ADDRESS=127.0.0.1 RDMA_ADDRESS6=::1
    "${@:3}" | allow_skips_for TCP
    ;;
  rxe | siw) run_on_transport "${@:2}" ;;
  *) die "unknown place $2" ;;
esac
