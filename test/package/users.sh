# shellcheck shell=bash disable=SC2154
# A user's project, built in each way. Part of the tests beside it, which set the variables.

quietly() {
  "$@" &>"$work/log" || { cat "$work/log" && return 1; }
}

copy_user_project() {
  mkdir project
  cp "$root/test/package/CMakeLists.txt" project
  cp "$root/apps/examples/callback_echo_client.cpp" project/echo_client.cpp
}

# use_cmake FOLDER [CMAKE-OPTION...]. With no type of build, nothing is optimised, which is quick.
use_cmake() {
  cmake -S project -B "$1" -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:2}" &&
    cmake --build "$1" --parallel "$jobs"
}

use_find_package() {
  use_cmake "find_package-$1" -DCMAKE_PREFIX_PATH="$work/$1" &&
    grep -q "^asio_rdma_DIR:PATH=$work/$1/" "find_package-$1/CMakeCache.txt"
}

refuses_later_version() {
  local output
  ! output=$(use_cmake too-late -DCMAKE_PREFIX_PATH="$work/$1" -DVERSION=999 2>&1) &&
    [[ $output == *'considered but not accepted'* ]]
}

use_pkg_config() (
  PKG_CONFIG_PATH=$(echo "$work/$1"/lib*/pkgconfig)
  export PKG_CONFIG_PATH
  read -ra flags < <(pkg-config --cflags --libs 'asio_rdma >= 0.2') &&
    mkdir "pkg-config-$1" &&
    "${CXX:-c++}" project/echo_client.cpp -o "pkg-config-$1/echo_client" "${flags[@]}" \
      "-Wl,-rpath,$(pkg-config --variable=libdir asio_rdma)"
)

# The checkout may be shallow, or on no branch, so its last commit gets a repository of its own.
publish_last_commit() {
  git init --bare --initial-branch=main "$1" &&
    git -C "$1" fetch --depth=1 "file://$root" HEAD:refs/heads/main
}

use_conan() (
  export CONAN_HOME=$work/conan-home
  settings=(--no-remote -s compiler.cppstd=20 -s build_type=Debug -c "tools.build:jobs=$jobs"
    -o 'asio_rdma/*:system_boost=True')
  "$conan" profile detect &&
    "$conan" create "$root/conan" "${settings[@]}" -c "tools.cmake.cmake_layout:test_folder=$work" &&
    "$conan" install --requires 'asio_rdma/[>=0.2]' "${settings[@]}" -g CMakeDeps -g CMakeToolchain \
      --output-folder conan &&
    use_cmake conan --toolchain "$work/conan/conan_toolchain.cmake" -DCMAKE_BUILD_TYPE=Debug
)

use_conan_for_standalone_asio() {
  env "CONAN_HOME=$work/conan-home" "CPLUS_INCLUDE_PATH=$1/include" "CMAKE_PREFIX_PATH=$1" \
    "$conan" create "$root/conan" --no-remote -s compiler.cppstd=20 -s build_type=Debug \
    -c "tools.cmake.cmake_layout:test_folder=$work/standalone" \
    -o 'asio_rdma/*:system_boost=True' -o 'asio_rdma/*:system_asio=True' -o 'asio_rdma/*:standalone=True'
}

# loads_from PREFIX PROGRAM
loads_from() {
  [[ $(ldd "$2") == *"libasio_rdma.so."*" => $work/$1/"* ]]
}

builds_only_the_library() {
  local made
  made=$(ninja -C "$1" -t targets all | sed -n 's|^\(.*/\)\?\(.*\): CXX_.*_LINKER_.*|\2|p' | sort | xargs)
  [[ $made == 'echo_client libasio_rdma.a' ]]
}

installs_nothing() {
  cmake --install "$1" --prefix "$work/nothing" >/dev/null && [[ ! -e nothing ]]
}

# Our own files get -std=c++20, so gnu++20 shows that the user's choice of extensions stands.
passes_on_only_the_standard() {
  local flags
  flags=$(jq -r '.[] | select(.file | endswith("/echo_client.cpp")).command' "$1/compile_commands.json" |
    grep -oE ' -(std|[WODfg])[^ ]*' | grep -v '^ -DBOOST_' | xargs)
  [[ $flags == -std=gnu++20 ]] || { echo "the flags are: $flags" && return 1; }
}

leaves_settings_alone() {
  ! grep -E '^(CMAKE_BUILD_TYPE:.*=.|BUILD_TESTING|CMAKE_INSTALL_LIBDIR|CMAKE_CXX_STANDARD|CPACK_)' \
    "$1/CMakeCache.txt" && [[ -x $1/echo_client ]]
}
