"""How a case is built: its sources, and what the compiler is told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....amx_emu.listing import Listing
from ....amx_emu.stream import GENERATED_AMX
from ....model.architectures import SM_90, Architecture, find_architecture
from ....model.errors import InputError
from ..errors import CaseError

COMPILERS = ("nvrtc", "nvcc")
CHIPS = ("m1", "m2", "m3", "m4", "intel")
Macros = tuple[tuple[str, int | str], ...]


@dataclass(frozen=True)
class Build:
    source: tuple[Path, ...] | Listing[Any]
    """One AMX file, PTX files, CUDA files that make one translation unit, C files, or a program for either AMX."""
    compiler: str | None = None
    include: tuple[Path, ...] = ()
    defines: Macros = ()
    flags: tuple[str, ...] = ()
    """The user's own compiler options."""
    arch: str | None = None
    file: Path | None = None
    """The `case.toml` that says all this, if any. Paths in `flags` are relative to it."""
    function: str | None = None
    chip: str | None = None
    """These two are for C."""

    def __post_init__(self) -> None:
        if not self.sources or (len(self.sources) > 1 and not (is_cuda(self.source) or self.is_c or self.is_ptx)):
            raise CaseError("source must be one AMX file, or files that are all CUDA, all PTX or all C", "source")
        for key in ("function", "chip"):
            if getattr(self, key) is not None and not self.is_c:
                raise CaseError(f"{key} is for AMX code in C, whose sources all end in .c", key)
        if not isinstance(self.function, str | None):
            raise CaseError(f"function must be a name in quotes, not {self.function!r}", "function")
        if self.chip not in (None, *CHIPS):
            raise CaseError(f"chip must be one of {', '.join(CHIPS)}, not {self.chip!r}", "chip")
        if self.compiler not in (None, *COMPILERS):
            raise CaseError(f'compiler must be "nvrtc" or "nvcc", not {self.compiler!r}', "compiler")
        if self.arch is not None:
            if not isinstance(self.arch, str) or self.is_amx:
                raise CaseError('arch names the GPU of a CUDA or PTX kernel, as in arch = "sm_80"', "arch")
            try:
                find_architecture(self.arch)
            except InputError as error:
                raise CaseError(f"arch: {error}", "arch") from None

    @property
    def sources(self) -> tuple[Path, ...]:
        return (Path(GENERATED_AMX),) if isinstance(self.source, Listing) else self.source

    @property
    def is_amx(self) -> bool:
        return self.is_c or self.sources[0].suffix.lower() == ".amx"

    @property
    def is_c(self) -> bool:
        return is_c(self.sources)

    @property
    def is_ptx(self) -> bool:
        return all(path.suffix.lower() == ".ptx" for path in self.sources)

    @property
    def label(self) -> str:
        """What a message calls the case."""
        return str(self.file or self.sources[-1])

    def architecture(self, override: str | None = None) -> Architecture:
        """The one that the caller names, else the case's own, else sm_90."""
        name = override or self.arch
        return find_architecture(name) if name else SM_90


def is_c(source: Sequence[Path] | Listing[Any]) -> bool:
    return not isinstance(source, Listing) and all(path.suffix == ".c" for path in source)


def is_cuda(source: Sequence[Path] | Listing[Any]) -> bool:
    if isinstance(source, Listing) or is_c(source):
        return False
    return not any(path.suffix.lower() in (".ptx", ".amx") for path in source)


def as_source(source: Any) -> tuple[Path, ...] | Listing[Any]:
    if isinstance(source, Listing):
        return source
    return tuple(map(Path, source)) if isinstance(source, list | tuple) else (Path(source),)


def as_macros(defines: object) -> Macros:
    complaint = "defines must map macro names to numbers or strings, as in { N = 256 }"
    if not isinstance(defines, Mapping):
        raise CaseError(complaint, "defines")
    for name, value in defines.items():
        if not (name.isidentifier() and type(value) in (int, str)):
            raise CaseError(complaint, "defines", name)
    return tuple(defines.items())


def as_flags(flags: object) -> tuple[str, ...]:
    if not isinstance(flags, list | tuple) or not all(isinstance(flag, str) for flag in flags):
        raise CaseError('flags must list compiler options, as in flags = ["-std=c++20"]', "flags")
    return tuple(flags)
