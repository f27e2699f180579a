#!/usr/bin/env bash
# Tests scripts/test hardware between two guests, as an ordinary user and over real ssh.
#
#   hardware-test.sh BINARY-FOLDER [PARTS]    PARTS is the --only of that command.
set -uo pipefail
here=$(dirname "$(realpath "$0")")
root=${here%/test/hardware}
user=(setpriv --reuid 4242 --regid 4242 --clear-groups --inh-caps -all env HOME=/tmp/home)

# The rest of the guest is the host's, and read-only.
make_user() {
  mkdir -p /tmp/home/.ssh /tmp/etc
  { cat /etc/passwd && echo 'tester:x:4242:4242::/tmp/home:/bin/sh'; } >/tmp/etc/passwd
  mount --bind /tmp/etc/passwd /etc/passwd
  cp "$1/key" /tmp/home/.ssh/id_ed25519
  cp "$1/key.pub" /tmp/home/.ssh/authorized_keys
  printf '%s\n' 'StrictHostKeyChecking no' 'LogLevel ERROR' >/tmp/home/.ssh/config
  chown -R 4242:4242 /tmp/home
  chmod -R go-rwx /tmp/home
  open_way_to "$root"
}

# The tree may lie below a folder that only its owner can enter. In this guest, an open one covers it.
open_way_to() {
  local folder=$1 closed=''
  while folder=${folder%/*} && [[ $folder ]]; do
    "${user[@]}" test -x "$folder" || closed=$folder
  done
  [[ $closed ]] || return 0
  mkdir /tmp/tree && mount --rbind "$1" /tmp/tree && mount -t tmpfs -o mode=755 tmpfs "$closed" &&
    mkdir -p "$1" && mount --rbind /tmp/tree "$1"
}

case ${1-} in
  --server)
    make_user "$2"
    hostname far-node
    dropbearkey -t ed25519 -f /tmp/etc/host-key >/dev/null
    exec dropbear -F -E -s -r /tmp/etc/host-key -P /tmp/etc/pid -p "$RDMA_ADDRESS:22"
    ;;
  --client)
    make_user "$2"
    hostname near-node
    "${user[@]}" "$root/scripts/test" hardware --bin "$3" --only "$4" --peer "tester@$RDMA_PEER_ADDRESS" \
      --report /tmp/home/report >&2
    status=$?
    sed 's/^/report: /' /tmp/home/report
    exit "$status"
    ;;
esac

# shellcheck source=test/bed/checks.sh
source "$here/../bed/checks.sh"
# shellcheck source=test/bed/two-guests.sh
source "$here/../bed/two-guests.sh"
# shellcheck source=test/hardware/report.sh
source "$here/report.sh"

bin=$(realpath "$1") parts=${2:-token|two-hosts}
keys=$(mktemp -d)
trap 'stop_guests; rm -rf "$keys"' EXIT
ssh-keygen -q -t ed25519 -N '' -f "$keys/key"

report_has() {
  grep -qE "^report: .*($1)" "$keys/output"
}

report_lacks() {
  ! report_has "$1"
}

private_words=(node7)
check "names and addresses are taken out of a failure's text" test \
  "$(anonymize <<<'a.cpp:39: asio::error::eof from [2001:db8::1]:7 10.1.2.3:5 fe80::1%eth0 Node7.lan 0a:bb:cc:dd:ee:ff')" = \
  'a.cpp:39: asio::error::eof from [[address]]:7 [address]:5 [address] [name].lan [address]'

itself=$here/hardware-test.sh
start_guests --timeout 1700 --memory 2G "${itself@Q} --server ${keys@Q}" \
  "${itself@Q} --client ${keys@Q} ${bin@Q} ${parts@Q}" || { guest_output server && exit 1; }
check "scripts/test hardware passes" await_guest client
guest_output client | tee "$keys/output"
check "the report names the driver and the releases" report_has 'driver +rxe'
check "the report describes the peer" report_has 'The peer'
check "the report has the results between the hosts" report_has 'passed +two hosts: a Stream'
check "the report holds no name or address" report_lacks '192\.0\.2\.|2001:db8|-node|tester'
summarize
