"""`atom` and `red`. Threads that update one word in one instruction do so in the order of their numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import Indices, Word, contiguous
from ..domains.words import PLAIN, Domain, Function, Words
from ..execution.code.program import Step
from ..execution.machine import Machine
from ..execution.memory.accesses import Chosen
from ..execution.memory.queues import Queues, replaced
from ..numerics.arithmetic import Extreme
from ..numerics.formats import F64
from ..ptx.syntax import Register, Sink, Type
from .decoding.decoder import Decoder, instruction
from .float_arithmetic import FLOATS, HALF_FLOATS, FloatType, float_add
from .transfer import operands_without_policy, state_space, strong_semantics

AtomicOperation = Callable[..., Word]
"""From a `Words`, the word in memory and the operands to the new word."""

_ORDERED_TYPES = ("u32", "s32", "u64", "s64")
_TYPES = {
    "add": ("u32", "s32", "u64", *FLOATS),
    "min": _ORDERED_TYPES + HALF_FLOATS,
    "max": _ORDERED_TYPES + HALF_FLOATS,
    "inc": ("u32",),
    "dec": ("u32",),
    "cas": ("b16", "b32", "b64"),
} | dict.fromkeys(("and", "or", "xor", "exch"), ("b32", "b64"))
_COMMUTATIVE = ("add", "min", "max", "and", "or", "xor")


def _integer_operation(name: str, signed: bool) -> AtomicOperation:
    return {
        "add": lambda w, a, b: w.add(a, b),
        "min": lambda w, a, b: w.minimum(a, b, signed),
        "max": lambda w, a, b: w.maximum(a, b, signed),
        "and": lambda w, a, b: w.and_(a, b),
        "or": lambda w, a, b: w.or_(a, b),
        "xor": lambda w, a, b: w.xor(a, b),
        "exch": lambda _w, _a, b: b,
        "inc": lambda w, a, b: w.select(w.less(a, b), w.add(a, 1), 0),
        "dec": lambda w, a, b: w.select(w.or_(w.equal(a, 0), w.less(b, a)), b, w.sub(a, 1)),
        "cas": lambda w, a, b, c: w.select(w.equal(a, b), c, a),
    }[name]


def _sum_in_global_memory(w: Words, type_name: str, a: Word, b: Word) -> Word:
    """As on an H100, whose cache has its own adder: it flushes f32 subnormals, and leaves an f64 NaN as it is."""
    total = float_add(w, type_name, a, b, flush=type_name == "f32")
    if type_name == "f64":
        for operand in (a, b):
            total = w.select(w.less(w.and_(operand, F64.sign - 1), F64.largest_code + 2), total, operand)
    return total


def atomic_operation(name: str, type_: Type, space: str) -> AtomicOperation:
    if type_.kind != "f":
        return _integer_operation(name, type_.signed)
    if name == "add" and space == "global":
        return lambda w, a, b: _sum_in_global_memory(w, type_.name, a, b)
    if name == "add":
        # An ordinary addition. Of two f64 NaNs it keeps its second operand, which is the one in memory.
        return lambda w, a, b: float_add(w, type_.name, b, a)
    kind = FloatType.named(type_.name)
    return lambda w, a, b: kind.apply(w, Function(name, kind.format.bits, Extreme(name, kind.format)), a, b)


def _in_turn(
    domain: Domain, w: Words, queues: Queues, operation: AtomicOperation, start: Word, *operands: Word
) -> Word:
    """The word that each item leaves."""
    left = start.copy()
    for turn, items in enumerate(queues.turns()):
        found = left[queues.ahead(items) if turn else items]
        left = replaced(domain, left, items, operation(w, found, *(operand[items] for operand in operands)))
    return left


def _swaps(queues: Queues, start: Word, expected: Word, desired: Word) -> Word:
    """The same for compare-and-swap on plain words, in as many rounds as one queue has swaps that change its word."""
    left, open_ = start.copy(), np.arange(len(start))
    while len(winners := open_[(left[open_] == expected[open_]) & (left[open_] != desired[open_])]):
        winner_of = np.full(len(start), len(start))
        np.minimum.at(winner_of, queues.last[winners], winners)
        winner = winner_of[queues.last[open_]]
        behind = open_ >= winner
        left[open_[behind]] = desired[winner[behind]]
        open_ = open_[open_ > winner]
    return left


def _take_count(d: Decoder, name: str, type_: Type, space: str) -> int:
    count = int((d.option(("v2", "v4", "v8")) or "v1")[1]) if type_.kind == "f" else 1
    if type_.name in HALF_FLOATS:
        d.choice(["noftz"])
    if count > 1 and (space == "shared" or type_.bits == 64 or count * type_.bits > 128):
        d.refuse("a vector must be at most 16 bytes of f32 or narrower floats, in global memory")
    if type_.kind == "f" and name != "add" and count == 1:
        d.refuse("only vectors of floats have an atomic minimum or maximum")
    if count > 1 or type_.name.startswith("bf16"):
        d.require(90)
    return count


@instruction("atom", "red")
def atomic(d: Decoder) -> Step:
    returns = d.name == "atom"
    order = d.option(("relaxed", "release", *(("acquire", "acq_rel") if returns else ())))
    name = d.choice(name for name in _TYPES if returns or name not in ("exch", "cas"))
    semantics = strong_semantics(d, order, "gpu")
    space = state_space(d, ("global", "shared"))
    type_ = d.type(_TYPES[name])
    count = _take_count(d, name, type_, space)
    source_count = 2 if name == "cas" else 1
    operands = operands_without_policy(d, source_count + (2 if returns else 1))
    destination, address, *sources = operands if returns else (Sink(), *operands)
    space, addresses = d.address(address, space, may_vary=True)
    writers = [] if isinstance(destination, Sink) else [d.writer(r, type_) for r in d.vector(destination, count)]
    readers = [[d.reader(member, type_) for member in d.vector(source, count)] for source in sources]
    commutes = name in _COMMUTATIVE and not (type_.kind == "f" and name == "add")

    def action(machine: Machine, threads: Indices) -> None:
        domain, shape = machine.domain, (len(threads), count)
        given = [np.broadcast_to(domain.stack([read(machine, threads) for read in row]), shape) for row in readers]

        def change(space: str, chosen: Chosen, spots: Indices, present: Word) -> tuple[Word, Word]:
            queues, start, values = Queues(spots.ravel()), present.ravel(), [v[chosen].ravel() for v in given]
            w, operation = machine.words_for(start, *values), atomic_operation(name, type_, space)
            if not queues.rank.any():
                return present, domain.settle(operation(w, start, *values)).reshape(spots.shape)
            if commutes or name == "exch":
                left = operation(w, start, queues.scan(domain, lambda a, b: operation(w, a, b), *values))
            elif name == "cas" and w is PLAIN:
                left = _swaps(queues, start, *values)
            else:
                left = _in_turn(domain, w, queues, operation, start, *values)
            later = np.flatnonzero(queues.rank)
            found = replaced(domain, start.copy(), later, left[queues.ahead(later)])
            return found.reshape(spots.shape), domain.settle(left[queues.last]).reshape(spots.shape)

        found = machine.memory.update(space, addresses(machine, threads), type_.bits, count, threads, change)
        for write, column in zip(writers, contiguous(found.T)):
            write(machine, threads, column)

    expected = tuple(source for source in sources[:-1] if isinstance(source, Register))
    semantics = replace(semantics, operation=f"{name}.{type_.name}", commutes=commutes, expected=expected)
    spaces = ("global",) if count > 1 else ("global", "shared")
    return Step(d.instruction, action=action, semantics=semantics, spaces=spaces)
