# shellcheck shell=bash disable=SC2154  # The settings are run.sh's variables.
# The checks between this machine and the peer, which runs the servers.

# on_peer COMMAND: bash runs it in this folder, with the peer's device in RDMA_DEVICE and RDMA_ADDRESS.
on_peer() {
  ssh -n -o BatchMode=yes -o ConnectTimeout=10 "$peer" "$(for_peer "$1")"
}

for_peer() {
  local script="cd ${root@Q} && ulimit -S -l hard && PATH=\$PATH:/usr/sbin:/sbin && source scripts/lib/host-device.sh &&
    read -r RDMA_DEVICE RDMA_ADDRESS _ < <(find_host_device) && $1"
  echo "bash -c '${script//\'/\'\\\'\'}'"
}

server_job='' port=$((20000 + RANDOM % 10000))

# start_server COMMAND: it prints "listening", and ends when its standard input here is closed.
start_server() {
  local deadline=$((SECONDS + 60))
  : >"$logs/server"
  exec {server_input}> >(exec ssh -o BatchMode=yes "$peer" \
    "$(for_peer "{ $1 </dev/null & } && read -r _; kill %1 2>/dev/null; wait")" &>"$logs/server")
  server_job=$!
  until grep -q listening "$logs/server"; do
    if ! kill -0 "$server_job" 2>/dev/null || ((SECONDS > deadline)); then
      cat "$logs/server"
      return 1
    fi
    sleep 0.1
  done
}

stop_server() {
  [[ $server_job ]] || return 0
  exec {server_input}>&-
  wait "$server_job" 2>/dev/null
  server_job=''
}

# against SERVER-COMMAND CHECKS: the function CHECKS records its own results.
against() {
  port=$((port + 2))
  if record "the peer starts ${1%% *}" start_server "${bin@Q}/${1//PORT/$port}"; then "$2"; fi
  stop_server
}

client() {
  timeout 300 "$bin/rdma_client" "$peer_address" -p "$port" "$@"
}

# An operation that the device lacks is skipped aloud.
client_if_offered() {
  local output
  output=$(client "$@" 2>&1) && return
  [[ $output =~ (has\ no\ (atomics|datagrams)) ]] && echo "SKIP: the device ${BASH_REMATCH[1]}" && return
  echo "$output"
  return 1
}

check_transfers() {
  local operation
  for operation in send write read; do
    record "two hosts: checked ${operation}s of 0 B to 1 MiB" \
      client -o "$operation" -S 0,1,64,65,4k,64k,1M -C 20 --depth 8
  done
  record "two hosts: 16 connections at once" client -q 16 -C 100
  record "two hosts: 50 connections in turn" client -o connect -C 50
  record "two hosts: fetch-add" client_if_offered -o fetch-add -C 100
  record "two hosts: compare-swap" client_if_offered -o compare-swap -C 100
  record "two hosts: datagrams" client_if_offered -T ud -C 100
}

check_unregistered() {
  record "two hosts: transfers from ordinary memory, and a disconnect" \
    timeout 300 "$bin/test_peer" check "$peer_address" "$port"
}

echoes_bytes() {
  head -c 8000003 /dev/urandom >"$logs/bytes"
  timeout 300 "$bin/rdma_cat" "$peer_address" -p "$port" <"$logs/bytes" >"$logs/echo" &&
    cmp "$logs/bytes" "$logs/echo"
}

check_stream() {
  record "two hosts: a Stream echoes 8 MB" echoes_bytes
}

# shellcheck disable=SC2016  # Expanded on the peer.
check_two_hosts() {
  against 'rdma_server -s "$RDMA_ADDRESS" -p PORT' check_transfers
  against 'test_peer serve "$RDMA_ADDRESS" PORT' check_unregistered
  against 'stream_echo listen "$RDMA_ADDRESS" PORT' check_stream
}
