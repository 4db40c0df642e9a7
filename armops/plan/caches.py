"""The sizes of this CPU's data caches, which decide how work is cut into blocks."""

from functools import cache
from pathlib import Path
from typing import NamedTuple


class Caches(NamedTuple):
    """Bytes for one core. The defaults are the smallest of any 64-bit Pi."""

    level1: int = 32 << 10
    level2: int = 512 << 10


@cache
def caches() -> Caches:
    sizes = {}
    try:
        for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
            level, kind, size = (
                (folder / name).read_text().strip() for name in ("level", "type", "size")
            )
            if kind != "Instruction" and level in ("1", "2"):
                sizes[f"level{level}"] = max(int(size.removesuffix("K")), 16) << 10
    except (OSError, ValueError):  # many kernels list the caches without their sizes
        return Caches()
    return Caches(**sizes)
