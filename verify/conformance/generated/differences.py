"""Says which lane, register and matrix element a differing word is, from the legend at the top of the kernel.

So a recording explains its own failures, with no need of the generator that made it.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from ....backends.files import Arrays
from ....model.architectures import WARP_SIZE
from ....model.layouts.hopper import find_warpgroup_instruction
from ....model.layouts.lookup import Fragment, Place, find_layouts
from .forms.notation import main_mnemonic
from .trial import HEADER

_OTHER_FORMS = 5
Index = tuple[int, ...]


def read_legend(ptx: str) -> dict[str, str] | None:
    """None if the kernel is not a generated one."""
    return dict(re.findall(r"^// (\S+) = (.+)$", ptx, re.MULTILINE)) if ptx.startswith(HEADER) else None


def generated_target(ptx: str) -> str | None:
    """The architecture that a generated kernel was recorded for. Another may round differently."""
    target = re.search(r"^\.target (\w+)", ptx, re.MULTILINE)
    return target[1] if target and ptx.startswith(HEADER) else None


def _element(fragment: Fragment, place: Place) -> str:
    name = f"{fragment.operand.upper()}[{place.row}, {place.column}]"
    if fragment.products > 1:
        name += f" of product {place.product}"
    return f"lane {place.lane}, register {place.register}, bits {place.low_bit}-{place.high_bit}, which hold {name}"


def _in_registers(mnemonic: str, at: Index, bit: int) -> str:
    (warp, lane, register), fragment = at, find_layouts(mnemonic).fragments[-1]
    index = register * fragment.layout.slots_per_register + bit // fragment.layout.element_bits
    return f"warp {warp}, {_element(fragment, fragment.place(lane, index))}"


def _in_sums(mnemonic: str, at: Index, bit: int) -> str:
    """Of `wgmma` or `mma.sp`, whose D lies as that of a warpgroup's first warp does."""
    (block, lane, register), (width, element_type) = at, re.findall(r"n(\d+)k\d+\D*?\.(s32|f16|f32)", mnemonic)[0]
    row = find_warpgroup_instruction("f16", is_sparse=False)
    assert row is not None
    fragment = Fragment("d", element_type, layout := row.accumulator(int(width), element_type))
    index = register * layout.slots_per_register + bit // layout.element_bits
    return f"block {block}, {_element(fragment, fragment.place(lane, index))}"


def _in_memory(mnemonic: str, at: Index, bit: int) -> str:
    (warp, line, word), fragment = at, find_layouts(mnemonic).fragments[-1]
    along = (32 * word + bit) // fragment.layout.element_bits
    row, column = (along, line) if ".col" in mnemonic else (line, along)
    if row >= fragment.layout.shape[0] or column >= fragment.layout.shape[1]:
        return f"warp {warp}, word {word} of line {line}, which is outside the matrix"
    return f"warp {warp}, the word stored from {_element(fragment, fragment.find((row, column))[0])}"


def _in_program(words: list[str], output: str, at: Index) -> str:
    if output == "t":
        return f"tally {at[0]}, which all threads update"
    block, thread, index = at
    what = words[index] if output == "d" else f"byte {index} of its global slot"
    return f"block {block}, warp {thread // WARP_SIZE}, lane {thread % WARP_SIZE}, {what}"


def _in_lanes(legend: dict[str, str], operands: Callable[[int, int], int], at: Index) -> str:
    row, thread = at
    text = re.sub(r"%x(\d+)", lambda name: f"{operands(int(name[1]), thread):#x}", legend[f"%d{row}"])
    return f"warp {thread // WARP_SIZE}, lane {thread % WARP_SIZE}, %d{row} of `{text}`"


def describe_difference(
    legend: dict[str, str], inputs: Arrays, actual: Arrays, expected: Arrays, witness: str
) -> str | None:
    """`witness` says where `expected` comes from, as in "recorded"."""
    for name, ours in actual.items():
        theirs = expected[name]
        if not len(wrong := np.argwhere(ours != theirs)):
            continue
        at = tuple(wrong[0].tolist())
        flipped, others = int(ours[at]) ^ int(theirs[at]), ""
        bit = (flipped & -flipped).bit_length() - 1
        if "registers" in legend:
            place = _in_registers(legend["registers"], at, bit)
        elif "memory" in legend:
            place = _in_memory(legend["memory"], at, bit)
        elif "sums" in legend:
            place = _in_sums(legend["sums"], at, bit)
        elif "what" in legend:
            place = f"{name}{list(at)} after {legend['what']}"
        elif "words" in legend:
            place = _in_program(legend["words"].split(), name, at)
        else:
            place = _in_lanes(legend, lambda row, thread: int(inputs["x"][row, thread]), at)
            _, *forms = dict.fromkeys(main_mnemonic(legend[f"%d{row}"]) for row in np.unique(wrong[:, 0]))
            if forms:
                others = f", also in {', '.join(forms[:_OTHER_FORMS])}"
            if len(forms) > _OTHER_FORMS:
                others += " ..."
        count = f"{len(wrong):,} of {ours.size:,} words differ{others}"
        return f"{place}: the word is {int(ours[at]):#x}, {witness} {int(theirs[at]):#x}; {count}"
    return None
