#!/usr/bin/env bash
# Runs in a guest of guest-pool.sh. Each line of stdin is a transport and a command, quoted for bash.
set -u
# shellcheck source=test/bed/network.sh
source "$(dirname "${BASH_SOURCE[0]}")/network.sh"

# Each folder that is searched in vain costs a round trip to the host.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
# The seam is loaded before AddressSanitizer's own library, which is harmless.
export ASAN_OPTIONS=verify_asan_link_order=0:${ASAN_OPTIONS-}

cd /tmp || exit
exec 2>&1
while read -r request; do
  eval "set -- $request"
  echo "Linux $(</proc/sys/kernel/osrelease), $1"
  network use "$1" </dev/null && "${@:2}" </dev/null
  printf '\nserve-suites: status %d\n' $?
done
