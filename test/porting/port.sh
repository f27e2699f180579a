# shellcheck shell=bash
# Ports Boost's own examples, which Debian's documentation package has, and compiles them. None of
# their code is kept in this project. CXX and CXXFLAGS choose the compiler and the Boost.

root=$(realpath "${BASH_SOURCE[0]%/*}/../..")
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

# All that a port changes: the includes, the alias, the types' full names, Beast's stream and the connects.
port_file() {
  sed -E -i \
    -e '1i #include <asio_rdma/beast.hpp>\n#include <asio_rdma/tcp.hpp>' \
    -e 's/using (tcp = )?(boost::asio::|net::)?ip::tcp;/using tcp = asio_rdma::tcp;/' \
    -e 's/(boost::)?beast::tcp_stream/asio_rdma::Stream/g' \
    -e 's/(boost::)?(asio|net)::((async_)?connect)\b/asio_rdma::\3/' \
    -e 's/(boost::)?(asio|net)::ip::tcp::(socket|acceptor|iostream)\b/asio_rdma::tcp::\3/g' "$@"
}

# prepare_port FOLDER: leaves the ported trees in FOLDER/asio and FOLDER/beast, and sets `compile`.
prepare_port() {
  local folder=$1 examples library sources flags
  examples=$(boost_examples) || die "Boost's examples are not installed"
  rm -rf "$folder"
  for library in asio beast; do
    mkdir -p "$folder/$library"
    cp -r "$examples/$library/example" "$folder/$library/"
  done
  mapfile -t sources < <(grep -rlE --include='*.[ch]pp' 'tcp' "$folder")
  port_file "${sources[@]}"

  read -ra flags <<<"${CXXFLAGS-}"
  compile=("${CXX:-c++}" -std=c++20 -O0 -w -pthread "-I$root/include" "-I$folder/beast" "${flags[@]}")
  printf '#include <%s>\n' boost/asio.hpp boost/beast.hpp asio_rdma/beast.hpp asio_rdma/tcp.hpp >"$folder/common.hpp"
  "${compile[@]}" -x c++-header "$folder/common.hpp" -o "$folder/common.hpp.gch"
  compile+=(-include "$folder/common.hpp")
}

# port_websocketpp FOLDER: leaves the ported headers in FOLDER/websocketpp.
port_websocketpp() {
  local sources
  cp -r /usr/include/websocketpp "$1/"
  mapfile -t sources < <(find "$1/websocketpp" -name '*.hpp')
  # C++20 forbids template arguments on a constructor's name, whatever the socket is.
  sed -E -i 's/^( *(explicit )?~?(basic|endpoint|server))<[a-z, ]+>\(/\1(/' "${sources[@]}"
  sed -E -i \
    -e 's/lib::asio::ip::tcp::(socket|acceptor)\b/asio_rdma::tcp::\1/g' \
    -e 's/lib::asio::async_connect/asio_rdma::async_connect/' "${sources[@]}"
}
