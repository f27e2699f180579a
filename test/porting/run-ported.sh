#!/usr/bin/env bash
# Runs the programs that porting-test.sh has built in the folder PORTED, on RDMA and on TCP.
# shellcheck source=test/programs/cat.sh
source "${BASH_SOURCE[0]%/*}/../programs/cat.sh"

is_listening() {
  local sockets=(rdma resource show cm_id)
  [[ $ASIO_RDMA_TRANSPORT == rdma_only ]] || sockets=(ss -Hltn)
  "${sockets[@]}" | grep -E "LISTEN.*:$1\b" >/dev/null
}

# serve NAME PORT PROGRAM ARGUMENT...
serve() {
  start "$1" "$PORTED/$3" "${@:4}"
  wait_until is_listening "$2"
}

# expect_echo PORT BYTES. The input stays open, since a half-close makes the proxy drop the rest.
expect_echo() {
  random_file input "$2"
  mkfifo feed
  start client between feed output "$rdma_cat" "$RDMA_ADDRESS" "$1"
  exec 3>feed
  cat input >&3
  wait_until cmp -s input output
}

echoes() {
  serve server 7001 async_tcp_echo_server 7001
  expect_echo 7001 300000
}

echoes_with_default_token() {
  serve server 55555 echo_server_with_default
  expect_echo 55555 300000
  expect_end server 0 TERM
}

proxies() {
  serve server 7002 async_tcp_echo_server 7002
  serve proxy 7003 throttling_proxy "$RDMA_ADDRESS" 7003 "$RDMA_ADDRESS" 7002
  expect_echo 7003 60000
}

# The client's first line is there before it has connected.
chats() {
  local name
  serve server 7004 chat_server 7004
  for name in ann bob; do
    mkfifo "$name.in"
    start "$name" between "$name.in" "$name.heard" stdbuf -oL "$PORTED/chat_client" "$RDMA_ADDRESS" 7004
    start "$name.types" sh -c "exec >$name.in; echo 'I am $name'; exec sleep 600"
  done
  for name in ann bob; do
    wait_until contains "$name.heard" 'I am ann.*I am bob|I am bob.*I am ann'
  done
  for name in ann bob; do
    expect_end "$name.types" 143 TERM
    expect_end "$name" 0
  done
}

speaks_tls() {
  cp "$PORTED"/*.pem .
  serve server 7005 server 7005
  run 0 "$PORTED/client" "$RDMA_ADDRESS" 7005 <<<'in confidence'
  expect_text out 'Reply: in confidence'
}

# expect_page PORT [CLIENT]
expect_page() {
  seq 50000 >page.html
  run 0 "$PORTED/${2-http_client_async}" "$RDMA_ADDRESS" "$1" /page.html
  [[ ! -s err ]] || fail "the client reported a failure"
  head -n 1 out | grep -q '200 OK' || fail "the status is not 200"
  grep -E '^[0-9]+$' out | cmp - page.html || fail "the page differs"
}

serves_http() {
  serve server 7006 http_server_async 0.0.0.0 7006 . 2
  expect_page 7006
}

serves_websocket() {
  serve server 7007 advanced_server 0.0.0.0 7007 . 2
  expect_page 7007
  run 0 "$PORTED/websocket_client_async" "$RDMA_ADDRESS" 7007 'there and back'
  expect_text out '^there and back$'
  expect_end server 0 TERM
  [[ ! -s err && ! -s server.err ]] || fail "an end reported a failure"
}

echoes_blocking() {
  serve server 7008 blocking_tcp_echo_server 7008
  run 0 "$PORTED/blocking_tcp_echo_client" "$RDMA_ADDRESS" 7008 <<<'one at a time'
  expect_text out 'Reply is: one at a time'
  expect_echo 7008 300000
}

# serves_blocking PORT SUFFIX
serves_blocking() {
  cp "$PORTED"/*.pem .
  serve server "$1" "http_server_sync$2" 0.0.0.0 "$1" .
  expect_page "$1" "http_client_sync$2"
}

serves_blocking_websocket() {
  serve server 7011 websocket_server_sync 0.0.0.0 7011
  run 0 "$PORTED/websocket_client_sync" "$RDMA_ADDRESS" 7011 'there and back'
  expect_text out '^there and back$'
  [[ ! -s err && ! -s server.err ]] || fail "an end reported a failure"
}

serves_websocketpp() {
  cp "$PORTED"/*.pem .
  serve server 7012 websocketpp_echo 7012
  run 0 "$PORTED/websocketpp_echo" 7012 "$RDMA_ADDRESS"
  expect_text out '^160 echoes verified$'
}

for ASIO_RDMA_TRANSPORT in rdma_only tcp_only; do
  export ASIO_RDMA_TRANSPORT
  check "$ASIO_RDMA_TRANSPORT: Asio's echo server echoes" echoes
  check "$ASIO_RDMA_TRANSPORT: echo_server_with_default echoes" echoes_with_default_token
  check "$ASIO_RDMA_TRANSPORT: throttling_proxy carries an echo" proxies
  check "$ASIO_RDMA_TRANSPORT: two chat clients hear each other" chats
  check "$ASIO_RDMA_TRANSPORT: the TLS client gets its reply" speaks_tls
  check "$ASIO_RDMA_TRANSPORT: Beast's HTTP client fetches from its server" serves_http
  check "$ASIO_RDMA_TRANSPORT: the advanced server answers HTTP and WebSocket" serves_websocket
  check "$ASIO_RDMA_TRANSPORT: the blocking echo client and server talk" echoes_blocking
  check "$ASIO_RDMA_TRANSPORT: Beast's blocking HTTP client fetches from its server" serves_blocking 7009 ''
  check "$ASIO_RDMA_TRANSPORT: so do its blocking HTTPS client and server" serves_blocking 7010 _ssl
  check "$ASIO_RDMA_TRANSPORT: Beast's blocking WebSocket client gets its echo" serves_blocking_websocket
  check "$ASIO_RDMA_TRANSPORT: websocketpp echoes over TLS on four threads" serves_websocketpp
done
finish
