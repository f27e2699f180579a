#!/usr/bin/env bash
# Builds the fuzzer of the stream protocol with Clang, and runs it.
#
#   test/fuzz/fuzz-test.sh [SECONDS]
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
mkdir -p build/fuzz/corpus
clang++ -std=c++20 -O1 -g -D_GLIBCXX_ASSERTIONS -Isrc -Itest -o build/fuzz/rsocket_fuzzer \
  -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
  test/fuzz/rsocket_fuzzer.cpp src/stream/{inbound,outbound,protocol,wire}.cpp
cd build/fuzz
./rsocket_fuzzer -seed=1 -max_total_time="${1:-10}" -max_len=600 -verbosity=0 -print_funcs=0 \
  -print_final_stats=1 corpus
