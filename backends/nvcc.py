"""Whole CUDA programs to PTX through NVIDIA's nvcc wheel. It needs the host's C++ compiler, to read host headers."""

from __future__ import annotations

import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from ..model.errors import MissingBackendError
from .compilation import UNIT_NAME, Compilation, Request, without_folders

_OPTIONS = ("--ptx", "--disable-warnings", "--frandom-seed=1", "--expt-relaxed-constexpr", "--extended-lambda")
"""The last two only admit more programs, and most projects that use templates build with them."""
_FOLDER_HASH = re.compile(r"(?<=_)[0-9a-f]{8}(?=_10_sources_cu_)")
"""nvcc puts it, and a random number, in internal names. Without either, the PTX's hash is the same in every run."""
_NEXT_BYTE = r"(?:,|\s+\.b8 )"
_FOLDER_HASH_AS_BYTES = re.compile(rf"(?:\b\d+{_NEXT_BYTE}){{8}}(?={_NEXT_BYTE.join(map(str, b'_10_sources_cu_'))})")
"""The same, where the line information spells out such a name."""
_INSTANCE = "warpproof_instance_"


def _load() -> tuple[str, str]:
    """The program and its name. Only the wheel is used, so that the PTX does not depend on what is on the PATH."""
    try:
        wheel = metadata.distribution("nvidia-cuda-nvcc")
    except metadata.PackageNotFoundError:
        wheel = None
    if not (wheel and (program := shutil.which("nvcc", path=str(wheel.locate_file("nvidia/cu13/bin"))))):
        raise MissingBackendError('a program with host code or host headers needs nvcc: pip install "warpproof[nvcc]"')
    return program, f"nvcc {wheel.version}"


def compile_program(request: Request) -> Compilation:
    program, compiler = _load()
    # nvcc passes its options through a shell and splits them at commas, so the macros are defined in the text.
    unit = "".join(f"#define {name} {value}\n" for name, value in request.defines.items()) + request.inclusions
    # Taking an instance's address makes it exist, and puts its mangled name into the PTX.
    unit += "".join(f"__device__ void* {_INSTANCE}{i} = (void*){name};\n" for i, name in enumerate(request.instances))
    search = [f'-I"{folder.absolute()}"' for folder in request.folders]
    with TemporaryDirectory() as folder:
        source = Path(folder, UNIT_NAME)
        source.write_text(unit, encoding="utf-8")
        command = [program, *_OPTIONS, *request.options, *search, UNIT_NAME]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        log = result.stderr + result.stdout
        if result.returncode and "host compiler" in log:
            raise MissingBackendError(f"nvcc needs the host's C++ compiler, such as g++: {' '.join(log.split())}")
        if result.returncode:
            raise request.error(log, "nvcc")
        ptx = _FOLDER_HASH.sub("0" * 8, source.with_suffix(".ptx").read_text(encoding="utf-8", errors="replace"))
    ptx = _FOLDER_HASH_AS_BYTES.sub(lambda match: re.sub(r"\b\d+", str(ord("0")), match[0]), ptx)
    address = re.compile(rf"(?m)^.*\b{_INSTANCE}(\d+) = (\S+);\n")
    instances = {request.instances[int(number)]: mangled for number, mangled in address.findall(ptx)}
    options = request.options + request.define_options
    return Compilation(without_folders(address.sub("", ptx)), compiler, options, instances)
