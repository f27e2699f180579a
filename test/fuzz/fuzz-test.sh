#!/usr/bin/env bash
# Builds the fuzzers of the protocols with Clang, and runs each.
#
#   test/fuzz/fuzz-test.sh [SECONDS]
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
seconds=${1:-10}

# fuzz NAME SOURCE...: the sources are compiled as one file, since their headers take most of the time.
fuzz() {
  local name=$1 folder=build/fuzz/$1
  shift
  mkdir -p "$folder/corpus"
  printf '#include "%s"\n' "test/fuzz/${name}_fuzzer.cpp" "$@" >"$folder/all.cpp"
  clang++ -std=c++20 -O1 -g -D_GLIBCXX_ASSERTIONS -I. -Iinclude -Isrc -Itest -o "$folder/fuzzer" \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all "$folder/all.cpp"
  (cd "$folder" && ./fuzzer -seed=1 -max_total_time="$seconds" -max_len=600 -verbosity=0 \
    -print_funcs=0 -print_final_stats=1 corpus)
}

fuzz rsocket src/stream/{inbound,outbound,protocol,wire}.cpp
fuzz message src/message/{collector,framer,heap_message,inbound,mailbox,outbound,pinner,protocol,supplier,wire}.cpp \
  src/{error,memory/pages}.cpp src/verbs/{failure,notice,pin_budget}.cpp
fuzz call src/call/{bodies,callee,caller,pending_operations,protocol,wire}.cpp src/{engine/node_cache,error,message/wire}.cpp
