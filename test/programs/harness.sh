# shellcheck shell=bash
# What the tests of the programs share. A test script sources this, defines a function for each case,
# and calls `check PROMISE FUNCTION [ARGUMENT...]` for each and then `finish`.
#
#   scripts/with-rdma --guest test/programs/SCRIPT BINARY-FOLDER [PART-OF-A-PROMISE]
set -uo pipefail

if [[ ! -x ${1-}/rdma_client || ${RDMA_GUEST-} != 1 ]]; then
  echo "usage: scripts/with-rdma --guest $0 BINARY-FOLDER [PART-OF-A-PROMISE]" >&2
  exit 2
fi
bin=$(realpath "$1") only=${2-${ASIO_RDMA_TEST_CASE-}}
matched=0 passed=0 failed=0 patience=120 skip_status=77 servers_go_first=
declare -A pids=()
# A sanitizer's report must not pass for a failure that a case expects.
export ASAN_OPTIONS=exitcode=99:${ASAN_OPTIONS-} UBSAN_OPTIONS=exitcode=99:${UBSAN_OPTIONS-}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkfifo "$scratch/silence"
exec {silence}<>"$scratch/silence"

fail() {
  echo "$*" >&2
  exit 1
}

is_iwarp() {
  [[ $RDMA_DEVICE == siw* ]]
}

skip_on_iwarp() {
  ! is_iwarp || { echo "SKIP: iWARP lacks $*" && exit "$skip_status"; }
}

# Soft-iWARP overlooks a message that arrives before the server's rdma_accept has returned
# (docs/troubleshooting.md), and a client that does not use this library then waits for ever. No client runs
# that early if it shares one processor with a server of real-time priority.
let_servers_go_first() {
  is_iwarp || return 0
  taskset --cpu-list --pid 0 "$BASHPID" >/dev/null
  servers_go_first=1
}

put_server_first() {
  [[ -n $servers_go_first ]] || return 0
  # Each fails if one of the server's short-lived threads ends meanwhile.
  wait_until taskset --all-tasks --cpu-list --pid 0 "${pids[server]}" >/dev/null
  wait_until chrt --all-tasks --fifo --pid 1 "${pids[server]}"
}

# Nothing ever arrives on this descriptor, so it pauses without starting a process.
pause() {
  read -r -t "$1" -u "$silence" || true
}

wait_until() {
  local deadline=$((SECONDS + patience))
  until "$@"; do
    ((SECONDS < deadline)) || fail "still not true after $patience s: $*"
    pause 0.05
  done
}

# contains FILE REGEX
contains() {
  [[ -e $1 && $(<"$1") =~ $2 ]]
}

expect_text() {
  contains "$@" || fail "$1 lacks: $2"
}

# run STATUS COMMAND...: leaves the command's output in the files `out` and `err`.
run() {
  local status=0
  timeout --kill-after 5 "$patience" "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail "status $status, not $1: ${*:2}"
}

# start NAME COMMAND...: runs it in the background, with its output in NAME.out and NAME.err.
start() {
  : >"$1.out"
  "${@:2}" >"$1.out" 2>"$1.err" &
  pids[$1]=$!
  [[ $1 != server ]] || put_server_first
}

has_ended() {
  ! kill -0 "${pids[$1]}" 2>/dev/null
}

# expect_end NAME STATUS [SIGNAL-TO-SEND]
expect_end() {
  local status=0
  [[ -z ${3-} ]] || kill "-$3" "${pids[$1]}"
  wait_until has_ended "$1"
  wait "${pids[$1]}" || status=$?
  unset "pids[$1]"
  ((status == $2)) || fail "$1 ended with status $status, not $2"
}

has_announced_port() {
  contains server.out 'listening on [^ ]*:([0-9]+)' && port=${BASH_REMATCH[1]} && return
  ! has_ended server || fail "the server ended before it listened"
  return 1
}

# Starts a command that prints `listening on ADDRESS:PORT`, as `server`, and sets `port`.
start_listener() {
  start server "$@"
  wait_until has_announced_port
}

# shellcheck disable=SC2120  # The flags are optional.
start_server() {
  start_listener "$bin/rdma_server" -p 0 "$@"
}

# Also shows that the server has lived through the case, and under ASan that it leaked nothing.
stop_server() {
  expect_end server 0 TERM
}

# client STATUS FLAG...
client() {
  run "$1" "$bin/rdma_client" "$RDMA_ADDRESS" -p "$port" "${@:2}"
}

# start_client NAME FLAG...
start_client() {
  start "$1" "$bin/rdma_client" "$RDMA_ADDRESS" -p "$port" "${@:2}"
}

# expect_json JQ-CONDITION [FILE]: the condition gets an array of all the objects.
expect_json() {
  jq --exit-status --slurp "length > 0 and ($1)" "${2:-out}" >/dev/null || fail "not true: $1"
}

# By port, since the kernel lists a queue pair under the thread that made it.
server_has_connections() {
  (($(rdma resource show cm_id | grep -c "state CONNECT .*src-addr [^ ]*:$port ") == $1))
}

end_case() {
  local status=$? pid file
  for pid in "${pids[@]}"; do
    kill -KILL "$pid" || true
    wait "$pid" || true
  done 2>/dev/null
  ((status == 0 || status == skip_status)) && return
  for file in *out *err; do
    [[ ! -s $file ]] || tail -v -n 25 "$file"
  done >&2
}

check() {
  [[ $1 == *"$only"* ]] || return 0
  local began=$SECONDS
  ((++matched))
  (
    set -e
    cd "$(mktemp -d -p "$scratch")"
    trap end_case EXIT
    "${@:2}"
  )
  case $? in
    0) echo "ok: $1 ($((SECONDS - began)) s)" && ((++passed)) ;;
    "$skip_status") ;;
    *) echo "FAILED: $1" && ((++failed)) ;;
  esac
}

finish() {
  echo "$passed passed, $failed failed"
  ((matched > 0)) || fail "no case matches '$only'"
  ((failed == 0))
}
