#!/usr/bin/env bash
# The library's suites under the personality in RDMA_LIKE: a selection, or with FULL_SIZE=1 all of each.
set -euo pipefail
bin=$1

if [[ ${FULL_SIZE-} == 1 ]]; then
  # It would also multiply the suites' repetitions.
  unset FULL_SIZE
  "$bin/device_tests"
  exec "$bin/stream_tests"
fi

# cases PROGRAM PART-OF-A-NAME...: fails unless each part selects one case, so a renamed one is missed.
cases() {
  local filter count
  filter=$(printf '*%s*,' "${@:2}")
  count=$("$bin/$1" --test-case="${filter%,}" --count | sed -n 's/.*filters: //p')
  ((count == $# - 1)) || { echo "$count cases of $1 match, not $(($# - 1))" && return 1; }
  "$bin/$1" --test-case="${filter%,}"
}

cases device_tests 'a sequence is sent as one message' 'immediate data arrives' 'what the device lacks is refused' \
  'an inline size that the device refuses' 'a fenced send' 'a peer reaches no memory' 'keepalive probes an idle peer' \
  'closing the acceptor' 'a stalled receiver finds both' 'close aborts what is pending' 'a device describes its ports' \
  'a datagram socket exists only' 'uses the IPv4 address'
cases stream_tests 'after a half-close' 'abort gives connection_reset'
