"""Refuses PTX that NVIDIA's assembler would not assemble for its target, or that a GPU would not load or launch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod

from ..architectures import ARCHITECTURES, WARP_SIZE, Architecture, Target, architecture_of
from ..errors import InputError, LimitError, UnsupportedError
from .features import VERSIONS, Needs, first_version, needs_of
from .names import readable_name
from .syntax import DeviceFunction, Kernel, Module, Special, Symbol, Variable, Version, leaves

_THREADS_PER_BLOCK = 1024
_CONSTANT_BYTES = 64 * 1024
_STATIC_SHARED_BYTES = 48 * 1024
"""A target with `a` may instead take all that a block can have."""
_PARAMETER_BYTES, _OLD_PARAMETER_BYTES = 32764, 4352
_LARGE_PARAMETERS = Needs((8, 1), 70)
_BLOCKS_PER_CLUSTER = 16
"""An H100's. Only 8 are portable."""
_CLUSTER_DIRECTIVES = Needs((7, 8), 90)

# The register file, as cuda_occupancy.h counts it for every architecture that is modelled.
_REGISTERS_PER_BLOCK = 64 * 1024
_REGISTER_GRANULE, _WARP_GRANULE = 8, 4
MAX_REGISTERS_PER_THREAD = 255


def _dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def _round_up(number: int, multiple: int) -> int:
    return number + -number % multiple


def packed_bytes(variables: Iterable[Variable]) -> int:
    end = 0
    for variable in variables:
        end = _round_up(end, variable.alignment) + variable.size
    return end


def check_module(module: Module, architecture: Architecture) -> None:
    """All of it counts, since a GPU loads a module whole."""
    _check_header(module, architecture)
    for body in (*module.functions.values(), *module.kernels.values()):
        for instruction in body.instructions:
            needs = needs_of(instruction, module.target)
            if not needs.are_met(module.version, module.target):
                registers = [o.name for o in instruction.operands if isinstance(o, Special) and o.name[0] == "%"]
                subject = " of ".join([instruction.mnemonic, *registers[:1]])
                _require(needs, f"{instruction.location}: {subject}", module, architecture)
    _check_constants(module)
    for kernel in module.kernels.values():
        _check_kernel(kernel, module, architecture)


def _check_header(module: Module, architecture: Architecture) -> None:
    version, target = module.version, module.target
    if version not in VERSIONS:
        raise UnsupportedError(
            f"{module.version_line}: .version {_dotted(version)} is not one that CUDA 13 assembles, "
            f"{_dotted(VERSIONS[0])} to {_dotted(VERSIONS[-1])}: write .version 9.0 if the PTX needs nothing newer"
        )
    if (first := first_version(target)) is None:
        raise UnsupportedError(f"{module.target_line}: there is no target {target.name}: write {architecture.name}")
    if version < first:
        raise InputError(
            f"{module.target_line}: .version {_dotted(version)} is too old for .target {target.name}: "
            f"write .version {_dotted(first)} or later"
        )
    if not target.runs_on(architecture.capability):
        way_out = f"pass --arch {target.name}" if architecture_of(target) else f"compile it for {architecture.name}"
        raise InputError(
            f"{module.target_line}: the PTX targets {target.name}, which {architecture.name} cannot run: {way_out}"
        )


def _require(needs: Needs, subject: str, module: Module, architecture: Architecture) -> None:
    if needs.variant == "a" and not needs.is_in(architecture.capability):
        raise UnsupportedError(
            f"{subject} needs sm_{needs.capability}a, but the architecture is {architecture.name}: "
            f'set arch = "sm_{needs.capability}a", or do without it'
        )
    if needs.capability > architecture.capability:
        able = next(name for name, each in ARCHITECTURES.items() if each.capability >= needs.capability)
        raise UnsupportedError(
            f"{subject} needs sm_{needs.capability} or later, but the architecture is {architecture.name}: "
            f'set arch = "{able}", or do without it'
        )
    if needs.capability > module.target.capability:
        version = max(needs.version, first_version(Target(needs.capability)) or needs.version)
        raise InputError(
            f"{subject} needs sm_{needs.capability} or later, but the PTX has .target {module.target.name}: "
            f"build it for sm_{needs.capability}, which takes .version {_dotted(version)} or later"
        )
    if needs.variant and not module.target.variant:
        raise InputError(f"{subject} is only in variants of {module.target.name}: build it for {module.target.name}a")
    if needs.version > module.version:
        raise InputError(
            f"{subject} needs PTX {_dotted(needs.version)} or later, but the PTX has .version "
            f"{_dotted(module.version)}: raise that"
        )


def _check_constants(module: Module) -> None:
    constants = [variable for variable in module.variables if variable.space == "const"]
    if (size := packed_bytes(constants)) > _CONSTANT_BYTES:
        largest = max(constants, key=lambda variable: variable.size)
        raise LimitError(
            f"{largest.location}: the module has {size:,} bytes of constants, and a GPU holds {_CONSTANT_BYTES:,}: "
            f"move some to global memory, such as {readable_name(largest.name)}"
        )


def static_shared(kernel: Kernel) -> list[Variable]:
    """Those that it or a function that it calls declares, used or not, and those of the module that they name."""
    bodies: list[Kernel | DeviceFunction] = [kernel]
    variables: dict[Variable, None] = {}
    for body in bodies:
        variables |= dict.fromkeys(body.variables)
        for operand in leaves(operand for instruction in body.instructions for operand in instruction.operands):
            if isinstance(operand, Symbol):
                variables[operand.variable] = None
            elif isinstance(operand, DeviceFunction) and operand not in bodies:
                bodies.append(operand)
    return [variable for variable in variables if variable.space == "shared"]


def _may_lack_shared_memory(variables: Iterable[Variable]) -> bool:
    """In some order of the variables, with the most padding between them."""
    return sum(v.size + v.alignment - 1 for v in variables if v.space == "shared") > _STATIC_SHARED_BYTES


def assembled_for(module: Module, architecture: Architecture) -> Target:
    """PTX for a plain target may be assembled for a variant, and then has that one's shared memory."""
    return Target(architecture.capability, module.target.variant or architecture.variant)


def _check_kernel(kernel: Kernel, module: Module, architecture: Architecture) -> None:
    subject, limits = f"{kernel.first_line}: kernel {readable_name(kernel.name)}", kernel.launch_limits
    if "maxntid" in limits and "reqntid" in limits:
        raise InputError(f"{subject} has both .maxntid and .reqntid: remove one")
    if "maxnctapersm" in limits:
        raise InputError(f"{subject} has .maxnctapersm, which PTX no longer has: write .minnctapersm")
    for name, values in limits.items():
        if 0 in values or len(values) > (3 if name in ("maxntid", "reqntid", "reqnctapercluster") else 1):
            raise InputError(f"{subject} cannot have .{name} {', '.join(map(str, values))}: correct it, or remove it")
        if "cluster" in name:
            _require(_CLUSTER_DIRECTIVES, f"{subject}, with .{name},", module, architecture)
    if (size := packed_bytes(kernel.parameters)) > _PARAMETER_BYTES:
        raise LimitError(f"{subject} has {size:,} bytes of parameters, of at most {_PARAMETER_BYTES:,}: pass a pointer")
    if size > _OLD_PARAMETER_BYTES:
        _require(_LARGE_PARAMETERS, f"{subject}, with {size:,} bytes of parameters,", module, architecture)
    if _may_lack_shared_memory(module.variables):
        # The padding depends on the order that the assembler picks, so only the assembler can count it.
        size = sum(variable.size for variable in static_shared(kernel))
        is_specific = assembled_for(module, architecture).variant == "a"
        most = architecture.shared_bytes_per_block if is_specific else _STATIC_SHARED_BYTES
        if size > most:
            raise LimitError(
                f"{subject} declares {size:,} bytes of shared memory, and {module.target.name} allows {most:,}: "
                "use an extern __shared__ array, and set shared_bytes, or build for a variant such as sm_90a"
            )


def registers_per_thread(block: Sequence[int]) -> int:
    """The most with which such a block fits."""
    warps = _round_up(_round_up(prod(block), WARP_SIZE) // WARP_SIZE, _WARP_GRANULE)
    return _REGISTERS_PER_BLOCK // (warps * WARP_SIZE) // _REGISTER_GRANULE * _REGISTER_GRANULE


def needs_machine_code(module: Module, blocks: Iterable[Sequence[int]]) -> bool:
    """Whether a launch may fail for a reason that shows only once registers and shared memory are allocated."""
    is_crowded = any(registers_per_thread(block) < MAX_REGISTERS_PER_THREAD for block in blocks)
    return is_crowded or _may_lack_shared_memory(module.variables)


def check_block(kernel: Kernel, block: Sequence[int], registers: int | None) -> None:
    """`registers` are those of one thread, if the assembler has counted them."""
    subject, threads = f"{kernel.first_line}: kernel {readable_name(kernel.name)}", prod(block)
    if threads > _THREADS_PER_BLOCK:
        raise InputError(f"{subject} cannot have a block of {list(block)}: the limit is {_THREADS_PER_BLOCK} threads")
    if (required := kernel.launch_limits.get("reqntid")) and (*required, 1, 1)[:3] != tuple(block):
        raise InputError(f"{subject} requires a block of {list(required)}, not {list(block)}: set block to that")
    if (most := kernel.launch_limits.get("maxntid")) and threads > prod(most):
        raise InputError(
            f"{subject} allows at most {prod(most)} threads in a block, not {threads}: "
            "use a smaller block, or raise its __launch_bounds__ (.maxntid)"
        )
    if registers is not None and registers > (room := registers_per_thread(block)):
        raise LimitError(
            f"{subject} uses {registers} registers in each thread, and a block of {threads} threads has room for "
            f"{room}: use a smaller block, or give it __launch_bounds__({threads}) (.maxntid)"
        )


def cluster_of(
    kernel: Kernel, grid: Sequence[int], given: tuple[int, int, int] | None, architecture: Architecture
) -> tuple[int, int, int] | None:
    """The one that a launch gives, or else the one that its kernel requires."""
    limits, cluster = kernel.launch_limits, given
    if given is None and "reqnctapercluster" not in limits and "explicitcluster" not in limits:
        return None
    subject = f"{kernel.first_line}: kernel {readable_name(kernel.name)}"
    if required := limits.get("reqnctapercluster"):
        x, y, z, *_ = *required, 1, 1
        if given not in (None, cluster := (x, y, z)):
            raise InputError(f"{subject} requires a cluster of {list(cluster)}: set cluster to that, or leave it out")
    if cluster is None:
        raise InputError(f"{subject} must be launched in clusters: set cluster")
    if architecture.capability < _CLUSTER_DIRECTIVES.capability:
        raise InputError(f"{subject} cannot have a cluster on {architecture.name}: that needs sm_90 or later")
    if prod(cluster) > (most := min(_BLOCKS_PER_CLUSTER, *limits.get("maxclusterrank", [_BLOCKS_PER_CLUSTER]))):
        raise InputError(f"{subject} cannot have a cluster of {list(cluster)}: the limit is {most} blocks")
    if any(blocks % size for blocks, size in zip(grid, cluster)):
        raise InputError(f"{subject} has a cluster of {list(cluster)}, which does not divide its grid of {list(grid)}")
    return cluster
