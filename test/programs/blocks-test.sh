#!/usr/bin/env bash
# The example of a block store.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"

# ask STATUS WORD...
ask() {
  run "$1" "$bin/example_block_store_client" "$RDMA_ADDRESS" "$port" "${@:2}"
}

start_store() {
  start_listener "$bin/example_block_store_server" 0
}

# make_files SIZE...: each is named for its size.
make_files() {
  local size
  # shellcheck disable=SC2094  # The size is read, and not the file of that name.
  for size; do head -c "$size" <(seq "$size" 9999999) >"$size"; done
}

gets_the_blocks_that_were_put() {
  local sizes=(32 0 4096 100000 1048577) names
  [[ ${FULL_SIZE-} != 1 ]] || sizes+=(16777216)
  make_files "${sizes[@]}"
  for _ in {1..100}; do sizes+=(32); done
  start_store
  ask 0 put "${sizes[@]}"
  mapfile -t names <out
  ask 0 get "${names[@]}"
  cat "${sizes[@]}" | cmp - out || fail "the blocks differ"
}

refuses_and_lives() {
  make_files 32
  truncate -s 16777217 huge
  start_store
  ask 1 put huge
  expect_text err '^huge: a block has at most 16 MiB$'
  ask 1 get guess
  expect_text err '^guess: no such block$'
  ask 1 put missing
  expect_text err 'No such file'
  ask 0 put 32
}

# The first name is unknown, so the client tells when the server has begun to answer.
answers_or_refuses_each_request_as_it_ends() {
  local names=() refused
  make_files 300000
  start_store
  ask 0 put 300000
  for _ in {1..200}; do names+=("$(<out)"); done
  start client "$bin/example_block_store_client" "$RDMA_ADDRESS" "$port" get guess "${names[@]}"
  wait_until contains client.err 'no such block'
  kill -TERM "${pids[server]}"
  expect_end server 0
  expect_end client 1
  refused=$(grep -c 'is draining' client.err) || true
  (($(wc -l <client.err) == refused + 1)) || fail "a request was neither answered nor refused"
  for _ in $(seq $((200 - refused))); do cat 300000; done | cmp - client.out || fail "a reply was cut off"
}

# The server has no device to find: it sees none of this guest's.
runs_without_rdma() {
  make_files 100000
  export ASIO_RDMA_TRANSPORT=prefer_rdma
  # shellcheck disable=SC2016  # For the inner shell.
  start_listener unshare --mount bash -c 'mount -t tmpfs none /sys/class && mount -t tmpfs none /dev && exec "$0" 0' \
    "$bin/example_block_store_server"
  ask 0 put 100000
  expect_text err 'using TCP'
  ask 0 get "$(<out)"
  cmp 100000 out || fail "the block differs"
}

can_be_probed() {
  start_store
  run 0 "$bin/rdma_cat" -z "$RDMA_ADDRESS" "$port" </dev/null
  expect_text err "connected to $RDMA_ADDRESS:$port, a MessageSocket service"
  is_iwarp && return
  run 0 "$bin/rdma_cat" -z --transport prefer_rdma "$RDMA_ADDRESS" "$port" </dev/null
  expect_text err 'using RDMA, on'
}

check "rdma_cat -z finds a MessageSocket service, and names the transport" can_be_probed
check "the block store gives back what was put, with many requests in flight" gets_the_blocks_that_were_put
check "the block store refuses a huge block and an unknown name, and lives" refuses_and_lives
check "the block store answers each request as it ends, or says that it did not" \
  answers_or_refuses_each_request_as_it_ends
check "the block store runs unchanged on a machine without RDMA" runs_without_rdma
finish
