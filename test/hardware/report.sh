# shellcheck shell=bash
# What the report says of a machine, and what it must not.

# The names that anonymize removes.
private_words=()

# describe_machine: for the device in RDMA_DEVICE. Its name is left out, since one can hold a GUID.
describe_machine() {
  local sysfs=/sys/class/infiniband/$RDMA_DEVICE driver library
  driver=$(readlink "$sysfs/device/driver") || driver=${RDMA_DEVICE%%[0-9_]*}
  library=$(ldd "$1/rdma_info" | awk '/libibverbs/ { print $3 }')
  printf '%-12s%s\n' \
    adapter "$(adapter_of "$sysfs")" \
    driver "${driver##*/}${RDMA_LIKE:+, imitating $RDMA_LIKE}" \
    firmware "$(grep -s . "$sysfs/fw_ver" || echo none)" \
    link "$(cat "$sysfs"/ports/*/{link_layer,rate} 2>/dev/null | xargs)" \
    kernel "$(uname -rm)" \
    rdma-core "$(realpath "$library" | sed 's/.*\.so\.[0-9]*\.[0-9]*\.//')" \
    memlock "$(ulimit -l)"
}

adapter_of() {
  if [[ -r $1/device/vendor ]]; then
    echo "PCI $(<"$1/device/vendor"):$(<"$1/device/device")" \
      "$(cat "$1/hca_type" "$1/board_id" 2>/dev/null | xargs)"
  else
    echo "a software device"
  fi
}

# Filters out private_words, IP addresses, GIDs, GUIDs and link addresses.
anonymize() {
  local word script=() edge='[^[:alnum:]_]'
  for word in "${private_words[@]}"; do
    [[ $word ]] || continue
    word=$(sed 's/[][\\.*^$+?(){}|/]/\\&/g' <<<"$word")
    script+=(-e "s/(^|$edge)$word($edge|\$)/\\1[name]\\2/gI")
  done
  # Twice, since neighbours share the character between them.
  script+=(-e 's/[0-9]{1,3}(\.[0-9]{1,3}){3}/[address]/g'
    -e "s/(^|$edge)([[:xdigit:]]{0,4}:){2,7}[[:xdigit:]]{1,4}(%[[:alnum:]]+)?($edge|\$)/\\1[address]\\4/g"
    -e 's/([[:xdigit:]]{1,4}:)+\[address\]/[address]/g' -e 's/[[:xdigit:]]{12,}/[number]/g')
  sed -E "${script[@]}" "${script[@]}"
}
