# shellcheck shell=bash
# Some tests link rdma-core. For arm64 it is unpacked into the user's cache, so that apt needs no second architecture.

# Prints the folder of its libraries.
provide_arm64_rdma_core() (
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/asio_rdma/arm64
  if [[ ! -e $folder/libraries/librdmacm.so.1 ]]; then
    say "unpacking Debian's rdma-core for arm64 into $folder"
    mkdir -p "$folder"/{lists/partial,libraries} && cd "$folder" || return
    apt=(apt-get -qq -o APT::Architectures=arm64 -o APT::Architecture=arm64 -o "Dir::State::Lists=$PWD/lists"
      -o "Dir::Cache=$PWD" -o Dir::State::status=/dev/null -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update >&2 && "${apt[@]}" download librdmacm1 libibverbs1 libnl-3-200 libnl-route-3-200 >&2 || return
    for package in ./*.deb; do dpkg -x "$package" files || return; done
    find files -name '*.so.*' -exec cp -P {} libraries \;
  fi
  echo "$folder/libraries"
)
