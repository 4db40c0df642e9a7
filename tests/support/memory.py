"""Measures and limits this process's memory, on Linux."""

import resource
import sys


def _bytes_in_use(column):
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[column]) * resource.getpagesize()


def resident_bytes():
    return _bytes_in_use(1)


def cap_address_space(spare_bytes):
    """Let this process map only so much more, or any amount again for None."""
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    soft = hard if spare_bytes is None else min(_bytes_in_use(0) + spare_bytes, sys.maxsize)
    resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
