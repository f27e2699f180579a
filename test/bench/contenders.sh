# shellcheck shell=bash disable=SC2016,SC2034,SC2154  # It shares measure.sh's variables.
# Runs each program that is measured, and reads its output. Each function sets `time` to the mean
# nanoseconds of one operation, or to nothing after a failure.

bin=${BENCH_BIN:-build/bench/bin}
program=$bin/rdma_bench

# On a software device UCX must be told where to go. RxM sizes its queues for the number of peers.
if [[ $RDMA_DEVICE == rxe* ]]; then
  export UCX_TLS=${UCX_TLS:-rc_verbs,ud_verbs} UCX_NET_DEVICES=${UCX_NET_DEVICES:-$RDMA_DEVICE:1}
fi
export FI_UNIVERSE_SIZE=2

# read_time AWK-PROGRAM
read_time() {
  time=$(awk "$1" "$logs/client") || true
  [[ $time == [1-9]* ]] && return
  time=''
  say "found no figure in: $(tail -n 3 "$logs/client")"
}

# figure NAME: what the last run of rdma_bench reported. If both ends did, the larger.
figure() {
  [[ -z $time ]] || awk -v name="$1" '$1 == name && (!seen++ || $2 + 0 > most) { most = $2 + 0 }
    END { print most }' "$logs/client" "$logs/server"
}

# ours WORK OPTIONS...: `wrapper` goes before the client's command.
ours() {
  time='' && next_port
  run_pair "$program" "$@" --port "$port" --listen "$address" -- \
    "${wrapper[@]}" "$program" "$@" --port "$port" --connect "$address" || return 0
  read_time '$1 == "time" { print $2 }'
}

# ucx WORK OPTIONS..., and the same for RxM.
ucx() { program=$bin/ucx_bench ours "$@"; }
rxm() { program=$bin/rxm_bench ours "$@"; }

# both_ends PROGRAM WORK OPTIONS...: for a program that is its own peer, on this host.
both_ends() {
  time='' && next_port
  "${limited[@]}" "${wrapper[@]}" "$bin/$1" "${@:2}" --port "$port" --listen "$RDMA_ADDRESS" \
    </dev/null &>"$logs/client" || true
  read_time '$1 == "time" { print $2 }'
}

# user_instructions WORK: sets `instructions` to the count for one round trip, write or message of a run.
user_instructions() {
  local profile=build/bench/profiles/$1 count=1280
  local wrapper=(valgrind --quiet --vgdb=no --tool=callgrind --instr-atstart=no "--callgrind-out-file=$profile")
  case $1 in
    *write) count=6400 && ours "$1" --depth 32 --count "$count" ;;
    ucx) both_ends ucx_bench polled --count "$count" ;;
    ucx-run) count=6400 && both_ends ucx_bench polled-run --depth 32 --count "$count" ;;
    *-run) count=6400 && both_ends polled_bench "$1" --depth 32 --count "$count" ;;
    *) both_ends polled_bench "$1" --count "$count" ;;
  esac
  instructions=''
  [[ -z $time ]] ||
    instructions=$(awk -v count="$count" '$1 == "totals:" && $2 { printf "%.0f", $2 / count }' "$profile")
}

# busy_client COUNT: the round trip of the programs that users run.
busy_client() {
  time='' && next_port
  run_pair "$bin/rdma_server" --once --poll busy -s "$address" -p "$port" -- \
    "$bin/rdma_client" "$address" -p "$port" --poll busy -S 64 -C "$1" --no-verify --json || return 0
  time=$(grep '^{' "$logs/client" | jq '1e9 / .operations_per_second') || true
}

# client_connects COUNT: one connection's set-up and end, in the programs that users run.
client_connects() {
  time='' && next_port
  endless=1 run_pair "$bin/rdma_server" -s "$address" -p "$port" -- \
    "$bin/rdma_client" "$address" -p "$port" -o connect --connections "$1" -C "$1" --json || return 0
  time=$(grep '^{' "$logs/client" | jq '1e9 / .operations_per_second') || true
}

# perftest PROGRAM OPTIONS...
perftest() {
  # The column in MiB/s has too few digits for small transfers, and the rate for large ones.
  local reader='found { print ($1 < 1024 ? 1000 / $5 : $1 / 1048576 / $4 * 1e9); exit }
    /MsgRate/ { found = 1 }'
  # It prints half a round trip.
  [[ $1 != *_lat ]] || reader='found { print $6 * 2000; exit } /t_avg/ { found = 1 }'
  # On a loaded machine it may fail to calibrate its clock, and then prints "inf".
  for _ in 1 2 3; do
    time='' && next_port
    run_pair "$@" -F -p "$port" -- "$@" -F -p "$port" "$address" || return 0
    read_time "$reader"
    [[ -z $time ]] || return 0
  done
}

# libfabric_round_trip OPTIONS...
libfabric_round_trip() {
  local command=(fi_pingpong -p verbs -e msg "$@")
  time='' && next_port
  run_pair "${command[@]}" -B "$port" -- "${command[@]}" -P "$port" "$address" || return 0
  read_time 'found { print $7 * 2000; exit } /usec\/xfer/ { found = 1 }'
}

# rsocket_transfer OPTIONS...: one transfer in one direction.
rsocket_transfer() {
  local command=(rstream -T b -B 524288 "$@")
  time='' && next_port
  run_pair "${command[@]}" -p "$port" -b "$address" -- \
    "${command[@]}" -p "$port" -s "$address" || return 0
  read_time '$1 == "custom" { print $NF * 1000 }'
}

# cm_set_up CONNECTIONS: the sum of cmtime's steps, for one connection.
cm_set_up() {
  time='' && next_port
  endless=1 run_pair cmtime -c "$1" -p "$port" -b "$address" -- \
    cmtime -c "$1" -p "$port" -s "$address" || return 0
  read_time 'found && /:/ { sum += $NF } /us \/ conn/ { found = 1 } END { if (sum) print sum * 1000 }'
}
