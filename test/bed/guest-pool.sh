# shellcheck shell=bash
# The guests of one run of ctest, which is the parent process. Each suite that runs at the moment has a guest to
# itself, and leaves it to the next. So `ctest -j 2` boots two guests, and they end when ctest does.

pool_bed=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
with_rdma=("$pool_bed/../../scripts/with-rdma" --kernel "${ASIO_RDMA_TEST_KERNEL:-default}")
# The start time tells this ctest from an earlier one with the same process id.
pool=$PWD/Testing/guests-$PPID-$(sed 's/.*) //' "/proc/$PPID/stat" | cut -d ' ' -f 20)

# Waits until ctest has ended, or the command fails.
await_ctest_while() {
  while kill -0 "$PPID"; do
    "$@" || return
    sleep 0.5
  done
}

# Call it with no redirection in force, or the subshell would keep a copy of the pipe that ctest waits for.
open_pool() {
  mkdir -p "${pool%/*}"
  mkdir "$pool" 2>/dev/null || return 0
  (
    trap '' HUP INT TERM
    await_ctest_while true
    rm -rf "$pool"
  ) </dev/null &>/dev/null &
}

# guest_is_possible --guest|--iwarp: asks with-rdma once a run, and prints why not.
guest_is_possible() {
  local verdict=$pool/verdict$1
  {
    flock 9
    [[ -s $verdict ]] || { "${with_rdma[@]}" "$1" --prepare </dev/null &>"$verdict.log"; echo $? >"$verdict"; }
  } 9>"$verdict.lock"
  [[ $(<"$verdict") != 0 ]] || return 0
  cat "$verdict.log"
  # A wrong call, such as a misspelt kernel, is no reason to skip.
  [[ $(<"$verdict") != 2 ]] || exit 2
  return 1
}

# Sets `slot` to the path of a link to a guest's folder, and holds its lock until this process ends.
take_slot() {
  local number
  for ((number = 1; ; ++number)); do
    slot=$pool/slot-$number
    exec {slot_lock}>"$slot.lock"
    ! flock --nonblock "$slot_lock" || return 0
    exec {slot_lock}>&-
  done
}

# The guest lives while ctest and its folder do. That folder is its current one, so it sees the build through
# the cached share, and starts programs faster.
keep_guest() {
  local folder=$1 guest
  cd "$folder" || return
  setpriv --pdeathsig TERM "${with_rdma[@]}" "$2" --memory 4G "$pool_bed/serve-suites.sh" <&0 &
  guest=$!
  exec &>/dev/null
  await_ctest_while test -e "$folder/requests" -a -e "/proc/$guest"
  kill "$guest"
  rm -rf "$folder"
}

start_guest() {
  local folder requests output
  folder=$(mktemp -d -p "$pool") && mkfifo "$folder"/{requests,output} && ln -sfn "$folder" "$slot" || return
  # Open at both ends, so that neither pipe closes between suites.
  exec {requests}<>"$folder/requests" {output}<>"$folder/output"
  keep_guest "$folder" "$1" <&"$requests" >&"$output" 2>&1 {slot_lock}>&- {requests}>&- {output}>&- &
  exec {requests}>&- {output}>&-
}

# run_in_pool --guest|--iwarp TRANSPORT COMMAND...
run_in_pool() {
  local line both output
  take_slot
  # A suite that failed or was killed may have left anything behind, so its guest is not used again.
  [[ ! -e $slot/spoilt ]] || rm -f "$slot/requests"
  [[ -p $slot/requests ]] || start_guest "$1" || return
  touch "$slot/spoilt"
  # Opened so that it cannot block, and yet ends if the guest has gone.
  # shellcheck disable=SC2094
  exec {both}<>"$slot/output" {output}<"$slot/output" {both}>&-
  echo "${*@Q}" | cut -d ' ' -f 2- 1<>"$slot/requests"
  while IFS= read -r -u "$output" line; do
    if [[ $line == 'serve-suites: status '* ]]; then
      [[ ${line##* } == 0 ]] && rm "$slot/spoilt"
      return
    fi
    printf '%s\n' "$line"
  done
  echo "the guest stopped before the suite ended"
  return 1
}
