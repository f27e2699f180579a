#!/usr/bin/env bash
# Arranges the RDMA devices inside a with-rdma guest. Sourced, it offers the same as `network ...`.

network_usage() {
  cat <<'END'
Usage: network.sh use rxe|siw           Replace all devices with rxe0 or siw0 on 192.0.2.1.
       network.sh link-up               Add a link from 203.0.113.1 (client) to 203.0.113.2 (server).
       network.sh link-down             Remove that link.
       network.sh impair NETEM-ARGS...  Impair it in both directions, as in "delay 5ms loss 2%".
       network.sh repair                End the impairment.
END
}

# Kept in a file, because a test may remove every device and still ask for a link.
network_transport() {
  local transport=${RDMA_DEVICE:-rxe0}
  [[ ! -e /run/network-transport ]] || read -r transport </run/network-transport
  echo "${transport%0}"
}

network_use() {
  local transport=$1 path interface=d0
  if [[ $transport == siw && ! -d /sys/module/siw ]]; then
    echo "network.sh: siw needs a guest started with --iwarp" >&2
    return 1
  fi
  network_link_down || return
  for path in /sys/class/infiniband/*; do
    [[ ! -e $path ]] || rdma link delete "${path##*/}" || return
  done
  [[ ! -e /sys/class/net/eth0 ]] || interface=eth0
  rdma link add "${transport}0" type "$transport" netdev "$interface" || return
  echo "$transport" >/run/network-transport
  export RDMA_DEVICE=${transport}0
}

network_link_up() {
  local transport interface
  transport=$(network_transport)
  network_link_down || return
  ip -batch - <<'END' || return
link add v0 type veth peer name v1
address add 203.0.113.1/24 dev v0
address add 203.0.113.2/24 dev v1
link set v0 up
link set v1 up
END
  # Each end receives packets whose source is one of the guest's own addresses.
  for interface in v0 v1; do
    echo 1 >"/proc/sys/net/ipv4/conf/$interface/accept_local" || return
  done
  rdma link add "${transport}1" type "$transport" netdev v0 &&
    rdma link add "${transport}2" type "$transport" netdev v1
}

network_link_down() {
  local path
  network_repair || return
  # Deleting the interfaces would remove the devices too, but only some time later.
  for path in /sys/class/infiniband/{rxe,siw}{1,2}; do
    [[ ! -e $path ]] || rdma link delete "${path##*/}" || return
  done
  [[ ! -e /sys/class/net/v0 ]] || ip link delete v0
}

network_impair() {
  local interface interfaces=(v0 v1)
  if [[ ! -e /sys/class/net/v0 ]]; then
    echo "network.sh: there is no link to impair; run link-up first" >&2
    return 1
  fi
  # siw is TCP, which takes lo between any two local addresses.
  [[ $(network_transport) != siw ]] || interfaces=(lo)
  for interface in "${interfaces[@]}"; do
    # netem's own limit of 1,000 packets would turn a delay into loss.
    tc qdisc replace dev "$interface" root netem limit 100000 "$@" || return
  done
}

network_repair() {
  local kind interface
  while read -r _ kind _ _ interface _; do
    [[ $kind != netem ]] || tc qdisc delete dev "$interface" root || return
  done < <(tc qdisc show)
}

network() {
  local action
  case $#:${1-}:${2-} in
    1:--help:) network_usage; return ;;
    2:use:rxe | 2:use:siw | 1:link-up: | 1:link-down: | 1:repair: | *:impair:?*) action=network_${1//-/_} ;;
    *) network_usage >&2; return 2 ;;
  esac
  if [[ ${RDMA_GUEST-} != 1 ]]; then
    echo "network.sh: this changes the network, so it runs only inside with-rdma --guest" >&2
    return 1
  fi
  "$action" "${@:2}"
}

[[ ${BASH_SOURCE[0]} != "$0" ]] || network "$@"
