#!/usr/bin/env bash
# measure.sh [--peer HOST ADDRESS] wall|instructions ROW...
# The part of scripts/bench that runs where RDMA works. Prints the figures that verdict.awk reads.
# shellcheck disable=SC2034  # The settings are read in the sourced files.
set -euo pipefail
export LC_ALL=C

peer='' address=$RDMA_ADDRESS
if [[ $1 == --peer ]]; then
  peer=$2 address=$3
  shift 3
fi
clock=$1
shift

# Hardware is through a short run before its caches are warm.
length=100
[[ -z ${RDMA_GUEST-} ]] || length=1
wrapper=() status=0

# shellcheck source=scripts/lib/messages.sh
source scripts/lib/messages.sh
# shellcheck source=test/bench/pair.sh
source test/bench/pair.sh
# shellcheck source=test/bench/contenders.sh
source test/bench/contenders.sh
# shellcheck source=test/bench/rows.sh
source test/bench/rows.sh

# The guest reads the host's files on demand, and must not do that while a clock runs.
preload() {
  local programs
  mapfile -t programs < <(
    compgen -G "$bin/*_bench"
    type -P ib_{send_lat,write_bw,read_bw} rstream cmtime
  )
  {
    printf '%s\n' "${programs[@]}"
    ldd "${programs[@]}" 2>/dev/null | awk '$2 == "=>" { print $3 }' || true
    compgen -G "/usr/lib/*/libibverbs/lib${RDMA_DEVICE%%[0-9]*}-*.so" || true
  } | sort -u | xargs -d '\n' cat >/dev/null
}

logs=$(mktemp -d)
trap 'stop_server; rm -rf "$logs"' EXIT
ulimit -S -n hard -l hard
[[ $clock == wall ]] || preload

for row; do
  say "$row"
  case $row in
    profile=*) profile_alone "${row#*=}" ;;
    *) "row_${row//-/_}" ;;
  esac
done
exit "$status"
