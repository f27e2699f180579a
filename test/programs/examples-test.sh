#!/usr/bin/env bash
# The echo examples, against each other and against rdma_server.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"

echoes_from() {
  local style
  start_listener "$@"
  for style in callback coroutine; do
    run 0 "$bin/example_${style}_echo_client" "$RDMA_ADDRESS" "$port" "hello, $style"
    expect_text out "^hello, $style$"
  done
}

check "the callback server echoes to both clients" echoes_from "$bin/example_callback_echo_server" 0
check "the coroutine server echoes to both clients" echoes_from "$bin/example_coroutine_echo_server" 0
check "rdma_server echoes to both clients" echoes_from "$bin/rdma_server" -p 0
finish
