"""Loads, stores and asynchronous copies."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Indices, Word, contiguous
from ..errors import FaultKind
from ..execution.code.program import Scope, Semantics, Step, Strength
from ..execution.machine import Machine
from ..ptx.syntax import Negated, Operand, Register, Type
from .decoding.decoder import BIT_TYPES, INTEGER_TYPES, PRED, U32, Decoder, instruction

_MEMORY_TYPES = ("b8", "u8", "s8", *BIT_TYPES, *INTEGER_TYPES, "f32", "f64")
_EVICTION = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
_PREFETCH = ("L2::64B", "L2::128B", "L2::256B")
# These change how fast an access is, not what a program without races sees.
_HINTS = (
    ("mmio",),
    ("ca", "cg", "cs", "lu", "cv", "wb", "wt"),
    tuple(f"L1::{priority}" for priority in _EVICTION),
    tuple(f"L2::{priority}" for priority in _EVICTION),
    _PREFETCH,
)


_SUBSPACES = {"shared::cta": "shared", "shared::cluster": "shared", "param::entry": "param", "param::func": "param"}
_SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, "gpu": Scope.DEVICE, "sys": Scope.DEVICE}


def strong_semantics(d: Decoder, order: str | None, default_scope: str | None = None) -> Semantics:
    """For a memory order such as "acquire". The scope is required unless it has a default."""
    scope = _SCOPES[d.option(_SCOPES) or default_scope or d.choice(_SCOPES)]
    is_both = order in ("acq_rel", "sc")
    return Semantics(Strength.STRONG, scope, is_both or order == "acquire", is_both or order == "release")


def operands_without_policy(d: Decoder, *counts: int) -> tuple[Operand, ...]:
    """A cache policy, which is the last operand, changes only how fast an access is."""
    return d.operands(*(count + 1 for count in counts))[:-1] if d.flag("L2::cache_hint") else d.operands(*counts)


def state_space(d: Decoder, spaces: tuple[str, ...] = ("global", "shared", "local", "const", "param")) -> str:
    return (d.option(name for name in d.modifiers if _SUBSPACES.get(name, name) in spaces) or "generic").split("::")[0]


def _access(d: Decoder) -> tuple[str, Type, int, Semantics | None]:
    order = d.option(("weak", "volatile", "relaxed", "release" if d.name == "st" else "acquire")) or "weak"
    unscoped = {"weak": None, "volatile": Semantics(Strength.VOLATILE)}
    semantics = unscoped[order] if order in unscoped else strong_semantics(d, order)
    for hints in _HINTS:
        d.option(hints)
    space, count, type_ = state_space(d), int((d.option(("v2", "v4")) or "v1")[1]), d.type(_MEMORY_TYPES)
    if count * type_.bits > 128:
        d.refuse("it moves more than 16 bytes")
    return space, type_, count, semantics


def _spaces(semantics: Semantics | None) -> tuple[str, ...]:
    """Compilers do leave `.volatile` on accesses that may point into local memory."""
    return ("global", "shared") if semantics and semantics.strength is Strength.STRONG else ()


def _load_used_bytes(machine: Machine, space: str, addresses: Indices, bits: int, count: int, threads: Indices) -> Word:
    """The other bytes are not read, and may lie past the end of the buffer."""
    domain, size, mask = machine.domain, bits * count // 8, machine.instruction.used_bytes or 0
    if (misaligned := addresses % size).any():
        place = machine.memory.describe(space, addresses[misaligned.argmax()])
        detail = f"a {size}-byte access to {place} needs {size}-byte alignment"
        machine.report(FaultKind.MISALIGNED, detail, threads[misaligned.argmax()])
    pieces = [
        machine.memory.load(space, addresses + byte, 8, 1, threads)[:, 0]
        if (mask >> byte) & 1
        else domain.unwritten(8, 1)
        for byte in range(size)
    ]
    return domain.settle(domain.join(domain.stack(pieces).reshape(-1, count, bits // 8)))


@instruction("ld", "ldu")
def load(d: Decoder) -> Step:
    is_noncoherent = d.flag("nc") or d.name == "ldu"
    space, type_, count, semantics = _access(d)
    destination, address = operands_without_policy(d, 2)
    space, addresses = d.address(address, space, may_vary=d.name == "ld" and d.instruction.used_bytes is None)
    writers = [d.writer(member, type_, wider=True) for member in d.vector(destination, count)]

    def action(machine: Machine, threads: Indices) -> None:
        places = addresses(machine, threads)
        if d.name == "ldu":
            machine.uniformity.check(threads, places, "address")
        if d.instruction.used_bytes is None:
            words = machine.memory.load(space, places, type_.bits, count, threads)
        else:
            words = _load_used_bytes(machine, space, places, type_.bits, count, threads)
        for write, column in zip(writers, contiguous(words.T)):
            write(machine, threads, column)

    spaces = ("global",) if d.name == "ldu" else _spaces(semantics)
    step = Step(d.instruction, action=action, semantics=semantics, is_noncoherent=is_noncoherent, spaces=spaces)
    return replace(step, alignment=count * type_.bits // 8)


@instruction("st")
def store(d: Decoder) -> Step:
    space, type_, count, semantics = _access(d)
    address, source = operands_without_policy(d, 2)
    space, addresses = d.address(address, space, may_vary=True)
    readers = [d.reader(member, type_, wider=True) for member in d.vector(source, count)]

    def action(machine: Machine, threads: Indices) -> None:
        words = machine.domain.stack([read(machine, threads) for read in readers])
        machine.memory.store(space, addresses(machine, threads), words, threads)

    return Step(d.instruction, action=action, semantics=semantics, spaces=_spaces(semantics))


@instruction("cp.async.ca", "cp.async.cg")
def start_copy(d: Decoder) -> Step:
    d.require(80)
    d.choice(("shared", "shared::cta"))
    d.choice(["global"])
    d.option(_PREFETCH)
    destination, source, size_operand, *limit = operands_without_policy(d, 3, 4)
    (_, destinations), (_, sources) = d.address(destination, "shared"), d.address(source, "global")
    if (size := d.immediate(size_operand)) not in ((16,) if d.name.endswith("cg") else (4, 8, 16)):
        d.malformed(f"cannot copy {size} bytes")
    # The last operand is the number of bytes to read, or a predicate that says to read none.
    last = limit[0] if limit else size
    is_predicate = isinstance(last, Negated) or (isinstance(last, Register) and last.type is PRED)
    read_limit = d.reader(last, PRED if is_predicate else U32)

    def action(machine: Machine, threads: Indices) -> None:
        given = machine.known(read_limit(machine, threads), threads, "the size of the copy")
        sizes = np.where(given, 0, size) if is_predicate else given.astype(np.int64)
        if (sizes > size).any():
            machine.report(FaultKind.UNDEFINED, "cp.async reads more than it copies", threads[sizes.argmax()])
        targets, sizes = (np.broadcast_to(column, threads.shape) for column in (destinations(machine, threads), sizes))
        # A thread that reads nothing may hold any source address.
        origins = machine.read_where(sizes > 0, sources, threads)
        machine.async_copies.start(threads, targets, origins, sizes, size)

    return d.step(action)


@instruction("cp.async.commit_group")
def commit_copies(d: Decoder) -> Step:
    d.require(80)
    d.operands(0)
    return d.step(lambda machine, threads: machine.async_copies.commit(threads))


@instruction("cp.async.wait_group", "cp.async.wait_all")
def wait_for_copies(d: Decoder) -> Step:
    d.require(80)
    everything = d.name.endswith("all")
    operands = d.operands(0 if everything else 1)
    groups_left = 0 if everything else d.immediate(operands[0])

    def action(machine: Machine, threads: Indices) -> None:
        if everything:
            machine.async_copies.commit(threads)
        machine.async_copies.wait(threads, groups_left)

    return d.step(action)
