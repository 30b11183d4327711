"""A case's kernel as PTX: the one text that is emulated, proved and sent to the GPU."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

from ..model.architectures import SM_90, Architecture
from ..model.errors import InputError
from ..model.execution.program import Program
from ..model.instructions import decode
from ..model.ptx import Kernel, Module, parse
from ..model.ptx.names import readable_name
from .case import Case, Scalar, is_float
from .claims import suggestion
from .files import read_text
from .nvrtc import compile_cuda


@dataclass(frozen=True)
class Provenance:
    """What a result is a result about."""

    kernel: str
    architecture: str
    compiler: str
    options: tuple[str, ...]
    ptx_sha256: str


@dataclass(frozen=True, eq=False)
class CompiledKernel:
    ptx: str
    kernel: Kernel
    architecture: Architecture
    provenance: Provenance

    @cached_property
    def program(self) -> Program:
        """Decoded on first use, since a GPU can run instructions that the emulator refuses."""
        return decode(self.kernel, self.architecture)


def compile_case(case: Case, architecture: Architecture = SM_90) -> CompiledKernel:
    name = case.kernel
    if case.source.suffix.lower() == ".ptx":
        if case.defines or case.include:
            raise InputError(f"{case.label}: defines and include have no effect on PTX; remove them")
        ptx, compiler, options, file = read_text(case.source), "supplied PTX", (), case.source.name
    else:
        instance = name if name and "<" in name else None
        result = compile_cuda(case.source, architecture, case.include, case.defines, instance)
        ptx, compiler, options, file = result.ptx, result.compiler, result.options, f"the PTX of {case.source.name}"
        name = result.instance or name
    module = parse(ptx, file)
    if module.capability > architecture.capability:
        target = f"sm_{module.capability}"
        raise InputError(f"{case.source} targets {target}, which {architecture.name} cannot run: pass --arch {target}")
    kernel = _find_kernel(case, module, name)
    _check_parameters(case, kernel)
    digest = hashlib.sha256(ptx.encode()).hexdigest()
    provenance = Provenance(readable_name(kernel.name), architecture.name, compiler, options, digest)
    return CompiledKernel(ptx, kernel, architecture, provenance)


def _find_kernel(case: Case, module: Module, name: str | None) -> Kernel:
    if name in module.kernels:
        return module.kernels[name]
    readable = {symbol: readable_name(symbol) for symbol in module.kernels}
    matches = [symbol for symbol, full in readable.items() if name is None or f"::{full}".endswith(f"::{name}")]
    if len(matches) == 1:
        return module.kernels[matches[0]]
    if not module.kernels:
        raise InputError(f'{case.source} has no __global__ function. For a template, name an instance: kernel = "f<4>"')
    if matches:
        names = matches if name else [readable[symbol] for symbol in matches]
        raise InputError(
            f"{case.label}: {case.source.name} has several kernels: set kernel to one of {', '.join(names)}"
        )
    hint = suggestion(str(name), list(readable.values()))
    raise InputError(f"{case.label}: {case.source.name} has no kernel named {name}: {hint}")


def _check_parameters(case: Case, kernel: Kernel) -> None:
    name = readable_name(kernel.name)
    if len(case.arguments) != len(kernel.parameters):
        raise InputError(
            f"{case.label}: the case has {len(case.arguments)} [[arg]] entries, but kernel {name} in "
            f"{case.source.name} takes {len(kernel.parameters)} parameters. Give one [[arg]] for each, in order."
        )
    for number, (argument, parameter) in enumerate(zip(case.arguments, kernel.parameters), 1):
        wants_float = parameter.type.kind == "f"
        if isinstance(argument, Scalar):
            # A .b type says nothing of what the bits mean.
            kind_differs = parameter.type.kind != "b" and wants_float != is_float(argument.dtype)
            agrees = parameter.size == argument.dtype.itemsize and not kind_differs
            given, way_out = f"a scalar {argument.dtype.name}", "Change its dtype, or give a shape if it is a pointer"
        else:
            agrees = parameter.size == 8 and not wants_float
            given, way_out = "a buffer", "Give it a value in place of a shape"
        if not agrees:
            raise InputError(
                f"{case.label}: argument {number}, {argument.name}, is {given}, but parameter {number} of kernel "
                f"{name} is {parameter.size} bytes of .{parameter.type.name}. {way_out}, or check the order."
            )
