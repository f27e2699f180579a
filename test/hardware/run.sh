#!/usr/bin/env bash
# scripts/test hardware: tests the library on this machine's own device, and writes a report.
set -uo pipefail
export LC_ALL=C

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/host-device.sh
source "$root/scripts/lib/host-device.sh"
# shellcheck source=test/hardware/report.sh
source "$root/test/hardware/report.sh"
# shellcheck source=test/hardware/two-hosts.sh
source "$root/test/hardware/two-hosts.sh"

usage() {
  cat <<'END'
Usage: scripts/test hardware [OPTIONS]
Runs every test that leaves the machine as it is on this machine's RDMA device, and the benchmark.
It needs no root once the packages are there. The report holds no host names or addresses.

  --peer HOST    Also test between this machine and HOST, over ssh without a password. HOST needs
                 this source tree at the same path.
  --report FILE  Write the report there, and not to build/hardware-report.txt.
  --only REGEX   Only these parts, by their whole name: a suite, two-hosts or benchmark.
  --bin FOLDER   Build nothing, and take the programs from this folder, on HOST too.
  --build-only   Stop after the build.

The exit status is 0 if all passed, 1 if something failed, and 2 for a wrong call.
END
}

suites=(device stream beast token thread allocation)
rows=(round-trip writes bulk stream)
least_locked_kib=$((512 * 1024))

peer='' report=$root/build/hardware-report.txt only='.*' bin='' build_only=''
while (($#)); do
  argument=$1
  shift
  case $argument in
    --peer=* | --report=* | --only=* | --bin=*) set -- "${argument%%=*}" "${argument#*=}" "$@" && continue ;;
    --peer | --report | --only | --bin) [[ ${1-} && $1 != -* ]] || wrong_call "$argument needs a value" ;;
  esac
  case $argument in
    -h | --help) usage && exit ;;
    --peer) peer=$1 && shift ;;
    --report) report=$(realpath -m "$1") && shift ;;
    --only) only=$1 && shift ;;
    --bin) bin=$(realpath -m "$1") && shift ;;
    --build-only) build_only=1 ;;
    *) wrong_call "unknown option for hardware: $argument" ;;
  esac
done

is_chosen() {
  [[ $1 =~ ^($only)$ ]]
}

stop() {
  say "$*"
  exit 1
}

build() {
  require_packages build doctest-dev libssl-dev iproute2 || exit 1
  say "building in build/hardware"
  cmake --preset test -B build/hardware --log-level=WARNING -DASIO_RDMA_STRICT=OFF >/dev/null &&
    cmake --build build/hardware --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target hardware_tests || exit 1
  ! is_chosen benchmark || scripts/bench --build-only "${rows[@]}" || exit 1
}

# record NAME COMMAND...: notes the result, what was skipped, and of a failure the end of its output.
record() {
  local began=$SECONDS verdict=passed
  "${@:2}" </dev/null &>"$logs/output" || verdict=FAILED
  {
    printf '%-7s %s (%d s)\n' "$verdict" "$1" $((SECONDS - began))
    grep -E '^(SKIP|\[doctest\] test cases)' "$logs/output" | sort -u | sed 's/^/          /'
  } | tee -a "$logs/results"
  [[ $verdict == passed ]] && return
  { echo "--- $1" && tail -n 200 "$logs/output"; } >>"$logs/failures"
  return 1
}

benchmark() {
  test/bench/measure.sh ${peer:+--peer "$peer" "$peer_address"} wall "${rows[@]}" >"$logs/figures"
  local status=$?
  awk -f test/bench/verdict.awk -f test/bench/table.awk "$logs/figures" >"$logs/table"
  return "$status"
}

prepare_peer() {
  local facts
  [[ $no_build ]] || on_peer "test/hardware/run.sh --build-only --only ${only@Q}" >&2 ||
    stop "$peer has no RDMA device, or could not build in $root"
  # shellcheck disable=SC2016  # Expanded on the peer.
  facts=$(on_peer 'echo "$RDMA_ADDRESS $HOSTNAME ${HOSTNAME%%.*}" && source test/hardware/report.sh &&
    describe_machine '"${bin@Q}") || stop "$peer has no RDMA device, or no source tree at $root"
  read -r peer_address peer_name peer_short_name <<<"$facts"
  private_words+=("$peer_name" "$peer_short_name" "$peer" "${peer#*@}")
  printf '\nThe peer\n%s\n' "${facts#*$'\n'}" >>"$logs/machines"
}

write_report() {
  local part
  echo "asio_rdma $(git describe --always --dirty 2>/dev/null || "$bin/rdma_info" --version | awk '{ print $NF }')"
  # Not filtered: a firmware's version can look like an address.
  cat "$logs/machines"
  for part in Results:results Benchmark:table Failures:failures; do
    [[ ! -s $logs/${part#*:} ]] || { printf '\n%s\n' "${part%:*}" && anonymize <"$logs/${part#*:}"; }
  done
}

cd "$root" || exit 1
PATH+=:/usr/sbin:/sbin
no_build=$bin
[[ -z $bin ]] || export BENCH_BIN=$bin
: "${bin:=$root/build/hardware/bin}"
if [[ $build_only ]]; then
  build
  exit
fi

require_packages iproute2 || exit 1
if [[ -z ${RDMA_ADDRESS-} || -z ${RDMA_DEVICE-} ]]; then
  read -r RDMA_DEVICE RDMA_ADDRESS RDMA_ADDRESS6 < <(find_host_device) ||
    stop "this user can open no RDMA device that is up and has an IP address; rdma_info says why"
fi
export RDMA_DEVICE RDMA_ADDRESS RDMA_ADDRESS6
ulimit -S -l hard -n hard
[[ $(ulimit -l) == unlimited ]] || (($(ulimit -l) >= least_locked_kib)) ||
  stop "the tests need 512 MiB of locked memory, and ulimit -l is $(ulimit -l) KiB; raise memlock in /etc/security/limits.conf"
[[ $no_build ]] || build
[[ -x $bin/rdma_info ]] || stop "nothing is built in $bin"
{ mkdir -p "${report%/*}" && : >>"$report"; } || stop "cannot write $report; name another with --report"

logs=$(mktemp -d) || exit 1
trap 'stop_server; rm -rf "$logs"' EXIT
private_words=("$root" "$HOSTNAME" "${HOSTNAME%%.*}")
printf '\nThis machine\n%s\n' "$(describe_machine "$bin")" >"$logs/machines"
[[ -z $peer ]] || prepare_peer

for suite in "${suites[@]}"; do
  ! is_chosen "$suite" || record "the $suite tests" "$bin/${suite}_tests" --no-colors
done
[[ -z $peer ]] || ! is_chosen two-hosts || check_two_hosts
! is_chosen benchmark || record "the benchmark" benchmark
[[ -s $logs/results ]] || wrong_call "no part matches $only; the parts are ${suites[*]}, benchmark and, with --peer, two-hosts"

write_report >"$report"
say "the report is $report"
[[ ! -s $logs/failures ]]
