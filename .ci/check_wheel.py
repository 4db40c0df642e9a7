"""Checks that Linux wheels will load and run on the oldest and the newest boards alike."""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from elftools.elf.elffile import ELFFile

MOST_WHEEL_BYTES = 1_000_000
PI5_PAGE_BYTES = 16 << 10
NEWEST_GLIBC = (2, 36)  # Pi OS Bookworm's

# Under these, a newer instruction disassembles as <unknown>.
ARM_BASELINES = {
    "EM_AARCH64": ["--mcpu=cortex-a53", "--mattr=-crc,-crypto,-aes,-sha2"],
    "EM_ARM": ["--mattr=-neon,-vfp4,-d32,-hwdiv,-hwdiv-arm"],
}
# After any prefixes: VEX, EVEX, the two opcode maps that followed SSE3, and POPCNT.
BEYOND_X86_64 = r"^\s*\w+: (?:(?:66|f2|f3|4\w) )*(?:c4|c5|62|0f 38|0f 3a|0f b8) "
# What cpu.c asks the CPU about before using.
DISPATCHED = {
    "EM_AARCH64": {"neon_dot", "neon_f16"},
    "EM_ARM": {"neon"},
    "EM_X86_64": {"avx2", "avx512"},
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def owners(elf: ELFFile) -> dict[int, str]:
    """The back end of each function that has one, by address. Local symbols follow their file's."""
    files: list[tuple[list[str], list[int]]] = []
    for symbol in elf.get_section_by_name(".symtab").iter_symbols():
        if symbol["st_info"]["type"] == "STT_FILE":
            files.append(([], []))
        elif symbol.name.startswith("name_of_"):
            files[-1][0].append(symbol.name.removeprefix("name_of_"))
        elif symbol["st_info"]["type"] == "STT_FUNC":
            thumb_bit = elf["e_machine"] == "EM_ARM"
            files[-1][1].append(symbol["st_value"] & ~thumb_bit)
    return {address: name for names, addresses in files for name in names for address in addresses}


def beyond_baseline(path: Path, elf: ELFFile) -> set[str]:
    """The back ends, and the other functions, that hold newer instructions."""
    flags, backends = ARM_BASELINES.get(elf["e_machine"]), owners(elf)
    listing = output_of("llvm-objdump", "--disassemble", *flags or [], path)
    return {
        backends.get(int(address, 16), name)
        for address, name, body in re.findall(r"^(\w+) <(.+)>:\n((?:.+\n)*)", listing, re.M)
        if re.search("<unknown>" if flags else BEYOND_X86_64, body, re.M)
        and not name.startswith("__aarch64_")  # libgcc's atomics ask the CPU themselves
    }


def extension_faults(path: Path, elf: ELFFile) -> Iterator[str]:
    # Equality also shows that the disassembly can see such instructions.
    if (found := beyond_baseline(path, elf)) != DISPATCHED[elf["e_machine"]]:
        yield f"instructions beyond the baseline are in {sorted(found)}"
    alignment = min(segment["p_align"] for segment in elf.iter_segments("PT_LOAD"))
    if elf["e_machine"] in ARM_BASELINES and alignment < PI5_PAGE_BYTES:
        yield f"segments are aligned to {alignment} bytes, less than a Pi 5's page"
    exported = {
        symbol.name
        for symbol in elf.get_section_by_name(".dynsym").iter_symbols()
        if symbol["st_shndx"] != "SHN_UNDEF" and symbol["st_info"]["bind"] != "STB_LOCAL"
    }
    if exported - {"_init", "_fini"} != {"PyInit__armops"}:  # musl's start files export those two
        yield f"it exports {sorted(exported)}"


def faults(wheel: Path) -> Iterator[str]:
    if wheel.stat().st_size >= MOST_WHEEL_BYTES:
        yield f"it has {wheel.stat().st_size} bytes"
    if "musllinux" not in wheel.name:
        audit = " ".join(output_of(sys.executable, "-m", "auditwheel", "show", wheel).split())
        tag = re.search(r'platform tag: "manylinux_(\d+)_(\d+)_', audit)
        if not tag or tuple(map(int, tag.groups())) > NEWEST_GLIBC:
            yield audit
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as folder:
        path = Path(archive.extract("_armops.abi3.so", folder))
        with path.open("rb") as file:
            yield from extension_faults(path, ELFFile(file))


def main() -> None:
    found = []
    for wheel in map(Path, sys.argv[1:]):
        print(f"{wheel.name}: {wheel.stat().st_size} bytes")
        found += [f"{wheel.name}: {fault}" for fault in faults(wheel)]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
