"""CUDA C++ to PTX through NVRTC from NVIDIA's wheels. Neither a GPU nor a system toolkit is needed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..model.architectures import Architecture
from ..model.errors import InputError, MissingBackendError
from .files import read_text

# Without --fmad=false the assembler may fuse a multiply and an add that the PTX keeps apart.
_OPTIONS = ("--std=c++17", "--fmad=false", "--generate-line-info", "--device-as-default-execution-space")
_STANDARD_HEADERS = Path(__file__).with_name("include")
_MISSING = (
    "compiling CUDA C++ needs NVIDIA's NVRTC wheels, which exist for Linux and Windows: "
    'pip install cuda-bindings "cuda-toolkit[nvrtc,cudart,crt,cccl]==13.0.*". A .ptx source needs no compiler.'
)


@dataclass(frozen=True)
class Compilation:
    ptx: str
    compiler: str
    options: tuple[str, ...]
    instance: str | None
    """The mangled name of the template instance that was asked for."""


def _load() -> tuple[Any, str, list[str]]:
    """The bindings, the compiler's name and the folders of CUDA's headers."""
    try:
        from cuda.bindings import nvrtc  # pyright: ignore[reportAttributeAccessIssue]
        from cuda.pathfinder import find_nvidia_header_directory

        _, major, minor = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError):
        raise MissingBackendError(_MISSING) from None
    folders = (find_nvidia_header_directory(library) for library in ("cudart", "nvcc", "cccl"))
    return nvrtc, f"NVRTC {major}.{minor}", list(dict.fromkeys(filter(None, folders)))


def compile_cuda(
    source: Path,
    architecture: Architecture,
    include: Sequence[Path],
    defines: Mapping[str, int | str],
    instance: str | None,
) -> Compilation:
    text = read_text(source)
    nvrtc, compiler, cuda_headers = _load()
    options = (f"--gpu-architecture=compute_{architecture.capability}", *_OPTIONS)
    options += tuple(f"-D{name}={value}" for name, value in defines.items())
    search = [f"-I{folder}" for folder in (source.parent, *include, _STANDARD_HEADERS, *cuda_headers)]
    arguments = [argument.encode() for argument in (*options, *search)]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), source.name.encode(), 0, [], [])

    def fetch(measure: Any, copy: Any) -> str:
        buffer = bytearray(measure(program)[1])
        copy(program, buffer)
        return buffer.rstrip(b"\0").decode(errors="replace")

    try:
        if instance:
            nvrtc.nvrtcAddNameExpression(program, instance.encode())
        if nvrtc.nvrtcCompileProgram(program, len(arguments), arguments)[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise InputError(_first_error(source, fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)))
        ptx = fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        mangled = nvrtc.nvrtcGetLoweredName(program, instance.encode())[1].decode() if instance else None
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    # Folders are dropped from the line information, so that the PTX and its hash are the same on every machine.
    ptx = re.sub(r'(?m)^(\s*\.file\s+\d+\s+")[^"]*[/\\]', r"\1", ptx)
    return Compilation(ptx, compiler, options, mangled)


def _first_error(source: Path, log: str) -> str:
    errors = re.findall(r"(?m)^(.*)\((\d+)\): (?:catastrophic )?error[^:]*: (.*)\n?(  .*)?", log)
    if not errors:
        return f"{source} does not compile: {' '.join(log.split())}"
    file, line, cause, code = errors[0]
    message = f"{source if file == source.name else file}:{line}: CUDA compile error: {cause}"
    if "open source file" in cause:
        message += ". Only device code is compiled: leave out host headers, or list the folder under include"
    return message + f"\n{code}" * bool(code.strip()) + f"\n(and {len(errors) - 1} more)" * (len(errors) > 1)
