"""CUDA C++ to PTX through NVRTC from NVIDIA's wheels. Neither a GPU nor a system toolkit is needed."""

from __future__ import annotations

from typing import Any

from ..model.errors import MissingBackendError
from .compilation import UNIT_NAME, Compilation, Request, without_folders
from .files import read_text

_OPTIONS = ("--device-as-default-execution-space", "--frandom-seed=1")
"""Without a seed, internal names hold a random number, and the PTX's hash changes from run to run."""
_C_HEADERS = ("assert", "limits", "math", "stddef", "stdint", "stdio", "stdlib", "string")
_CPP_HEADERS = ("array", "limits", "type_traits", "utility")
_MISSING = (
    "compiling CUDA C++ needs NVIDIA's NVRTC wheels, which exist for Linux and Windows: "
    'pip install cuda-bindings "cuda-toolkit[nvrtc,cudart,crt,cccl]==13.0.*". A .ptx source needs no compiler.'
)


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


def _standard_headers(request: Request) -> dict[str, str]:
    """NVRTC has no C or C++ library. NVIDIA's libcu++ stands in for the parts that device code uses."""
    stand_ins = {header: f"c{name}" for name in _C_HEADERS for header in (f"{name}.h", f"c{name}")}
    # printf is built in, so stdio.h has only its types to give.
    stand_ins |= {"stdio.h": "cstddef", "cstdio": "cstddef"} | {name: name for name in _CPP_HEADERS}
    ending = "#include <cuda/std/cstdint>\nnamespace std { using namespace cuda::std; }\n"
    return {
        header: f"#include <cuda/std/{stand_in}>\n{ending}"
        for header, stand_in in stand_ins.items()
        if not any((folder / header).is_file() for folder in request.folders)
    }


def compile_device_code(request: Request) -> Compilation:
    # NVRTC cannot read a byte order mark, so it gets the sources as text, under their own paths.
    files = {source.absolute().as_posix(): read_text(source) for source in request.sources} | _standard_headers(request)
    paths, texts = [path.encode() for path in files], [text.encode() for text in files.values()]
    nvrtc, compiler, cuda_headers = _load()
    options = (*request.options, *_OPTIONS, *request.define_options)
    search = [f"-I{folder}" for folder in (*request.folders, *cuda_headers)]
    arguments = [argument.encode() for argument in (*options, *search)]
    _, program = nvrtc.nvrtcCreateProgram(request.inclusions.encode(), UNIT_NAME.encode(), len(paths), texts, paths)

    def fetch(measure: Any, copy: Any) -> str:
        buffer = bytearray(measure(program)[1])
        copy(program, buffer)
        return buffer.rstrip(b"\0").decode(errors="replace")

    try:
        for instance in request.instances:
            nvrtc.nvrtcAddNameExpression(program, instance.encode())
        if nvrtc.nvrtcCompileProgram(program, len(arguments), arguments)[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise request.error(fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog), "NVRTC")
        ptx = fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        mangled = {name: nvrtc.nvrtcGetLoweredName(program, name.encode())[1].decode() for name in request.instances}
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return Compilation(without_folders(ptx), compiler, options, mangled)
