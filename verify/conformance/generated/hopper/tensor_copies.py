"""Trials of copies by a tensor map. Dimensions are in the driver's order, so the first is the contiguous one."""

from __future__ import annotations

from dataclasses import replace
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .....backends.cases import tensor_maps as declared
from .....backends.cases.declarations import InPlace, Scratch
from .....model.arrays import Word
from .....model.layouts.shared_tiles import PIECE_BYTES, SWIZZLES
from .....model.layouts.tensor_maps import ELEMENT_BYTES, MAP_BYTES, MAX_RANK, TILE_ALIGNMENT, TensorMap
from ..trial import Trial, generator_for
from . import tiles
from .bulk_copies import load_mask, load_spaces, reduction_operands
from .clusters import Route, copy_trial

_ORDERED = "u32 s32 u64 s64 f16 bf16"
_REDUCTIONS = {"add": "u32 s32 u64 f16 bf16 f32 f32.ftz f64 tf32 tf32.ftz", "min": _ORDERED, "max": _ORDERED}
_REDUCTIONS |= dict.fromkeys(("inc", "dec"), "u32") | dict.fromkeys(("and", "or", "xor"), "u32 s32 u64")
_FLOATS = [element for element in ELEMENT_BYTES if "f" in element]
_RATES = {
    "edges": 0.7, "ragged": 0.3, "swizzle": 0.6, "short-rows": 0.2, "steps": 0.25, "inner-steps": 0.1, "nan": 0.4,
    "offsets": 0.7, "multicast": 0.3, "device-map": 0.3,
}  # fmt: skip
"""The traits of a copy, and how many random ones have each."""


class TensorForm(NamedTuple):
    operation: str
    """"load", "store", or that of a reduction."""
    element: str
    rank: int
    traits: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "-".join((f"tensor.{self.operation}.{self.rank}d.{self.element}", *self.traits))


_EVERY_REDUCTION = [(operation, element) for operation, names in _REDUCTIONS.items() for element in names.split()]
_SINGLE_TRAITS = ("ragged", "short-rows", "steps", "inner-steps", "device-map")
TENSOR_FORMS = [
    *(TensorForm(operation, element, 2) for operation, element in _EVERY_REDUCTION),
    *(TensorForm("load", element, 2, ("edges", "nan")) for element in _FLOATS),
    TensorForm("load", "u16", 2, ("multicast",)),
    TensorForm("add", "u32", 2, ("ragged",)),
    *(
        form
        for operation in ("load", "store")
        for form in (
            *(TensorForm(operation, element, 2) for element in _FLOATS),
            *(TensorForm(operation, "u8", rank, ("edges", "swizzle", "offsets")) for rank in range(1, MAX_RANK + 1)),
            *(TensorForm(operation, "u16", 2, (trait,)) for trait in _SINGLE_TRAITS),
        )
    ),
]
"""Each tries one thing, so that a failure points to it."""


def random_form(rng: Generator) -> TensorForm:
    operation, element = str(rng.choice(["load", "load", "store", "reduce"])), str(rng.choice(list(ELEMENT_BYTES)))
    if operation == "reduce":
        operation, element = _EVERY_REDUCTION[rng.integers(len(_EVERY_REDUCTION))]
    barred = {"nan": element not in _FLOATS, "multicast": operation != "load"}
    traits = tuple(trait for trait, rate in _RATES.items() if rng.random() < rate and not barred.get(trait))
    return TensorForm(operation, element, int(rng.integers(1, MAX_RANK + 1)), traits)


def _geometry(rng: Generator, form: TensorForm) -> tuple[TensorMap, list[int]]:
    """A map and the corner of a box. Without traits, the box is the whole tensor, and lies as that does."""
    traits, size, outer = form.traits, ELEMENT_BYTES[form.element], form.rank - 1
    per_piece, swizzle, pieces = PIECE_BYTES // size, 0, int(rng.integers(1, 9)) if traits else 8
    if "short-rows" in traits:
        pieces = int(rng.integers(1, (swizzle := int(rng.choice(SWIZZLES[1:]))) // PIECE_BYTES))
    elif "swizzle" in traits:
        pieces = (swizzle := int(rng.choice(SWIZZLES[1:]))) // PIECE_BYTES
    longest = (0, 12, 5, 3, 2)[outer]
    box = [
        pieces * per_piece,
        *(int(rng.integers(longest // 2 if outer == 1 else 1, longest + 1)) for _ in range(outer)),
    ]
    steps = [int(rng.integers(2, 5)) if "inner-steps" in traits else 1]
    steps += [int(rng.integers(1 + (outer == 1), 4)) if "steps" in traits else 1 for _ in range(outer)]
    shape, corner = [], []
    for extent, unit in zip(box, [per_piece] + [1] * outer):
        units, start, end = extent // unit, 0, 0
        if "edges" in traits:
            start, end = rng.integers(-(units // 2), 3, 2).tolist()
            start = start if form.operation == "load" else max(start, 0)
        shape.append(unit * max(1, start + units + end))
        corner.append(unit * start)
    if "ragged" in traits:
        shape[0] -= int(rng.integers(1, per_piece))
    strides, stride = [], PIECE_BYTES * ceil(shape[0] / per_piece)
    for extent in shape[1:]:
        strides.append(stride + PIECE_BYTES * int(rng.integers(0, 3)) * ("offsets" in traits))
        stride = strides[-1] * extent
    tensor = TensorMap(form.element, tuple(shape), tuple(strides), tuple(box), tuple(steps), swizzle, "nan" in traits)
    return tensor, corner


def _make_map(tensor: TensorMap, offset: int) -> list[str]:
    """As Triton does: in shared memory, from zeros, and then published in global memory."""
    fields: list[tuple[str, int | None, int]] = [
        ("rank", None, len(tensor.shape) - 1),
        *(("box_dim", *each) for each in enumerate(tensor.box)),
        *(("global_dim", *each) for each in enumerate(tensor.shape)),
        *(("global_stride", *each) for each in enumerate(tensor.strides)),
        *(("element_stride", *each) for each in enumerate(tensor.steps)),
        ("elemtype", None, list(ELEMENT_BYTES).index(tensor.element)),
        ("interleave_layout", None, 0),
        ("swizzle_mode", None, SWIZZLES.index(tensor.swizzle)),
        ("fill_mode", None, int(tensor.fills_nan)),
    ]
    # nvJitLink 13.0 puts the tile right behind it, whatever alignment the tile asks for.
    lines = [f".shared .align {MAP_BYTES} .b8 draft[{tiles.ALIGNMENT}]", "mov.u32 %slot, draft"]
    lines += ["mad.lo.u32 %slot, %lane, 4, %slot", "st.shared.u32 [%slot], 0", "bar.warp.sync -1"]
    lines += [f"add.u64 %place, %t_pointer, {offset}"]
    lines += ["@%leads tensormap.replace.tile.global_address.shared::cta.b1024.b64 [draft], %place"]
    for field, ordinal, value in fields:
        bits, operands = 64 if field == "global_stride" else 32, value if ordinal is None else f"{ordinal}, {value}"
        lines += [f"@%leads tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [draft], {operands}"]
    publish = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
    lines += ["bar.warp.sync -1", f"{publish} [%map_pointer], [draft], {MAP_BYTES}"]
    lines += ["cvta.global.u64 %map_pointer, %map_pointer"]
    return [*lines, f"fence.proxy.tensormap::generic.acquire.gpu [%map_pointer], {MAP_BYTES}"]


def _declared(tensor: TensorMap, offset: int) -> declared.TensorMap:
    strides = [stride // tensor.element_bytes for stride in tensor.strides[::-1]]
    return declared.TensorMap(
        "map",
        "t",
        tensor.box[::-1],
        tensor.swizzle,
        tensor.shape[::-1],
        [*strides, 1],
        offset // tensor.element_bytes,
        tensor.steps[::-1],
        tensor.element,
        "nan" if tensor.fills_nan else "zero",
    )


def _contents(rng: Generator, form: TensorForm, seed: int, sizes: tuple[int, int]) -> tuple[Word, Word]:
    """The bytes of the buffer and of the tile. Only where the values may matter are they chosen."""
    if form.operation in ("load", "store") and not form.element.startswith(("tf32", "f32.")):
        both = tiles.filler(seed, 2 * max(sizes)).reshape(2, -1)
    else:
        both = reduction_operands(rng, form.element.removesuffix(".ftz"), max(sizes))
    return both[0, : sizes[0]], both[1, : sizes[1]]


def tensor_trial(name: str, form: TensorForm, seed: int) -> Trial:
    rng = generator_for(seed, name)
    return trial_of_box(name, form, seed, rng, *_geometry(rng, form))


def trial_of_box(name: str, form: TensorForm, seed: int, rng: Generator, tensor: TensorMap, corner: list[int]) -> Trial:
    offset, start = (rng.integers(0, 8, 2) * (PIECE_BYTES, TILE_ALIGNMENT) * ("offsets" in form.traits)).tolist()
    span = tensor.strides[-1] * tensor.shape[-1] if tensor.strides else tensor.shape[0] * tensor.element_bytes
    tile_span = max(tensor.row_bytes, tensor.swizzle) * prod(tensor.box[1:])
    sizes = [TILE_ALIGNMENT * (size // TILE_ALIGNMENT + 1) for size in (offset + span, start + tile_span)]
    buffer, tile = _contents(rng, form, seed, (sizes[0], sizes[1]))
    route = Route.multicast(rng) if "multicast" in form.traits else Route()
    box, loads = f"[%map_pointer, {{{', '.join(map(str, corner))}}}]", form.operation == "load"
    if loads:
        copy = f"cp.async.bulk.tensor.{form.rank}d.{load_spaces(rng, route)} [%tile+{start}], {box}, [%mbarrier]"
    else:
        family, operation = ("cp", "") if form.operation == "store" else ("cp.reduce", f".{form.operation}")
        copy = (
            f"{family}.async.bulk.tensor.{form.rank}d.global.shared::cta{operation}.bulk_group {box}, [%tile+{start}]"
        )
    is_made = "device-map" in form.traits
    lines = [*(_make_map(tensor, offset) if is_made else ()), f"@%leads {copy}{load_mask(route)}"]
    about = f"{form.name} of the box {list(tensor.box)} at {corner} in {list(tensor.shape)}"
    trial = copy_trial(name, about, route, np.tile(tile, (route.blocks, 1)), lines, tensor.box_bytes * loads)
    buffer = buffer.view(f"u{tensor.element_bytes}")
    return replace(
        trial,
        inputs=trial.inputs | {"t": buffer},
        outputs=trial.outputs or (InPlace("t", buffer.dtype, buffer.shape),),
        others=(Scratch("map", "uint8", (MAP_BYTES,)) if is_made else _declared(tensor, offset),),
    )
