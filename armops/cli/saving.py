"""Writes outputs so that the file is either whole or untouched."""

import os
import zipfile
from pathlib import Path

import numpy as np

from armops.graph import Array


def check_destination(path: Path, output_count: int) -> None:
    if path.suffix not in (".npy", ".npz"):
        raise ValueError(f"--output must end in .npy or .npz, got {path}")
    if path.suffix == ".npy" and output_count != 1:
        raise ValueError(f"the model has {output_count} outputs, so --output must end in .npz")


def save(path: Path, outputs: dict[str, Array]) -> None:
    target = path.resolve()  # a symbolic link stays one
    partial = target.with_name(f".armops-{os.urandom(8).hex()}")
    try:
        with partial.open("xb") as file:
            if path.suffix == ".npy":
                np.save(file, next(iter(outputs.values())))
            else:
                # numpy.savez takes names as keywords, and would mistake an output called "file".
                with zipfile.ZipFile(file, "w") as archive:
                    for name, array in outputs.items():
                        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                            np.save(member, array)
        partial.replace(target)
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if partial.exists():
            partial.unlink()
