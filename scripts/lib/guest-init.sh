#!/bin/busybox sh
# shellcheck shell=dash disable=SC2154  # The variables come from /settings.
# The guest's first process: mounts the host's files, makes the device, runs /job and reports its end.
# Its own output goes to the console. A failure ends it, which ends the guest.
set -e
/bin/busybox mkdir -p /proc /sys /dev /host /scratch
/bin/busybox mount -t proc proc /proc
/bin/busybox --install -s /bin
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
# shellcheck source=/dev/null
. /settings

load_modules() {
  while read -r module; do
    case $module in
      dummy.ko) insmod /modules/dummy.ko numdummies=0 ;;
      *) insmod "/modules/$module" ;;
    esac
  done </modules/order
  [ "$flavour" != iwarp ] || insmod /modules/siw.ko
}

mount_share() {
  mkdir -p "$2"
  mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$3" "$1" "$2"
}

mount_files() {
  mount_share root /host ro,cache=loose
  # Writable in the guest alone, without hiding what the host keeps there.
  mount -t tmpfs tmpfs /scratch
  for path in /tmp /var/tmp /run; do
    [ -d "/host$path" ] || continue
    mkdir -p "/scratch$path/work" "/scratch$path/upper"
    [ $path = /run ] || chmod 1777 "/scratch$path/upper"
    mount -t overlay -o "lowerdir=/host$path,upperdir=/scratch$path/upper,workdir=/scratch$path/work" \
      overlay "/host$path"
  done
  # A system fresh from debootstrap has no such file, and the guest has no name server to ask for localhost.
  if [ ! -e /host/etc/hosts ] && [ ! -L /host/etc/hosts ]; then
    mkdir /scratch/etc
    printf '127.0.0.1 localhost\n::1 localhost\n' >/scratch/etc/hosts
    mount -t overlay -o lowerdir=/scratch/etc:/host/etc overlay /host/etc
  fi
  # Where MODPROBE_OPTIONS sends modprobe.
  ln -sfn "$kernel" /host/run/guest-kernel
  # Hardly cached, so that the host and the guest see each other's changes at once.
  [ "$folder" != / ] || mount_share folder /host cache=mmap
  mkdir /dev/pts /dev/shm
  mount -t devpts devpts /dev/pts
  mount -t tmpfs tmpfs /dev/shm
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  ln -s /proc/self/fd /dev/fd
  ln -s fd/0 /dev/stdin
  ln -s fd/1 /dev/stdout
  ln -s fd/2 /dev/stderr
  for path in /proc /sys /dev; do
    mount -o rbind $path /host$path
  done
  [ "$folder" = / ] || mount_share folder "/host$folder" cache=mmap
}

on_host_files() {
  PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot /host /usr/bin/env "$@"
}

make_device() {
  {
    echo "link set lo up"
    [ "$interface" = eth0 ] || echo "link add $interface type dummy"
    echo "link set $interface mtu 9000 up"
    echo "address add $address/24 dev $interface"
    echo "address add $address6/64 dev $interface nodad"
  } | on_host_files ip -batch -
  [ -z "$transport" ] || on_host_files rdma link add "${transport}0" type "$transport" netdev "$interface"
}

port() {
  echo /dev/vport*p"$1"
}

# The cgroup lets everything that the command leaves behind be ended, so that its pipes close.
run_job() {
  echo 0 >/sys/fs/cgroup/job/cgroup.procs
  set +e
  if [ "$terminal" ]; then
    setsid -c sh /job <>/dev/hvc0 >&0 4>&0
    finish_job $?
  else
    # shellcheck disable=SC2002  # Unlike the port, a pipe can be opened again as /dev/stdin.
    cat "$(port 1)" 4>&- | {
      setsid sh /job
      finish_job $?
    }
  fi
}

finish_job() {
  echo "$1" >/status
  echo 1 >/sys/fs/cgroup/job/cgroup.kill
}

# The host's dd, since busybox's does not count bytes.
relay() {
  on_host_files dd bs=32k of="$(port "$1")" 2>"/relayed-$1" 4>&-
}

relayed_bytes() {
  awk '$2 ~ /^byte/ { print $1 }' "/relayed-$1"
}

hostname with-rdma
load_modules
mount_files
make_device
# Soft-iWARP's users ask sock_diag for its sockets. Outside a guest the kernel loads that module by itself.
[ "$flavour" != iwarp ] || on_host_files modprobe -C /dev/null -d /run/guest-kernel tcp_diag || true
mkdir /sys/fs/cgroup/job
# shellcheck disable=SC3045  # busybox has both.
ulimit -l unlimited && ulimit -n 65536

# Ports come up in order, and one reads as ended until it is up. This write waits for the last of them.
until [ -e "$(port 4)" ]; do usleep 10000; done
echo started >"$(port 4)"
{ run_job | relay 2; } 4>&1 | relay 3
sync
read -r status </status
echo "ended $status $(relayed_bytes 2) $(relayed_bytes 3)" >"$(port 4)"

# Output may still be queued in the ports. The host ends the guest once it has that many bytes.
exec sleep 2147483647
