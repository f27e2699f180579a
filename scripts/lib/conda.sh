# shellcheck shell=bash
# What apt lacks comes from conda-forge, into the user's cache.

# shellcheck source=scripts/lib/messages.sh
source "${BASH_SOURCE[0]%/*}/messages.sh"

# require_conda NAME PACKAGE...: makes that environment unless it exists, and prints its folder.
require_conda() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/asio_rdma/conda-$1
  if [[ $(cat "$folder/.packages" 2>/dev/null) != "${*:2}" ]]; then
    if ! command -v micromamba >/dev/null; then
      say "please install micromamba, which fetches these from conda-forge: ${*:2}"
      return 1
    fi
    say "installing from conda-forge into $folder: ${*:2}"
    micromamba create -q -y -p "$folder" --override-channels -c conda-forge "${@:2}" </dev/null >&2 || return
    echo "${*:2}" >"$folder/.packages"
  fi
  echo "$folder"
}
