"""Reading and writing users' files, with a message in place of every failure."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.errors import InputError

Arrays = dict[str, NDArray[Any]]


@contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb} {path}: {error.strerror or error}") from None


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 can only be in comments, so they are replaced."""
    with explained("read", path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (is it UTF-16, or binary?): save it as UTF-8")
    return text


def read_arrays(path: Path) -> Arrays:
    with explained("read", path), path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return {name: np.asarray(archive[name]) for name in archive.files}
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path} is not an .npz archive of numeric arrays ({error}): use numpy.savez") from None


def read_array(path: Path) -> NDArray[Any]:
    with explained("read", path), path.open("rb") as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not an .npy file of numbers ({error}): use numpy.save") from None


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """The file appears whole or not at all."""
    partial = path.with_name(path.name + ".partial")
    with explained("write", path):
        try:
            with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, _portable(array), allow_pickle=False)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _portable(array: NDArray[Any]) -> NDArray[Any]:
    """The .npy format cannot name the ml_dtypes types, so they are stored as raw bytes."""
    return array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}")
