#!/usr/bin/env python3
"""Checks that each folder of src/ includes only those below it in docs/architecture.md's table."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def read_rows() -> dict[str, int]:
    """Gives each folder the number of its row."""
    rows = re.findall(r"^\| (`\w+/`.*?) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    return {
        folder: number for number, row in enumerate(rows) for folder in re.findall(r"`(\w+)/`", row)
    }


def find_faults(rows: dict[str, int]) -> Iterator[str]:
    for path in sorted((ROOT / "src").glob("*/*.?pp")):
        folder, text, name = path.parent.name, path.read_text(), path.relative_to(ROOT)
        if folder not in rows:
            yield f"{name}: the table lacks {folder}/"
            continue
        for used in re.findall(r'^#include "(\w+)/', text, re.M):
            if used != folder and rows.get(used, -1) <= rows[folder]:
                yield f"{name} includes {used}/, which is not below {folder}/"
        if folder == "verbs" and "ASIO_RDMA_ASIO(" in text:
            yield f"{name} includes Asio"


def main() -> int:
    faults = list(find_faults(read_rows()))
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
