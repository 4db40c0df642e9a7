"""The extension module, and the two settings that govern it: the back end and the threads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from _armops import ffi, lib

from armops import _arguments as check
from armops._caching import cached_property

__all__ = ["SCALAR", "Backend", "address_of", "ffi", "lib", "settings"]

address_of = partial(ffi.from_buffer, ffi.typeof("char[]"))


class Backend:
    """One build of the kernels, and the tile sizes that its packed weights follow."""

    def __init__(self, index: int) -> None:
        self.table = lib.ao_usable_backend(index)
        self.float16_table = lib.ao_float16_backend(self.table)  # NULL, and false, if it has none
        self.name: str = ffi.string(self.table.name).decode()
        self.tile_rows: int = self.table.tile_rows
        self.int8_tile_rows: int = self.table.int8_tile_rows
        self.panel_columns: int = self.table.panel_columns
        self.int8_depth_group: int = self.table.int8_depth_group
        self.channel_block: int = self.table.channel_block
        self.int8_input_offset: int = self.table.int8_input_offset
        self.has_dot_product: bool = self.table.has_dot_product
        self.pairs_products: bool = self.table.pairs_products

    def for_channels(self, count: int) -> "Backend":
        """This back end or, if its vectors are too long for so few channels, the next best."""
        if count >= self.channel_block or self.channel_block == SCALAR.channel_block:
            return self
        return next(x for x in _BACKENDS.values() if x.channel_block < self.channel_block)


def _usable_backends() -> dict[str, Backend]:
    found: list[Backend] = []
    while lib.ao_usable_backend(len(found)):
        found.append(Backend(len(found)))
    return {backend.name: backend for backend in found}


_BACKENDS = _usable_backends()
SCALAR = _BACKENDS["scalar"]


def thread_count(name: str, value: object) -> int:
    count = check.integer(name, value, 1)
    if count > lib.AO_MAX_THREADS:
        raise ValueError(f"{name} must be at most {lib.AO_MAX_THREADS}, got {count}")
    return count


class _Settings:
    """The environment is read on first use, so that a mistake in it cannot break the import."""

    @cached_property
    def backend(self) -> Backend:
        name = os.environ.get("ARMOPS_BACKEND") or next(iter(_BACKENDS))
        return _BACKENDS[check.choice("on this CPU, ARMOPS_BACKEND", name, _BACKENDS)]

    @cached_property
    def threads(self) -> int:
        if text := os.environ.get("ARMOPS_NUM_THREADS", "").strip():
            if not text.isdecimal():
                raise ValueError(f"ARMOPS_NUM_THREADS must be a positive int, got {text!r}")
            return thread_count("ARMOPS_NUM_THREADS", int(text))
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return int(min(cores or 1, lib.AO_MAX_THREADS))


settings = _Settings()


def backend() -> str:
    """The name of the back end in use: the CPU's best, unless ARMOPS_BACKEND names another."""
    return settings.backend.name


def backends() -> tuple[str, ...]:
    """The names of the back ends that this CPU can run, best first."""
    return tuple(_BACKENDS)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Run every call made within the block, from any thread, on the named back end."""
    previous = settings.backend
    settings.backend = _BACKENDS[check.choice("on this CPU, the back end", name, _BACKENDS)]
    try:
        yield
    finally:
        settings.backend = previous


def get_num_threads() -> int:
    """ARMOPS_NUM_THREADS or the cores that this process may use, until `set_num_threads`."""
    return settings.threads


def set_num_threads(n: int) -> None:
    """Set the threads for operators, layers, and models that have no `threads` of their own."""
    settings.threads = thread_count("the number of threads", n)
