#!/usr/bin/env bash
# Ports eleven of Boost's examples with sed, builds them, and runs them in a guest.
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
)

prepare_port "$ported"
for example in "${examples[@]}"; do
  "${compile[@]}" "$ported/$example.cpp" -o "$ported/${example##*/}" \
    "$library" "-Wl,-rpath,${library%/*}" -lrdmacm -libverbs -lssl -lcrypto
done
rm "$ported/common.hpp.gch"

# The examples' own certificate expires.
(
  cd "$ported"
  openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -days 2 -keyout key.pem -out ca.pem 2>/dev/null
  cat ca.pem key.pem >server.pem
  cp asio/example/cpp11/ssl/dh4096.pem .
)

exec "$root/scripts/with-rdma" --guest --timeout 900 env "PORTED=$ported" \
  "$root/test/porting/run-ported.sh" "$bin" "${ASIO_RDMA_TEST_CASE-}" </dev/null
