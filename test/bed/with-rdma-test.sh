#!/usr/bin/env bash
# Checks the promises of scripts/with-rdma, from the host.
# shellcheck disable=SC2016  # Quoted commands are expanded in the guest.
set -u
# shellcheck source=test/bed/checks.sh
source "$(dirname "$0")/checks.sh"

with_rdma=$(realpath "$(dirname "$0")/../../scripts/with-rdma")
outside=$(mktemp -d /tmp/with-rdma-test.XXXXXX)
trap 'rm -rf "$outside"' EXIT
mkdir "$outside/a folder, with a comma" "$outside/jobs"
cd "$outside/a folder, with a comma" || exit
export TMPDIR=$outside/jobs with_rdma

holds() {
  [[ $(<"$1") == "$2" ]]
}

# A process whose parent died may linger as a zombie.
has_ended() {
  ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

is_wrong_call() {
  "$with_rdma" "$@" >out 2>err </dev/null
  [[ $? == 2 && ! -s out && -s err ]]
}

# Sets `script` and `qemu`, with a stdin that never ends.
start_idle_guest() {
  : >out
  # Without job control, a background command would ignore SIGINT.
  set -m
  "$with_rdma" --timeout 300 --no-device --pid-file pid sh -c 'ls /sys/class/infiniband; echo up; exec cat' \
    <>endless >out 2>err &
  script=$!
  set +m
  eventually grep -q up out
  qemu=$(<pid)
}

test_wrong_calls() {
  check "--help prints the usage" grep -q '^Usage:' <("$with_rdma" --help)
  check "an unknown option is a wrong call" is_wrong_call --bogus true
  check "a missing value is a wrong call" is_wrong_call --timeout
  check "a timeout that is no number is a wrong call" is_wrong_call --timeout soon true
  check "a size that is no size is a wrong call" is_wrong_call --memory=lots true
  check "two links are a wrong call" is_wrong_call --listen a --connect b true
  touch precious
  check "listening on an ordinary file is a wrong call" is_wrong_call --listen precious true
}

test_ordinary_run() {
  local words=('two words' "it's" '"$HOME"' '' $'line\nbreak' '*' $'\xff\\')
  head -c 3000000 /dev/urandom >input
  cat >"$outside/command" <<'END'
#!/bin/bash
printf '%s\0' "$@" >arguments
printf %s "$memory" >variable
pwd >folder
echo "$RDMA_GUEST $RDMA_DEVICE $RDMA_ADDRESS $RDMA_ADDRESS6 $UID $(ulimit -l) $(ulimit -n)" >facts
mktemp >temporary
touch ../escaped
test -w /etc; echo $? >writable
setpriv --reuid 65534 --regid 65534 --clear-groups ibv_devinfo >unprivileged
"$with_rdma" sh -c 'echo "$RDMA_DEVICE $RDMA_ADDRESS $(</proc/sys/kernel/random/boot_id cat)"; exit 3' >direct
echo "$? rxe0 192.0.2.1 $(</proc/sys/kernel/random/boot_id)" >direct-expected
"$with_rdma" --timeout 1 sleep 100
echo $? >direct-timeout
sleep 1000 &
tee /dev/stderr
echo >done
exit 42
END
  chmod +x "$outside/command"
  # Nothing reads stdout until the command is over, so its end is still queued in the guest then.
  memory=$'a \'b\'\nc' "$with_rdma" --guest --timeout 300 "$outside/command" "${words[@]}" \
    <input 2>err | { head -c 2700000 && eventually test -e ./done && cat; } >out
  check "the exit status is passed on, though a child lives on" test "${PIPESTATUS[0]}" = 42
  check "binary stdin comes back whole on stdout, even to a late reader" cmp input out
  check "stderr is separate and exact" cmp input err
  check "arguments arrive intact" cmp arguments <(printf '%s\0' "${words[@]}")
  check "the environment arrives intact" holds variable $'a \'b\'\nc'
  check "the current folder is writable at the same path" holds folder "$(pwd -P)"
  check "the guest is as documented" holds facts '1 rxe0 192.0.2.1 2001:db8::1 0 unlimited 65536'
  check "TMPDIR is writable" test -s temporary
  check "the host's /tmp is not changed" test ! -e ../escaped
  check "the host's other files are read-only" holds writable 1
  check "an unprivileged user can open the device" grep -q PORT_ACTIVE unprivileged
  check "where there is a device the command runs directly" holds direct-expected "3 $(<direct)"
  check "a direct command can time out" holds direct-timeout 124
}

test_signal() {
  start_idle_guest
  check "output is live, and --no-device makes no device" holds out up
  kill "-$1" "$script"
  wait "$script" 2>/dev/null
  check "SIG$1 gives status $2" test $? = "$2"
  check "SIG$1 ends QEMU" eventually has_ended "$qemu"
}

test_timeout() {
  "$with_rdma" --guest --timeout 2 --pid-file pid sleep 1000 </dev/null 2>err &
  eventually test -s pid
  qemu=$(<pid)
  wait $!
  check "a timeout gives status 124" test $? = 124
  check "a timeout ends QEMU" has_ended "$qemu"
}

test_crash() {
  "$with_rdma" --guest --timeout 300 sh -c 'echo c >/proc/sysrq-trigger' <>endless >out 2>err
  check "a crash gives status 125" test $? = 125
  check "a crash shows the console" grep -q 'Kernel panic' err
}

test_departed_reader() {
  echo yes | "$with_rdma" --guest --timeout 300 | head -n 1 >out
  check "a reader that leaves ends the command" test "${PIPESTATUS[1]}" = 141
  check "without a command, a shell reads stdin" holds out y
}

mkfifo endless
test_wrong_calls
# First, so that any download and its notice are over before stderr is compared.
test_departed_reader
test_ordinary_run
test_timeout
test_crash
test_signal INT 130
test_signal TERM 143
check "no temporary files are left" test -z "$(ls "$TMPDIR")"
test_signal KILL 137
summarize
