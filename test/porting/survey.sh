#!/usr/bin/env bash
# Ports each of Boost's examples that uses TCP, and prints whether it compiles, or its
# first error. docs/streams.md says what those that do not compile lack.
#
#   survey.sh [REGEX]      Only the examples whose path matches.
set -euo pipefail
# shellcheck source=test/porting/port.sh
source "${BASH_SOURCE[0]%/*}/port.sh"

require_packages build porting
ported=$root/build/survey
prepare_port "$ported"
cd "$ported"
grep -rlE --include='*.cpp' 'tcp::|asio_rdma::Stream' asio/example beast/example |
  grep -E "${1-}" | sort | while read -r example; do
  if errors=$("${compile[@]}" -fsyntax-only -Wfatal-errors "$example" 2>&1); then
    echo "compiles: $example"
  else
    echo "FAILS: $example: $(grep -m 1 -o 'error: .\{1,200\}' <<<"$errors")"
  fi
done
