# shellcheck shell=bash disable=SC2154  # The options are with-rdma's variables.
# The life of one guest: starts it, relays its streams, and ends it whatever happens.

# The kernel ends these children even if this script is killed outright.
tied=(setpriv --pdeathsig KILL)
qemu_pid='' input_pid='' terminal_modes=''
declare -A relay_pids=()

is_running() {
  kill -0 "$1" 2>/dev/null
}

end_process() {
  # The id of a child that is over may belong to a stranger by now.
  [[ $1 && $'\n'$(jobs -rp)$'\n' == *$'\n'$1$'\n'* ]] || return 0
  kill -KILL "$1" || true
  wait "$1" || true
} 2>/dev/null

end_guest() {
  end_process "$qemu_pid"
  qemu_pid=''
  [[ -z $terminal_modes ]] || stty "$terminal_modes" || true
}

clean_up() {
  local pid
  end_guest
  for pid in "$input_pid" "${relay_pids[@]}"; do
    end_process "$pid"
  done
  [[ -z $pid_file ]] || rm -f -- "$pid_file"
  [[ $link_role != listen ]] || rm -f -- "$link_socket"
  rm -rf "$job"
}

# dd rather than cat, because it tells how much it has passed on when sent SIGUSR1.
start_relay() {
  (
    trap '' USR1
    LC_ALL=C exec "${tied[@]}" dd bs=64K if="$job/$1" 2>"$job/$1.count"
  ) &
  relay_pids[$1]=$!
}

start_qemu() {
  if [[ $terminal ]]; then
    terminal_modes=$(stty -g)
    "${tied[@]}" "${qemu[@]}" <&0 2>"$job/qemu.log" &
  else
    # QEMU makes its stdin non-blocking, which must not happen to the caller's.
    # In a background job, a read from the terminal then fails instead of stopping us all.
    (
      trap '' TTIN
      exec "${tied[@]}" cat >"$job/stdin" 2>/dev/null
    ) <&0 &
    input_pid=$!
    "${tied[@]}" "${qemu[@]}" <"$job/stdin" &>"$job/qemu.log" &
  fi
  qemu_pid=$!
  [[ -z $pid_file ]] || echo "$qemu_pid" >"$pid_file" || die "cannot write $pid_file"
}

# What the guest wrote before its end is still worth having, unless nobody reads it.
flush_relays() {
  local stream turn
  for stream in stdout stderr; do
    # Releases a relay that is still waiting for QEMU to open the other end.
    : <>"$job/$stream"
    for ((turn = 0; turn < 100; ++turn)); do
      is_running "${relay_pids[$stream]}" || break
      sleep 0.02
    done
  done
}

give_up() {
  end_guest
  flush_relays
  say "$1; its console ends with:"
  # Without the unwinder's guesses, which can push the cause out of sight.
  grep -ahsv '\]  ? ' "$job/console" "$job/qemu.log" | tail -n 60 | tr -d '\r' >&2 || true
  exit 125
}

check_deadline() {
  if [[ $timeout ]] && ((${EPOCHREALTIME//[.,]/} - start_time > timeout * 1000000)); then
    end_guest
    flush_relays
    say "timed out after $timeout s"
    exit 124
  fi
}

check_relay() {
  local status=0
  is_running "${relay_pids[$1]}" || wait "${relay_pids[$1]}" || status=$?
  # Our reader has left: end as the command would have, by SIGPIPE.
  ((status != 141)) || exit 141
  ((status == 0)) || die "cannot pass on $1: $(grep -m 1 '^dd:' "$job/$1.count")"
}

# Sets `report` to the words of the guest's next line.
await_report() {
  local patience=$1 since=$SECONDS
  # The test for input is separate, because a read that times out can swallow half a line.
  until read -r -t 0 -u "$reports"; do
    check_deadline
    check_relay stdout
    check_relay stderr
    is_running "$qemu_pid" || give_up "the guest stopped before the command ended"
    ((patience == 0 || SECONDS - since < patience)) || give_up "the guest did not start within $patience s"
    pause
  done
  read -r -a report -u "$reports"
}

# Not a read with a time limit: bash can crash when a trap interrupts one.
pause() {
  sleep 0.1
}

await_relayed() {
  local stream=$1 bytes=$2
  ((bytes > 0)) || return 0
  until grep -qs "^$bytes byte" "$job/$stream.count"; do
    check_deadline
    kill -USR1 "${relay_pids[$stream]}" 2>/dev/null || { check_relay "$stream"; break; }
    pause
  done
}

# QEMU does not try a second time to connect.
await_listener() {
  local since=$SECONDS
  until [[ -S $link_socket ]]; do
    check_deadline
    ((SECONDS - since < 60)) || die "no guest listens on $link_socket"
    pause
  done
}

run_in_guest() {
  job=$(mktemp -d -t with-rdma.XXXXXX) || die "cannot make a temporary folder; set TMPDIR"
  trap clean_up EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
  mkfifo "$job"/{stdin,stdout,stderr,reports}
  exec {reports}<>"$job/reports"
  write_guest_image
  compose_qemu_command

  start_time=${EPOCHREALTIME//[.,]/}
  [[ $link_role != connect ]] || await_listener
  start_relay stdout
  start_relay stderr >&2
  start_qemu
  await_report 300
  await_report 0
  await_relayed stdout "${report[2]}"
  await_relayed stderr "${report[3]}"
  exit "${report[1]}"
}
