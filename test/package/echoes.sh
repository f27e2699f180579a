#!/usr/bin/env bash
# Usage: echoes.sh SERVER CLIENT [SERVER CLIENT]...
# Runs an echo between each pair. install-test.sh starts it in a guest, beside a copy of checks.sh.
set -uo pipefail

# shellcheck source=test/bed/checks.sh
source ./checks.sh

# ask CLIENT PORT
ask() {
  if [[ $1 == */echo_client ]]; then
    [[ $("$1" "$RDMA_ADDRESS" "$2" 'there and back') == 'there and back' ]]
  else
    "$1" "$RDMA_ADDRESS" --port "$2" --count 10 >/dev/null
  fi
}

# echoes SERVER CLIENT
echoes() {
  local announcements announcement server
  exec {announcements}< <(exec "$1" --once --port 0)
  server=$!
  if read -r -u "$announcements" announcement && ask "$2" "${announcement##*:}"; then
    wait "$server"
  else
    kill "$server"
    return 1
  fi
}

while (($#)); do
  check "$2 gets its echo from $1" echoes "$1" "$2"
  shift 2
done
summarize
