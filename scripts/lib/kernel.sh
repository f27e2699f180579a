# shellcheck shell=bash
# Chooses the guest's kernel, and keeps it in the user's cache. No kernel is ever installed.

# shellcheck source=scripts/lib/kernel-packages.sh
source "${BASH_SOURCE[0]%/*}/kernel-packages.sh"
# shellcheck source=scripts/lib/kernel-entry.sh
source "${BASH_SOURCE[0]%/*}/kernel-entry.sh"

cache=${XDG_CACHE_HOME:-${HOME:-/nonexistent}/.cache}/with-rdma

# Raise this when the contents of a cache entry change.
kernel_layout=2

# Waits for other users of the cache, and gives us an empty folder `work` in it.
lock_cache() {
  { mkdir -p "$cache" && exec {cache_lock}>"$cache/lock"; } || die "cannot write to $cache; set XDG_CACHE_HOME"
  flock "$cache_lock"
  work=$cache/unfinished
  rm -rf "$work"
  mkdir "$work"
}

unlock_cache() {
  rm -rf "$work"
  exec {cache_lock}>&-
}

# add_entry COMMAND...: keeps as `kernel` what the command leaves in ./entry. Sets `failure` if it fails.
# Never call it as the operand of a test, where the shell would ignore -e.
add_entry() {
  set +e
  (set -e; cd "$work"; "$@") </dev/null &>"$cache/log"
  local status=$?
  set -e
  if ((status == 0)); then
    # Only a complete entry ever bears the name, so readers need no lock.
    mv "$work/entry" "$kernel"
  else
    tail -n 20 "$cache/log" >&2
    failure="could not prepare the guest's kernel (the whole log is $cache/log)"
  fi
}

# Each flavour holds a kernel of its own, because Debian may have dropped an older kernel's source by the
# time that siw is first wanted. An entry with siw serves both.
find_cached_kernel() {
  local flavour
  for flavour in iwarp "$1"; do
    kernel=$cache/$2-$flavour-$kernel_layout
    [[ ! -d $kernel ]] || return 0
  done
  return 1
}

# fetch_kernel FLAVOUR SERIES: sets `kernel`, or `failure`.
fetch_kernel() {
  local flavour=$1 wanted=$2 offer='' series
  ! find_cached_kernel "$flavour" "$wanted" || return 0
  lock_cache
  if has_program apt-get; then
    offer=$(find_kernel_packages "$wanted") ||
      offer=$(cd "$work" && use_private_package_lists &>log && find_kernel_packages "$wanted") || true
  fi
  if [[ $offer =~ ^linux-image-([0-9]+\.[0-9]+) ]]; then
    series=${BASH_REMATCH[1]}
    if ! find_cached_kernel "$flavour" "$series"; then
      if [[ $flavour == iwarp ]]; then
        require_packages iwarp || exit 125
        say "fetching Linux $series and building Soft-iWARP for it (about 250 MB, once) in $cache"
      else
        say "fetching Linux $series (about 100 MB, once) into $cache"
      fi
      add_entry make_entry_from_packages "$flavour" "$series"
    fi
    [[ $failure || $wanted != default ]] || ln -sfn "${kernel##*/}" "$cache/default-${kernel##*/"$series"-}"
  elif [[ $wanted == default ]]; then
    failure="no kernel package can be fetched here"
  else
    failure="no package of Linux $wanted can be fetched here"
  fi
  unlock_cache
}

# Prints the image of the running kernel or, as in a container that has others, of the newest.
find_host_image() {
  local release image
  for release in $(uname -r) $(find /lib/modules/ -mindepth 1 -maxdepth 1 -printf '%f\n' 2>/dev/null | sort -rV); do
    for image in "/boot/vmlinuz-$release" "/lib/modules/$release/vmlinuz"; do
      if [[ -r $image && -d /lib/modules/$release/kernel ]]; then
        echo "$image"
        return
      fi
    done
  done
  return 1
}

# Sets `kernel` to an entry for that image, whose modules are beside it or in the system's folder.
adopt_kernel() {
  local image release modules identity
  image=$(realpath "$1")
  release=$(release_of_image "$image" 2>/dev/null) || die "$1 is not the image of a Linux kernel for x86"
  for modules in "${image%/*}"/../{,usr/}"lib/modules/$release" "/lib/modules/$release" ''; do
    [[ ! -d $modules/kernel ]] || break
  done
  [[ $modules ]] || die "found no lib/modules/$release, neither beside the folder of $1 nor in /"
  modules=$(realpath "$modules")
  identity=$(stat -c '%n %s %Y' "$image" "$modules" | cksum)
  kernel=$cache/$release-${identity%% *}-$kernel_layout
  [[ ! -d $kernel ]] || return 0
  lock_cache
  [[ -d $kernel ]] || add_entry make_entry_from_files "$image" "$modules"
  unlock_cache
  [[ -z $failure ]] || die "$failure"
}

# provide_kernel plain|iwarp default|host|SERIES|IMAGE: sets `kernel` to the cache's entry.
provide_kernel() {
  local flavour=$1 choice=$2 failure='' image
  if [[ $choice == default || $choice =~ ^[0-9]+\.[0-9]+$ ]]; then
    fetch_kernel "$flavour" "$choice"
    [[ $failure ]] || return 0
    [[ $choice == default ]] || die "$failure"
    say "$failure, so the guest gets this machine's own"
    choice=host failure=''
  fi
  image=$choice
  if [[ $choice == host ]]; then
    image=$(find_host_image) || die "found no readable /boot/vmlinuz-* with modules; name a kernel with --kernel"
  fi
  adopt_kernel "$image"
  [[ $flavour != iwarp || -e $kernel/modules/siw.ko ]] || die "$image comes without Soft-iWARP (the module siw)"
}
