#!/usr/bin/env bash
# Checks with rping that network.sh's faults take effect. Run it with: scripts/with-rdma --iwarp
set -u
# shellcheck source=test/bed/checks.sh
source "$(dirname "$0")/checks.sh"
# shellcheck source=test/bed/network.sh
source "$(dirname "$0")/network.sh"

is_listening() {
  rdma resource show cm_id | grep -q LISTEN
}

# pings SECONDS SERVER-ADDRESS [CLIENT-OPTION...]
pings() {
  local server status
  # For the reason at let_servers_go_first in test/programs/harness.sh.
  taskset --cpu-list 0 chrt --fifo 1 rping -s -a "$2" -C 3 &>/dev/null &
  server=$!
  eventually is_listening
  timeout -s KILL "$1" taskset --cpu-list 0 rping -c -a "$2" -C 3 -v -V "${@:3}" 2>/dev/null | grep -q rdma-ping-2
  status=$?
  kill -KILL "$server"
  wait "$server"
  return "$status"
} 2>/dev/null

pings_over_link() {
  pings "${1:-30}" 203.0.113.2 -I 203.0.113.1
}

# Three pings are twelve round trips, but on siw some of them overlap.
is_delayed() {
  local start=${EPOCHREALTIME//[.,]/}
  pings_over_link && ((${EPOCHREALTIME//[.,]/} - start > 2000000))
}

is_cut() {
  ! pings_over_link 2
}

devices_are() {
  [[ $(cd /sys/class/infiniband && echo *) == "$*" ]]
}

for transport in rxe siw; do
  network use "$transport" || exit
  check "$transport: use leaves one device" devices_are "${transport}0"
  check "$transport: IPv4 works" pings 30 "$RDMA_ADDRESS"
  check "$transport: IPv6 works" pings 30 "$RDMA_ADDRESS6"
  network link-up || exit
  check "$transport: the link carries traffic" pings_over_link
  network impair delay 100ms
  check "$transport: delay slows it" is_delayed
  network impair loss 100%
  check "$transport: total loss stops it" is_cut
  network repair
  check "$transport: repair restores it" pings_over_link
  network link-down
  check "$transport: link-down leaves one device" devices_are "${transport}0"
done
summarize
