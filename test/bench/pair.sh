# shellcheck shell=bash disable=SC2154  # The settings are measure.sh's variables.
# Runs a server and its client, within time limits.
#   next_port                             Sets `port` for the next pair.
#   run_pair SERVER... -- CLIENT...       Leaves their output in $logs/server and $logs/client.
# With `endless=1`, the server is one that never ends by itself.

port=$((20000 + RANDOM % 10000))
server_job=''

next_port() {
  port=$((port + 1))
}

if [[ $clock == instructions ]]; then
  # This clock leaps ahead while the guest waits for a file, so the tight limit is on processor time.
  limited=(timeout --foreground --kill-after 5 3600 prlimit --cpu=30)
else
  limited=(timeout --foreground --kill-after 5 120)
fi

server_listens() {
  # shellcheck disable=SC2016  # Expanded on the server's host.
  local sockets='PATH=$PATH:/usr/sbin:/sbin; rdma resource show cm_id; ss -Hltn' list
  if [[ $peer ]]; then
    list=$(ssh -n -o BatchMode=yes -o ConnectTimeout=10 "$peer" "$sockets")
  else
    list=$(eval "$sockets")
  fi
  grep -qE "LISTEN.*:$port\b" <<<"$list"
}

start_server() {
  local command=("${limited[@]}" "$@")
  # With a terminal, the remote command ends when ssh does.
  [[ -z $peer ]] || command=("${limited[@]}" ssh -tt -o BatchMode=yes "$peer"
    "cd ${PWD@Q} && ulimit -S -n hard -l hard && exec ${command[*]@Q}")
  "${command[@]}" </dev/null &>"$logs/server" &
  server_job=$!
  until server_listens; do
    kill -0 "$server_job" 2>/dev/null || return 1
    sleep 0.02
  done
}

stop_server() {
  [[ $server_job ]] || return 0
  kill "$server_job" 2>/dev/null || true
  wait "$server_job" || true
  server_job=''
}

run_pair() {
  local server=() failed=''
  while [[ $1 != -- ]]; do server+=("$1") && shift; done
  shift
  : >"$logs/client"
  if ! start_server "${server[@]}" || ! "${limited[@]}" "$@" </dev/null &>"$logs/client"; then
    failed=1
  elif [[ -z ${endless-} ]]; then
    wait "$server_job" || failed=1
    server_job=''
  fi
  stop_server
  [[ $failed ]] || return 0
  say "this failed: $*"
  tail -n 5 "$logs/server" "$logs/client" >&2
  return 1
}
