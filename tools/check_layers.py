"""Fails if a source file includes a header of its own layer's neighbours, or of a layer above."""

import re
import sys
from pathlib import Path

# From the bottom up. Folders in one layer are independent of each other.
LAYERS = [
    {"base"},
    {"isa"},
    {"container"},
    {"image"},
    {"process", "clr", "dex"},
    {"unwind", "debuginfo"},
    {"r2r", "nativeaot", "art", "native", "coreclr"},
    {"open"},
    {"tasks"},
    {"views"},
    {"cli", "capi"},
]
LEVEL = {folder: level for level, folders in enumerate(LAYERS) for folder in folders}
# Nothing above open/ knows which runtime made the code.
RUNTIME_KNOWLEDGE = LAYERS[LEVEL["r2r"]] | {"clr", "dex"}


def is_allowed(importer: str, imported: str) -> bool:
    if LEVEL[importer] > LEVEL["open"] and imported in RUNTIME_KNOWLEDGE:
        return False
    return imported == importer or LEVEL[imported] < LEVEL[importer]


def main() -> int:
    source = Path(__file__).resolve().parents[1] / "src"
    faults = [
        f"{path.relative_to(source)} must not include from {imported}/"
        for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")])
        for imported in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        if not is_allowed(path.relative_to(source).parts[0], imported)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
