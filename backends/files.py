"""Reading and writing users' files, with a message in place of every failure."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model.errors import InputError, LimitError

Arrays = dict[str, NDArray[Any]]
MAX_TEXT_BYTES = 1 << 26
MAX_DATA_BYTES = 1 << 32
"""Of all the arrays of a case or an archive, and of a file of vectors once it is unpacked."""


def check_size(what: object, size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"{what} has more than the limit of {limit:,} bytes")


@contextmanager
def explained(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {verb} {path}: {error.strerror or error}") from None


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 can only be in comments, so they are replaced."""
    with explained("read", path):
        check_size(path, path.stat().st_size, MAX_TEXT_BYTES)
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (is it UTF-16, or binary?): save it as UTF-8")
    return text


def read_arrays(path: Path) -> Arrays:
    with explained("read", path), path.open("rb") as file:
        try:
            check_size(f"{path}, unpacked,", sum(m.file_size for m in zipfile.ZipFile(file).infolist()), MAX_DATA_BYTES)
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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a place at which to make a file or a folder, which then appears at `path` whole or not at all."""
    with explained("write", path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path  # A device or a pipe, such as /dev/stdout, must not be replaced.
            return
        target = path.resolve()
        with TemporaryDirectory(prefix=".warpproof-", dir=target.parent) as folder:
            yield (partial := Path(folder, "partial"))
            partial.replace(target)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _portable(array), allow_pickle=False)


def _portable(array: NDArray[Any]) -> NDArray[Any]:
    """The .npy format cannot name the ml_dtypes types, so they are stored as raw bytes."""
    return array if array.dtype.isbuiltin == 1 else array.view(f"V{array.itemsize}")
