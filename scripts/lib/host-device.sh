# shellcheck shell=bash
# Finds an RDMA device that this machine's user can connect through.

# RoCE and iWARP name their interface in the link; InfiniBand's (IPoIB) hangs off the same adapter.
interfaces_of() {
  local device=$1 link=$2 path
  if [[ $link =~ \ netdev\ ([^ ]+) ]]; then
    echo "${BASH_REMATCH[1]}"
  else
    for path in "/sys/class/infiniband/$device/device/net/"*; do
      [[ ! -e $path ]] || echo "${path##*/}"
    done
  fi
}

first_address() {
  ip -o "$1" address show dev "$2" up scope global | awk 'NR == 1 { sub("/.*", "", $4); print $4 }'
}

# Prints "DEVICE ADDRESS [IPV6-ADDRESS]" for the first active port that has an address.
find_host_device() {
  local link name device verbs interface address address6
  [[ -r /dev/infiniband/rdma_cm && -w /dev/infiniband/rdma_cm ]] || return 1
  while read -r _ name link; do
    device=${name%/*}
    [[ $link == *'state ACTIVE'* ]] || continue
    verbs=$(grep -lsxF "$device" /sys/class/infiniband_verbs/uverbs*/ibdev) || continue
    verbs=${verbs%/ibdev}
    [[ -w /dev/infiniband/${verbs##*/} ]] || continue
    for interface in $(interfaces_of "$device" " $link"); do
      address=$(first_address -4 "$interface")
      address6=$(first_address -6 "$interface")
      if [[ $address$address6 ]]; then
        echo "$device ${address:-$address6} $address6"
        return
      fi
    done
  done < <(rdma link show)
  return 1
}
