# shellcheck shell=bash
# The guest's kernel: Debian's, unpacked into the user's cache and never installed.

cache=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/with-rdma

# In loading order. Unless ib_uverbs precedes rdma_cm, removing a device raises no event.
kernel_modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay virtio_net dummy veth sch_netem
  crc32_generic crc32c_generic libcrc32c ib_uverbs rdma_ucm rdma_rxe)

# Raise this when the contents of a cache entry change.
kernel_layout=1

apt_options=()

# Downloads the kernel, and for "iwarp" what builds a module for it, into the current folder.
download_kernel() {
  local image version release packages
  image=$(apt-cache "${apt_options[@]}" depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')
  [[ $image ]] || return 1
  version=$(apt-cache "${apt_options[@]}" show --no-all-versions "$image" | sed -n 's/^Version: //p')
  release=${image#linux-image-}
  packages=("$image")
  if [[ $1 == iwarp ]]; then
    packages+=("linux-headers-$release" "linux-headers-${release%-amd64}-common"
      "linux-kbuild-${release%.*}" "linux-source-${release%.*}")
  fi
  apt-get "${apt_options[@]}" download "${packages[@]/%/=$version}"
}

# The system's package lists may be stale or absent, and refreshing those would take root.
use_private_package_lists() {
  mkdir -p lists/partial archives/partial
  apt_options=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
  apt-get "${apt_options[@]}" update
}

# QEMU can boot the bare ELF image, which saves seconds of emulated decompression at every start.
decompress_kernel() {
  local image=$1 setup_sectors offset length
  setup_sectors=$(od -An -tu1 -j $((0x1f1)) -N 1 "$image")
  read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "$image")
  dd if="$image" iflag=skip_bytes,count_bytes skip=$(((setup_sectors + 1) * 512 + offset)) count="$length" \
    bs=1M status=none | xz --decompress --single-stream
}

build_siw() {
  local release=$1 package headers=$PWD/root/usr/src/linux-headers-$1
  for package in linux-headers-*.deb linux-kbuild-*.deb; do
    dpkg-deb -x "$package" root
  done
  mkdir siw
  dpkg-deb --fsys-tarfile linux-source-*.deb | tar -xO --wildcards './usr/src/linux-source-*.tar.xz' |
    xz -d -T0 | tar -x -C siw --strip-components=5 --wildcards '*/drivers/infiniband/sw/siw/*'
  # Debian's makefile expects to be installed under /usr/src.
  echo "include ../linux-headers-${release%-amd64}-common/Makefile" >"$headers/Makefile"
  env -i PATH="$PATH" make -C "$headers" -j "$(nproc)" M="$PWD/siw" CONFIG_RDMA_SIW=m \
    CONFIG_DEBUG_INFO_BTF_MODULES= modules
  objcopy --strip-debug siw/siw.ko entry/modules/siw.ko
  echo siw.ko >>entry/modules/order
}

# Leaves vmlinux and the modules in ./entry.
build_kernel_entry() {
  local flavour=$1 release module
  download_kernel "$flavour" || { use_private_package_lists && download_kernel "$flavour"; }
  dpkg-deb -x linux-image-*.deb root
  release=$(basename root/lib/modules/*)
  depmod -b root "$release"
  mkdir -p entry/modules
  decompress_kernel "root/boot/vmlinuz-$release" >entry/vmlinux
  # The host's modprobe rules have no say here. The emulated processor lacks what crc32c-intel needs.
  modprobe -C /dev/null -d "$PWD/root" -S "$release" --show-depends -a "${kernel_modules[@]}" |
    sed -n '/crc32c-intel/d; s/^insmod .*\/root\(\/lib\/modules\/[^ ]*\).*/root\1/p' | awk '!seen[$0]++' |
    while read -r module; do
      cp "$module" entry/modules/
      echo "${module##*/}"
    done >entry/modules/order
  [[ $flavour != iwarp ]] || build_siw "$release"
}

# Sets `kernel` to the cache entry of FLAVOUR (plain or iwarp). Each flavour holds a kernel of its own,
# because Debian may have dropped an older kernel's source by the time that siw is first wanted.
provide_kernel() {
  local flavour=$1 lock work=$cache/unfinished
  kernel=$cache/$flavour-$kernel_layout
  [[ ! -d $kernel ]] || return 0
  is_debian_12 || die "the guest's kernel is fetched with Debian 12's apt; copy $cache from such a system"
  [[ $flavour != iwarp ]] || require_packages iwarp || exit 125
  { mkdir -p "$cache" && exec {lock}>"$cache/lock"; } || die "cannot write to $cache; set XDG_CACHE_HOME"
  flock "$lock"
  if [[ ! -d $kernel ]]; then
    if [[ $flavour == iwarp ]]; then
      say "building Soft-iWARP from Debian's kernel source (220 MB, once) in $cache"
    else
      say "fetching Debian's kernel (70 MB, once) into $cache"
    fi
    rm -rf "$work"
    mkdir "$work"
    # Not the operand of a test, where the shell would ignore -e.
    set +e
    (set -e; cd "$work"; build_kernel_entry "$flavour") </dev/null &>"$work/log"
    local status=$?
    set -e
    if ((status != 0)); then
      tail -n 20 "$work/log" >&2
      die "could not prepare the guest's kernel; the whole log is $work/log"
    fi
    # Only a complete entry ever bears the name, so readers need no lock.
    mv "$work/entry" "$kernel"
    rm -rf "$work"
  fi
  exec {lock}>&-
}
