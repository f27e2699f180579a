# shellcheck shell=bash disable=SC2034,SC2154  # It shares measure.sh's variables.
# The rows of the table: what is run, beside what, and the target. `length` scales the runs.

# line WORK UNIT OURS PEER-NAME PEER RULE [TARGET]
line() {
  local unit=$2
  [[ $unit != time ]] || unit=$clock
  [[ $3 && (-z $4 || $5) ]] || status=1
  printf '%s\t%s\t%s\t%s\t%s\t%s\t%s\n' "$1" "$unit" "$3" "$4" "$5" "$6" "${7-}"
}

twice() {
  [[ -z $1 ]] || awk -v time="$1" 'BEGIN { print 2 * time }'
}

row_round_trip() {
  local count=$((2000 * length)) work='64 B round trip, events' own
  ours round-trip --count "$count" && own=$time
  ours bare-round-trip --count "$count"
  line "$work" time "$own" 'the bare Asio loop' "$time" ratio 1.1
  ours bare-signalled --count "$count"
  line "$work" time "$own" 'the bare loop, every send signalled' "$time" ratio
  perftest ib_send_lat -R -e -s 64 -I 64 -n "$count"
  line "$work" time "$own" 'ib_send_lat -R -e' "$time" ratio 1
}

# against_perftest WORK TARGET write|read SIZE DEPTH COUNT PERFTEST-OPTIONS...
against_perftest() {
  local work=$1 target=$2 tool=ib_$3_bw options=(-s "$4" -t "$5" -n "$6" "${@:7}") own
  ours "$3" --size "$4" --depth "$5" --count "$6" && own=$time
  perftest "$tool" -R "${options[@]}"
  line "$work" time "$own" "$tool -R" "$time" ratio "$target"
  [[ $clock == instructions ]] || return 0
  # Under -R the server spins while it waits, and one processor counts that too. Without, it sleeps.
  perftest "$tool" -x 1 -m 4096 "${options[@]}"
  line "$work" time "$own" "$tool, server asleep" "$time" ratio
}

row_writes() {
  against_perftest '64 B writes, depth 128' 1.05 write 64 128 $((10000 * length)) -I 64
}

row_bulk() {
  against_perftest '64 KiB writes, depth 16' 1.03 write 65536 16 $((300 * length))
  against_perftest '64 KiB reads, depth 16' 1.03 read 65536 16 $((300 * length)) -o 16
}

# stream_pair SIZE BURST COUNT: sets `own` and `time`.
stream_pair() {
  ours stream --size "$1" --depth "$2" --count "$3" && own=$time
  rsocket_transfer -S "$1" -C "$2" -I "$3"
}

row_stream() {
  local own peer_name='rstream -T b'
  stream_pair 64 1 $((2000 * length))
  line 'Stream: 64 B round trip' time "$(twice "$own")" "$peer_name" "$(twice "$time")" ratio 1
  local theirs=$time
  ours blocking-stream --count $((2000 * length))
  line 'Stream: blocking 64 B round trip' time "$time" "$peer_name" "$(twice "$theirs")" ratio 1
  stream_pair 65536 $((200 * length)) 1
  line 'Stream: 64 KiB bulk' time "$own" "$peer_name" "$time" ratio 1
  stream_pair 64 $((5000 * length)) 1
  line 'Stream: a run of 64 B writes' time "$own" "$peer_name" "$time" rate 3
}

row_tcp() {
  local plain
  ours tcp-round-trip --count $((2000 * length)) && plain=$time
  ours tcp-stream --count $((2000 * length))
  line 'Stream on TCP: 64 B round trip' time "$time" tcp::socket "$plain" ratio 1.1
  ours tcp-message --count $((2000 * length))
  line 'MessageSocket on TCP: 64 B round trip' time "$time" tcp::socket "$plain" ratio 1.1
}

# beside_libraries WHAT TARGET WORK OPTIONS...
beside_libraries() {
  local own
  ours "${@:3}" && own=$time
  ucx "${@:3}"
  line "MessageSocket: $1" time "$own" UCX "$time" ratio "$2"
  rxm "${@:3}"
  line "MessageSocket: $1" time "$own" "libfabric's RxM" "$time" ratio "$2"
}

row_messages() {
  # Both load further files as they start, and their timers would expire while the guest reads those.
  ucx message-trip --count 10
  rxm message-trip --count 10
  beside_libraries '64 B round trip' 1 message-trip --count $((2000 * length))
  beside_libraries '64 KiB round trip' 1 message-trip --size 65536 --count $((100 * length))
  beside_libraries '1 MiB round trip' 1.06 message-trip --size 1048576 --count $((20 * length))
  local flow=(message-flow --depth 16)
  beside_libraries '64 B one way, depth 16' 1 "${flow[@]}" --count $((4000 * length))
  beside_libraries '64 KiB one way, depth 16' 1 "${flow[@]}" --size 65536 --count $((320 * length))
  beside_libraries '1 MiB one way, depth 16' 1.06 "${flow[@]}" --size 1048576 --count $((160 * length))
}

row_registrations() {
  local work='MessageSocket: 1 MiB one way' flow=(--depth 4 --size 1048576 --count $((40 * length))) own
  ours message-flow "${flow[@]}" && own=$time
  line "$work, an end's registrations in 100" count "$(figure registrations)" '' '' limit
  ours region-flow "${flow[@]}"
  line "$work between regions, an end's registrations in 100" count "$(figure registrations)" '' '' limit 0
  line "$work, with its registrations" time "$own" 'the same between regions' "$time" ratio
}

declare -A sockets=([stream]=Stream [message]=MessageSocket)

# The queues that cmtime makes.
least_queues=(--send-depth 1 --receive-depth 0)

row_set_up() {
  local work='100 connections, set-up and tear-down' other kind
  cm_set_up 100 && other=$time
  ours set-up --connections 100 "${least_queues[@]}"
  line "$work" time "$time" cmtime "$other" ratio 1.25
  client_connects 100
  line 'rdma_client: 100 connections' time "$time" cmtime "$other" ratio 1.25
  ours set-up --connections 100
  line '100 connections with the default queues' time "$time" cmtime "$other" ratio 1.5
  for kind in "${!sockets[@]}"; do
    ours "$kind-set-up" --connections 100
    line "${sockets[$kind]}: set-up and tear-down of 100" time "$time" cmtime "$other" ratio 1.5
  done
}

row_sockets() {
  local kind name
  local -A crowd=([stream]=500 [message]=350)
  for kind in "${!sockets[@]}"; do
    name=${sockets[$kind]}
    ours "$kind-fresh"
    line "$name: the first MiB" time "$time" 'the third' "$(figure time-alone)" ratio
    ours "$kind-crowd" --connections "${crowd[$kind]}" --count $((4 * length))
    line "$name: a MiB on four, beside ${crowd[$kind]} in 8 MiB" time "$time" 'the four alone' \
      "$(figure time-alone)" rate 0.8
  done
}

row_idle_sockets() {
  local kind
  for kind in "${!sockets[@]}"; do
    growth "idle ${sockets[$kind]}s" 1,000 10,000 "$kind-idle" --connections
    line "10,000 idle ${sockets[$kind]}s: memory each" bytes "$(figure memory)" '' '' limit 65536
  done
}

row_reconnect() {
  local beside
  ours reconnect-beside --count 50 && beside=$time
  ours reconnect --count 50
  line 'Connections one after another' time "$time" 'the same beside an open one' "$beside" ratio 1.2
}

row_close() {
  local work="Closing a Stream on ${RDMA_DEVICE}"
  : >"$logs/server"
  both_ends rdma_bench close --count 20 --connections 10000
  line "$work" time "$(figure time-alone)" '' '' limit 5000000
  line "$work beside 10,000 TCP sockets" time "$time" 'the same alone' "$(figure time-alone)" ratio 1.2
}

row_idle() {
  local work='2,000 idle connections'
  ours idle --connections 2000 --send-depth 4 --count $((2000 * length))
  line "$work, send_depth 4: memory each" bytes "$(figure memory)" '' '' limit 16384
  line "$work: further descriptors" count "$(figure descriptors)" '' '' limit 0
  line "64 B round trip beside $work" time "$time" 'the same alone' "$(figure time-alone)" ratio 1.05
  ours idle --connections 200 --count 10
  line '200 idle connections, default send_depth: memory each' bytes "$(figure memory)" '' '' limit
}

# growth WHAT SMALL LARGE WORK OPTIONS...: the last option takes the number.
growth() {
  local what=$1 small=$2 large=$3 small_time small_memory
  ours "${@:4}" "${small//,/}"
  small_time=$time small_memory=$(figure memory)
  ours "${@:4}" "${large//,/}"
  # The margin is what the instruction clock repeats within.
  line "$large $what: time each" time "$time" "the same at $small" "$small_time" ratio 1.03
  line "$large $what: memory each" bytes "$(figure memory)" "the same at $small" "$small_memory" ratio 1.03
}

row_growth() {
  local small_time
  growth connections 200 2,000 set-up "${least_queues[@]}" --connections
  # The kernel's share may grow too.
  cm_set_up 200 && small_time=$time
  cm_set_up 2000
  line 'cmtime at 2,000 connections: time each' time "$time" 'the same at 200' "$small_time" ratio
  growth 'queued writes' 1,000 10,000 queue --count
}

profile_alone() {
  user_instructions "$1"
  line "$1" callgrind "$instructions" '' '' limit
}

# with_coroutines WHAT WORK CALLBACKS OPERATIONS: CALLBACKS is the count for that many operations.
with_coroutines() {
  user_instructions "await-$2"
  line "$1 with co_await, each operation" callgrind "${instructions:+$((instructions / $4))}" \
    'the same with callbacks' "${3:+$(($3 / $4))}" excess 300
}

# polled_beside TYPE WORK PEER-NAME PEER TARGET
polled_beside() {
  user_instructions "$2"
  line "$1: polled 64 B round trip" callgrind "$instructions" "$3" "$4" ratio "$5"
  [[ $2 != connection ]] ||
    line "$1: polled 64 B round trip" callgrind "$instructions" 'plain verbs' "$verbs" ratio
  with_callbacks=$instructions
  with_coroutines "$1" "$2" "$with_callbacks" 4
}

row_polled() {
  local verbs ucx rsocket with_callbacks
  user_instructions verbs && verbs=$instructions
  user_instructions ucx && ucx=$instructions
  user_instructions rsocket && rsocket=$instructions
  polled_beside Connection connection UCX "$ucx" 1
  polled_beside Stream stream rsocket "$rsocket" 1.3
  polled_beside MessageSocket message UCX "$ucx" 1.2
  local message=$with_callbacks
  user_instructions message-now
  line 'MessageSocket: the same with non-blocking sends' callgrind "$instructions" UCX "$ucx" ratio 1.05
  user_instructions call
  line 'CallSocket: polled 64 B call' callgrind "$instructions" "MessageSocket's round trip" "$message" ratio 1.4
  user_instructions ucx-run && ucx=$instructions
  user_instructions message-run
  line 'MessageSocket: a run of 64 B messages, depth 32' callgrind "$instructions" UCX "$ucx" ratio 1
}

row_own_cost() {
  local work='A write at depth 32' bare
  user_instructions bare-write && bare=$instructions
  user_instructions write
  line "$work" callgrind "$instructions" 'a bare verbs loop' "$bare" excess 250
  with_coroutines "$work" write "$instructions" 1
}

busy_turns=15

# Prints nothing unless every turn gave a figure.
median() {
  printf '%s\n' "$@" | sort -g |
    awk -v turns="$busy_turns" 'NF { times[++count] = $1 } END { if (count == turns) print times[(turns + 1) / 2] }'
}

row_busy() {
  local count=$((3000 * length)) work='rdma_client: 64 B round trip, busy' own=() verbs=() libfabric=() turn
  for ((turn = 0; turn < busy_turns; ++turn)); do
    busy_client "$count" && own+=("$time")
    perftest ib_send_lat -R -s 64 -I 64 -n "$count" && verbs+=("$time")
    libfabric_round_trip -S 64 -I "$count" && libfabric+=("$time")
  done
  say "nanoseconds of each run: ours ${own[*]%.*}; ib_send_lat ${verbs[*]}; fi_pingpong ${libfabric[*]}"
  line "$work" time "$(median "${own[@]}")" 'ib_send_lat -R' "$(median "${verbs[@]}")" ratio 1.3
  line "$work" time "$(median "${own[@]}")" 'fi_pingpong -p verbs -e msg' "$(median "${libfabric[@]}")" ratio 1.05
}
