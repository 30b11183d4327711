"""A case's kernel as PTX: the one text that is emulated, proved and sent to the GPU."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

from ..model.architectures import ARCHITECTURES, SM_90, Architecture
from ..model.errors import InputError, MissingBackendError, suggestion
from ..model.execution.program import Program
from ..model.instructions import decode
from ..model.ptx import Kernel, Module, parse
from ..model.ptx.names import readable_name
from .case import Case
from .compilation import Compilation, CompileError, Request
from .declarations import Scalar
from .fields import is_float
from .files import MAX_TEXT_BYTES, check_size, read_text
from .launches import Call
from .nvcc import compile_program
from .nvrtc import compile_device_code


@dataclass(frozen=True)
class Provenance:
    """What a result is a result about."""

    kernel: str
    architecture: str
    compiler: str
    options: tuple[str, ...]
    code_sha256: str


@dataclass(frozen=True, eq=False)
class CompiledKernel:
    """One module, and its kernel for each of the case's launches. `kernel` and `program` are those of the first."""

    ptx: str
    module: Module
    kernels: tuple[Kernel, ...]
    architecture: Architecture
    provenance: Provenance

    @cached_property
    def programs(self) -> list[Program]:
        """Decoded on first use, since a GPU can run instructions that the emulator refuses."""
        decoded = {kernel: decode(kernel, self.architecture) for kernel in dict.fromkeys(self.kernels)}
        return [decoded[kernel] for kernel in self.kernels]

    @property
    def kernel(self) -> Kernel:
        return self.kernels[0]

    @property
    def program(self) -> Program:
        return self.programs[0]

    @property
    def caveats(self) -> tuple[str, ...]:
        """Why the emulator's bits may differ from a GPU's, over all the launches."""
        return tuple(dict.fromkeys(caveat for program in self.programs for caveat in program.caveats))


def compile_case(case: Case, architecture: Architecture = SM_90) -> CompiledKernel:
    compiled = compile_kernels(case, architecture)
    for call, kernel in zip(case.calls, compiled.kernels):
        _check_parameters(case, call, kernel)
    return compiled


def compile_kernels(case: Case, architecture: Architecture) -> CompiledKernel:
    """Whether the case's arguments fit them is not checked."""
    if case.is_amx:
        raise InputError(f"{case.label} is an AMX program, and this needs CUDA or PTX")
    calls, source = case.calls, case.sources[-1]
    # Reading each source gives a missing or binary file a better message than a compiler would.
    texts = [read_text(path) for path in case.sources]
    if source.suffix.lower() == ".ptx":
        if case.defines or case.include or case.compiler:
            raise InputError(f"{case.label}: compiler, defines and include have no effect on PTX; remove them")
        result, file = Compilation(texts[0], "supplied PTX", (), {}), source.name
    else:
        instances = [*dict.fromkeys(call.kernel for call in calls if call.kernel and "<" in call.kernel)]
        request = Request(case.sources, architecture, case.include, case.defines, instances)
        result, file = _compile(request, case.compiler), f"the PTX of {source.name}"
    check_size(file, len(result.ptx), MAX_TEXT_BYTES)
    module = parse(result.ptx, file)
    if module.capability > architecture.capability:
        target = f"sm_{module.capability}"
        way_out = f"pass --arch {target}" if target in ARCHITECTURES else f"compile it for {architecture.name}"
        raise InputError(f"{source} targets {target}, which {architecture.name} cannot run: {way_out}")
    kernels = tuple(_find_kernel(case, module, result.instances.get(call.kernel or "", call.kernel)) for call in calls)
    names = ", ".join(dict.fromkeys(readable_name(kernel.name) for kernel in kernels))
    digest = hashlib.sha256(result.ptx.encode()).hexdigest()
    provenance = Provenance(names, architecture.name, result.compiler, result.options, digest)
    return CompiledKernel(result.ptx, module, kernels, architecture, provenance)


def _compile(request: Request, compiler: str | None) -> Compilation:
    if compiler is not None:
        return compile_program(request) if compiler == "nvcc" else compile_device_code(request)
    try:
        return compile_device_code(request)
    except CompileError as error:
        first = error
    try:
        return compile_program(request)
    except MissingBackendError as missing:
        raise InputError(f"{first}\nNVRTC compiles device code only; {missing}") from None
    except CompileError as second:
        # Where NVRTC only lacked a host header, nvcc has got further.
        shown = [second] if first.lacks_header else [first] if first.place == second.place else [first, second]
        raise InputError("\n".join(map(str, shown))) from None


def _find_kernel(case: Case, module: Module, name: str | None) -> Kernel:
    if name in module.kernels:
        return module.kernels[name]
    readable = {symbol: readable_name(symbol) for symbol in module.kernels}
    matches = [symbol for symbol, full in readable.items() if name is None or f"::{full}".endswith(f"::{name}")]
    if len(matches) == 1:
        return module.kernels[matches[0]]
    source = case.sources[-1]
    if not module.kernels:
        raise InputError(f'{source} has no __global__ function. For a template, name an instance: kernel = "f<4>"')
    if matches:
        names = ", ".join(matches if name else [readable[symbol] for symbol in matches])
        raise InputError(f"{case.label}: {source.name} has several kernels: set kernel to one of {names}")
    hint = suggestion(str(name), list(readable.values()))
    raise InputError(f"{case.label}: {source.name} has no kernel named {name}: {hint}")


def _check_parameters(case: Case, call: Call, kernel: Kernel) -> None:
    name = readable_name(kernel.name)
    if len(call.passed) != len(kernel.parameters):
        raise InputError(
            f"{case.label}: the case passes {len(call.passed)} arguments, but kernel {name} takes "
            f"{len(kernel.parameters)} parameters. Give one [[arg]] for each, in order, or list them in args."
        )
    for number, (passed, parameter) in enumerate(zip(call.passed, kernel.parameters), 1):
        wants_float, declaration = parameter.type.kind == "f", passed.members[0].declaration
        if passed.is_struct:
            kind_differs = False
            given, way_out = f"a struct of {passed.size} bytes", "List all of its fields"
        elif isinstance(declaration, Scalar):
            # A .b type says nothing of what the bits mean.
            kind_differs = parameter.type.kind != "b" and wants_float != is_float(declaration.dtype)
            given = f"a scalar {declaration.dtype.name}"
            way_out = "Change its dtype, give a shape if it is a pointer, list a struct's fields in args"
        else:
            kind_differs = wants_float
            given, way_out = "a buffer", "Give it a value in place of a shape, list a struct's fields in args"
        if kind_differs or parameter.size != passed.size:
            raise InputError(
                f"{case.label}: argument {number}, {passed.text}, is {given}, but parameter {number} of kernel "
                f"{name} is {parameter.size} bytes of .{parameter.type.name}. {way_out}, or check the order."
            )
