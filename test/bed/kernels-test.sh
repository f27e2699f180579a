#!/usr/bin/env bash
# Checks with-rdma on a kernel that is given as files. A Debian kernel that is only unpacked stands in for it.
set -uo pipefail
root=$(realpath "$(dirname "$0")/../..")
# shellcheck source=test/bed/checks.sh
source "$root/test/bed/checks.sh"
# shellcheck source=scripts/lib/kernel-packages.sh
source "$root/scripts/lib/kernel-packages.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit
export XDG_CACHE_HOME=$work/cache

# fails_with STATUS REGEX OPTION...
fails_with() {
  "$root/scripts/with-rdma" "${@:3}" true 2>err </dev/null
  [[ $? == "$1" ]] && grep -qE "$2" err
}

boots() {
  "$root/scripts/with-rdma" --kernel "$1" --timeout 300 sh -c 'modprobe bonding && uname -r && ibv_devinfo' \
    </dev/null >out && grep -qxF "${1##*/vmlinuz-}" out && grep -q PORT_ACTIVE out
}

use_private_package_lists 2>/dev/null
mapfile -t packages < <(find_kernel_packages default)
unpack_kernel_packages "${packages[@]}" || exit
image=$(echo root/boot/vmlinuz-*)

check "an image boots with the modules beside it, and has a device" boots "$image"
check "a kernel without siw is refused for --iwarp" fails_with 125 'without Soft-iWARP' --kernel "$image" --iwarp
check "a file that is no kernel is refused" fails_with 125 'not the image' --kernel "$root/README.md"
check "a missing file is a wrong call" fails_with 2 'readable kernel image' --kernel nowhere
check "a series that is not on offer is named" fails_with 125 'Linux 0\.1' --kernel 0.1
summarize
