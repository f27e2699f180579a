# shellcheck shell=bash
# The .deb: making, inspecting and installing it. Part of install-test.sh.

# make_deb BUILD FOLDER: leaves the package in FOLDER, and its contents in FOLDER/files.
make_deb() {
  cpack --config "$1/CPackConfig.cmake" -B "$PWD/$2" && dpkg -x "$2"/*.deb "$2/files"
}

# shares_no_file_with FOLDER PACKAGE. A manual page hides another even if only one is compressed.
shares_no_file_with() {
  local ours theirs
  ours=$(find "$1/files" ! -type d -printf '/%P\n') && theirs=$(dpkg -L "$2") || return
  [[ $theirs == */usr/bin/rdma_server* ]] && ! grep -Fx "${theirs//.gz/}" <<<"${ours//.gz/}"
}

depends_on_enough() {
  local depends package
  depends=$(dpkg-deb --field "$1"/*.deb Depends) || return
  for package in libc6 libstdc++6 librdmacm1 libibverbs1 libboost-program-options libboost1.; do
    [[ $depends == *"$package"* ]] || { echo "$package is not among $depends" && return 1; }
  done
}

manual_uses_debian_names() {
  local manual=$1/files/usr/share/man/man1
  [[ -s $manual/asio_rdma_server.1.gz && -s $manual/asio_rdma_client.1.gz ]] &&
    ! zcat "$manual"/*.gz | grep -Eiw 'rdma_(server|client)'
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_deb() {
  if dpkg-query --status asio-rdma &>/dev/null; then
    echo "asio-rdma is installed already, and this test would remove it"
    return 1
  fi
  deb_is_installed=yes
  as_root apt-get install -y --no-remove --no-install-recommends "$PWD/$1"/*.deb </dev/null &&
    [[ $(dpkg-query --search /usr/bin/rdma_server) == rdmacm-utils:* ]] &&
    [[ $(asio_rdma_server --version) == *'(asio_rdma)'* ]]
}

remove_deb() {
  [[ -z ${deb_is_installed:-} ]] || as_root dpkg --purge asio-rdma
}
