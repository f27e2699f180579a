# shellcheck shell=bash
# Makes an entry of the kernels' cache in ./entry, from a kernel's image and its modules. An entry holds:
#   vmlinux       what QEMU boots
#   modules/      the modules of every boot, with their `order`, and siw.ko if there is one
#   lib/modules/  all modules, for modprobe in the guest

# In loading order. Unless ib_uverbs precedes rdma_cm, removing a device raises no event.
boot_modules=(virtio_pci virtio_console 9pnet_virtio 9p overlay virtio_net dummy veth sch_netem
  crc32_generic crc32c_generic libcrc32c ib_uverbs rdma_ucm rdma_rxe)

# The header of an x86 image points to the kernel's version string.
release_of_image() {
  local offset
  [[ $(od -An -c -j $((0x202)) -N 4 "$1" | tr -d ' ') == HdrS ]] || return 1
  offset=$(od -An -tu2 -j $((0x20e)) -N 2 "$1")
  dd if="$1" bs=1 skip=$((offset + 0x200)) count=128 status=none | tr '\0' ' ' | awk 'NR == 1 { print $1 }'
}

decompress() {
  case $(od -An -tx1 -N 2 "$1") in
    ' fd 37') xz --decompress --single-stream <"$1" ;;
    ' 28 b5') zstd --decompress <"$1" ;;
    ' 1f 8b') gzip --decompress <"$1" ;;
    *) cat "$1" ;;
  esac
}

# QEMU can boot the bare ELF file of a kernel with the PVH entry point, which saves seconds of emulated
# decompression at every start.
unpack_image() {
  local image=$1 config=$2 setup_sectors offset length
  setup_sectors=$(od -An -tu1 -j $((0x1f1)) -N 1 "$image")
  read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "$image")
  # The payload's last four bytes are its size.
  dd if="$image" of=payload iflag=skip_bytes,count_bytes skip=$(((setup_sectors + 1) * 512 + offset)) \
    count=$((length - 4)) bs=1M status=none
  if ! { grep -qsx CONFIG_PVH=y "$config" && decompress payload >entry/vmlinux &&
    cmp -s -n 4 entry/vmlinux <(printf '\177ELF'); }; then
    cp "$image" entry/vmlinux
  fi
}

# module_files RELEASE MODULE: prints the files to load, in order. The host's modprobe rules have no say.
module_files() {
  modprobe -C /dev/null -d "$PWD/entry" -S "$1" --show-depends "$2" | sed -n 's/^insmod \(.*\.ko[.a-z]*\) *$/\1/p'
}

# fill_entry IMAGE RELEASE: expects the modules in entry/lib/modules/RELEASE.
fill_entry() {
  local image=$1 release=$2 module file name
  unpack_image "$image" "${image%/*}/config-$release"
  mkdir entry/modules
  for module in "${boot_modules[@]}"; do
    # Later kernels have the checksums built in, under other names.
    module_files "$release" "$module" || [[ $module == *crc32* ]] || die "Linux $release lacks the module $module"
  done >files
  # The emulated processor lacks what the accelerated checksums need.
  awk '!/crc32c-intel|crc32-pclmul/ && !seen[$0]++' files | while read -r file; do
    name=${file##*/}
    decompress "$file" >"entry/modules/${name%.ko*}.ko"
    echo "${name%.ko*}.ko"
  done >entry/modules/order
  if file=$(module_files "$release" siw | tail -n 1) && [[ $file ]]; then
    decompress "$file" >entry/modules/siw.ko
  fi
}

# Some builds of modprobe look under /lib, and some under /usr/lib.
start_entry() {
  mkdir -p entry/usr/lib/modules
  ln -s usr/lib entry/lib
}

# make_entry_from_packages FLAVOUR SERIES
make_entry_from_packages() {
  local packages release
  mapfile -t packages < <(find_kernel_packages "$2")
  if ! unpack_kernel_packages "${packages[@]}"; then
    use_private_package_lists
    mapfile -t packages < <(find_kernel_packages "$2")
    unpack_kernel_packages "${packages[@]}"
  fi
  release=${packages[0]#linux-image-}
  start_entry
  mv "root/lib/modules/$release" entry/lib/modules/
  depmod -b entry "$release"
  fill_entry "root/boot/vmlinuz-$release" "$release"
  if [[ $1 == iwarp && ! -e entry/modules/siw.ko ]]; then
    build_siw "${packages[0]}"
    mv siw/siw.ko entry/modules/
  fi
}

# make_entry_from_files IMAGE MODULES-FOLDER
make_entry_from_files() {
  local release=${2##*/}
  start_entry
  if [[ -e $2/modules.dep.bin ]]; then
    ln -s "$2" entry/lib/modules/
  else
    # A package that was only unpacked has no index of its modules, and its folder is not ours to write in.
    mkdir "entry/lib/modules/$release"
    ln -s "$2"/{kernel,modules.builtin*,modules.order} "entry/lib/modules/$release/"
    depmod -b entry "$release"
  fi
  fill_entry "$1" "$release"
}
