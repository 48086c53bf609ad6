#!/usr/bin/env python3
"""Checks that includes point down the layers of src/, never up or across."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parent.parent / "src"

# Lowest first. Folders that share a level may not include each other.
LEVELS = [
    ["base"],
    ["contract"],
    ["store"],
    ["control"],
    ["execution"],
    ["verifier"],
    ["harness"],
    ["insight"],
    ["api"],
    ["cli", "daemon", "guest"],
    ["evaluation"],
]
LEVEL_OF = {layer: level for level, layers in enumerate(LEVELS) for layer in layers}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(?P<own>[^"]+)"|<(?P<system>[^>]+)>)')


def complaints(file: Path) -> Iterator[str]:
    name = file.relative_to(SOURCES.parent)
    layer = name.parts[1]
    if layer not in LEVEL_OF:
        yield f"{name}: {layer} is no layer; add it to scripts/layers.py"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), start=1):
        include = INCLUDE.match(line)
        if not include:
            continue
        parts = (include["own"] or include["system"]).split("/")
        target = parts[0]
        if include["own"] and (file.parent / include["own"]).exists():
            yield f"{name}:{number}: name the header by its whole path below src/"
        elif target != layer and LEVEL_OF.get(target, -1) >= LEVEL_OF[layer]:
            yield f"{name}:{number}: {layer} may not include {target}, which is not below it"


def main() -> int:
    files = sorted([*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cpp")])
    found = [complaint for file in files for complaint in complaints(file)]
    for complaint in found:
        print(complaint)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
