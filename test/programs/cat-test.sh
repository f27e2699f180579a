#!/usr/bin/env bash
# rdma_cat against itself. FULL_SIZE=1 sends 200 MB, and lets readers sleep for 60 s.
# shellcheck source=test/programs/cat.sh
source "${BASH_SOURCE[0]%/*}/cat.sh"

large_size=3000000 nap=0.3
if is_full_size; then
  large_size=200000000 nap=60 patience=600
fi
# `medium` is more than all the buffers on the way hold.
large=$scratch/large medium=$scratch/medium small=$scratch/small
random_file "$large" "$large_size"
random_file "$medium" 2000001
random_file "$small" 1000

# feed FIFO FILE: the FIFO's reader gets the file, and the end only after `release FIFO`.
feed() {
  mkfifo "$1"
  start "$1" between "$2" "$1" sh -c 'cat; exec sleep infinity'
}

release() {
  expect_end "$1" 143 TERM
}

# ignore FIFO: its writer finds a reader that never reads.
ignore() {
  mkfifo "$1"
  start "$1" between "$1" /dev/null sleep infinity
}

has_arrived() {
  cmp -s "$1" "$2"
}

# proc_field NAME FILE FIELD: a number from the process's folder in /proc.
proc_field() {
  contains "/proc/${pids[$1]}/$2" "$3:[[:space:]]*([0-9]+)" || fail "$1 has no $3"
  echo "${BASH_REMATCH[1]}"
}

# Sends a file through pipes, and sets `peaks` to the KiB that sender and receiver needed.
measure_transfer() {
  local began=$SECONDS
  rm -f input output hold
  mkfifo output
  feed hold /dev/null
  start checksum between output sum cksum
  cat_listens hold output
  feed input "$1"
  cat_connects input /dev/null
  wait_until contains "/proc/${pids[input]}/comm" sleep
  release input
  expect_end checksum 0
  [[ $(<sum) == "$(cksum <"$1")" ]] || fail "the checksum is $(<sum)"
  peaks=("$(proc_field client status VmHWM)" "$(proc_field server status VmHWM)")
  release hold
  expect_both_to_end 0
  echo "checksum and bytes $(<sum), $((SECONDS - began)) s; peak KiB, sender and receiver: ${peaks[*]}"
}

keeps_checksum() {
  measure_transfer "$large"
  ! contains server.err received || fail "it showed figures without a terminal"
  is_full_size || return 0
  local large_peaks=("${peaks[@]}")
  measure_transfer "$medium"
  # The pages of code that are mapped differ by up to 2 MiB from run to run.
  ((large_peaks[0] < peaks[0] + 4096 && large_peaks[1] < peaks[1] + 4096)) || fail "memory grew"
}

# exchanges CLIENT'S-INPUT SERVER'S-INPUT
exchanges() {
  cat_listens "$2" at_server
  cat_connects "$1" at_client
  expect_both_to_end 0
  expect_same "$1" at_server
  expect_same "$2" at_client
  rm at_server at_client
}

both_directions() {
  # Other bytes, so that an echo does not pass.
  tail -c +2 "$large" >shifted
  exchanges "$large" shifted
}

empty_input() {
  : >empty
  exchanges empty /dev/null
}

this_machine_by_default() {
  listen_with /dev/null copy "$rdma_cat" -l 0
  run 0 "$rdma_cat" -p "$port" --trace <"$small"
  expect_end server 0
  expect_same "$small" copy
  expect_text server.err 'listening on \[::]:'
  expect_text err ESTABLISHED
}

keeps_listening() {
  cat_listens /dev/null copy -k
  run 0 "$rdma_cat" -z "$RDMA_ADDRESS" "$port" <"$medium"
  expect_text err "connected to $RDMA_ADDRESS:$port"
  run 0 "$rdma_cat" "$RDMA_ADDRESS:$port" <"$small"
  # Its input never ends, so only -w ends this client.
  run 1 "$rdma_cat" -w 3 "$RDMA_ADDRESS" "$port" <&"$silence"
  expect_text err 'no byte has moved for 3 s'
  run 0 "$rdma_cat" "$RDMA_ADDRESS" "$port" <"$small"
  cat "$small" "$small" >both
  wait_until has_arrived both copy
  expect_text server.err 'cut off'
  expect_end server 1 TERM
  run 1 "$rdma_cat" -z "$RDMA_ADDRESS" "$port"
}

# in_terminal INPUT ARGUMENTS: starts a client whose screen is the file `screen.out`.
in_terminal() {
  start client between "$1" screen.out env SHELL=/bin/sh script --quiet --return /dev/null \
    --command "${rdma_cat@Q} $RDMA_ADDRESS -p $port $2"
}

types_at_terminal() {
  printf 'answer\n' >answer
  printf 'question\n\4' >keys
  cat_listens answer heard
  feed keyboard keys
  in_terminal keyboard ''
  expect_both_to_end 0
  expect_text heard '^question$'
  expect_text screen.out 'answer.*sent 9 B \([^)]*B/s\), received 7 B \('
}

shows_progress() {
  cat_listens /dev/null /dev/null
  feed input "$medium"
  feed keyboard /dev/null
  in_terminal keyboard '<input'
  wait_until contains screen.out 'sent 1\.9 MiB \([0-9.]+ [KMG]?i?B/s\), received 0 B \(0 B/s\)'
  release input
  expect_both_to_end 0
}

# Leaves the server's output blocked, once the other direction has run to its end.
block_output() {
  ignore output
  cat_listens "$medium" output
  cat_connects "$medium" at_client
  wait_until has_arrived "$medium" at_client
}

sleeping_reader() {
  local descriptor nonblocking=8#4000
  block_output
  pause "$nap"
  (($(proc_field client fdinfo/0 pos) < 1000000)) || fail "the sender was not held back"
  for descriptor in 0 1; do
    (((8#$(proc_field server "fdinfo/$descriptor" flags) & nonblocking) == 0)) ||
      fail "descriptor $descriptor is non-blocking"
  done
  run 0 cmp "$medium" output
  expect_both_to_end 0
}

# The input fits the pipe and what the sender has read, but the stopped receiver grants no room for it.
stopped_receiver() {
  random_file data 60000
  mkfifo input
  start gate between /dev/null input sleep infinity
  cat_listens "$small" copy
  cat_connects input at_client
  wait_until has_arrived "$small" at_client
  kill -STOP "${pids[server]}"
  run 0 cp data input
  release gate
  pause "$nap"
  ! has_ended client || fail "the sender did not wait"
  kill -CONT "${pids[server]}"
  expect_both_to_end 0
  expect_same data copy
}

signal_while_blocked() {
  block_output
  expect_end server 1 TERM
  expect_text server.err interrupted
  expect_end client 1
  expect_text client.err 'cut off'
}

# sender_ends_by SIGNAL STATUS
sender_ends_by() {
  cat_listens /dev/null copy
  feed input "$small"
  cat_connects input /dev/null
  wait_until has_arrived "$small" copy
  expect_end client "$2" "$1" 2>/dev/null
  expect_end server 1
  expect_text server.err 'cut off: .*Connection reset'
}

killed_receiver() {
  block_output
  expect_end server 137 KILL 2>/dev/null
  expect_end client 1
  expect_text client.err 'cut off'
}

unreadable_input() {
  cat_listens /dev/null copy
  cat_connects . /dev/null
  expect_both_to_end 1
  expect_text client.err 'cannot read standard input: Is a directory'
  expect_text server.err 'cut off'
}

# output_fails OUTPUT REASON
output_fails() {
  cat_listens /dev/null "$1"
  cat_connects "$medium" /dev/null
  expect_both_to_end 1
  expect_text server.err "cannot write to standard output: $2"
  expect_text client.err 'cut off'
}

closed_pipe() {
  mkfifo output
  start reader between output /dev/null head -c 1
  output_fails output 'Broken pipe'
}

wrong_calls() {
  run 1 "$rdma_cat" -l -p 0 <&-
  expect_text err 'standard input or output is closed'
  run 0 "$rdma_cat" --help
  expect_text out 'Usage: rdma_cat.*--listen.*Examples:'
}

plain_server() {
  start_server
  patience=8 run 1 "$rdma_cat" "$RDMA_ADDRESS" -p "$port" </dev/null
  expect_text err 'cannot connect.*rsocket'
  stop_server
}

plain_client() {
  cat_listens /dev/null /dev/null
  patience=8 client 1
  expect_text err 'rejected.*it says: a Stream'
  expect_end server 1 INT
  expect_text server.err 'interrupted$'
}

check "data from pipe to pipe keeps its checksum" keeps_checksum
check "files cross in both directions at once" both_directions
check "an empty input gives an empty output" empty_input
check "without a host it listens everywhere, and connects to this machine" this_machine_by_default
check "-k serves peer after peer, past one that -z or -w ends" keeps_listening
check "a terminal serves as input and output, and gets the totals" types_at_terminal
check "a terminal shows bytes and rate during a transfer" shows_progress
check "a sleeping reader holds back its own direction, and loses nothing" sleeping_reader
check "a sender waits for a stopped receiver" stopped_receiver
check "a signal gets through while the output is blocked" signal_while_blocked
check "an interrupted sender fails the receiver" sender_ends_by INT 1
check "a killed sender fails the receiver" sender_ends_by KILL 137
check "a killed receiver fails the sender" killed_receiver
check "an input that cannot be read fails both ends" unreadable_input
check "a full disk is reported, and fails both ends" output_fails /dev/full 'No space left'
check "a closed pipe is reported, and fails both ends" closed_pipe
check "wrong calls are explained" wrong_calls
check "a server that is no stream is named as such at once" plain_server
check "a client that is no stream is rejected, and the listener waits on" plain_client
finish
