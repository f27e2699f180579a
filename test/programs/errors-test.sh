#!/usr/bin/env bash
# What the programs say when something is wrong.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"

# Far below the deadlines of the library, which must play no part here.
at_once() {
  patience=8 "$@"
}

help_and_version() {
  local program
  for program in rdma_client rdma_server; do
    run 0 "$bin/$program" --help
    expect_text out "Usage: $program.*--port.*Examples:"
    run 0 "$bin/$program" --version
    expect_text out "^$program \\(asio_rdma\\) [0-9]+\\.[0-9]+\\.[0-9]+$"
  done
}

wrong_calls() {
  run 2 "$bin/rdma_client" --poll fast
  expect_text err "--poll: 'fast' is not one of events, adaptive, busy"
  run 2 "$bin/rdma_server" --juggle
  expect_text err "unrecognised option '--juggle'"
  run 2 "$bin/rdma_client" -s 4096
  expect_text err 'the size is -S'
  run 2 "$bin/rdma_client" -S 5M
  expect_text err '--size: the most for send is 4 MiB'
  [[ ! -s out ]] || fail "a wrong call printed a result"
}

unknown_device() {
  local program
  for program in rdma_client rdma_server rdma_info; do
    at_once run 1 "$bin/$program" -d mlx5_9
    expect_text err "no device 'mlx5_9'; this machine has $RDMA_DEVICE"
  done
}

# The mounts, which hide the guest's device, end with the command.
without_device() {
  run 1 unshare --mount sh -c \
    'mount -t tmpfs none /dev/infiniband && mount -t tmpfs none /sys/class && exec "$@"' sh "$@"
}

no_device() {
  at_once without_device "$bin/rdma_server"
  expect_text err '[Nn]o (usable )?RDMA device'
  at_once without_device "$bin/rdma_client" "$RDMA_ADDRESS"
  expect_text err '[Nn]o (usable )?RDMA device'
}

no_listener() {
  port=7999
  at_once client 1
  expect_text err "cannot connect to $RDMA_ADDRESS port 7999: .*(refused|listen)"
}

address_without_device() {
  local plain=198.51.100.1
  ip link add plain0 up type dummy
  trap 'end_case; ip link delete plain0' EXIT
  ip address add $plain/24 dev plain0
  at_once run 1 "$bin/rdma_server" -s $plain
  expect_text err "$plain.*$RDMA_ADDRESS"
  at_once run 1 "$bin/rdma_client" $plain
  expect_text err "$plain.*$RDMA_ADDRESS"
}

busy_port() {
  start_server
  at_once run 1 "$bin/rdma_server" -p "$port"
  expect_text err 'in use'
  expect_text err "$port"
  stop_server
}

hostile_refusal() {
  start_listener "$bin/faulty_server" "$RDMA_ADDRESS"
  client 1 -o connect
  expect_text err 'refused by .*: \\x1b\[2Jgo away$'
}

server_dies() {
  start_server
  start_client client -D 600
  wait_until contains client.err 'connected to'
  expect_end server 137 KILL 2>/dev/null
  expect_end client 1
  expect_text client.err 'send failed: '
}

server_stops() {
  start_server
  start_client client -D 600 --timeout 3
  wait_until contains client.err 'connected to'
  kill -STOP "${pids[server]}"
  at_once expect_end client 1
  expect_text client.err 'nothing for 3 s'
  # Soft-iWARP keeps a process from ending while a connect of its own is unanswered.
  ! is_iwarp || return 0
  at_once client 1 --timeout 200ms
  expect_text err 'cannot connect'
  at_once run 1 "$bin/rdma_cat" -z -w 200ms "$RDMA_ADDRESS" "$port"
  expect_text err 'cannot connect'
}

# A queue that cannot hold a full packet drops those alone, as a switch with a low MTU does. Only
# Soft-iWARP's packets pass through such a queue between two ends on one device.
full_packets_are_dropped() {
  trap 'end_case; tc qdisc delete dev lo root' EXIT
  tc qdisc add dev lo root bfifo limit 1000
  start_server
  client 1 -C 1 --timeout 3 --json
  expect_json 'map(.size) == [64]'
  expect_text err 'small messages pass, but a message of [0-9]+ KiB does not.*MTU is [0-9]+'
}

# Sets the array `limited` to the start of a command line for an ordinary user with that many KiB of
# locked memory. It may read any file, since the build may lie in root's home.
limit_locked_memory() {
  limited=(prlimit "--memlock=$(($1 * 1024))" setpriv --reuid 65534 --regid 65534 --clear-groups
    --inh-caps +dac_override --ambient-caps +dac_override)
}

client_at_memory_limit() {
  start_server
  limit_locked_memory 0
  run 1 "${limited[@]}" "$bin/rdma_client" "$RDMA_ADDRESS" -p "$port"
  expect_text err 'limit is 0 '
  expect_text err 'ulimit -l'
  limit_locked_memory 64
  run 1 "${limited[@]}" "$bin/rdma_client" "$RDMA_ADDRESS" -p "$port" -o write -S 1M
  expect_text err '64 KiB'
  expect_text err 'needs (1 MiB|1024 KiB)'
  expect_text err 'ulimit -l'
  stop_server
}

server_at_memory_limit() {
  limit_locked_memory 64
  start_listener "${limited[@]}" "$bin/rdma_server" -p 0
  client 1 -o "$1" -S 1M
  expect_text err 'refused by .*needs [0-9]+ KiB.*limit is 64 KiB.*ulimit -l'
  expect_text server.err 'refused .*ulimit -l'
  client 0 -o "$1" -C 10
  stop_server
}

check "both programs have --help and --version" help_and_version
check "a wrong call says what is wrong, and exits 2" wrong_calls
check "an unknown device is answered with the known ones" unknown_device
check "a machine without a device is told so" no_device
check "a port without a listener is told at once" no_listener
check "an address without a device is answered with those that have one" address_without_device
check "a busy port is named" busy_port
check "a server's reason is printed escaped" hostile_refusal
check "a client notices that its server has died" server_dies
check "--timeout and -w bound the wait for a server that has stopped" server_stops
! is_iwarp || check "a link that passes only small messages fails a run with no size" full_packets_are_dropped
check "a client short of locked memory is told the limit, the need and the cure" client_at_memory_limit
check "a server short of locked memory refuses a write with the reason, and lives" server_at_memory_limit write
check "a server short of locked memory refuses a send with the reason, and lives" server_at_memory_limit send
finish
