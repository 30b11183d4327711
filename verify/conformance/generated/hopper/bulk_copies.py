"""Trials of the copies that need no tensor map: `cp.async.bulk`, its reductions, `st.async` and `red.async`."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .....backends.cases.declarations import InPlace
from .....model.architectures import WARP_SIZE
from .....model.arrays import UNSIGNED, Word
from .....model.layouts.shared_tiles import PIECE_BYTES
from .. import values
from ..trial import Trial, generator_for, vector
from . import tiles
from .clusters import Route, copy_trial

COMPLETION = "mbarrier::complete_tx::bytes"
_ORDERED = "u32 s32 u64 s64 f16 bf16"
_INTO_SHARED = {"add": "u32 s32 u64", "min": "u32 s32", "max": "u32 s32", "inc": "u32", "dec": "u32"}
_INTO_SHARED |= dict.fromkeys(("and", "or", "xor"), "b32")
_INTO_GLOBAL = _INTO_SHARED | {"add": "u32 s32 u64 f16 bf16 f32 f64", "min": _ORDERED, "max": _ORDERED}
_INTO_GLOBAL |= dict.fromkeys(("and", "or", "xor"), "b32 b64")


class BulkForm(NamedTuple):
    kind: str
    operation: str = ""
    """That of a reduction, or the vector of `st.async`."""
    type: str = ""

    @property
    def name(self) -> str:
        return ".".join(filter(None, self))


def _reductions(kind: str, types: dict[str, str]) -> list[BulkForm]:
    return [BulkForm(kind, operation, type_) for operation, names in types.items() for type_ in names.split()]


BULK_FORMS = [
    *map(BulkForm, ("bulk.load", "bulk.multicast", "bulk.store", "bulk.send")),
    *_reductions("bulk.store", _INTO_GLOBAL),
    *_reductions("bulk.send", _INTO_SHARED),
    *_reductions("st.async", {"": "b32 b64", "v2": "b32 b64", "v4": "b32"}),
    *_reductions("red.async", _INTO_SHARED),
]
""""Send" is from one block's shared memory to another's."""


def reduction_operands(rng: Generator, type_: str, size: int) -> Word:
    """[2, byte]: what is there and what comes. Elements at the same place are often chosen to interact."""
    bits = 32 if type_ == "tf32" else int(type_.lstrip("bfsu"))
    if type_ in values.FLOATS:
        words = values.scalar_floats(rng, type_, 8 * size // bits)[:2]
    else:
        words = values.integers(rng, bits, (2, 8 * size // bits))
        words[1, ::4] = words[0, ::4] + rng.integers(-1, 2, words[0, ::4].shape).astype(np.uint64)
    return words.astype(UNSIGNED[bits], "C").view(np.uint8)


def _from_registers(form: BulkForm, source: int, target: int) -> tuple[list[str], int]:
    """Each lane sends its own part. Also gives the bytes of all."""
    bits, count = int(form.type[1:]), int(form.operation[1]) if form.operation in ("v2", "v4") else 1
    value, size = vector("value", count) if count > 1 else "%value0", count * bits // 8
    order = ".relaxed.cluster" if form.kind == "red.async" else ""
    suffix = form.name.removeprefix(form.kind)
    return [
        f".reg .b{bits} %value<{count}>",
        f"mad.lo.u32 %slot, %lane, {size}, %tile",
        f"ld.shared{f'.v{count}' if count > 1 else ''}.b{bits} {value}, [%slot+{source}]",
        f"mad.lo.u32 %other, %lane, {size}, %other",
        f"{form.kind}{order}.shared::cluster.{COMPLETION}{suffix} [%other+{target}], {value}, [%signal]",
    ], WARP_SIZE * size


def bulk_trial(name: str, form: BulkForm, seed: int) -> Trial:
    """It copies from `source` in one buffer or tile to `target` in another."""
    rng = generator_for(seed, name)
    size = PIECE_BYTES * int(rng.integers(WARP_SIZE, 2 * WARP_SIZE) if form.type else rng.integers(1, 200))
    source, target = (PIECE_BYTES * rng.integers(0, 8, 2)).tolist()
    room = size + 8 * PIECE_BYTES
    before, given = tiles.filler(seed, 2 * room).reshape(2, room)
    if form.type and form.kind != "st.async":
        before[target : target + size], given[source : source + size] = reduction_operands(rng, form.type, size)
    family = "cp.reduce.async.bulk" if form.type else "cp.async.bulk"
    suffix = form.name.removeprefix(form.kind).replace("add.f16", "add.noftz.f16").replace("add.bf16", "add.noftz.bf16")
    about = f"{form.name} from byte {source} to byte {target}"
    if form.kind == "bulk.store":
        store = (
            f"@%leads {family}.global.shared::cta.bulk_group{suffix} [%t_pointer+{target}], [%tile+{source}], {size}"
        )
        trial = copy_trial(name, about, Route(), given[None], [store], 0)
        return replace(trial, inputs=trial.inputs | {"t": before}, outputs=(InPlace("t", "uint8", (room,)),))
    if form.kind in ("bulk.load", "bulk.multicast"):
        route = Route() if form.kind == "bulk.load" else Route.multicast(rng)
        load = (
            f"@%leads {family}.{load_spaces(rng, route)} [%tile+{target}], [%t_pointer+{source}], {size}, [%mbarrier]"
        )
        trial = copy_trial(name, about, route, np.tile(before, (route.blocks, 1)), [load + load_mask(route)], size)
        return replace(trial, inputs=trial.inputs | {"t": given})
    route = Route.to_another(rng)
    memory = np.tile(before, (route.blocks, 1))
    memory[route.sender] = given
    lines = [".reg .b32 %other, %signal", f"mapa.shared::cluster.u32 %other, %tile, {route.receiver}"]
    lines += [f"mapa.shared::cluster.u32 %signal, %mbarrier, {route.receiver}"]
    if form.kind == "bulk.send":
        operands = f"[%other+{target}], [%tile+{source}], {size}, [%signal]"
        sending = [f"@%leads {family}.shared::cluster.shared::cta.{COMPLETION}{suffix} {operands}"]
    else:
        sending, size = _from_registers(form, source, target)
    return copy_trial(name, about, route, memory, lines + sending, size)


def load_spaces(rng: Generator, route: Route) -> str:
    if route.blocks > 1:
        return f"shared::cluster.global.{COMPLETION}.multicast::cluster"
    return f"shared::{rng.choice(['cta', 'cluster'])}.global.{COMPLETION}"


def load_mask(route: Route) -> str:
    return f", {route.receivers}" if route.blocks > 1 else ""
