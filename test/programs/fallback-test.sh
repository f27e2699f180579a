#!/usr/bin/env bash
# Programs that serve RDMA and TCP on one port.
# shellcheck source=test/programs/cat.sh
source "${BASH_SOURCE[0]%/*}/cat.sh"
# shellcheck source=test/bed/network.sh
source "${BASH_SOURCE[0]%/*}/../bed/network.sh"

iwarp_port=7397
preferring=(--transport prefer_rdma --iwarp-port "$iwarp_port")

# On iWARP, only curl can be served: the example has no iwarp_port.
answers_three_kinds() {
  local preload=(/usr/lib{/*-linux-gnu,64}/rsocket/librspreload.so) by_rdma=2
  [[ -e ${preload[0]} ]] || preload=("${preload[1]}")
  mkdir site
  random_file site/file 1000000
  ASIO_RDMA_TRACE=1 ASIO_RDMA_TRANSPORT=prefer_rdma start_listener "$bin/example_http_server" site 0
  local url=http://$RDMA_ADDRESS:$port/file
  start curl curl --disable --noproxy '*' --silent --show-error --output by_curl "$url"
  if is_iwarp; then
    by_rdma=0
    expect_text server.err 'using TCP, not RDMA.*iwarp_port'
  else
    printf 'GET /file HTTP/1.0\r\n\r\n' >request
    start wget env LD_PRELOAD="${preload[0]}" wget --no-config --no-proxy --tries 1 -O by_wget "$url"
    cat_connects request answer
    expect_end wget 0
    expect_end client 0
    expect_same site/file by_wget
    tail -c 1000000 answer >by_stream
    expect_same site/file by_stream
  fi
  expect_end curl 0
  expect_same site/file by_curl
  [[ $(grep -c ESTABLISHED server.err) == "$by_rdma" ]] || fail "there were not $by_rdma RDMA connections"
}

# says_transport SERVER-POLICY CLIENT-POLICY SERVER-SAYS CLIENT-SAYS
says_transport() {
  random_file input 300000
  cat_listens /dev/null output --transport "$1" --iwarp-port "$iwarp_port"
  cat_connects input /dev/null --transport "$2" --iwarp-port "$iwarp_port" --head-start 30 -w 60
  expect_both_to_end 0
  expect_same input output
  expect_text server.err "$3"
  expect_text client.err "$4"
}

refuses_unknown_policy() {
  run 2 "$rdma_cat" --transport udp </dev/null
  expect_text err 'rdma_only, prefer_rdma and tcp_only'
  ASIO_RDMA_TRANSPORT=tcp run 1 "$rdma_cat" "$RDMA_ADDRESS" </dev/null
  expect_text err "'tcp'.*rdma_only, prefer_rdma or tcp_only"
  ASIO_RDMA_TRANSPORT=tcp run 1 "$rdma_cat" -l </dev/null
  expect_text err "'tcp'.*rdma_only, prefer_rdma or tcp_only"
}

touches_no_device() {
  ASIO_RDMA_TRANSPORT=tcp_only cat_listens /dev/null /dev/null -k
  run 0 "$rdma_cat" -z --transport tcp_only "$RDMA_ADDRESS" "$port" </dev/null
  [[ $(readlink "/proc/${pids[server]}"/fd/*) != *infiniband* ]] || fail "the server has opened a device"
}

# shellcheck disable=SC2016  # For the inner shell.
without_rdma_core=(unshare --mount bash -c '
  for library in /usr/lib{/*-linux-gnu,64}/lib{rdmacm,ibverbs}.so.1; do
    [[ ! -e $library ]] || mount --bind /dev/null "$library" || exit
  done
  exec "$@"' hidden)

lives_without_rdma_core() {
  ! grep -aq 'IBVERBS\|RDMACM' < <(LD_DEBUG=versions "$rdma_cat" --version 2>&1) || fail "it links rdma-core"
  random_file input 100000
  listen_with /dev/null output "${without_rdma_core[@]}" "$rdma_cat" -l -p 0 "${preferring[@]}"
  run 0 "${without_rdma_core[@]}" "$rdma_cat" "${preferring[@]}" "$RDMA_ADDRESS" "$port" <input
  expect_text err 'using TCP: rdma-core .* is not installed'
  expect_end server 0
  expect_same input output
  expect_text server.err 'using TCP.*rdma-core'

  run 1 "${without_rdma_core[@]}" "$rdma_cat" "$RDMA_ADDRESS" "$port" </dev/null
  expect_text err 'install librdmacm1, libibverbs1'
  run 1 "${without_rdma_core[@]}" "$rdma_cat" -p "$port" </dev/null
  expect_text err 'install librdmacm1, libibverbs1'
  run 1 "${without_rdma_core[@]}" "$rdma_cat" -l </dev/null
  expect_text err 'install librdmacm1, libibverbs1'
  run 1 "${without_rdma_core[@]}" "$bin/rdma_info"
  expect_text out 'librdmacm1'
}

accepts_rdma_at() {
  "$rdma_cat" -z -w 5 "$1" "$2" </dev/null 2>probe.err
}

takes_up_new_devices() {
  listen_with /dev/null /dev/null "$rdma_cat" -l -k -p 0 "${preferring[@]}"
  is_iwarp || iwarp_port=$port
  network link-up
  wait_until accepts_rdma_at 203.0.113.2 "$iwarp_port"
  # The device serves other programs too.
  start other "$rdma_cat" -l 203.0.113.2 7396
  wait_until accepts_rdma_at 203.0.113.2 7396
  expect_end other 0
  kill -KILL "${pids[server]}"
  expect_end server 137
  network link-down
}

check "one Beast server answers curl, wget under rsocket and a Stream at once" answers_three_kinds
check "rdma_cat takes RDMA where both ends can, and says so" \
  says_transport prefer_rdma prefer_rdma 'using RDMA, on' 'using RDMA, on'
check "rdma_cat falls back to a TCP server, and says why" \
  says_transport tcp_only prefer_rdma 'using TCP' 'using TCP, not RDMA.*no RDMA server listens'
check "an unknown policy is refused, and the three are named" refuses_unknown_policy
check "without rdma-core programs start, take TCP or name the packages" lives_without_rdma_core
check "with tcp_only no device is opened" touches_no_device
check "a device that is added under a running server is served, and stays usable" takes_up_new_devices
finish
