# shellcheck shell=bash
# require_packages GROUP-OR-PACKAGE...: installs what is missing with apt, and names it elsewhere.
# Returns 1 if something is still missing.

# shellcheck source=scripts/lib/messages.sh
source "${BASH_SOURCE[0]%/*}/messages.sh"

declare -gA package_groups=(
  [guest]='qemu-system-x86 busybox-static cpio kmod xz-utils zstd iproute2 util-linux ibverbs-providers'
  [iwarp]='gcc make binutils libelf1'
  [build]='g++ cmake ninja-build pkg-config librdmacm-dev libibverbs-dev libboost-dev libboost-program-options-dev'
  [test]='doctest-dev libssl-dev rdmacm-utils ibverbs-utils jq wget curl fio iperf3 bsdutils'
  [ssh]='openssh-client dropbear-bin'
  [uring]='liburing-dev'
  [fuzz]='clang libclang-rt-dev'
  [peers]='rdmacm-utils ibverbs-utils perftest'
  [bench]='perftest libfabric-bin libfabric-dev rdmacm-utils valgrind jq'
  [package]='git jq groff-base dpkg-dev file rdmacm-utils'
  [porting]='libboost-doc libwebsocketpp-dev openssl'
  [arm64]='g++-aarch64-linux-gnu qemu-user'
  [lint]='clang-format clang-tidy shellcheck doxygen'
)

# Where Fedora's name is not Debian's.
declare -gA fedora_names=(
  [qemu-system-x86]=qemu-system-x86-core [busybox-static]=busybox [xz-utils]=xz [iproute2]='iproute iproute-tc'
  [ibverbs-providers]=libibverbs [libelf1]=elfutils-libelf [g++]=gcc-c++ [pkg-config]=pkgconf-pkg-config
  [librdmacm-dev]=rdma-core-devel [libibverbs-dev]=rdma-core-devel [libboost-dev]=boost-devel
  [libboost-program-options-dev]=boost-devel [doctest-dev]=doctest-devel [libssl-dev]=openssl-devel
  [rdmacm-utils]=librdmacm-utils [ibverbs-utils]=libibverbs-utils [bsdutils]=util-linux-script
  [libclang-rt-dev]=compiler-rt [libfabric-bin]=libfabric [clang-format]=clang-tools-extra
  [clang-tidy]=clang-tools-extra [shellcheck]=ShellCheck [liburing-dev]=liburing-devel [openssh-client]=openssh-clients [dropbear-bin]=dropbear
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

# Prints the folder of the examples in Debian's documentation package.
boost_examples() {
  compgen -G '/usr/share/doc/libboost*-doc/examples/libs' | sort -V | tail -n 1 | grep .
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
    liburing-dev) has_header liburing.h ;;
    libssl-dev) has_header openssl/ssl.h ;;
    openssh-client) has_program ssh ;;
    dropbear-bin) has_program dropbear ;;
    bsdutils) has_program script ;;
    doctest-dev) has_header doctest/doctest.h ;;
    libclang-rt-dev) compgen -G "$(clang -print-resource-dir 2>/dev/null)/lib/*/libclang_rt.fuzzer*" >/dev/null ;;
    libboost-doc) boost_examples >/dev/null ;;
    libboost-dev) has_recent_boost ;;
    libboost-program-options-dev)
      has_recent_boost && { has_library libboost_program_options.so || has_library libboost_program_options.a; }
      ;;
    *) has_program "$1" || [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]] ;;
  esac
}

# Prints nothing if apt's usual Boost is recent enough, and otherwise the oldest release on offer that is.
boost_release() {
  local usual
  usual=$(apt-cache show --no-all-versions libboost-dev 2>/dev/null | sed -n 's/^Version: //p')
  ! dpkg --compare-versions "${usual:-0}" ge 1.81 || return 0
  apt-cache pkgnames libboost1. | sed -n 's/^libboost1\.\([0-9]*\)-dev$/\1/p' | sort -n |
    awk '$1 >= 81 && !found++ { print "1." $1 } END { if (!found) print "1.81" }'
}

# Prints the names under which apt offers these packages.
apt_names() {
  local package
  for package; do
    [[ $package != libboost*-dev ]] || package=${package%-dev}$(boost_release)-dev
    [[ $package != libboost-doc ]] || package=libboost$(boost_release)-doc
    echo "$package"
  done
}

install_packages() {
  local as_root=() removed names
  mapfile -t names < <(apt_names "$@")
  if ((EUID != 0)); then
    if ! has_program sudo; then
      say "as root, run: apt-get update && apt-get install --no-install-recommends ${names[*]}"
      return 1
    fi
    as_root=(sudo)
  fi
  local install=(apt-get install -q -y --no-install-recommends)
  local attempt
  for attempt in current-lists fresh-lists; do
    if [[ $attempt == fresh-lists ]]; then
      "${as_root[@]}" apt-get update -q || return 1
      mapfile -t names < <(apt_names "$@")
    elif ! "${install[@]}" --simulate "${names[@]}" &>/dev/null; then
      continue
    fi
    removed=$("${install[@]}" --simulate "${names[@]}" | awk '$1 == "Remv" { printf " %s", $2 }') || true
    if [[ $removed ]]; then
      say "stopping, because that would remove:$removed"
      [[ $removed != *libboost* ]] || say "a newer Boost's headers cannot be installed beside an older Boost's."
      say "if you can do without them, run as root: apt-get install --no-install-recommends ${names[*]}"
      return 1
    fi
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive "${install[@]}" --no-remove "${names[@]}" && return
  done
  return 1
}

# missing_packages GROUP-OR-PACKAGE...: prints them, one a line.
missing_packages() {
  local name package
  for name; do
    for package in ${package_groups[$name]:-$name}; do
      has_package "$package" || echo "$package"
    done
  done | sort -u
}

require_packages() {
  local package missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  if has_program apt-get; then
    say "these packages are missing and will be installed: ${missing[*]}"
    # The caller's stdin and stdout may be data on their way to or from a command.
    install_packages "${missing[@]}" </dev/null >&2
    return
  fi
  if has_program dnf; then
    say "as root, run: dnf install $(for package in "${missing[@]}"; do
      echo "${fedora_names[$package]:-$package}"
    done | sort -u | xargs)"
  else
    say "please install your system's equivalents of these Debian packages: ${missing[*]}"
  fi
  return 1
}
