#!/usr/bin/env bash
# rdma_client -T ud against rdma_server, on good links and bad ones.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"
# shellcheck source=test/bed/network.sh
source "${BASH_SOURCE[0]%/*}/../bed/network.sh"

# Of the guest's Soft-RoCE device.
mtu=4096

only_sends() {
  local operation
  for operation in write read; do
    run 2 "$bin/rdma_client" -T ud -o $operation
    expect_text err "$operation needs -T rc"
  done
}

none_on_iwarp() {
  run 1 "$bin/rdma_client" "$RDMA_ADDRESS" -T ud
  expect_text err 'iWARP.* has no datagrams'
}

table() {
  skip_on_iwarp datagrams
  start_server -d "$RDMA_DEVICE" --once
  client 0 -d "$RDMA_DEVICE" -T ud -C 100 -v
  expect_text out 'verified +lost.send +64 B +100 +1 +1 .* yes +0$'
  expect_text err 'before: (64 bytes:[ 0-9a-f]{48})'
  expect_text err "after:  ${BASH_REMATCH[1]}"
  expect_end server 0
}

depths_and_connections() {
  skip_on_iwarp datagrams
  start_server
  client 0 -T ud -S 0,1,$mtu -C 50 --depth 8 --connections 3 --json
  expect_json "map(.size) == [0, 1, $mtu] and all(.transport == \"ud\" and .verified and .count == 50
    and .lost == 0 and .depth == 8 and (.operations_per_second * .seconds | round) == 150)"
  client 0 -T ud -C 600 --depth 300 --json
  expect_json 'all(.count == 600 and .lost == 0 and .depth == 300)'
  run 0 "$bin/rdma_client" -p "$port" -T ud -D 0.3 --tx_depth 8 --rx_depth 4 --json
  expect_json 'all(.count > 0 and .depth == 4)'
  wait_until server_has_connections 0
  stop_server
}

sizes_and_mtu() {
  skip_on_iwarp datagrams
  start_server -s "$RDMA_ADDRESS6"
  run 0 "$bin/rdma_client" "$RDMA_ADDRESS6" -p "$port" -d "$RDMA_DEVICE" -T ud -S all -C 2 --json
  expect_json "map(.size) == [range(13) | pow(2; .)] and all(.lost == 0)"
  run 1 "$bin/rdma_client" "$RDMA_ADDRESS6" -p "$port" -T ud -S $((mtu + 1))
  expect_text err '4097 B is above the MTU of 4 KiB'
  stop_server
}

caps() {
  skip_on_iwarp datagrams
  start_server --max-client-memory 1M
  client 1 -T ud --depth 200
  expect_text err 'refused by .*needs 1976 KiB, but the server allows a client 1 MiB'
  stop_server
}

faulty_echoes() {
  skip_on_iwarp datagrams
  start_listener "$bin/faulty_server" "$RDMA_ADDRESS"
  client 0 -T ud -C 40 --json
  expect_json 'all(.count == 40 and .lost == 4 and (.operations_per_second * .seconds | round) == 36)'
  client 1 -T ud -S 100
  expect_text err 'verification failed in send 7: wrong data at byte 50 of 100'
}

no_echoes() {
  skip_on_iwarp datagrams
  start_listener "$bin/faulty_server" "$RDMA_ADDRESS"
  client 1 -T ud -S 0 -C 3
  expect_text err 'no datagram came back, of 3'
  patience=15 client 1 -T ud -S 0 -D 600
  expect_text err 'no datagram came back'
  [[ ! -s out ]] || fail "a failed test printed a result"
}

server_dies() {
  skip_on_iwarp datagrams
  start_server
  start_client client -T ud -D 600
  wait_until contains client.err 'sending datagrams'
  expect_end server 137 KILL 2>/dev/null
  patience=8 expect_end client 1
  expect_text client.err 'send failed: '
}

# has_dropped LEAST: also sets `dropped` to the packets that the link has dropped, in both directions.
has_dropped() {
  local line
  dropped=0
  while read -r line; do
    [[ ! $line =~ dropped\ ([0-9]+) ]] || dropped=$((dropped + BASH_REMATCH[1]))
  done < <(tc -statistics qdisc show)
  ((dropped >= $1))
}

lossy_link() {
  skip_on_iwarp datagrams
  local dropped depth=4
  trap 'end_case; network link-down' EXIT
  network link-up
  # Adding a qdisc drops what is sent just then, and in Linux 6.12 that ends a queue pair. Changing one does not.
  network impair loss 0%
  start_server -s 203.0.113.2
  start client "$bin/rdma_client" 203.0.113.2 -p "$port" -I 203.0.113.1 -T ud -D 600 -t $depth --json
  # Only now, since rdma_cm takes seconds to repeat a packet of the set-up.
  wait_until contains client.err 'sending datagrams'
  network impair loss 20%
  wait_until has_dropped 40
  expect_end client 0 INT
  has_dropped 40
  # Those in flight at the end are undecided, and the connection's own packets may be dropped too.
  expect_json "all(.verified and .count > .lost and (.lost - $dropped | fabs) <= 2 * $depth)" client.out
  network repair
  stop_server
}

check "datagrams with any operation but send are a wrong call" only_sends
! is_iwarp || check "iWARP is said to have no datagrams" none_on_iwarp
check "the table shows that no datagram was lost, and -v the echo" table
check "datagrams work at any depth and on many sockets, and leave nothing at the server" depths_and_connections
check "a sweep stops at the MTU, and a size above it is told so" sizes_and_mtu
check "a client's datagram socket counts against its cap" caps
check "late and duplicate echoes are neither lost nor wrong, but a wrong byte is caught" faulty_echoes
check "a test of which nothing comes back fails, and soon" no_echoes
check "a server that dies is not taken for loss" server_dies
check "the datagrams that a link drops are counted as lost" lossy_link
finish
