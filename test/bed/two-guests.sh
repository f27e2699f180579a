#!/usr/bin/env bash
# Runs a server in one guest (192.0.2.1) and a client in another (192.0.2.2).
#
# Sourced, it lets a test on the host steer them. ROLE is server or client.
#   start_guests [OPTIONS] SERVER CLIENT   The client's command starts once the server listens.
#   await_line ROLE REGEX [SECONDS]        Fails if the guest ends, or the time passes, without such a line.
#   await_guest ROLE                       Returns the status of its command.
#   kill_guest ROLE                        A host's death: its peer is told nothing.
#   guest_output ROLE                      Prints its stdout and stderr so far.
#   stop_guests                            Ends both and removes their files. Call it on EXIT too.

with_rdma=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../scripts/with-rdma")
guests_folder=''
declare -gA guest_jobs=()

launch_guest() {
  local role=$1
  shift
  : >"$guests_folder/$role.log"
  setpriv --pdeathsig TERM "$with_rdma" --pid-file "$guests_folder/$role.pid" "$@" \
    <&0 &>>"$guests_folder/$role.log" &
  guest_jobs[$role]=$!
}

start_guests() {
  local options=(--timeout 300 --memory 1G "${@:1:$#-2}") server=${*: -2:1} client=${*: -1} gate
  # shellcheck disable=SC2016  # Expanded in the guest.
  local announce='until rdma resource show cm_id | grep -q LISTEN || [[ $(ss -Hlt) ]]; do sleep 0.05; done
    echo "two-guests: listening"'
  stop_guests
  guests_folder=$(mktemp -d -t two-guests.XXXXXX) || return
  # Both boot at once, and the client waits at the gate.
  mkfifo "$guests_folder/gate"
  exec {gate}<>"$guests_folder/gate"
  # shellcheck disable=SC2016
  launch_guest server "${options[@]}" --listen "$guests_folder/link" \
    bash -c "{ $announce; } &"' exec bash -c "$0"' "$server" </dev/null
  # shellcheck disable=SC2016
  launch_guest client "${options[@]}" --connect "$guests_folder/link" \
    bash -c 'echo "two-guests: booted"; read -r && exec bash -c "$0" </dev/null' "$client" <&"$gate"
  await_line server 'two-guests: listening' 600 && await_line client 'two-guests: booted' 600 && echo >&"$gate"
  local status=$?
  exec {gate}>&-
  return "$status"
}

guest_output() {
  sed -E '/^two-guests: (listening|booted)$/d' "$guests_folder/$1.log"
}

await_line() {
  local role=$1 pattern=$2 deadline=$((SECONDS + ${3:-60}))
  while kill -0 "${guest_jobs[$role]}" 2>/dev/null && ((SECONDS < deadline)); do
    ! grep -qE -- "$pattern" "$guests_folder/$role.log" || return 0
    sleep 0.05
  done
  ! grep -qE -- "$pattern" "$guests_folder/$role.log" || return 0
  echo "two-guests: the $role printed no line that matches '$pattern'" >&2
  return 1
}

await_guest() {
  local job=${guest_jobs[$1]}
  unset "guest_jobs[$1]"
  wait "$job"
}

kill_guest() {
  kill -KILL "$(<"$guests_folder/$1.pid")" || return
  await_guest "$1" || true
}

stop_guests() {
  local role
  for role in "${!guest_jobs[@]}"; do
    kill "${guest_jobs[$role]}" 2>/dev/null || true
    await_guest "$role" || true
  done
  [[ -z $guests_folder ]] || rm -rf "$guests_folder"
  guests_folder=''
}

two_guests_usage() {
  cat <<'END'
Usage: two-guests.sh [WITH-RDMA-OPTIONS] 'SERVER COMMAND' 'CLIENT COMMAND'

Runs each command with bash in a guest of its own, the client's once the server listens, and then prints
their output. Each finds the other in RDMA_PEER_ADDRESS. Succeeds if both do.
END
}

run_two_guests() {
  local status=0 role
  [[ ${1-} != --help ]] || { two_guests_usage; return; }
  if (($# < 2)) || [[ ${*: -2:1} == -* ]]; then
    two_guests_usage >&2
    return 2
  fi
  trap stop_guests EXIT
  start_guests "$@" && await_guest client && await_guest server || status=$?
  for role in server client; do
    guest_output "$role" | sed "s/^/$role: /"
  done
  return "$status"
}

[[ ${BASH_SOURCE[0]} != "$0" ]] || run_two_guests "$@"
