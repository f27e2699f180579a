#!/usr/bin/env bash
# rdma_client against rdma_server: every operation, and what is reported of it.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"
sources=$(realpath "${BASH_SOURCE[0]%/*}/../../src")

defaults() {
  start_listener "$bin/rdma_server" --once
  run 0 "$bin/rdma_client"
  expect_text out 'Gb/s.*send +64 B +1000 +1 +1 .* yes$'
  expect_text err '^rdma_client \(asio_rdma\)'
  expect_end server 0
  expect_text server.out '^listening on \[::]:7471$'
  expect_text server.err '^rdma_server \(asio_rdma\) [0-9.]+$'
}

json_figures() {
  start_server --once
  client 0 -o write -S 1k -C 50 --depth 4 --connections 3 --no-verify -I "$RDMA_ADDRESS" --json
  expect_json "length == 1 and (.[0] | .operation == \"write\" and .size == 1024 and .count == 50
    and .depth == 4 and .connections == 3 and .device == \"$RDMA_DEVICE\" and .verified == false
    and (.operations_per_second * .seconds | round) == 150
    and (.bytes_per_second / .operations_per_second | round) == 1024
    and .cpu_percent > 0 and .cpu_percent < 200 and .bidirectional == false and .intervals == null
    and .round_trip_us.max <= .seconds * 1e6
    and (.round_trip_us | [.min, .p50, .p99, .p999, .max] | . == sort and .[0] > 0))"
  is_iwarp || expect_json 'all(.counters.sent_pkts >= 150 and (.counters | all(. > 0)))'
  expect_end server 0
}

# sizes OPERATION LARGEST
sizes() {
  start_server
  client 0 -o "$1" -S 0,1,7,4097 -C 40 --depth 8 --json
  expect_json 'map(.size) == [0, 1, 7, 4097] and all(.verified and .count == 40 and .depth == 8)'
  client 0 -o "$1" -S "$2M" -C 1 --depth 1000 --json
  expect_json "all(.size == $2 * 1048576 and .verified and .count == 1 and .depth < 1000)"
  expect_text err 'the depth is lowered'
  stop_server
}

sweep() {
  start_server --once
  client 0 -o read -S all -C 1 --json
  expect_json 'map(.size) == [range(23) | pow(2; .)] and all(.verified)'
  expect_end server 0
}

deep_queues() {
  start_server
  client 0 -S 16 -C 3000 --depth 1000 --json
  expect_json 'all(.verified and .count == 3000 and .depth == 1000)'
  client 0 -S 16 -C 3000 --depth 2 --json
  expect_json 'all(.verified and .count == 3000)'
  client 0 -o write -S 8 -C 100 --depth 100000 --json
  expect_json 'all(.verified and .depth == 100000)'
  stop_server
}

atomics() {
  local operation
  start_server
  for operation in fetch-add compare-swap; do
    if is_iwarp; then
      client 1 -o $operation
      expect_text err 'has no atomics'
    else
      client 0 -o $operation -C 200 --depth 16 --connections 2 --json
      expect_json "all(.operation == \"$operation\" and .size == 8 and .count == 200 and .verified)"
    fi
  done
  stop_server
}

connects() {
  start_server
  client 0 -o connect -C 5 --connections 4 --json
  expect_json 'all(.count == 5 and (.operations_per_second * .seconds | round) == 20)'
  wait_until server_has_connections 0
  stop_server
}

timed_run() {
  start_server
  run 0 script --quiet --return --command "'$bin/rdma_client' [$RDMA_ADDRESS6]:$port -D 3.5s -i 0.5 --json >json" /dev/null
  expect_text out 'send 64 B: [0-9]+ operations in [1-3] of 4 s'
  expect_json 'all(.seconds >= 3.5 and .seconds < 12 and .count > 1)' json
  expect_json 'all(.count == (.intervals | map(.operations) | add) and .intervals[0].start == 0
    and .intervals[0].end >= 0.5 and .intervals[1].start == .intervals[0].end)' json
  expect_text out ' 0\.00-[0-9.]+ s +64 B +[0-9.]+ ops/s +[0-9.]+ Gb/s'
  stop_server
}

both_ways() {
  start_server -v
  client 0 -b -o write -S 4k-8k -C 10 --json
  expect_json 'map(.size) == [4096, 8192] and all(.bidirectional and .verified and .connections == 2
    and .count == 10 and (.received_bytes_per_second * .seconds / .size | round) == 10
    and (.sent_bytes_per_second * .seconds / .size | round) == 10
    and (.bytes_per_second * .seconds / .size | round) == 20)'
  expect_text server.err 'write, 4 KiB.*read, 4 KiB.*write, 8 KiB.*read, 8 KiB'
  client 0 -b -S 4k -C 10
  expect_text err 'sent ([0-9.]+) Gb/s'
  expect_text err "received ${BASH_REMATCH[1]} Gb/s"
  stop_server
}

named_device() {
  local operation
  start_server -d "$RDMA_DEVICE"
  expect_text server.out "listening on $RDMA_ADDRESS:"
  for operation in send write read; do
    client 0 -d "$RDMA_DEVICE" -o $operation -C 10 --json
    expect_json "all(.device == \"$RDMA_DEVICE\" and .verified and .count == 10)"
  done
  run 0 "$bin/rdma_client" -p "$port" -d "$RDMA_DEVICE" -C 1
  stop_server
}

python_flags() {
  start_server --ib_dev "$RDMA_DEVICE"
  client 0 --use_cm --ib_dev "$RDMA_DEVICE" --operation_type read --qp_type rc --size 13 --iters 5 \
    --tx_depth 3 --rx_depth 7 --inline_size 48 --sg_depth 6 -v --json
  expect_json 'all(.operation == "read" and .size == 13 and .count == 5 and .depth == 3)'
  expect_text err 'send depth 3, receive depth 7, inline size 48, segments 6'
  expect_text err $'before: 13 bytes:( 00){13}\n.*after:  13 bytes:( [0-9a-f]{2}){13}$'
  ! contains err 'after:  13 bytes:( 00){13}' || fail "the read left the buffer empty"
  stop_server
}

diagram() {
  start_server
  client 0 -C 1 --trace=Mermaid
  expect_text err '^sequenceDiagram.*program->>kernel: .1. rdma_connect.*kernel-.peer: request.*'
  expect_text err 'kernel-->>program: .1. RDMA_CM_EVENT_ESTABLISHED \([0-9]+ us\)<br/>both ends'
  ! grep -vE '^(sequenceDiagram$|%% |  (participant|Note|program|kernel|peer)[^;#]*$)' err ||
    fail "those lines are not Mermaid"
  run 2 "$bin/rdma_client" --trace=pictures
  expect_text err "'pictures' is not one of lines, mermaid"
  run 0 "$bin/rdma_client" -p "$port" -C 1 --trace "$RDMA_ADDRESS"
  stop_server
}

traces() {
  start_server --once --trace
  client 0 -C 1 --trace
  expect_end server 0
  expect_text err 'rdma_resolve_addr.*rdma_resolve_route.*rdma_connect.*ESTABLISHED'
  expect_text server.err 'rdma_listen.*CONNECT_REQUEST.*rdma_accept.*ESTABLISHED.*rdma_disconnect'
  # On iWARP the flushed receives may tell of the end first.
  is_iwarp || expect_text server.err 'ESTABLISHED.*DISCONNECTED'
  ! grep -q ibv_post_send err || fail "transfers were traced unasked"
  expect_calls_listed err client_handshake.cpp
  expect_calls_listed server.err server_handshake.cpp
}

# expect_calls_listed TRACE SOURCE: the source's opening comment has each rdma_cm call, in order.
expect_calls_listed() {
  sed '/^$/q' "$sources/setup/$2" | awk '$2 ~ /^rdma_/ { print $2 }' >listed
  # Each id by itself, since a later connection may make a call that an earlier one did not need.
  awk '$2 == "call" && $3 ~ /^rdma_/ && !seen[$1, $3]++ { calls[$1] = calls[$1] $3 ".*" }
    END { for (id in calls) print calls[id] }' "$1" >orders
  [[ -s orders ]] || fail "$1 has no calls"
  local order
  while read -r order; do expect_text listed "$order"; done <orders
}

traces_transfers() {
  start_server --trace=transfers
  client 0 -C 1 -S 64
  client 0 -C 1 -S 4k -o write --trace=transfers
  stop_server
  expect_text err 'IBV_WR_RDMA_WRITE[A-Z_|, ]*length 4096, lkey 0x[0-9a-f]+, remote_addr.*IBV_WC_RDMA_WRITE'
  expect_text server.err 'ESTABLISHED.*IBV_WC_RECV.*byte_len'
}

corruption() {
  start_listener "$bin/faulty_server" "$RDMA_ADDRESS"
  client 1 -o send -S 8k --depth 4
  expect_text err 'verification failed in send 7: wrong data at byte 5000 of 8192'
  client 1 -o read -S 8k --depth 4
  expect_text err 'verification failed in read 0: wrong data at byte 5000 of 8192'
  # Only the last of the eight writes in flight lands on the bad pages.
  client 1 -o write -S 8k --depth 8
  expect_text err 'verification failed in write 7: wrong data'
  [[ ! -s out ]] || fail "a failed test printed a result"
}

wrong_atomics() {
  skip_on_iwarp atomics
  start_listener "$bin/faulty_server" "$RDMA_ADDRESS"
  client 1 -o fetch-add
  expect_text err 'verification failed in fetch-add 0: the word was 1, not 0'
  client 1 -o compare-swap
  expect_text err 'verification failed in compare-swap 0: the word was 1, not 0'
}

check "with no flags the two programs find each other" defaults
check "the figures in the JSON agree with each other" json_figures
check "sends work from 0 bytes to 4 MiB" sizes send 4
check "writes work from 0 bytes to 256 MiB" sizes write 256
check "reads work from 0 bytes to 256 MiB" sizes read 256
check "a sweep covers every power of two, and counts as one client for --once" sweep
check "no depth overruns a receiver" deep_queues
check "atomics work, or the transport is said to have none" atomics
check "connect times set-up alone, and leaves nothing at the server" connects
check "a timed run over IPv6 shows its progress on a terminal, and its intervals" timed_run
check "a bidirectional test moves and counts the bytes of both ways" both_ways
check "-d picks a device at either end" named_device
check "python_rdma_test's flags take effect, and -v shows the buffer" python_flags
check "--trace=mermaid makes all of standard error a sequence diagram" diagram
check "both ends trace their handshake" traces
check "--trace=transfers adds work requests, keys and completions" traces_transfers
check "verification catches a wrong byte in a send, a read and a write" corruption
check "verification catches an atomic's wrong result" wrong_atomics
finish
