#!/usr/bin/env bash
# Our programs against those of rdma-core, in both roles.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/../programs/harness.sh"

# By their full path, since ours have the same names.
theirs=/usr/bin

is_listening() {
  [[ $(rdma resource show cm_id) == *"LISTEN"*"pid ${pids[server]} "* ]]
}

# start_their_server PORT PROGRAM FLAG...
start_their_server() {
  port=$1
  start server "$theirs/$2" -p "$port" "${@:3}"
  wait_until is_listening
}

their_server() {
  start_their_server 7601 rdma_server -s "$RDMA_ADDRESS"
  client 0 --json
  expect_text err "not asio_rdma's.*16-byte exchange"
  expect_json 'all(.size == 16 and .count == 1 and .verified)'
  expect_end server 0
  expect_text server.out 'rdma_server: end 0'
}

their_server_cannot_be_written() {
  start_their_server 7602 rdma_server -s "$RDMA_ADDRESS"
  client 1 -o write --connections 2
  expect_text err "write needs asio_rdma's rdma_server"
  expect_end server 0
}

# Their client checks nothing. That the echo is right is shown by the examples' tests.
their_client() {
  let_servers_go_first
  start_server --once
  run 0 "$theirs/rdma_client" -s "$RDMA_ADDRESS" -p "$port"
  expect_text out 'rdma_client: end 0'
  expect_end server 0
}

their_rping_server() {
  start_their_server 7603 rping -s -a "$RDMA_ADDRESS" -C 70 -V -v
  run 0 "$bin/example_rping" client "$RDMA_ADDRESS" "$port" 70
  expect_text out '^70 pings verified$'
  wait_until has_ended server
  expect_text server.out 'server ping data: rdma-ping-69: LMNOP'
}

their_rping_client() {
  let_servers_go_first
  start_listener "$bin/example_rping" server "$RDMA_ADDRESS" 0
  run 0 "$theirs/rping" -c -a "$RDMA_ADDRESS" -p "$port" -C 70 -S 1000 -V -v
  expect_text out 'ping data: rdma-ping-69: LMNOP'
  expect_end server 0
  expect_text server.out '70 pings verified$'
}

# udaddy checks nothing and has no flag for its port. The example checks what it receives.
their_udaddy_server() {
  skip_on_iwarp datagrams
  start server "$theirs/udaddy" -b "$RDMA_ADDRESS"
  wait_until is_listening
  run 0 "$bin/example_udaddy" client "$RDMA_ADDRESS" 7174
  expect_text out '^10 datagrams sent, and as many verified$'
  expect_end server 0
  expect_text server.out 'data transfers complete'
}

their_udaddy_client() {
  skip_on_iwarp datagrams
  start_listener "$bin/example_udaddy" server "$RDMA_ADDRESS" 7174
  run 0 "$theirs/udaddy" -s "$RDMA_ADDRESS"
  expect_text out 'data transfers complete'
  expect_end server 0
  expect_text server.out '10 datagrams sent, and as many verified$'
}

check "our client makes the one exchange with rdma-core's rdma_server" their_server
check "our client does not pass that exchange off as a write" their_server_cannot_be_written
check "our server answers rdma-core's rdma_client" their_client
check "the rping example is a client of rdma-core's rping" their_rping_server
check "the rping example is a server for rdma-core's rping" their_rping_client
check "the udaddy example is a client of rdma-core's udaddy" their_udaddy_server
check "the udaddy example is a server for rdma-core's udaddy" their_udaddy_client
finish
