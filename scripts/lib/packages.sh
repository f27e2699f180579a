# shellcheck shell=bash
# require_packages GROUP-OR-PACKAGE...: installs what is missing on Debian 12, and names it elsewhere.
# Returns 1 if something is still missing.

# shellcheck source=scripts/lib/messages.sh
source "${BASH_SOURCE[0]%/*}/messages.sh"

declare -gA package_groups=(
  [guest]='qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 util-linux ibverbs-providers'
  [iwarp]='gcc-12 make binutils libelf1'
  [build]='g++ cmake ninja-build pkg-config librdmacm-dev libibverbs-dev
           libboost1.81-dev libboost-program-options1.81-dev'
  [test]='doctest-dev libssl-dev rdmacm-utils ibverbs-utils jq wget bsdutils'
  [fuzz]='clang libclang-rt-14-dev'
  [peers]='rdmacm-utils ibverbs-utils perftest'
  [bench]='perftest libfabric-bin libfabric-dev rdmacm-utils valgrind jq'
  [package]='git jq groff-base dpkg-dev file rdmacm-utils'
  [lint]='clang-format clang-tidy shellcheck doxygen'
)

has_program() {
  PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null
}

has_header() {
  [[ -e /usr/include/$1 || -e /usr/local/include/$1 ]]
}

has_library() {
  local folder
  for folder in /usr/lib/*-linux-gnu /usr/lib64 /usr/lib /usr/local/lib ${BOOST_ROOT:+"$BOOST_ROOT/lib"}; do
    compgen -G "$folder/$1" >/dev/null && return
  done
  return 1
}

has_recent_boost() {
  local prefix version
  for prefix in ${BOOST_ROOT:+"$BOOST_ROOT"} /usr/local /usr; do
    version=$(sed -n 's/^#define BOOST_VERSION //p' "$prefix/include/boost/version.hpp" 2>/dev/null) || continue
    ((${version:-0} >= 108100)) && return
  done
  return 1
}

# The guest's first program runs before any library is in reach.
static_busybox() {
  local path
  for path in /usr/bin/busybox /bin/busybox /usr/sbin/busybox /usr/bin/busybox.static; do
    if [[ -x $path ]] && ! ldd "$path" &>/dev/null; then
      echo "$path"
      return
    fi
  done
  return 1
}

# Looks for what a package provides, so that another distribution's build, or the user's own, counts too.
has_package() {
  case $1 in
    qemu-system-x86) has_program qemu-system-x86_64 ;;
    busybox-static) static_busybox >/dev/null ;;
    kmod) has_program depmod ;;
    xz-utils) has_program xz ;;
    iproute2) has_program ip && has_program rdma && has_program tc ;;
    util-linux) has_program setpriv && has_program flock ;;
    binutils) has_program objcopy ;;
    groff-base) has_program groff ;;
    dpkg-dev) has_program dpkg-shlibdeps ;;
    ninja-build) has_program ninja ;;
    rdmacm-utils) has_program rping ;;
    ibverbs-utils) has_program ibv_devinfo ;;
    perftest) has_program ib_send_lat ;;
    libfabric-bin) has_program fi_pingpong ;;
    ibverbs-providers) has_library 'libibverbs/librxe-*.so' ;;
    libelf1) has_library libelf.so.1 ;;
    librdmacm-dev) has_header rdma/rdma_cma.h ;;
    libibverbs-dev) has_header infiniband/verbs.h ;;
    libssl-dev) has_header openssl/ssl.h ;;
    bsdutils) has_program script ;;
    doctest-dev) has_header doctest/doctest.h ;;
    libboost1.81-dev) has_recent_boost ;;
    libboost-program-options1.81-dev)
      has_recent_boost && { has_library libboost_program_options.so || has_library libboost_program_options.a; }
      ;;
    *) has_program "$1" || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]] ;;
  esac
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

install_packages() {
  local as_root=() removed
  if ((EUID != 0)); then
    if ! has_program sudo; then
      say "as root, run: apt-get update && apt-get install --no-install-recommends $*"
      return 1
    fi
    as_root=(sudo)
  fi
  local install=(apt-get install -q -y --no-install-recommends)
  local attempt
  for attempt in current-lists fresh-lists; do
    if [[ $attempt == fresh-lists ]]; then
      "${as_root[@]}" apt-get update -q || return 1
    elif ! "${install[@]}" --simulate "$@" &>/dev/null; then
      continue
    fi
    removed=$("${install[@]}" --simulate "$@" | awk '$1 == "Remv" { printf " %s", $2 }') || true
    if [[ $removed ]]; then
      say "stopping, because that would remove:$removed"
      [[ $removed != *libboost* ]] || say "Boost 1.81's headers cannot be installed beside an older Boost's."
      say "if you can do without them, run as root: apt-get install --no-install-recommends $*"
      return 1
    fi
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "${install[@]}" --no-remove "$@" && return
  done
  return 1
}

require_packages() {
  local name package missing=()
  for name; do
    for package in ${package_groups[$name]:-$name}; do
      has_package "$package" || [[ " ${missing[*]} " == *" $package "* ]] || missing+=("$package")
    done
  done
  ((${#missing[@]})) || return 0
  if ! is_debian_12; then
    say "please install your system's equivalents of these Debian packages: ${missing[*]}"
    return 1
  fi
  say "these packages are missing and will be installed: ${missing[*]}"
  # The caller's stdin and stdout may be data on their way to or from a command.
  install_packages "${missing[@]}" </dev/null >&2
}
