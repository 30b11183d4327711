"""CUDA C++ to PTX through NVRTC from NVIDIA's wheels. Neither a GPU nor a system toolkit is needed."""

from __future__ import annotations

import os
from pathlib import Path

from ...files import read_text
from ..overloads import address_of
from .compilation import Compilation, CompileError, Request, without_folders
from .nvrtc_library import Program, answer_to, installation

_OPTIONS = ("--device-as-default-execution-space", "--device-int128")
"""They only admit more programs: those that nvcc takes with --expt-relaxed-constexpr, and those with __int128."""
_OWN_HEADERS = Path(__file__).with_name("standard_library").as_posix()
_C_HEADERS = ("assert", "limits", "stddef", "stdint", "stdlib", "string", "time")
_CPP_HEADERS = (
    *("array", "bit", "bitset", "complex", "concepts", "functional", "initializer_list", "iterator", "limits"),
    *("numbers", "numeric", "optional", "ratio", "span", "tuple", "type_traits", "utility", "variant"),
)
_STAND_INS = {
    **{header: [f"<cuda/std/c{name}>"] for name in _C_HEADERS for header in (f"{name}.h", f"c{name}")},
    **{name: [f"<cuda/std/{name}>"] for name in _CPP_HEADERS},
    **{header: [f'"{_OWN_HEADERS}/{name}.cuh"'] for name in ("float", "math") for header in (f"{name}.h", f"c{name}")},
    # These have only types to give, and printf, which is built in.
    **{header: [] for name in ("stdio", "inttypes", "stdbool") for header in (f"{name}.h", f"c{name}")},
    "sys/types.h": [f'"{_OWN_HEADERS}/types.cuh"'],
    "algorithm": [f'"{_OWN_HEADERS}/algorithm.cuh"'],
}
"""NVRTC has no C or C++ library. NVIDIA's libcu++ stands in for most of what device code uses of them."""
_IMPLICIT_HEADERS = ("cassert", "climits", "cmath", "cstdlib", "cstring", "sys/types.h")
"""What nvcc's own cuda_runtime.h brings along, so that a source which nvcc builds need not include them."""


def _standard_headers(request: Request) -> dict[str, str]:
    """The text of each, unless the user has a header of that name."""
    texts = {
        header: "".join(f"#include {file}\n" for file in (*stand_ins, f'"{_OWN_HEADERS}/common.cuh"'))
        for header, stand_ins in _STAND_INS.items()
    }
    # libcu++ includes <version> before it has configured itself, so this one must not lead back into libcu++.
    texts["version"] = "\n"
    return {
        header: text
        for header, text in texts.items()
        if not any((folder / header).is_file() for folder in request.folders)
    }


def compile_device_code(request: Request, like_nvcc: bool = False) -> Compilation:
    """The implicit headers may clash with what a source declares itself, so they come only on a second try."""
    prelude = f'#include "{_OWN_HEADERS}/like_nvcc.cuh"\n' if like_nvcc else ""
    try:
        return _compile(request, prelude)
    except CompileError as error:
        if error.lacks_header or error.is_ambiguous:
            raise
        first = error
    try:
        return _compile(request, prelude + "".join(f"#include <{header}>\n" for header in _IMPLICIT_HEADERS))
    except CompileError as second:
        raise second if second.count < first.count or second.is_ambiguous else first from None


def _compile(request: Request, prelude: str) -> Compilation:
    # NVRTC cannot read a byte order mark, so it gets the sources as text, under their own paths.
    files = {source.absolute().as_posix(): read_text(source) for source in request.sources} | _standard_headers(request)
    cuda_headers = installation().header_folders
    options, flags = (*request.options, *_OPTIONS), request.flags
    macros, definitions = request.macros()
    program = Program(
        unit=definitions + prelude + request.inclusions,
        headers=files,
        options=[*options, *flags.common, *flags.for_nvrtc, *macros],
        folders=[*map(str, request.folders), *cuda_headers],
        expressions=list(map(address_of, request.instances)),
    )
    if not (answer := answer_to(program)).compiled:
        raise request.error(answer.log, "NVRTC")
    libraries = [os.path.normpath(folder) + os.sep for folder in (*cuda_headers, _OWN_HEADERS)]
    ptx, mangled = without_folders(answer.ptx, libraries), dict(zip(request.instances, answer.mangled))
    return Compilation(ptx, answer.compiler, (*options, *request.user_options), mangled)
