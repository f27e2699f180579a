#!/usr/bin/env bash
# What rdma_info lists, and each of its diagnoses on a guest that really has that fault.
# shellcheck source=test/programs/harness.sh
source "${BASH_SOURCE[0]%/*}/harness.sh"
# shellcheck source=test/bed/network.sh
source "${BASH_SOURCE[0]%/*}/../bed/network.sh"

transport=${RDMA_DEVICE%0}
# The program is copied, since the build may lie where an ordinary user cannot reach it.
chmod a+x "$scratch"
info=$(mktemp -d -p "$scratch")
chmod a+rx "$info"
cp "$bin/rdma_info" "$info"
info+=/rdma_info
as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# Other suites follow in the same guest, so this runs however the case ends.
afterwards() {
  # shellcheck disable=SC2064  # The command is complete now.
  trap "end_case; $*" EXIT
}

# expect_finding SEVERITY CODE PROBLEM CURE [COMMAND-PREFIX...]: it must be the only finding.
expect_finding() {
  local status=0 usable=true text='[^"]*'
  local finding='"severity":"'$1'","code":"'$2'","problem":"'$text$3$text'","cure":"'$text$4$text'"'
  [[ $1 == warning ]] || status=1 usable=false
  run $status "${@:5}" "$info" --json
  expect_text out '"usable":'$usable',.*"findings":\[\{'"$finding"'}]'
}

# expect_no_finding [COMMAND-PREFIX...]
expect_no_finding() {
  run 0 "$@" "$info" --json
  expect_text out '"usable":true,.*"findings":\[]'
}

table() {
  local guid
  guid=$(<"/sys/class/infiniband/$RDMA_DEVICE/node_guid")
  run 0 "$info" "$RDMA_DEVICE"
  expect_text out 'max_shared_receive_depth +[0-9]'
  is_iwarp || expect_text out 'counters:.* sent_pkts +[0-9]'
  expect_text out "^$RDMA_DEVICE: (RoCE|iWARP) in software, GUID $guid"
  expect_text out "addresses: $RDMA_ADDRESS .*port 1: active, .*MTU 4096.*max_queue_pairs +[1-9]"
  is_iwarp || expect_text out "1 +0000:[0:]*:ffff:c000:0201 +RoCE v2 +d0 +$RDMA_ADDRESS"
  expect_text out "usable devices: $RDMA_DEVICE$"
}

json() {
  local queue_pairs gid
  queue_pairs=$(ibv_devinfo -v | awk '$1 == "max_qp:" { print $2 }')
  gid=$(<"/sys/class/infiniband/$RDMA_DEVICE/ports/1/gids/0")
  expect_no_finding "${as_user[@]}"
  expect_json ".[0] | .locked_memory_limit == null and .usable_devices == [\"$RDMA_DEVICE\"]
    and (.devices[0] | .name == \"$RDMA_DEVICE\" and .emulated
      and .addresses[:2] == [\"$RDMA_ADDRESS\", \"$RDMA_ADDRESS6\"]
      and .limits.max_queue_pairs == $queue_pairs
      and (.ports[0] | .state == \"active\" and .gids[0].gid == \"$gid\"))"
  is_iwarp || expect_json '.[0].devices[0].ports[0].counters.sent_pkts >= 0'
}

help_and_version() {
  run 0 "$info" --help
  expect_text out 'Usage: rdma_info.*--json.*Examples:'
  run 0 "$info" --version
  expect_text out '^rdma_info \(asio_rdma\) [0-9.]+$'
}

no_device() {
  afterwards network use "$transport"
  rdma link delete "$RDMA_DEVICE"
  expect_finding error no_device 'no RDMA device' 'rdma link add .*scripts/with-rdma'
  expect_json 'all(.devices == [])'
  run 1 "$info"
  expect_text out '^error: .*no RDMA device.*cure: .*usable devices: none$'
}

no_module() {
  # The guest's modules are in the file system of its first process.
  afterwards insmod /proc/1/root/modules/rdma_ucm.ko
  rmmod rdma_ucm
  expect_finding error module_not_loaded 'rdma_ucm is not loaded' 'modprobe rdma_ucm'
}

no_permission() {
  local file
  file=$(compgen -G "/dev/infiniband/$1")
  afterwards chmod "$(stat --format %a "$file")" "$file"
  chmod 600 "$file"
  expect_finding error no_permission "$file: Permission denied" "chmod a.rw $file" "${as_user[@]}"
}

no_device_file() {
  afterwards mv /dev/infiniband/hidden /dev/infiniband/rdma_cm
  mv /dev/infiniband/rdma_cm /dev/infiniband/hidden
  expect_finding error no_device_file 'rdma_cm: No such file' '--device /dev/infiniband'
}

no_provider() {
  # The mount, which hides the list of providers, ends with the command.
  expect_finding error no_provider "libibverbs cannot open it" ibverbs-providers unshare --mount \
    sh -c 'mount -t tmpfs none /etc/libibverbs.d && exec "$@"' sh
}

other_namespace() {
  expect_finding error other_namespace "interface of $RDMA_DEVICE is in another network namespace" \
    '--network host' unshare --net
}

spare_port_is() {
  contains "/sys/class/infiniband/${transport}1/ports/1/state" "$1"
}

# A device to spoil, so that the guest's own interface keeps its addresses and their order.
add_spare_device() {
  afterwards "network use $transport; ip link delete spare0"
  ip link add spare0 up type dummy
  rdma link add "${transport}1" type "$transport" netdev spare0
  wait_until spare_port_is ACTIVE
}

port_down() {
  local finding=(port_down "port 1 of ${transport}1 is down" 'ip link set spare0 up')
  add_spare_device
  ip address add 198.51.100.1/24 dev spare0
  ip link set spare0 down
  wait_until spare_port_is DOWN
  expect_finding warning "${finding[@]}"
  run 1 "$info" "${transport}1" --json
  expect_json "all((.devices | map(.name)) == [\"${transport}1\"] and .findings[0].severity == \"error\")"
  rdma link delete "$RDMA_DEVICE"
  expect_finding error "${finding[@]}"
}

no_address() {
  add_spare_device
  rdma link delete "$RDMA_DEVICE"
  expect_finding error no_address "${transport}1 has no IP address" 'ip address add .* dev spare0'
  ip address add 198.51.100.1/24 dev spare0
  wait_until "$info" >out 2>err
}

# low_locked_memory SEVERITY KIBIBYTES AS-PRINTED
low_locked_memory() {
  expect_finding "$1" locked_memory_limit "limit is $3" 'ulimit -l' \
    prlimit "--memlock=$(($2 * 1024))" "${as_user[@]}"
}

# Before Linux 6.8, Soft-iWARP holds root to the limit too.
root_at_memory_limit() {
  if is_iwarp && ! printf '%s\n' 6.8 "$(uname -r)" | sort --version-sort --check=quiet; then
    expect_finding error locked_memory_limit 'limit is 64 KiB' 'ulimit -l' prlimit --memlock=65536
  else
    expect_no_finding prlimit --memlock=65536
  fi
}

check "it has --help and --version" help_and_version
check "the table shows the device, its port, its addresses and its limits" table
check "so does the JSON, to an ordinary user too" json
check "a machine without a device is told how to get one" no_device
check "a missing rdma_ucm is named" no_module
check "no permission on the device's file is named" no_permission 'uverbs*'
check "no permission on rdma_cm's file is named" no_permission rdma_cm
check "a missing device file is named" no_device_file
check "a missing provider is named" no_provider
check "a port that is down is an error, or a warning while another works" port_down
check "a port without an address is an error until it gets one" no_address
check "a network namespace without the device's interface is named" other_namespace
check "no locked memory is an error" low_locked_memory error 0 '0 B'
check "too little locked memory for a connection is an error" low_locked_memory error 508 '508 KiB'
check "little locked memory is a warning" low_locked_memory warning 512 '512 KiB'
check "ample locked memory is no finding" expect_no_finding prlimit --memlock=$((64 << 20)) "${as_user[@]}"
check "the limit counts for root only where the driver enforces it" root_at_memory_limit
check "the guest is left as it was" json
finish
