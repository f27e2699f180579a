#!/usr/bin/env bash
# rdma_pingpong against rdma-core's ibv_rc_pingpong in both roles, and against peers that misbehave.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/../programs/harness.sh"

port=18515

# Sets the array `command` to the start of a command line. GID 1 is the guest's IPv4 address, which
# ours must find by itself.
choose() {
  case $1 in
    ours) command=("$bin/rdma_pingpong" -c) ;;
    theirs) command=(/usr/bin/ibv_rc_pingpong -g 1) ;;
    theirs-checking) command=(/usr/bin/ibv_rc_pingpong -g 1 -c) ;;
  esac
}

is_listening() {
  ! has_ended server || fail "the server ended before it listened"
  [[ $(ss --no-header --listening --tcp --numeric sport = $port) ]]
}

start_tcp_server() {
  skip_on_iwarp "set-up without rdma_cm"
  start server "$@"
  wait_until is_listening
}

# serve PROGRAM FLAG...
serve() {
  choose "$1"
  start_tcp_server "${command[@]}" "${@:2}"
}

# call PROGRAM FLAG...
call() {
  choose "$1"
  start client "${command[@]}" "$RDMA_ADDRESS" "${@:2}"
}

# expect_report NAME SIZE COUNT: both programs must print this, and nothing else.
expect_report() {
  local hex='0x[0-9a-f]' figure='[0-9]+\.[0-9]{2}'
  local address="LID $hex{4}, QPN $hex{6}, PSN $hex{6}, GID ::ffff:$RDMA_ADDRESS"
  expect_end "$1" 0
  expect_text "$1.out" "^  local address:  $address
  remote address: $address
$((2 * $2 * $3)) bytes in $figure seconds = $figure Mbit/sec
$3 iters in $figure seconds = $figure usec/iter$"
}

# expect_failure NAME REGEX
expect_failure() {
  expect_end "$1" 1
  expect_text "$1.err" "$2"
}

# play SERVER CLIENT SIZE FLAG...
play() {
  serve "$1" -n 10 -s "${@:3}"
  call "$2" -n 10 -s "${@:3}"
  expect_report client "$3" 10
  expect_report server "$3" 10
}

defaults() {
  serve theirs -e
  call ours
  expect_report client 4096 1000
  expect_report server 4096 1000
}

other_flags() {
  local flags=(--iter 3 -d "$RDMA_DEVICE" -i 1 -g 1 -s 1M -m 4096 -r 1 -l 1 -N -p "$((++port))")
  serve ours "${flags[@]}"
  call ours "${flags[@]}" --trace
  expect_report client 1048576 3
  expect_report server 1048576 3
  expect_text client.err 'RESET.*INIT.*RTR.*RTS'
}

# mismatch SERVER SIZE CLIENT SIZE
mismatch() {
  local our_role=client
  [[ $1 == theirs ]] || our_role=server
  serve "$1" -e -s "$2"
  call "$3" -e -s "$4"
  expect_failure $our_role 'the sizes differ: .*same -s'
}

# bad_client PRINTF-FORMAT REGEX
bad_client() {
  serve ours
  # shellcheck disable=SC2059  # The format holds the bytes.
  printf "$1" >"/dev/tcp/$RDMA_ADDRESS/$port"
  expect_failure server "$2"
}

# bad_server ANSWER REGEX
bad_server() {
  # shellcheck disable=SC2016  # The variables are Perl's.
  start_tcp_server perl -MIO::Socket::INET -e '
    my $listener = IO::Socket::INET->new(LocalPort => shift, Listen => 1, ReuseAddr => 1);
    my $client = $listener->accept;
    read $client, my $record, 52;
    print $client shift' $port "$1"
  call ours
  expect_failure client "$2"
}

silent_client() {
  local socket
  serve ours --timeout 0.3
  exec {socket}<>"/dev/tcp/$RDMA_ADDRESS/$port"
  printf 0000: >&"$socket"
  expect_failure server 'gave up after 0.3 s .*did not finish the exchange'
}

client_without_gid() {
  serve ours
  start client /usr/bin/ibv_rc_pingpong "$RDMA_ADDRESS"
  expect_failure server 'ibv_rc_pingpong needs -g'
}

packets_received() {
  echo "$(<"/sys/class/infiniband/$RDMA_DEVICE/ports/1/hw_counters/rcvd_pkts")"
}

has_received() {
  (($(packets_received) >= $1))
}

# Starts a run that does not end by itself, and waits until it is under way.
start_endless_run() {
  local -A own_flag=([ours]=--timeout=2 [theirs]=-e)
  serve "$1" -n 1000000000 "${own_flag[$1]}"
  local before
  before=$(packets_received)
  call "$2" -n 1000000000 "${own_flag[$2]}"
  wait_until has_received $((before + 100))
}

# peer_dies SERVER CLIENT VICTIM SURVIVOR
peer_dies() {
  start_endless_run "$1" "$2"
  expect_end "$3" 137 KILL 2>/dev/null
  patience=8 expect_failure "$4" "the peer is silent|peer's adapter does not answer"
}

interrupted() {
  start_endless_run theirs ours
  expect_end client 1 TERM
  expect_text client.err interrupted
}

no_server() {
  skip_on_iwarp "set-up without rdma_cm"
  call ours
  expect_failure client "cannot connect to $RDMA_ADDRESS port $port: .*refused"
}

wrong_calls() {
  local flag
  for flag in -t -o -O -P -j --odp; do
    run 2 "$bin/rdma_pingpong" $flag
    expect_text err "'$flag': it asks for .*, a hardware feature"
  done
  run 2 "$bin/rdma_pingpong" -m 1000
  expect_text err '--mtu: .*256, 512'
  run 1 "$bin/rdma_pingpong" -d absent0
  expect_text err "no device 'absent0'"
}

help_and_version() {
  run 0 "$bin/rdma_pingpong" --help
  expect_text out 'Usage: rdma_pingpong.*--gid-idx.*Examples:'
  run 0 "$bin/rdma_pingpong" --version
  expect_text out '^rdma_pingpong \(asio_rdma\) [0-9.]+$'
}

refuses_iwarp() {
  run 1 "$bin/rdma_pingpong"
  expect_text err "$RDMA_DEVICE is an iWARP device.*needs rdma_cm"
}

check "it has --help and --version" help_and_version
check "flags for hardware features are refused by name" wrong_calls
! is_iwarp || check "on iWARP it says that the transport needs rdma_cm" refuses_iwarp

# Ours always checks the bytes. Theirs runs with and without -c, which changes what it sends.
for size in 1 4096 65536; do
  check "it serves ibv_rc_pingpong -s $size" play ours theirs $size
  check "it serves ibv_rc_pingpong -s $size -e -c" play ours theirs-checking $size -e
  check "it calls ibv_rc_pingpong -s $size" play theirs ours $size
  check "it calls ibv_rc_pingpong -s $size -e -c" play theirs-checking ours $size -e
done
check "its defaults are those of ibv_rc_pingpong" defaults
check "it plays against itself, with the other flags" other_flags

check "a server tells that its client's size is smaller" mismatch ours 4096 theirs 64
check "a server tells that its client's size is larger" mismatch ours 64 theirs 4096
check "a client tells that its server's size is smaller" mismatch theirs 64 ours 4096
check "a client tells that its server's size is larger" mismatch theirs 4096 ours 64
check "a server prints a garbled record escaped" bad_client '\e[2J%048d' 'garbled: .\\x1b\[2J0'
check "a server tells a cut-off record" bad_client 0000:0000 'cut off after 9 of 52 bytes'
check "a client tells a garbled record" bad_server "$(printf %052d 0)" 'record is garbled'
check "a client tells a cut-off record" bad_server 0000:0000 'cut off after 9 of 52 bytes'
check "a server gives up on a client that stalls in the exchange" silent_client
check "a server tells that its client lacks -g" client_without_gid
check "a client tells that no server listens" no_server
check "a server notices that its client has died" peer_dies ours theirs client server
check "a client notices that its server has died" peer_dies theirs ours server client
check "a signal ends a run cleanly" interrupted
finish
