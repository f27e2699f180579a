# shellcheck shell=bash disable=SC2154  # The options are with-rdma's variables.
# Packs the guest's initial file system: busybox, the modules, and the command with its environment.

# Quotes for busybox's shell, which does not know all that printf %q writes.
quote() {
  local word
  for word; do
    printf "'%s' " "${word//\'/\'\\\'\'}"
  done
}

# shellcheck disable=SC2034  # The settings are read by name.
write_guest_image() {
  local root=$job/image host=1 peer=2 interface=d0 folder name
  folder=$(pwd -P)
  [[ -z $link_role ]] || interface=eth0
  [[ $link_role != connect ]] || host=2 peer=1
  local address=192.0.2.$host address6=2001:db8::$host
  local variables=("PATH=$PATH" TMPDIR=/tmp RDMA_GUEST=1 "RDMA_ADDRESS=$address" "RDMA_ADDRESS6=$address6"
    "RDMA_DEVICE=${transport:+${transport}0}" 'MODPROBE_OPTIONS=-C /dev/null -d /run/guest-kernel')
  [[ -z $link_role ]] || variables+=("RDMA_PEER_ADDRESS=192.0.2.$peer" "RDMA_PEER_ADDRESS6=2001:db8::$peer")

  mkdir -p "$root/bin"
  ln -s "$(static_busybox)" "$root/bin/busybox"
  ln -s "$kernel/modules" "$root/modules"
  install -m 755 "$library/guest-init.sh" "$root/init"
  for name in folder interface address address6 transport terminal flavour kernel; do
    echo "$name=$(quote "${!name}")"
  done >"$root/settings"
  # Descriptor 4 is the command's stderr: 2 stays the console, for what the guest's shell has to say.
  {
    echo "umask $(umask)"
    [[ -z $terminal ]] || stty size | awk '{ print "stty rows", $1, "cols", $2 }'
    printf 'exec '
    quote chroot /host /usr/bin/env -i -C "$folder" -- "${environment[@]}" "${variables[@]}" "${command[@]}"
    echo '2>&4 4>&-'
  } >"$root/job"
  (cd "$root" && find -L . | cpio --quiet --dereference -o -H newc -R 0:0) >"$job/initramfs"
}
