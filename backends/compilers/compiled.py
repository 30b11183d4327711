"""A case's kernel as PTX: the one text that is emulated, proved and sent to the GPU."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...model.architectures import Architecture, Target
from ...model.errors import InputError, UnsupportedError, suggestion
from ...model.execution.code.program import Program
from ...model.execution.memory.addresses import LASTING_SPACES
from ...model.execution.memory.variables import find_variable
from ...model.instructions import decode
from ...model.ptx import Kernel, Module, parse
from ...model.ptx.limits import assembled_for, check_block, check_module, needs_machine_code
from ...model.ptx.names import readable_name
from ...model.ptx.syntax import SourceLine, Variable
from ..cases.case import Case
from ..cases.fields import is_float
from ..cases.parts.build import Build
from ..cases.parts.plan import Call, LaunchPlan, PlannedScalar
from ..files import MAX_TEXT_BYTES, check_size, read_text
from .building import compile_cuda, make_request
from .initialisers import restore_initialisers
from .linking import link
from .nvidia import ptxas
from .nvidia.compilation import Compilation
from .overloads import best_fits, has_name, signature_of, split_signature

_PTX_WANTED: ContextVar[list[Callable[[str], object]]] = ContextVar("who waits for PTX")


@dataclass(frozen=True)
class Provenance:
    """What a result is a result about."""

    kernel: str
    architecture: str
    compiler: str
    options: tuple[str, ...]
    code_sha256: str
    assembler: str | None = None
    """The assembler that accepted the PTX. None if only warpproof's own tables checked it, and for AMX."""


@dataclass(frozen=True, eq=False)
class CompiledKernel:
    """One module, and its kernel for each of the case's launches. `kernel` and `program` are those of the first."""

    ptx: str
    module: Module
    kernels: tuple[Kernel, ...]
    architecture: Architecture
    provenance: Provenance
    assembler_options: tuple[str, ...] = ()
    """What the user's flags ask of ptxas."""

    @cached_property
    def programs(self) -> tuple[Program, ...]:
        """Decoded on first use, since a GPU can run instructions that the emulator refuses."""
        decoded = {kernel: decode(kernel, self.architecture) for kernel in dict.fromkeys(self.kernels)}
        return tuple(decoded[kernel] for kernel in self.kernels)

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


@contextmanager
def handing_over_ptx(receiver: Callable[[str], object]) -> Iterator[None]:
    """It gets the first PTX that is built within, which for a case is its own, before anything can refuse that."""
    token = _PTX_WANTED.set([receiver])
    try:
        yield
    finally:
        _PTX_WANTED.reset(token)


def compile_case(case: Case, architecture: Architecture | None = None) -> CompiledKernel:
    """For the case's own architecture, unless another is given."""
    build, plan = case.build, case.plan
    compiled = compile_build(build, plan.calls, architecture or build.architecture())
    _check_calls(build, plan.calls, compiled)
    if not case.is_reference:
        # Each variable that the case fills must be the kernel's, or its reference's.
        missing = _missing_variables(plan.variables, compiled)
        if missing and (reference := case.claim.reference):
            plain = compile_build(reference.build, reference.plan.calls, compiled.architecture)
            missing = _missing_variables(missing, plain)
        _check_variables(build, missing, compiled)
    return _assembled(compiled, plan.calls)


def load_ptx(ptx: str, name: str, plan: LaunchPlan, architecture: Architecture) -> CompiledKernel:
    """For ready PTX that no case names, with the checks of `compile_case`. Messages call it `name`."""
    build = Build((Path(name),))
    compiled = _parsed(build, _supplied(ptx), name, plan.calls, architecture)
    _check_calls(build, plan.calls, compiled)
    _check_variables(build, plan.variables, compiled)
    return _assembled(compiled, plan.calls)


def compile_build(build: Build, calls: Sequence[Call], architecture: Architecture) -> CompiledKernel:
    """The calls name the kernels, and choose among overloads. Whether they fit is not checked, nor is ptxas asked."""
    if build.is_amx:
        raise InputError(f"{build.label} is an AMX program, and this needs CUDA or PTX")
    # Reading each source gives a missing or binary file a better message than a compiler would.
    texts, name = [read_text(path) for path in build.sources], build.sources[-1].name
    if build.is_ptx:
        if build.defines or build.include or build.compiler or build.flags:
            raise InputError(f"{build.label}: compiler, flags, defines and include have no effect on PTX; remove them")
        ptx = link([path.name for path in build.sources], texts) if len(texts) > 1 else texts[0]
        return _parsed(build, _supplied(ptx), name, calls, architecture)
    request = make_request(build, calls, architecture)
    compiled = _parsed(build, compile_cuda(build, calls, request), f"the PTX of {name}", calls, architecture)
    restore_initialisers(build, compiled.module)
    return replace(compiled, assembler_options=tuple(request.flags.for_assembler))


def _supplied(ptx: str) -> Compilation:
    return Compilation(ptx, "supplied PTX", (), {})


def _parsed(
    build: Build, result: Compilation, file: str, calls: Sequence[Call], architecture: Architecture
) -> CompiledKernel:
    """`file` is what a message calls the PTX."""
    if waiting := _PTX_WANTED.get([]):
        waiting.pop()(result.ptx)
    check_size(file, len(result.ptx), MAX_TEXT_BYTES)
    module = parse(result.ptx, file)
    check_module(module, architecture)
    kernels = tuple(_find_kernel(build, module, call, result.instances.get(call.kernel or "")) for call in calls)
    names = ", ".join(dict.fromkeys(_shown_name(kernel, module) for kernel in kernels))
    digest = hashlib.sha256(result.ptx.encode()).hexdigest()
    provenance = Provenance(names, architecture.name, result.compiler, result.options, digest)
    return CompiledKernel(result.ptx, module, kernels, architecture, provenance)


def _check_calls(build: Build, calls: Sequence[Call], compiled: CompiledKernel) -> None:
    for call, kernel in zip(calls, compiled.kernels):
        _check_parameters(build, call, kernel)
        check_block(kernel, call.block, None)


def _lasting_variables(compiled: CompiledKernel) -> list[Variable]:
    return [variable for variable in compiled.module.variables if variable.space in LASTING_SPACES]


def _missing_variables(names: Sequence[str], compiled: CompiledKernel) -> list[str]:
    return [name for name in names if find_variable(_lasting_variables(compiled), name) is None]


def _check_variables(build: Build, names: Sequence[str], compiled: CompiledKernel) -> None:
    if missing := _missing_variables(names, compiled):
        hint = suggestion(missing[0], [readable_name(variable.name) for variable in _lasting_variables(compiled)])
        raise InputError(f"{build.label}: {build.sources[-1].name} has no variable named {missing[0]}: {hint}")


def _assembled(compiled: CompiledKernel, calls: Sequence[Call]) -> CompiledKernel:
    """Checked by NVIDIA's assembler, where that is installed."""
    if (assembler := ptxas.assembler_name()) is None:
        return compiled
    registers = _assemble(compiled, calls).registers
    for call, kernel in zip(calls, compiled.kernels):
        check_block(kernel, call.block, registers.get(kernel.name))
    return replace(compiled, provenance=replace(compiled.provenance, assembler=assembler))


def _find_kernel(build: Build, module: Module, call: Call, instance: str | None) -> Kernel:
    name, source = instance or call.kernel, build.sources[-1]
    if name in module.kernels:
        return module.kernels[name]
    if not module.kernels:
        raise InputError(f'{source} has no __global__ function. For a template, name an instance: kernel = "f<4>"')
    if name is None:
        matches = list(module.kernels)
    elif "<" in name or "(" in name:
        # No compiler can be asked about supplied PTX, so the name must be spelt as it is listed.
        spellings = {symbol: signature_of(symbol).replace(" ", "") for symbol in module.kernels}
        matches = [s for s, text in spellings.items() if name.replace(" ", "") in (text, split_signature(text)[0])]
    else:
        matches = [symbol for symbol in module.kernels if has_name(symbol, name)]
    if len(matches) > 1 and len(set(map(readable_name, matches))) == 1:
        lists = {symbol: split_signature(signature_of(symbol))[1] or "" for symbol in matches}
        matches = best_fits(call, lists) or matches
    if len(matches) == 1:
        return module.kernels[matches[0]]
    shown = [_shown_name(module.kernels[symbol], module) for symbol in matches or module.kernels]
    if matches:
        names = ("; " if any("(" in text for text in shown) else ", ").join(shown)
        raise InputError(f"{build.label}: {source.name} has several kernels: set kernel to one of {names}")
    raise InputError(f"{build.label}: {source.name} has no kernel named {name}: {suggestion(str(name), shown)}")


def _shown_name(kernel: Kernel, module: Module) -> str:
    """With its parameters, if another kernel has its name."""
    name = readable_name(kernel.name)
    is_shared = any(readable_name(symbol) == name for symbol in module.kernels if symbol != kernel.name)
    return signature_of(kernel.name) if is_shared else name


def _assemble(compiled: CompiledKernel, calls: Sequence[Call]) -> ptxas.Assembly:
    """Making machine code takes several times as long as checking, so it is done only where it can tell more."""
    module, options = compiled.module, compiled.assembler_options
    target = assembled_for(module, compiled.architecture)
    try:
        if options or needs_machine_code(module, [call.block for call in calls]):
            names = tuple(dict.fromkeys(kernel.name for kernel in compiled.kernels))
            return ptxas.assemble(compiled.ptx, target, names, options)
        return ptxas.check(compiled.ptx, target)
    except ptxas.AssemblyError as error:
        refusal = _describe_refusal(compiled, error, target)
    # What the decoder has to say is plainer, and is the same where the assembler is not installed.
    try:
        _ = compiled.programs
    except UnsupportedError as unmodelled:
        raise UnsupportedError(f"{unmodelled}\n{refusal}") from None
    raise InputError(refusal)


def _describe_refusal(compiled: CompiledKernel, error: ptxas.AssemblyError, target: Target) -> str:
    module = compiled.module
    bodies = (*module.kernels.values(), *module.functions.values())
    places = (i.location for body in bodies for i in body.instructions if i.location.ptx.line == error.line)
    place = next(places, SourceLine(module.target_line.file, error.line) if error.line else compiled.kernel.first_line)
    way_out = "Correct the PTX"
    if "target" in error.cause:
        way_out = "Build it for an architecture that has it; some have it only in their variant, such as sm_90a"
    elif error.line is None:
        way_out = "Correct the kernel, or its flags"
    return f"{place}: NVIDIA's assembler refuses this for {target.name}: {error.cause}. {way_out}"


def _check_parameters(build: Build, call: Call, kernel: Kernel) -> None:
    name = readable_name(kernel.name)
    if len(call.passed) != len(kernel.parameters):
        raise InputError(
            f"{build.label}: the case passes {len(call.passed)} arguments, but kernel {name} takes "
            f"{len(kernel.parameters)} parameters. Give one [[arg]] for each, in order, or list them in args."
        )
    for number, (passed, parameter) in enumerate(zip(call.passed, kernel.parameters), 1):
        wants_float, argument = parameter.type.kind == "f", passed.members[0].argument
        if passed.is_struct:
            kind_differs = False
            given, way_out = f"a struct of {passed.size} bytes", "List all of its fields"
        elif passed.members[0].tensor_map:
            kind_differs = False
            given, way_out = "a tensor map", "Take it as a `const __grid_constant__ CUtensorMap`"
        elif isinstance(argument, PlannedScalar):
            # A .b type says nothing of what the bits mean.
            kind_differs = parameter.type.kind != "b" and wants_float != is_float(argument.dtype)
            given = f"a scalar {argument.dtype.name}"
            way_out = "Change its dtype, give a shape if it is a pointer, list a struct's fields in args"
        else:
            kind_differs = wants_float
            given, way_out = "a buffer", "Give it a value in place of a shape, list a struct's fields in args"
        if kind_differs or parameter.size != passed.size:
            raise InputError(
                f"{build.label}: argument {number}, {passed.text}, is {given}, but parameter {number} of kernel "
                f"{name} is {parameter.size} bytes of .{parameter.type.name}. {way_out}, or check the order."
            )
