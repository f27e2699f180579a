#!/usr/bin/env bash
# Every block of C++ in the docs is part of a compiled file, which the line before it names.
set -uo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
# shellcheck source=test/bed/checks.sh
source test/bed/checks.sh

is_part_of() {
  [[ -f $1 && $(<"$1")$'\n' == *"$2"* ]]
}

for page in README.md docs/*.md; do
  previous=''
  while IFS= read -r line; do
    if [[ $line == '```cpp' ]]; then
      snippet=''
      while IFS= read -r line && [[ $line != '```' ]]; do snippet+=$line$'\n'; done
      file=${previous#<!-- }
      check "$page quotes ${file% -->}" is_part_of "${file% -->}" "$snippet"
    fi
    previous=$line
  done <"$page"
done
summarize
