# shellcheck shell=bash disable=SC2016,SC2034,SC2154  # It shares measure.sh's variables.
# Runs each program that is measured, and reads its output. Each function sets `time` to the mean
# nanoseconds of one operation, or to nothing after a failure.

program=build/bench/bin/rdma_bench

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

# user_instructions WORK OPTIONS...: sets `instructions` to the client's count for one operation.
# The difference between two lengths of run leaves the set-up out.
user_instructions() {
  local wrapper=(valgrind --tool=callgrind "--callgrind-out-file=$logs/callgrind") count totals=()
  instructions=''
  for count in 3200 12800; do
    ours "$@" --count "$count"
    [[ $time ]] || return 0
    totals+=("$(awk '$1 == "summary:" { print $2 }' "$logs/callgrind")")
  done
  # A run has a tenth more operations, to warm up.
  instructions=$(((totals[1] - totals[0]) / ((12800 - 3200) * 11 / 10)))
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
