"""NVIDIA's compiler and runtime from their wheels, the host's tools, and the stand-in runtime that they build."""

from __future__ import annotations

import ctypes
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from .....model import disk_cache
from .....model.errors import MissingBackendError
from ....compilers.nvidia import caching, packages

RUNTIME_NAME = "libcudart.so.13"
_SOURCES = Path(__file__).parent.with_name("runtime")
_OPTIONS = f"-std=c++17 -O1 -w -shared -fPIC -fvisibility=hidden -pthread -Wl,-Bsymbolic,-soname,{RUNTIME_NAME}".split()


def nvcc(purpose: str = "building a whole program") -> str:
    if (found := packages.wheel_program("nvcc")) is None:
        raise MissingBackendError(f'{purpose} needs nvcc: pip install "warpproof[nvcc]"')
    return found[0]


def nvidia_runtime() -> Path:
    if sys.platform != "linux" or (toolkit := packages.toolkit_with(f"lib/{RUNTIME_NAME}")) is None:
        raise MissingBackendError("a whole program needs Linux, and NVIDIA's packages that come with warpproof there")
    return toolkit / "lib" / RUNTIME_NAME


def headers() -> Path:
    return nvidia_runtime().parent.with_name("include")


def host_tool(name: str) -> str:
    if (path := shutil.which(name)) is None:
        raise MissingBackendError(f"a whole program needs {name}: install g++, which brings it")
    return path


def output_of(tool: str, *arguments: str | Path) -> str:
    return subprocess.run([host_tool(tool), *arguments], capture_output=True, text=True, errors="replace").stdout


@cache
def _nvidia_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(nvidia_runtime()))


def error_text(code: int, is_name: bool) -> bytes:
    """NVIDIA's own, which it gives without a GPU."""
    function = _nvidia_library().cudaGetErrorName if is_name else _nvidia_library().cudaGetErrorString
    function.restype = ctypes.c_char_p
    return function(code)


def runtime_version() -> int:
    return int(re.findall(r"#define\s+CUDART_VERSION\s+(\d+)", (headers() / "cuda_runtime_api.h").read_text())[0])


@cache
def attribute_numbers() -> dict[str, int]:
    """Those of `cudaDeviceAttr`, by their names without the prefix."""
    found = re.findall(r"(?m)^\s*cudaDevAttr(\w+)\s*=\s*(\d+)", (headers() / "driver_types.h").read_text())
    return {name: int(number) for name, number in found}


def _compile_runtime(library: Path) -> None:
    """It has every function of NVIDIA's, so a program links even if it names some that it never calls."""
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=posix", nvidia_runtime()).splitlines()
    names = (line.split()[0].partition("@")[0] for line in symbols if line.split()[1] == "T")
    library.with_name("names.inc").write_text("".join(f"FORWARDED({name})\n" for name in names))
    folders = "-I", library.parent, "-I", headers()
    files = "-Xlinker", f"--version-script={_SOURCES / 'versions.map'}", *sorted(_SOURCES.glob("*.cpp")), "-o", library
    result = subprocess.run([host_tool("g++"), *_OPTIONS, *folders, *files, "-ldl"], capture_output=True, text=True)
    if result.returncode:
        raise MissingBackendError(f"g++ cannot build warpproof's CUDA runtime: {result.stderr[:2000]}")


def build_runtime(folder: Path) -> Path:
    library = folder / RUNTIME_NAME
    tools = caching.identity([Path(host_tool("g++")), nvidia_runtime()])
    key = caching.key_for(
        tools, platform.libc_ver(), _OPTIONS, [file.read_text() for file in sorted(_SOURCES.iterdir())]
    )
    if kept := disk_cache.load(key):
        library.write_bytes(kept)
    else:
        _compile_runtime(library)
        disk_cache.store(key, library.read_bytes())
    return library
