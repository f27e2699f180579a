# shellcheck shell=bash
# The harness, and what the scripts that run rdma_cat share. FULL_SIZE=1 asks for their long forms.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"

rdma_cat=$bin/rdma_cat

is_full_size() {
  [[ ${FULL_SIZE-} == 1 ]]
}

# random_file NAME BYTES
random_file() {
  head -c "$2" /dev/urandom >"$1"
}

expect_same() {
  cmp "$1" "$2" || fail "$2 differs from $1"
}

# between INPUT OUTPUT COMMAND...: for `start`, so that it is not the case that waits for a FIFO.
between() {
  exec "${@:3}" <"$1" >"$2"
}

has_announced_port_on_stderr() {
  contains server.err 'listening on [^ ]*:([0-9]+)'$'(\n|$)' && port=${BASH_REMATCH[1]} && return
  ! has_ended server || fail "the server ended before it listened"
  return 1
}

# listen_with INPUT OUTPUT COMMAND...: starts it as `server`, and sets `port`.
listen_with() {
  : >server.err
  start server between "$@"
  wait_until has_announced_port_on_stderr
}

# cat_listens INPUT OUTPUT [FLAG...]
cat_listens() {
  listen_with "$1" "$2" "$rdma_cat" -l "$RDMA_ADDRESS" -p 0 "${@:3}"
}

# cat_connects INPUT OUTPUT [FLAG...]: starts it as `client`.
cat_connects() {
  start client between "$1" "$2" "$rdma_cat" "$RDMA_ADDRESS" -p "$port" "${@:3}"
}

expect_both_to_end() {
  expect_end client "$1"
  expect_end server "$1"
}
