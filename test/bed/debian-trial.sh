#!/usr/bin/env bash
# Tries the README's two commands as a newcomer would: in a fresh clone on a bare Debian.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

usage() {
  cat <<'END'
Usage: test/bed/debian-trial.sh [OPTIONS] [COMMAND...]
Makes a bare Debian with debootstrap, clones the last commit into it, and runs each COMMAND there with bash.
The commands are scripts/demo and scripts/test unless you give others. It needs root.

  --release NAME   Debian's name for the release. The default is trixie, which is Debian 13.
  --keep FOLDER    Keep the system in this folder, or use the one that is there. The clone is always new.
END
}

release=trixie system=''
while [[ ${1-} == -* ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --release=* | --keep=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    --release | --keep) [[ ${2-} ]] || wrong_call "$1 needs a value" ;;
    *) wrong_call "unknown option $1" ;;
  esac
  if [[ $1 == --release ]]; then release=$2; else system=$(realpath -m "$2"); fi
  shift 2
done
(($#)) || set -- scripts/demo scripts/test
((EUID == 0)) || die "debootstrap and chroot need root"
require_packages debootstrap git util-linux || exit 125

if [[ -z $system ]]; then
  system=$(mktemp -d -p /var/tmp debian-trial.XXXXXX)
  chmod 755 "$system"
  trap 'rm -rf --one-file-system "$system"' EXIT
fi

# Whatever is mounted or started in there ends with the command.
isolated() {
  unshare --mount --pid --fork --kill-child --mount-proc "$@"
}

in_clone() {
  # shellcheck disable=SC2016
  isolated sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; mount --rbind /sys "$0/sys"
    exec chroot "$0" "$@"' "$system" \
    env -i -C /root/asio_rdma HOME=/root PATH=/usr/sbin:/usr/bin ${http_proxy:+"http_proxy=$http_proxy"} \
    ASIO_RDMA_TEST_NO_SKIPS=1 bash -c "$1" </dev/null
}

if [[ $(cat "$system/.debian-trial" 2>/dev/null) != "$release" ]]; then
  [[ ! -e $system || -z $(ls -A "$system") ]] || die "$system is neither empty nor an earlier trial of $release"
  say "making Debian $release in $system"
  log=$(isolated debootstrap --variant=minbase "$release" "$system" 2>&1) ||
    die "debootstrap failed: $(tail -n 5 <<<"$log")"
  echo "$release" >"$system/.debian-trial"
fi
rm -rf "$system/root/asio_rdma"
git -c advice.detachedHead=false clone --quiet --no-local "$root" "$system/root/asio_rdma"

for command; do
  began=$SECONDS
  in_clone "$command" || { say "$command failed on Debian $release" && exit 1; }
  say "$command passed on Debian $release in $((SECONDS - began)) s"
done
