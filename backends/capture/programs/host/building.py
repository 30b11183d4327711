"""From a user's files and nvcc options to a program that holds its PTX as text and takes its runtime from outside."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .....model import disk_cache
from .....model.architectures import SM_90, Architecture, Target, architecture_of, find_architecture
from .....model.errors import InputError, UnsupportedError
from ....compilers.nvidia import caching
from ....files import read_text
from . import driver_library, toolchain
from .fatbins import ADVICE

_SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")
_TARGET_OPTIONS = ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code")
_REPLACED_OPTIONS = (
    *_TARGET_OPTIONS,
    "-o",
    "--output-file",
    "-cudart",
    "--cudart",
    "-compress-mode",
    "--compress-mode",
)
"""Each takes a value."""
_PACKAGES = {
    "cublas": "nvidia-cublas",
    "cudnn": "nvidia-cudnn-cu13",
    "cufft": "nvidia-cufft",
    "cufile": "nvidia-cufile",
    "cupti": "nvidia-cuda-cupti",
    "curand": "nvidia-curand",
    "cusolver": "nvidia-cusolver",
    "cusparse": "nvidia-cusparse",
    "cuda_profiler_api": "nvidia-cuda-profiler-api",
    "nccl": "nvidia-nccl-cu13",
    "npp": "nvidia-npp",
    "nvjpeg": "nvidia-nvjpeg",
    "nvml": "nvidia-nvml-dev",
    "nvtx": "nvidia-nvtx",
}
"""By the start of a header's name."""
_GPU_LIBRARIES = "cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nvjpeg"
_OTHER_INPUT = re.compile(r"^-(l(?!ineinfo)|L|X|-library|-linker|-compiler|optf|-options-file|ccbin)|\.(o|a|so[.\d]*)$")
_NO_LIBRARIES = "The emulator runs only the kernels that are compiled into the program"


def flags_for(architecture: Architecture) -> list[str]:
    virtual = architecture.name.replace("sm_", "compute_")
    return [f"-gencode=arch={virtual},code={virtual}", "-no-compress", "-lineinfo", "-g", "-cudart=shared"]


def link_folder(parent: Path) -> Path:
    """Where the linker finds NVIDIA's shared runtime, even if a build asks for the static one, and -lcuda."""
    (folder := parent / "cudart").mkdir(parents=True, exist_ok=True)
    for name in ("libcudart.so", "libcudart_static.a"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).write_text(f'INPUT("{toolchain.nvidia_runtime()}")\n')
    driver_library.build(folder / "libcuda.so")
    return folder


@dataclass(frozen=True)
class NvccCommand:
    """What the user gave, without the options that warpproof must choose itself."""

    words: tuple[str, ...]
    targets: tuple[Target, ...]

    @classmethod
    def of(cls, given: Sequence[str]) -> NvccCommand:
        words, targets, rest = [], [], iter(given)
        for word in rest:
            name, equals, value = word.partition("=")
            if name not in _REPLACED_OPTIONS:
                words.append(word)
                continue
            value = value if equals else next(rest, "")
            if name in _TARGET_OPTIONS:
                targets += filter(None, map(Target.named, re.findall(r"(?:sm|compute)_\w+", value)))
        return cls(tuple(words), tuple(targets))

    @property
    def sources(self) -> list[Path]:
        return [Path(word) for word in self.words if word.endswith(_SOURCE_SUFFIXES) and not word.startswith("-")]

    def architecture(self, chosen: str | None) -> Architecture:
        """Of several that the options name, sm_90 or else the newest. A variant goes before its plain target."""
        known = list(filter(None, map(architecture_of, self.targets)))
        if chosen or not self.targets:
            gpu = find_architecture(chosen) if chosen else SM_90
            variants = [each for each in known if each.capability == gpu.capability and each.variant]
            return variants[0] if variants and not gpu.variant else gpu
        if not known:
            raise UnsupportedError(f"{self.targets[0].name} is not modelled: choose another with --arch, such as sm_75")
        return max(known, key=lambda each: (each.capability == SM_90.capability, each.capability, each.variant))


def _explain(log: str) -> InputError:
    if header := re.search(r"(?m)^(\S+?:\d+):\d+: fatal error: (\S+): No such file", log):
        package = next((name for start, name in _PACKAGES.items() if header[2].lower().startswith(start)), None)
        way_out = f"pip install {package} has it" if package else "give its folder with -I"
        return InputError(f"{header[1]}: there is no header {header[2]}: {way_out}")
    if call := re.search(rf"undefined reference to `((?:{_GPU_LIBRARIES})\w*)", log):
        return UnsupportedError(f"the program calls {call[1]}, whose library needs a real GPU. {_NO_LIBRARIES}")
    lines = [line for line in log.splitlines() if line.strip()]
    first = next((at for at, line in enumerate(lines) if re.search("error|fatal|undefined reference", line)), 0)
    return InputError("\n".join(["the program does not build with nvcc:", *lines[first : first + 12]]))


def _nvcc(words: Sequence[str], folder: Path) -> subprocess.CompletedProcess[bytes]:
    environment = os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"}
    return subprocess.run(
        [toolchain.nvcc(), *words],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def _files_read(words: Sequence[str], folder: Path) -> list[Path]:
    """The sources and all their headers. There are none if the build may read other files too, such as libraries."""
    if disk_cache.folder() is None or any(_OTHER_INPUT.search(word) for word in words):
        return []
    if (result := _nvcc([*words, "-M"], folder)).returncode:
        return []
    rules = os.fsdecode(result.stdout).replace("\\\n", " ").splitlines()
    names = (name for rule in rules for name in re.findall(r"(?:\\ |\S)+", rule.partition(" : ")[2]))
    return [Path(name.replace("\\ ", " ")) for name in dict.fromkeys(names)]


def _cache_key(words: Sequence[str], files: Sequence[Path]) -> str | None:
    """The debug information holds the working folder."""
    if not (files and all(map(Path.is_file, files))):
        return None
    tools = caching.identity([Path(toolchain.nvcc()), Path(toolchain.host_tool("g++"))])
    digests = [(str(file), hashlib.sha256(file.read_bytes()).hexdigest()) for file in files]
    return caching.key_for(tools, "a whole program", str(Path.cwd()), words, digests)


def build_program(command: NvccCommand, architecture: Architecture, folder: Path) -> Path:
    if command.words and not command.words[0].startswith("-") and not Path(command.words[0]).exists():
        raise InputError(f"cannot read {command.words[0]}: there is no such file")
    if not command.sources and not any(word.endswith((".o", ".a")) for word in command.words):
        raise InputError("name the program's .cu files, or the one file that your own build has made")
    for source in command.sources:
        read_text(source)  # A missing or binary file gets a better message than the compiler's.
    # A library that is linked and never called does no harm, and one that is called is named by the linker.
    words = [word for word in command.words if not re.fullmatch(rf"-l(({_GPU_LIBRARIES})\w*|cuda|nvToolsExt)", word)]
    (program := folder / "bin" / (command.sources[0].stem if command.sources else "program")).parent.mkdir()
    words += flags_for(architecture)
    files = _files_read(words, folder)
    if (key := _cache_key(words, files)) and (kept := disk_cache.load(key)):
        program.write_bytes(kept)
        program.chmod(0o700)
        return program
    result = _nvcc([*words, "-L", str(link_folder(folder)), "-lcuda", "-o", str(program)], folder)
    if result.returncode:
        raise _explain(os.fsdecode(result.stdout))
    if not program.exists():
        raise InputError("with these options nvcc makes no program: leave out those that stop it early")
    check_program(program, is_ours=True)
    if key and key == _cache_key(words, files):
        disk_cache.store(key, program.read_bytes())
    return program


def is_program(path: Path) -> bool:
    if not (path.is_file() and path.suffix not in (".o", ".so")):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def check_program(program: Path, is_ours: bool = False) -> None:
    """Refuses one that would reach for a real GPU behind the runtime's back."""
    if not os.access(program, os.X_OK):
        raise InputError(f"{program} is not executable")
    needed = re.findall(r"(?m)^\s*(lib\S+)", toolchain.output_of("ldd", program.absolute()))
    calls = toolchain.output_of("nm", "--dynamic", "--undefined-only", program.absolute())
    if missing := set(re.findall(r" U (cu[A-Z]\w*)", calls)) - driver_library.SERVED.keys():
        raise UnsupportedError(f"{program.name}: {driver_library.lacking(min(missing))}")
    if call := re.search(rf" U ((?:{_GPU_LIBRARIES})\w*)", calls):
        raise UnsupportedError(f"{program.name} calls {call[1]}, whose library needs a real GPU. {_NO_LIBRARIES}")
    if other := next((name for name in needed if name.startswith("libcudart.") and name != toolchain.RUNTIME_NAME), ""):
        raise UnsupportedError(f"{program} needs {other}, and warpproof stands in for CUDA 13. {ADVICE}")
    if toolchain.RUNTIME_NAME not in needed and not is_ours:
        raise InputError(f"{program} has CUDA's runtime linked into it, or uses none. {ADVICE}")
