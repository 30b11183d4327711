"""Compressed files: vectors as .gz, and a folder of recordings as one .tar.xz, which is several times smaller."""

from __future__ import annotations

import gzip
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...backends.files import MAX_DATA_BYTES, check_size, explained, replacing
from ...model.errors import InputError

ARCHIVE_SUFFIX = ".tar.xz"
_MAX_VECTOR_BYTES = 1 << 29
"""Of a file, unpacked. As JSON in memory it takes several times that."""


def read_bytes(path: Path) -> bytes:
    """A .gz file is unpacked."""
    with explained("read", path):
        try:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                content = file.read(_MAX_VECTOR_BYTES + 1)
        except (EOFError, zlib.error) as error:
            raise InputError(f"cannot read {path}: {error}") from None
    check_size(path, len(content), _MAX_VECTOR_BYTES)
    return content


def pack(folder: Path, archive: Path) -> None:
    """Owners and times are left out, so equal recordings give equal archives. Like files lie together."""
    files = sorted((file for file in folder.rglob("*") if file.is_file()), key=lambda file: (file.name, file))
    with replacing(archive) as partial, tarfile.open(partial, "w:xz") as tar:
        for file in files:
            member = tarfile.TarInfo(file.relative_to(folder).as_posix())
            member.size = file.stat().st_size
            with file.open("rb") as content:
                tar.addfile(member, content)


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """A temporary folder with the archive's plain files."""
    with TemporaryDirectory() as folder:
        try:
            with explained("read", archive), tarfile.open(archive, "r:xz") as tar:
                total = 0
                for member in filter(tarfile.TarInfo.isfile, tar):
                    check_size(f"{archive}, unpacked,", total := total + member.size, MAX_DATA_BYTES)
                    if member.name.startswith("/") or ".." in Path(member.name).parts:
                        raise InputError(f"{archive} is not an archive of recordings: {member.name} is outside it")
                    (file := Path(folder, member.name)).parent.mkdir(parents=True, exist_ok=True)
                    content = tar.extractfile(member)
                    assert content is not None
                    file.write_bytes(content.read())
        except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
            raise InputError(f"{archive} is not a whole {ARCHIVE_SUFFIX} archive: {error}") from None
        yield Path(folder)
