#!/usr/bin/env bash
# Stream against librdmacm's rsocket, in both roles. FULL_SIZE=1 makes the credit counters wrap.
# shellcheck source=test/programs/cat.sh
source "${BASH_SOURCE[0]%/*}/../programs/cat.sh"

# More than the credits of either end.
pings=600
if is_full_size; then
  pings=66000 patience=900
fi

wget_fetches() {
  local preload=(/usr/lib{/*-linux-gnu,64}/rsocket/librspreload.so)
  [[ -e ${preload[0]} ]] || preload=("${preload[1]}")
  let_servers_go_first
  mkdir site
  random_file site/file 3000000
  ASIO_RDMA_TRACE=1 start_listener "$bin/example_http_server" site 0
  run 0 env LD_PRELOAD="${preload[0]}" \
    wget --no-config --no-proxy --tries 1 -O copy "http://$RDMA_ADDRESS:$port/file"
  expect_same site/file copy
  # The preload falls back to TCP in silence. This event is rdma_cm's, and wget the only client.
  [[ $(grep -c ESTABLISHED server.err) == 1 ]] || fail "the server did not see one RDMA connection"
}

# listen_held MODE...: their server gets `their_input` only after `release_server`.
# iWARP lets no server send first, and Soft-iWARP fails a connect whose reply has data right behind it.
listen_held() {
  mkfifo held_input go
  start feeder sh -c 'exec >held_input; : <go; exec cat their_input'
  listen_with held_input their_output "$bin/rsocket_peer" listen "$RDMA_ADDRESS" 0 "$@"
}

release_server() {
  wait_until contains client.err 'connected to'
  : >go
}

# join OUR-ROLE THEIR-MODE: our end has the files `our_input` and `our_output`, and theirs likewise.
join() {
  if [[ $1 == server ]]; then
    let_servers_go_first
    cat_listens our_input our_output
    start client between their_input their_output \
      "$bin/rsocket_peer" connect "$RDMA_ADDRESS" "$port" "$2"
  else
    listen_held "$2"
    cat_connects our_input our_output -v
    release_server
  fi
  expect_both_to_end 0
}

we_shut_down_first() {
  random_file our_input 2000003
  random_file their_input 2200007
  join "$1" "${2-receive-first}"
  expect_same our_input their_output
  expect_same their_input our_output
}

they_shut_down_first() {
  random_file answer 1000003
  random_file their_input 1200007
  mkfifo our_input our_output
  start responder sh -c 'exec >our_input <our_output; cat >heard; cat answer'
  join "$1" send-first
  expect_same their_input heard
  expect_same answer their_output
}

echoes_pings() {
  if [[ $1 == server ]]; then
    let_servers_go_first
    listen_with /dev/null /dev/null "$bin/stream_echo" listen "$RDMA_ADDRESS" 0
    start client between /dev/null their_output \
      "$bin/rsocket_peer" connect "$RDMA_ADDRESS" "$port" ping "$pings"
  else
    : >their_input
    listen_held ping "$pings"
    start client "$bin/stream_echo" connect "$RDMA_ADDRESS" "$port"
    release_server
  fi
  expect_both_to_end 0
  expect_text their_output "^$pings echoes verified$"
}

check "wget fetches 3 MB from the Beast example over RDMA" wget_fetches
for role in client server; do
  check "as the $role, Stream goes on receiving after its shutdown" we_shut_down_first "$role"
  check "as the $role, Stream's buffers grow, shrink and grow while rsocket pauses" we_shut_down_first "$role" pausing
  check "as the $role, Stream goes on sending after rsocket's shutdown" they_shut_down_first "$role"
  check "as the $role, Stream echoes $pings messages one by one" echoes_pings "$role"
done
finish
