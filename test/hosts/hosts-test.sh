#!/usr/bin/env bash
# Tests the library between two guests, on both transports. Run it outside with-rdma.
# shellcheck disable=SC2016  # Quoted commands are expanded in the guests.
set -u
if (($# != 1)) || [[ ! -x $1/test_peer ]]; then
  echo "Usage: hosts-test.sh FOLDER-WITH-TEST_PEER" >&2
  exit 2
fi
PATH=$(realpath "$1"):$PATH
# shellcheck source=test/bed/checks.sh
source "$(dirname "$0")/../bed/checks.sh"
# shellcheck source=test/bed/two-guests.sh
source "$(dirname "$0")/../bed/two-guests.sh"
trap stop_guests EXIT

server='
  test_peer serve "$RDMA_ADDRESS" 7471 | { read -r && test_peer check 127.0.0.1 7472; cat; }'

client='
  run() { test_peer "$2" "$RDMA_PEER_ADDRESS" "$3" 2>&1 | sed -u "s/^/$1: /"; }
  run public check 7471
  run loopback check 7472
  run idle receive 7471 &
  while busybox ping -c 1 -W 4 "$RDMA_PEER_ADDRESS" >/dev/null; do sleep 0.1; done | run busy send 7471
  wait'

# test_peer's keepalive and send_timeout add up to 7 s. The rest is for a busy machine.
deadline=25

# test_transport NAME WITH-RDMA-OPTION ERROR-OF-A-DEAD-HOST
test_transport() {
  local name=$1 silence=$3 failed_before=$failed
  start_guests "$2" "$server" "$client" || exit
  check "$name: sends, writes and reads cross the link" await_line client '^public: the bytes are right'
  check "$name: an acceptor on loopback serves its own host" await_line server '^the bytes are right'
  check "$name: and rejects the other" await_line client '^loopback: failed: .*rejected'
  check "$name: a receiver connects" await_line client '^idle: connected'
  check "$name: a sender connects" await_line client '^busy: connected'
  check "$name: neither fails while the server lives" \
    test "$(guest_output client | grep -cE '^(idle|busy): failed')" = 0

  kill_guest server
  check "$name: an idle receive notices the killed host" \
    await_line client "^idle: failed: .*probe.*$silence" "$deadline"
  check "$name: a pending send notices it" \
    await_line client "^busy: failed: .*send.*$silence" "$deadline"
  ((failed == failed_before)) || { guest_output server; guest_output client; }
}

test_transport rxe --guest 'adapter does not answer'
test_transport siw --iwarp 'timed out'
summarize
