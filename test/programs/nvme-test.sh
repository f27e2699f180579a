#!/usr/bin/env bash
# The NVMe over Fabrics example, against the kernel's own target.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"

target=/sys/kernel/config/nvmet
subsystem=nqn.2014-08.org.example:disk
disk=$(mktemp -p /dev/shm)

# add_subsystem NAME ALLOW-ANY-HOST
add_subsystem() {
  mkdir "$target/subsystems/$1"
  echo "$2" >"$target/subsystems/$1/attr_allow_any_host"
  ln -s "$target/subsystems/$1" "$target/ports/1/subsystems/"
}

start_target() (
  set -e
  modprobe nvmet-rdma
  mountpoint -q "${target%/*}" || mount -t configfs configfs "${target%/*}"
  head -c 4M /dev/urandom >"$disk"
  mkdir "$target/ports/1"
  cd "$target/ports/1"
  echo rdma >addr_trtype
  echo ipv4 >addr_adrfam
  echo "$RDMA_ADDRESS" >addr_traddr
  echo 4420 >addr_trsvcid
  add_subsystem "$subsystem" 1
  add_subsystem "$subsystem-empty" 1
  add_subsystem "$subsystem-private" 0
  mkdir "$target/subsystems/$subsystem/namespaces/1"
  cd "$target/subsystems/$subsystem/namespaces/1"
  echo -n "$disk" >device_path
  echo 1 >buffered_io
  echo 1 >enable
)

# The guest may go on to other suites.
stop_target() {
  rm -f "$target"/ports/1/subsystems/* "$disk"
  rmdir "$target/ports/1" "$target/subsystems/$subsystem/namespaces/1" "$target/subsystems/$subsystem"*
  modprobe -r nvmet-rdma
}

# nvme STATUS WORD...
nvme() {
  run "$1" "$bin/example_nvme_client" "$RDMA_ADDRESS" 4420 "$subsystem" "${@:2}"
}

expect_same() {
  cmp "$1" "$2" || fail "$1 is not $2"
}

only_looks() {
  cp "$disk" before
  nvme 0 </dev/urandom
  expect_text out '^1024 blocks of 4096 bytes$'
  nvme 0 read 3 300 </dev/urandom
  dd if=before of=expected bs=4096 skip=3 count=300 status=none
  expect_same out expected
  expect_same "$disk" before
}

writes_just_those_blocks() {
  cp "$disk" expected
  head -c $((257 * 4096)) /dev/urandom >blocks
  dd if=blocks of=expected bs=4096 seek=767 conv=notrunc status=none
  nvme 0 write 767 257 <blocks
  expect_same "$disk" expected
}

refuses_wrong_calls() {
  cp "$disk" before
  nvme 1 write 1000 25 </dev/zero
  expect_text err '^the namespace has only 1024 blocks of 4096 bytes$'
  nvme 1 write 18446744073709551615 2 </dev/zero
  expect_text err '^the namespace has only'
  nvme 1 write -1 1 </dev/zero
  expect_text err '^not a number of blocks: -1$'
  nvme 1 write </dev/zero
  expect_text err '^arguments:'
  nvme 1 write 0 1 <<<short
  expect_text err '^the input is too short; 0 blocks were written$'
  expect_same "$disk" before
}

explains_refusals() {
  subsystem=$subsystem-missing nvme 1
  expect_text err 'no such subsystem'
  subsystem=$subsystem-private nvme 1
  expect_text err 'does not allow this host'
  subsystem=$subsystem-empty nvme 1
  expect_text err 'no namespace 1'
}

start_target
# shellcheck disable=SC2181  # As a condition, it would run without `set -e`.
(($? == 0)) || fail "the kernel's NVMe target did not start"
check "it tells the size and reads blocks, and changes nothing" only_looks
check "a write changes just its blocks, up to the last of the namespace" writes_just_those_blocks
check "a wrong call says why, and writes nothing" refuses_wrong_calls
check "a refusal by the target is explained" explains_refusals
stop_target
finish
