"""A stand-in for libcuda.so.1, which a program needs to link and to load if it is built with -lcuda.

It names every function of `cuda.h`, so that the other programs of a user's build still link. Those that warpproof
serves are in its runtime, which the loader asks first. The others only return CUDA_ERROR_STUB_LIBRARY.
"""

from __future__ import annotations

import re
import subprocess
from functools import cache
from pathlib import Path

from .....model import disk_cache
from .....model.errors import MissingBackendError
from ....compilers.nvidia import caching
from . import toolchain

NAME = "libcuda.so.1"
SERVED = {
    "cuTensorMapEncodeTiled": 12000,
    "cuTensorMapReplaceAddress": 12000,
    "cuGetErrorName": 6000,
    "cuGetErrorString": 6000,
    "cuInit": 2000,
    "cuDriverGetVersion": 2020,
    "cuDeviceGet": 2000,
    "cuDeviceGetCount": 2000,
    "cuDeviceGetAttribute": 2000,
}
"""Each with the version of CUDA that brought it."""
_STUB_ERROR = 34
_OPTIONS = f"-shared -fPIC -nostdlib -Wl,-soname,{NAME},--auxiliary,{toolchain.RUNTIME_NAME}".split()


@cache
def _header() -> str:
    return (toolchain.headers() / "cuda.h").read_text(errors="replace")


@cache
def function_names() -> frozenset[str]:
    declared = re.findall(r"CUDAAPI (cu\w+)\s*\(", _header()) + re.findall(r"#define cu\w+\s+(cu\w+)", _header())
    per_thread = re.findall(r"__CUDA_API_(PTDS|PTSZ)\((cu\w+)\)", _header())
    return frozenset([*declared, *(name + end for kind, name in per_thread for end in ("", f"_{kind.lower()}"))])


@cache
def error_names() -> dict[int, str]:
    found = re.findall(r"(?m)^\s*(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=\s*(\d+)", _header())
    return {int(number): name for name, number in found}


def lacking(name: str) -> str:
    return f"{name} needs a real GPU. Of the driver API, warpproof has only tiled tensor maps and simple queries"


def build(library: Path) -> Path:
    aliases = (f'int {name}() __attribute__((alias("stub")));' for name in sorted(function_names()))
    source = "\n".join(['extern "C" {', f"static int stub() {{ return {_STUB_ERROR}; }}", *aliases, "}"])
    compiler = toolchain.host_tool("g++")
    key = caching.key_for(caching.identity([Path(compiler)]), _OPTIONS, source)
    library.unlink(missing_ok=True)
    if kept := disk_cache.load(key):
        library.write_bytes(kept)
        return library
    command = [compiler, *_OPTIONS, "-x", "c++", "-", "-o", library]
    if (result := subprocess.run(command, input=source, capture_output=True, text=True)).returncode:
        raise MissingBackendError(f"g++ cannot build warpproof's {NAME}: {result.stderr[:2000]}")
    disk_cache.store(key, library.read_bytes())
    return library
