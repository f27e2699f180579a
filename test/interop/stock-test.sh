#!/usr/bin/env bash
# The library as the server of programs that others wrote, and that know nothing of it.
# shellcheck source=test/programs/cat.sh
source "${BASH_SOURCE[0]%/*}/../programs/cat.sh"

preload=(/usr/lib{/*-linux-gnu,64}/rsocket/librspreload.so)
[[ -e ${preload[0]} ]] || preload=("${preload[1]}")
let_servers_go_first

# serve PROGRAM [ARGUMENT]: what the client sends lands in the file `arrived`.
serve() {
  listen_with /dev/null arrived "$bin/stock_peer" "$1" "$RDMA_ADDRESS" "${@:2}"
}

# fio_transfers VERB BYTES-THAT-ARRIVE
fio_transfers() {
  serve fio
  run 0 fio --name=job --thread --ioengine=rdma --hostname="$RDMA_ADDRESS" --port="$port" --verb="$1" \
    --rw=write --bs=16k --size=512k --buffer_pattern='"abcd"'
  expect_end server 0
  yes abcd | tr -d '\n' | head -c "$2" >expected || true
  expect_same expected arrived
}

ucmatose_exchanges() {
  skip_on_iwarp a server that sends first
  serve ucmatose
  run 0 ucmatose -s "$RDMA_ADDRESS" -p "$port"
  expect_text out 'data transfers complete'
  expect_end server 0
  (($(wc -c <arrived) == 1000)) || fail "ten messages of 100 bytes did not arrive"
}

rcopy_copies() {
  random_file file 2000003
  serve rcopy
  run 0 rcopy file "$RDMA_ADDRESS:copy" -p "$port"
  expect_end server 0
  expect_same file arrived
}

# The preload falls back to TCP in silence, but neither server listens there.
curl_fetches() {
  local client=(curl -q --noproxy '*' --fail -o copy)
  # Since 8.9 curl asks for SOCK_NONBLOCK, which rsocket refuses.
  if printf '%s\n' 8.9 "$(curl --version | awk '{ print $2; exit }')" | sort --version-sort --check=quiet; then
    client=(wget --no-config --no-proxy --tries 1 -O copy)
  fi
  mkdir site
  random_file site/file 2000003
  ASIO_RDMA_TRACE=1 start_listener "$bin/example_http_server" site 0
  run 0 env LD_PRELOAD="${preload[0]}" "${client[@]}" "http://$RDMA_ADDRESS:$port/file"
  expect_same site/file copy
  expect_text server.err ESTABLISHED
}

iperf3_measures() {
  start theirs iperf3 --server --one-off --bind 127.0.0.1 --port 5201 --forceflush
  wait_until contains theirs.out 'Server listening'
  serve relay 5201
  run 0 env LD_PRELOAD="${preload[0]}" iperf3 --client "$RDMA_ADDRESS" --port "$port" --bytes 4M --json
  expect_json '.[0].end | .sum_sent.bytes >= 4194304 and .sum_received.bytes > 0'
  expect_text server.err 'relaying.*relaying'
  expect_end theirs 0
}

check "fio writes into a MemoryRegion" fio_transfers write 16384
check "fio sends to a Connection" fio_transfers send 524288
check "ucmatose exchanges its messages with a Connection" ucmatose_exchanges
check "rcopy copies a file to a Stream" rcopy_copies
check "curl, or wget in place of a recent one, fetches from the Beast example, under rsocket's preload" curl_fetches
check "iperf3 reaches its server through a relay of Streams, under rsocket's preload" iperf3_measures
finish
