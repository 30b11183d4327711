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

from ...backends.files import explained
from ...model.errors import InputError, LimitError

ARCHIVE_SUFFIX = ".tar.xz"
_MAX_UNPACKED_BYTES = 1 << 32


def read_bytes(path: Path) -> bytes:
    """A .gz file is unpacked."""
    with explained("read", path):
        try:
            return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        except (EOFError, zlib.error) as error:
            raise InputError(f"cannot read {path}: {error}") from None


def pack(folder: Path, archive: Path) -> None:
    """Owners and times are left out, so equal recordings give equal archives. Like files lie together."""
    files = sorted((file for file in folder.rglob("*") if file.is_file()), key=lambda file: (file.name, file))
    with explained("write", archive), tarfile.open(archive, "w:xz") as tar:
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
                members = [member for member in tar if member.isfile()]
                if sum(member.size for member in members) > _MAX_UNPACKED_BYTES:
                    raise LimitError(f"{archive} holds more than {_MAX_UNPACKED_BYTES:,} bytes: unpack it yourself")
                for member in members:
                    if member.name.startswith("/") or ".." in Path(member.name).parts:
                        raise InputError(f"{archive} is not an archive of recordings: {member.name} is outside it")
                    (file := Path(folder, member.name)).parent.mkdir(parents=True, exist_ok=True)
                    content = tar.extractfile(member)
                    assert content is not None
                    file.write_bytes(content.read())
        except (tarfile.TarError, lzma.LZMAError, EOFError) as error:
            raise InputError(f"{archive} is not a whole {ARCHIVE_SUFFIX} archive: {error}") from None
        yield Path(folder)
