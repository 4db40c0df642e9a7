"""Describes the one extension, `_armops`, and builds each back end into it with its own flags."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cffi import FFI
from setuptools import Extension
from setuptools.command.build_ext import build_ext

# Contraction stays off so that only an explicit multiply-add rounds once.
FLAGS = [
    "-std=gnu11",
    "-O2",
    "-g0",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-fvisibility=hidden",
]
# GCC's first scheduling pass hoists a tile's loads until its sums spill.
GCC_KERNEL_FLAGS = ["-fno-schedule-insns"]
# A Pi 5 has 16 KiB pages, and by default the 32-bit linker aligns for 4 KiB.
LARGE_PAGES = "-Wl,-z,max-page-size=65536"

# By the macro that the compiler defines for its target. cpu.c chooses among them at run time.
BACKENDS = {
    "__aarch64__": {
        "neon": [],
        "neon_dot": ["-march=armv8.2-a+dotprod"],
        "neon_f16": ["-march=armv8.2-a+dotprod+fp16"],
    },
    # 32-bit ARM with hardware floats, whose baseline may be ARMv6.
    "__ARM_PCS_VFP": {"neon": ["-march=armv7-a", "-mfpu=neon"]},
    "__x86_64__": {
        "avx2": ["-mavx2", "-mfma"],
        "avx512": ["-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vnni", "-mfma"],
    },
}


def declarations() -> str:
    """The public header, less the preprocessor lines that cffi cannot read."""
    header = Path("csrc/armops.h").read_text(encoding="utf-8")
    return re.sub(r"^#(?!define \w+ \d+$).*$", "", header, flags=re.MULTILINE)


class BuildWithBackends(build_ext):
    def build_extension(self, ext: Extension) -> None:
        macros = self.predefined_macros()
        backends: dict[str, list[str]] = {"scalar": []}
        for target, more in BACKENDS.items():
            if target in macros:
                backends |= more
        common = FLAGS + ([] if "__clang__" in macros else GCC_KERNEL_FLAGS)

        def compile_backend(name: str) -> str:
            return self.compiler.compile(
                ["csrc/backend.c"],
                output_dir=os.path.join(self.build_temp, name),
                macros=[("BACKEND", name)],
                extra_postargs=common + backends[name],
            )[0]

        if "__arm__" in macros:
            ext.extra_link_args.append(LARGE_PAGES)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            ext.extra_objects = list(pool.map(compile_backend, backends))
        self.force = True  # setuptools cannot tell that the objects have changed
        super().build_extension(ext)

    def predefined_macros(self) -> list[str]:
        """Ask the compiler, since `uname` describes the kernel and not this Python."""
        command = [*self.compiler.compiler_so, "-dM", "-E", "-x", "c", os.devnull]
        return subprocess.check_output(command, text=True).split()


ffi = FFI()
ffi.cdef(declarations())
ffi.set_source(
    "_armops",
    '#include "armops.h"',
    sources=["csrc/cpu.c", "csrc/plan.c", "csrc/threads.c"],
    include_dirs=["csrc"],
    libraries=["m", "pthread"],
    extra_compile_args=FLAGS,
)
