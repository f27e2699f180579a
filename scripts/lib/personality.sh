# shellcheck shell=bash
# with-rdma --like: builds the seam (test/seam/library), which makes a device imitate an adapter.

# Each with the software device that it needs.
declare -gA personalities=(
  [mlx5]=rxe [bnxt_re]=rxe [irdma-roce]=rxe [mana]=rxe [efa]=rxe
  [irdma-iwarp]=siw [cxgb4]=siw [erdma]=siw
)

personality_names() {
  printf '%s\n' "${!personalities[@]}" | sort | xargs
}

# Prints the path of the library, which is built once for each state of its sources.
provide_seam() {
  local root sources version library
  root=$(realpath "${BASH_SOURCE[0]%/*}/../..")
  sources=("$root"/test/seam/library/*.cpp)
  version=$(cat "$root"/test/seam/{control.hpp,library/*} "$root/src/verbs/sigpipe_guard.hpp" | sha256sum) || return
  library=${XDG_CACHE_HOME:-$HOME/.cache}/with-rdma/seam-${version:0:16}.so
  # The dynamic loader would take it for two paths.
  [[ $library != *[\ :]* ]] || die "--like needs a cache folder without a space or a colon; set XDG_CACHE_HOME"
  if [[ ! -e $library ]]; then
    require_packages g++ librdmacm-dev libibverbs-dev || return
    say "building the personalities, once"
    mkdir -p "${library%/*}" || return
    g++ -std=c++20 -O1 -shared -fPIC -I"$root/test" -I"$root/src" "${sources[@]}" -ldl -o "$library.$$" >&2 || return
    mv "$library.$$" "$library" || return
  fi
  echo "$library"
}
