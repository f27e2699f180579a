# shellcheck shell=bash disable=SC2154  # The options are with-rdma's variables.
# QEMU's command line.

# With no default devices there is no network card, so no packet can leave the guest.
qemu_base=(qemu-system-x86_64 -nodefaults -no-user-config -display none -no-reboot)
# With norandmaps, each new process can reuse the code that QEMU has translated for the last.
kernel_arguments='console=ttyS0 quiet panic=-1 mitigations=off norandmaps cryptomgr.notests no_timer_check'

# A KVM that opens may still fail or hang, above all when nested. The proof is a kernel that gets
# as far as missing its root file system.
kvm_boots() {
  timeout -s KILL 5 "${qemu_base[@]}" -accel kvm -cpu host -smp 2 -m 256 -serial stdio -kernel "$kernel/vmlinux" \
    -append "$kernel_arguments" </dev/null | grep 'Unable to mount root'
} &>/dev/null

# The verdict is kept until the host restarts.
kvm_works() {
  [[ -r /dev/kvm && -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo || return 1
  local boot verdict=broken
  read -r boot </proc/sys/kernel/random/boot_id
  if grep -qs "^$boot " "$cache/kvm"; then
    grep -q works "$cache/kvm"
    return
  fi
  ! kvm_boots || verdict=works
  { echo "$boot $verdict" >"$cache/kvm"; } 2>/dev/null
  [[ $verdict == works ]]
}

add_processor() {
  if [[ $count_instructions ]]; then
    qemu+=(-accel tcg -icount 'shift=0,sleep=off' -cpu qemu64 -smp 1)
  elif [[ -z $emulate ]] && kvm_works; then
    qemu+=(-accel kvm -cpu host -smp "$processors")
  else
    qemu+=(-accel 'tcg,thread=multi' -cpu qemu64 -smp "$processors")
  fi
}

# Ports 1 to 3 are the command's streams, and port 4 carries the guest's reports.
# A comma in a path is doubled, here and below, or QEMU would take it for the next option.
add_ports() {
  local name number=2
  qemu+=(-device 'virtio-serial-pci,max_ports=5' -chardev 'stdio,id=stdin,signal=off')
  if [[ $terminal ]]; then
    qemu+=(-device 'virtconsole,chardev=stdin,nr=0')
  else
    qemu+=(-device 'virtserialport,chardev=stdin,nr=1')
  fi
  for name in stdout stderr reports; do
    qemu+=(-chardev "file,id=$name,path=${job//,/,,}/$name" -device "virtserialport,chardev=$name,nr=$((number++))")
  done
}

add_link() {
  local server=on host=1
  [[ $link_role == listen ]] || server=off host=2
  qemu+=(-netdev "stream,id=link,server=$server,addr.type=unix,addr.path=${link_socket//,/,,}"
    -device "virtio-net-pci,netdev=link,mac=02:00:00:00:00:0$host,romfile=")
}

# Sets the array `qemu`.
compose_qemu_command() {
  local folder sharing=security_model=none,multidevs=remap
  folder=$(pwd -P)
  qemu=("${qemu_base[@]}" -m "$memory" -kernel "$kernel/vmlinux" -initrd "$job/initramfs"
    -append "$kernel_arguments" -serial "file:$job/console"
    -virtfs "local,path=/,mount_tag=root,readonly=on,$sharing"
    -virtfs "local,path=${folder//,/,,},mount_tag=folder,$sharing")
  add_processor
  add_ports
  [[ -z $link_role ]] || add_link
}
