#!/usr/bin/env bash
# rdma_server among many clients, and rude ones.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"

rude_client() {
  run 0 "$bin/rude_client" "$RDMA_ADDRESS" "$port" "$1"
}

# server_status FIELD
server_status() {
  awk -v field="$1:" '$1 == field { print $2 }' "/proc/${pids[server]}/status"
}

# In nanoseconds, of all its threads.
server_processor_time() {
  awk '{ sum += $1 } END { printf "%.0f\n", sum }' "/proc/${pids[server]}"/task/*/schedstat
}

# start_holder OPERATION CONNECTIONS: they are always busy, so they yield to the rest of the test.
start_holder() {
  start_client "$1" -o "$1" -D 600 --connections "$2" --json
  renice 19 "${pids[$1]}" >/dev/null
}

fifty_clients() {
  local operation
  start_server
  start_holder send 20
  start_holder write 15
  start_holder read 15
  wait_until server_has_connections 50

  for operation in send write; do
    start_client victim -o $operation -S 16k -D 600 --depth 4 --connections 3
    wait_until server_has_connections 53
    expect_end victim 137 KILL 2>/dev/null
    client 0 -o $operation -C 5 --connections 2
    wait_until server_has_connections 50
  done

  for operation in send write read; do
    expect_end $operation 0 INT
    expect_json 'all(.verified and .count > 0)' $operation.out
  done
  wait_until server_has_connections 0
  stop_server
}

is_still_for_a_second() {
  local before
  before=$(server_processor_time)
  pause 1
  (($(server_processor_time) - before < 2000000))
}

idle() {
  start_server
  client 0 -C 10
  patience=5 wait_until is_still_for_a_second
  start_client stopped -D 600
  wait_until contains stopped.err 'connected to'
  kill -STOP "${pids[stopped]}"
  patience=5 wait_until is_still_for_a_second
  expect_end server 0 INT
}

caps() {
  start_server --max-clients 3 --max-client-memory 2M --max-memory 3M
  client 1 -o write -S 2M
  expect_text err 'refused by .*needs 2080 KiB, but the server allows a client 2 MiB'
  client 1 -o read -S 1M --connections 3
  expect_text err 'refused by .*has 952 KiB left of 3 MiB'
  wait_until server_has_connections 0
  client 1 --connections 4
  expect_text err 'refused by .*cap of 3 clients'
  wait_until server_has_connections 0
  client 0 -o write -S 900k -C 1 --connections 3
  stop_server
}

trespass() {
  start_server
  rude_client trespass
  expect_text out $'^the owner reads: personal\nanother reads: denied: .*the owner reads: personal$'
  stop_server
}

junk() {
  start_server
  patience=15 rude_client junk
  expect_text out 'foreign: accepted'
  expect_text out 'cut: refused: (the handshake is cut short|operation 0 is unknown)'
  expect_text out 'version: refused: handshake version 99 is not supported'
  expect_text out 'garbage: refused: operation 255 is unknown'
  expect_text out 'size: refused: a size of 18446744073709551615 B is above the 256 MiB'
  expect_text out 'receives: refused: this test needs [0-9]+ .iB, but the server allows'
  expect_text out 'slots: refused: this test needs [0-9]+ .iB, but the server allows'
  client 0 -C 10
  stop_server
}

flood() {
  local before
  start_server --max-memory 8M
  client 0 -C 1
  wait_until server_has_connections 0
  before=$(server_status VmHWM)
  rude_client flood
  (($(grep -c '^accepted' out) == 7)) || fail "8 MiB hold seven clients of 1 MiB and their queues"
  (($(grep -c '^refused: .*--max-memory' out) == 193)) || fail "not all the others were refused"
  (($(server_status VmHWM) - before < 32 * 1024)) || fail "the server grew by more than 32 MiB"
  wait_until server_has_connections 0
  client 0 -o write -S 4M -C 1
  stop_server
}

json_log() {
  start_server --json --once --max-client-memory 1M
  client 1 -o write -S 2M
  # The address as the server prints it.
  run 0 "$bin/rdma_client" "[::]:$port" -o read -C 1 --json
  expect_json 'map(.size) == [64]'
  expect_end server 0
  expect_json "map(.event)[:3] == [\"listening\", \"refused\", \"accepted\"] and .[0].port == $port
    and (.[1].reason | contains(\"--max-client-memory\"))
    and (map(select(.event == \"accepted\")) | map(.operation) == [\"read\", \"send\"]
      and .[0].size == 64 and .[1].size > 4096 and .[0].device == \"$RDMA_DEVICE\")
    and (map(select(.event == \"left\").client) | sort) == (map(select(.size).client) | sort)" server.out
}

server_has_completion_queues() {
  (($(rdma resource show cq | grep -c "pid ${pids[server]} ") == $1))
}

threads() {
  local queues=3
  ! is_iwarp || queues=4 # Soft-iWARP gets an unused one.
  start_server --threads 3 --poll adaptive
  start_holder send 3
  wait_until server_has_connections 3
  # Every context has a connection, and so a completion queue.
  wait_until server_has_completion_queues "$queues"
  client 0 -o write -C 20 --connections 4 --poll busy
  is_iwarp || client 0 -T ud -C 5 --connections 3
  expect_end send 0 INT
  expect_json 'all(.verified and .count > 0)' send.out
  patience=5 wait_until is_still_for_a_second
  stop_server
}

check "with --threads each thread serves clients, and adaptive polling comes to rest" threads
check "the server holds 50 clients while others connect, leave and are killed" fifty_clients
check "an idle server uses no processor time, with or without a client" idle
check "a request above a cap is refused with the reason, and a client's share returns" caps
check "--json logs each client, and so shows the one message above the MTU" json_log
check "a client cannot reach another's memory, even with the right key" trespass
check "junk and absurd sizes are refused at once" junk
check "a flood of requests costs no more than the cap" flood
finish
