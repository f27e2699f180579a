#!/usr/bin/env bash
# Uses asio_rdma in each way that it is offered, outside the checkout, and runs an echo with each.
set -uo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/conda.sh
source "$root/scripts/lib/conda.sh"
# shellcheck source=test/bed/checks.sh
source "$root/test/bed/checks.sh"
# shellcheck source=test/package/users.sh
source "$root/test/package/users.sh"
# shellcheck source=test/package/debian.sh
source "$root/test/package/debian.sh"

usage() {
  cat <<'END'
Usage: test/package/install-test.sh [--all]
Tests the static library by find_package, pkg-config and FetchContent, the manual pages and the .deb.
FetchContent gets the last commit; the others get the working tree.

  --all   Also the shared library, add_subdirectory and Conan. It installs the .deb on this
          machine too, as root or by sudo, and removes it again.
END
}

programs=(rdma_server rdma_client rdma_cat rdma_info rdma_pingpong)
pairs=()

# install_and_move BUILD PREFIX [CMAKE-OPTION...]
install_and_move() {
  cmake -S "$root" --preset release -B "$1" -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON "${@:3}" &&
    cmake --build "$1" --parallel "$jobs" --target "${programs[@]}" &&
    cmake --install "$1" --prefix "$work/first-place" &&
    mv first-place "$2"
}

names_no_old_place() {
  ! grep -rIF -e "$root" -e first-place "$1"
}

# The two are laid out differently, so each is reduced to its words.
words() {
  tr -cs '[:alnum:]_' '\n' | sort -u
}

manual_says_what_help_says() {
  local page missing
  page=$(groff -man -ww -Tascii -P-cbou "static/share/man/man1/$1.1" 2>&1) || return
  ! grep -E '^(troff|an\.tmac):' <<<"$page" || return
  missing=$(comm -23 <("static/bin/$1" --help | words) <(words <<<"$page Usage Options Examples"))
  [[ -z $missing ]] || { echo "not in the page: $missing" && return 1; }
}

# test_prefix static|shared BUILD [CMAKE-OPTION...]
test_prefix() {
  check "the $1 library installs, without doctest" quietly install_and_move "$2" "$1" "${@:3}"
  check "nothing in it names the checkout or its first place" names_no_old_place "$1"
  check "find_package finds it after a move" quietly use_find_package "$1"
  check "pkg-config finds it after a move" quietly use_pkg_config "$1"
  pairs+=("$1/bin/rdma_server" "find_package-$1/echo_client")
  pairs+=("$1/bin/rdma_server" "pkg-config-$1/echo_client")
}

# test_as_part WAY CMAKE-OPTION
test_as_part() {
  check "a project builds it by $1" quietly use_cmake "$1" "$2" -DASIO_RDMA_STRICT=ON
  check "that builds the library and nothing else of ours" builds_only_the_library "$1"
  check "that installs nothing" installs_nothing "$1"
  check "that passes on C++20 and no other flag" passes_on_only_the_standard "$1"
  check "that leaves the project's settings alone" leaves_settings_alone "$1"
  pairs+=(static/bin/rdma_server "$1/echo_client")
}

test_usual_ways() {
  local program
  test_prefix static "$root/build/release"
  check "the manual is installed" diff -r -x Doxyfile "$root/docs" static/share/doc/asio_rdma/docs
  check "a request for a later version is refused" refuses_later_version static
  for program in "${programs[@]}"; do
    check "the manual page of $program says what --help says" manual_says_what_help_says "$program"
  done

  check "the last commit can be fetched" quietly publish_last_commit repository.git
  test_as_part FetchContent "-DGIT_URL=file://$work/repository.git"

  check "cpack makes a .deb" quietly make_deb "$root/build/release" deb
  check "it shares no file with rdmacm-utils" shares_no_file_with deb rdmacm-utils
  check "it depends on what its programs and its users need" depends_on_enough deb
  check "its manual pages use its names for the programs" manual_uses_debian_names deb
  pairs+=(deb/files/usr/bin/asio_rdma_{server,client})
}

test_other_ways() {
  test_prefix shared "$root/build/shared" -DBUILD_SHARED_LIBS=ON -DCMAKE_BUILD_TYPE=None
  check "the programs load the moved shared library" loads_from shared shared/bin/rdma_server
  test_as_part add_subdirectory "-DSUBDIRECTORY=$root"

  check "Conan makes the package, and a project uses it" quietly use_conan
  pairs+=(static/bin/rdma_server conan/echo_client)
  check "Conan makes it for standalone Asio too" quietly use_conan_for_standalone_asio "$(require_conda asio asio=1.36)"

  check "the .deb installs beside rdmacm-utils" quietly install_deb deb
  pairs+=(/usr/bin/asio_rdma_{server,client})
}

case $* in
  '' | --all) ;;
  -h | --help) usage && exit ;;
  *) wrong_call "unknown argument $1" ;;
esac
require_packages build guest package || exit
[[ $* != --all ]] || conan=$(require_conda conan 'conan>=2')/bin/conan || exit

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
work=$(realpath "$(mktemp -d)")
trap 'remove_deb; rm -rf "$work"' EXIT
# The guest has a /tmp of its own, but sees the current folder.
cd "$work" || exit
cp "$root"/test/{package/echoes.sh,bed/checks.sh} .
copy_user_project

test_usual_ways
[[ $* != --all ]] || test_other_ways
check "every one runs an echo" \
  "$root/scripts/with-rdma" --guest --timeout 300 ./echoes.sh "${pairs[@]}" </dev/null
summarize
