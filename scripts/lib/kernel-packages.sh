# shellcheck shell=bash
# Fetches a kernel with apt, and builds Soft-iWARP for it. All of it happens in the current folder.

apt_options=()

# The system's package lists may be stale or absent, and refreshing those would take root.
use_private_package_lists() {
  mkdir -p lists/partial archives/partial
  apt_options=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
  apt-get "${apt_options[@]}" update >&2
}

# dependencies_of PACKAGE REGEX
dependencies_of() {
  apt-cache "${apt_options[@]}" depends "$1" 2>/dev/null |
    awk -v pattern="$2" '$1 == "Depends:" && $2 ~ pattern { print $2 }'
}

# Prints the packages that hold the kernel of a series such as 6.12, or of "default", the image first.
# The last metapackage is Ubuntu's, which keeps its modules in packages of their own.
find_kernel_packages() {
  local series=$1 metapackage image
  for metapackage in "linux-image-$series-amd64" linux-image-amd64 linux-image-generic; do
    image=$(dependencies_of "$metapackage" '^linux-image-[0-9]') || continue
    [[ $image && ($series == default || $image == "linux-image-$series."*) ]] || continue
    echo "$image"
    dependencies_of "$image" '^linux-modules-[0-9]'
    dependencies_of "$metapackage" '^linux-modules-extra-[0-9]'
    return
  done
  return 1
}

# Leaves the image in root/boot and the modules in root/usr/lib/modules, less those for hardware.
unpack_kernel_packages() {
  local package
  apt-get "${apt_options[@]}" download "$@" || return
  mkdir -p root/usr/lib
  ln -sfn usr/lib root/lib
  for package in ./*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C root --keep-directory-symlink --exclude='*/kernel/sound' \
      --exclude='*/kernel/drivers/'{gpu,media,staging,iio,usb,scsi,infiniband/hw,net/wireless,net/ethernet} || return
    rm "$package"
  done
}

# Debian's kernels come without Soft-iWARP, so this makes siw/siw.ko from the source of IMAGE-PACKAGE.
build_siw() {
  local image=$1 release=${1#linux-image-} version series packages package
  local headers=$PWD/headers/usr/src/linux-headers-$release
  version=$(apt-cache "${apt_options[@]}" show --no-all-versions "$image" | sed -n 's/^Version: //p')
  series=$(cut -d . -f 1,2 <<<"$release")
  mapfile -t packages < <(dependencies_of "linux-headers-$release" '^linux-(headers|kbuild)-')
  packages+=("linux-headers-$release" "linux-source-$series")
  apt-get "${apt_options[@]}" download "${packages[@]/%/=$version}"
  for package in linux-headers-*.deb linux-kbuild-*.deb; do
    dpkg-deb -x "$package" headers
  done
  mkdir siw
  dpkg-deb --fsys-tarfile linux-source-*.deb | tar -xO "./usr/src/linux-source-$series.tar.xz" |
    xz -d -T0 | tar -x -C siw --strip-components=5 --wildcards '*/drivers/infiniband/sw/siw/*'
  # Debian's makefile expects to be installed under /usr/src.
  sed -i 's|include /usr/src/|include ../|' "$headers/Makefile"
  env -i PATH="$PATH" make -C "$headers" -j "$(nproc)" M="$PWD/siw" CC=gcc CONFIG_RDMA_SIW=m \
    CONFIG_DEBUG_INFO_BTF_MODULES= modules
  objcopy --strip-debug siw/siw.ko
}
