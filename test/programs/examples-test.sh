#!/usr/bin/env bash
# The examples: echo, HTTP and the key-value store.
# shellcheck source=test/programs/cat.sh
source "${BASH_SOURCE[0]%/*}/cat.sh"

echoes_from() {
  local style
  start_listener "$@"
  for style in callback coroutine rdma_cm; do
    # That one is plain librdmacm.
    [[ $style != rdma_cm ]] || { let_servers_go_first && put_server_first; }
    run 0 "$bin/example_${style}_echo_client" "$RDMA_ADDRESS" "$port" "hello, $style"
    expect_text out "^hello, $style$"
  done
}

# expect_answers STATUSES REQUEST...: sends them all on one connection.
expect_answers() {
  printf '%s HTTP/1.1\r\n\r\n' "${@:2}" >requests
  run 0 "$rdma_cat" "$RDMA_ADDRESS" -p "$port" <requests
  [[ $(awk '/^HTTP/ { printf "%s ", $2 }' out) == "$1 " ]] || fail "the statuses are not $1"
}

serves_files() {
  mkdir -p site/folder
  echo one >site/first
  echo two >site/folder/second
  start_listener "$bin/example_http_server" site 0
  expect_answers '200 404 404 501 200' \
    'GET /first' 'GET /missing' 'GET /folder' 'DELETE /first' 'GET /folder/second?query'
  expect_text out 'Content-Length: 4[[:space:]]+one.*Content-Length: 4[[:space:]]+two$'
}

serves_nothing_outside() {
  mkdir -p site/folder site2
  echo public >site/page
  echo private | tee outside >site2/page
  ln -s ../outside site/link
  start_listener "$bin/example_http_server" site/ 0
  expect_answers '404 404 404 404 404 404 200' 'GET /../outside' 'GET /folder/../../outside' \
    'GET /../site2/page' "GET $PWD/outside" "GET /$PWD/outside" 'GET /link' 'GET /folder/../page'
  ! contains out private || fail "a file outside the folder was served"
}

# store STATUS WORD...
store() {
  run "$1" "$bin/example_key_value_client" "$RDMA_ADDRESS" "$port" "${@:2}"
}

# start_store_client NAME WORD...
start_store_client() {
  start "$1" "$bin/example_key_value_client" "$RDMA_ADDRESS" "$port" "${@:2}"
}

expect_value() {
  store 0 get "$1"
  expect_text out "^$2$"
}

gets_what_was_put() {
  start_listener "$bin/example_key_value_server" 0
  store 1 get key19
  expect_text err '^no such key$'
  if is_iwarp; then
    store 1 put key19 red
    expect_text err "$RDMA_DEVICE has no atomics; use InfiniBand or RoCE"
    return
  fi
  # These keys have the same home.
  store 0 put key19 crimson
  store 0 put key42 green
  store 0 put key19 red
  expect_value key19 red
  expect_value key42 green
}

loses_no_increment() {
  skip_on_iwarp atomics
  local name
  start_listener "$bin/example_key_value_server" 0
  for name in a b c; do start_store_client "$name" increment counter 150; done
  for name in a b c; do expect_end "$name" 0; done
  expect_value counter 450
}

detects_torn_read() {
  local value
  printf -v value '%0190d' 7
  start_listener "$bin/example_key_value_server" 0
  run 0 "$bin/half_writer" "$RDMA_ADDRESS" "$port" key "$value" first
  start_store_client reader get key
  wait_until contains reader.err 'torn read'
  run 0 "$bin/half_writer" "$RDMA_ADDRESS" "$port" key "$value" second
  expect_end reader 0
  expect_text reader.out "^$value$"
}

check "the callback server echoes to each client" echoes_from "$bin/example_callback_echo_server" 0
check "the coroutine server echoes to each client" echoes_from "$bin/example_coroutine_echo_server" 0
check "the server in plain librdmacm echoes to each client" echoes_from "$bin/example_rdma_cm_echo_server" 0
check "rdma_server echoes to each client" echoes_from "$bin/rdma_server" -p 0
check "the HTTP server answers several requests on one connection" serves_files
check "the HTTP server serves nothing outside its folder" serves_nothing_outside
check "the store gets what was put, or says that it lacks atomics" gets_what_was_put
check "the store loses no increment of concurrent clients" loses_no_increment
check "a GET that meets half a PUT notices, and reads again" detects_torn_read
finish
