#!/usr/bin/env bash
# Ports some of Boost's examples, and websocketpp, with sed, builds them, and runs them in a guest.
#
#   porting-test.sh BINARY-FOLDER LIBRARY-FILE
set -euo pipefail
# shellcheck source=test/porting/port.sh
source "${BASH_SOURCE[0]%/*}/port.sh"

bin=$1 library=$2 ported=$PWD/ported
examples=(
  asio/example/cpp11/{echo/async_tcp_echo_server,chat/chat_{server,client},ssl/{server,client}}
  asio/example/cpp20/{coroutines/echo_server_with_default,channels/throttling_proxy}
  beast/example/http/{server/async/http_server_async,client/async/http_client_async}
  beast/example/{websocket/client/async/websocket_client_async,advanced/server/advanced_server}
  asio/example/cpp11/echo/blocking_tcp_echo_{client,server}
  beast/example/http/{server/sync/http_server_sync,client/sync/http_client_sync}
  beast/example/http/{server/sync-ssl/http_server_sync_ssl,client/sync-ssl/http_client_sync_ssl}
  beast/example/websocket/{server/sync/websocket_server_sync,client/sync/websocket_client_sync}
)

link=("$library" "-Wl,-rpath,${library%/*}" -lssl -lcrypto)

prepare_port "$ported"
# The examples' own certificates expire, and know no host of ours.
cp "$root"/test/porting/{root_certificates,server_certificate}.hpp "$ported/beast/example/common/"
for example in "${examples[@]}"; do
  "${compile[@]}" "$ported/$example.cpp" -o "$ported/${example##*/}" "${link[@]}"
done
port_websocketpp "$ported"
"${compile[@]}" "-I$ported" "$root/test/porting/websocketpp_echo.cpp" -o "$ported/websocketpp_echo" "${link[@]}"
rm "$ported/common.hpp.gch"

(
  cd "$ported"
  openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -days 2 -keyout key.pem -out ca.pem 2>/dev/null
  cat ca.pem key.pem >server.pem
  cp asio/example/cpp11/ssl/dh4096.pem .
)

exec "$root/scripts/with-rdma" --guest --timeout 900 env "PORTED=$ported" \
  "$root/test/porting/run-ported.sh" "$bin" "${ASIO_RDMA_TEST_CASE-}" </dev/null
