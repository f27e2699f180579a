#!/usr/bin/env bash
# Checks with rping that two guests reach each other, and that one can be killed under the other.
# shellcheck disable=SC2016  # Quoted commands are expanded in the guests.
set -u
# shellcheck source=test/bed/checks.sh
source "$(dirname "$0")/checks.sh"
# shellcheck source=test/bed/two-guests.sh
source "$(dirname "$0")/two-guests.sh"
trap stop_guests EXIT

for option in --guest --iwarp; do
  start_guests "$option" 'rping -s -P -a "$RDMA_ADDRESS"' '
    rping -c -a "$RDMA_PEER_ADDRESS" -C 3 -v -V || exit
    while busybox ping -c 1 -W 2 "$RDMA_PEER_ADDRESS" >/dev/null; do echo alive; sleep 0.1; done
    exit 9' || exit
  check "$option: pings cross the link" await_line client rdma-ping-2
  check "$option: the server's host answers" await_line client alive
  kill_guest server
  await_guest client
  check "$option: the client outlives it and finds it silent" test $? = 9
done
summarize
