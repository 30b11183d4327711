"""`warpproof layout`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from ...backends.files import write_text
from ...model.architectures import SM_90, Architecture, find_architecture
from ...model.errors import InputError
from ...model.layouts.formulas import shared_formulas, shared_functions
from ...model.layouts.lookup import METADATA, Fragment, InstructionLayouts, Place, find_layouts, list_layouts
from ...model.layouts.shared_operands import SharedMatrix, SharedPlace
from ...model.layouts.shared_tiles import PIECE_BYTES
from ...model.profile import BANK_BYTES, BANKS
from ..results.layout_picture import LINE_PIECES, describe, describe_descriptor, describe_shared, draw, memory_lines
from ..terminal.exit_codes import Exit
from ..terminal.printing import say, say_json, say_table
from ..terminal.saving import Saver
from .options import ARCH_OPTION, JSON_OPTION, PATH, reported

_Operand = Fragment | SharedMatrix


@dataclass(frozen=True)
class _Query:
    element: str | None
    lane: int | None
    register: int | None
    byte: int | None

    @property
    def is_lookup(self) -> bool:
        return (self.element, self.lane, self.register, self.byte) != (None,) * 4

    def _element(self) -> tuple[int, int] | None:
        if self.element is None:
            return None
        if not (numbers := re.fullmatch(r"\W*?(-?\d{1,9})[, ]+(-?\d{1,9})\W*", self.element)):
            raise InputError(f"--element takes a row and a column, as in --element 3,5, not {self.element!r}")
        return int(numbers[1]), int(numbers[2])

    def places(self, operand: _Operand) -> list[Any]:
        if isinstance(operand, Fragment):
            return operand.find(self._element(), self.lane, self.register)
        if (self.lane, self.register) != (None, None):
            name = operand.operand.operand.upper()
            raise InputError(f"{name} is in shared memory, so no register holds it: look up an --element or a --byte")
        return operand.find(self._element(), self.byte)


@dataclass(frozen=True)
class _Storage:
    """How operands lie in shared memory."""

    swizzle: int | None
    descriptor: str | None
    is_transposed: bool

    @property
    def is_given(self) -> bool:
        return self.is_transposed or (self.swizzle, self.descriptor) != (None, None)

    def matrix(self, found: InstructionLayouts, name: str) -> SharedMatrix:
        operand = found.shared_operand(name)
        if self.descriptor is None:
            return operand.packed(self.swizzle or 0, self.is_transposed)
        if self.swizzle is not None:
            raise InputError("a descriptor has its own swizzle: leave out --swizzle")
        return operand.described(self.descriptor, self.is_transposed)


def _choose(found: InstructionLayouts, name: str | None, query: _Query, storage: _Storage) -> list[_Operand]:
    """The A of `wgmma` is in registers, unless an option speaks of shared memory."""
    is_shared = storage.is_given or query.byte is not None
    if is_shared and not found.shared:
        raise InputError("--swizzle, --descriptor, --transposed and --byte are for the operands of wgmma")
    held = {fragment.operand for fragment in found.fragments}
    if name is not None:
        return [storage.matrix(found, name) if is_shared or name.lower() not in held else found.fragment(name)]
    if len(found.operands) > 1 and (query.element, query.register, query.byte, storage.descriptor) != (None,) * 4:
        operands = " or ".join(found.operands)
        raise InputError(
            f"name the operand ({operands}) after the instruction, as in `warpproof layout {found.name} a`"
        )
    if is_shared:
        return [storage.matrix(found, each.operand) for each in found.shared]
    others = [each.packed() for each in found.shared if each.operand not in held and query.lane is None]
    return sorted([*found.fragments, *others], key=_name)


def _name(operand: _Operand) -> str:
    return operand.operand if isinstance(operand, Fragment) else operand.operand.operand


def _heading(found: InstructionLayouts, operand: _Operand) -> list[str]:
    if isinstance(operand, SharedMatrix):
        return [describe_shared(operand), describe_descriptor(operand)]
    remarks = {"a": "only the elements that are kept", METADATA: "for each chunk of A, the two places that it keeps"}
    is_remarkable = found.is_sparse and operand.operand in remarks
    return [f"{describe(operand)}: {remarks[operand.operand]}" if is_remarkable else describe(operand)]


def _cuda(operand: _Operand) -> str:
    return operand.cuda if isinstance(operand, Fragment) else shared_functions(operand)


def _say_places(fragment: Fragment, places: list[Place]) -> None:
    counts = (fragment.part, "product", fragment.products), ("copy", "copy", fragment.copies)
    extra, name = {label: key for label, key, count in counts if count > 1}, fragment.operand.upper()
    rows = [
        [f"{name}[{p.row}, {p.column}]", p.lane, p.register, f"{p.low_bit}-{p.high_bit}", p.index]
        + [getattr(p, key) for key in extra.values()]
        for p in places
    ]
    say_table(["element", fragment.holder, "register", "bits", "index", *extra], rows)


def _say_bytes(matrix: SharedMatrix, places: list[SharedPlace]) -> None:
    name, bits = _name(matrix).upper(), matrix.operand.element_bits
    rows = [
        [f"{name}[{p.row}, {p.column}]", p.byte, f"{p.low_bit}-{p.low_bit + bits - 1}", p.byte // BANK_BYTES % BANKS]
        for p in places
    ]
    say_table(["element", "byte", "bits", "bank"], rows)


def _say_memory(matrix: SharedMatrix) -> None:
    rows = [
        [address, *(matrix.piece_name(*held[0]) + "+" * (len(held) > 1) if held else "." for held in line)]
        for address, line in memory_lines(matrix).items()
    ]
    say_table(["byte", *(f"+{place * PIECE_BYTES}" for place in range(LINE_PIECES))], rows)


def _say_lanes(fragment: Fragment) -> None:
    """A line for each lane and a column for each register, whose elements are listed from the low bits up."""
    layout, count = fragment.layout, fragment.layout.slots_per_register

    def held(lane: int, register: int) -> str:
        spans = (of[lane, register * count : (register + 1) * count] for of in (layout.rows, layout.columns))
        return ",".join(f"{span[0]}" if span[0] == span[-1] else f"{span[0]}-{span[-1]}" for span in spans)

    columns: dict[str, Sequence[object]] = {fragment.holder: range(layout.lanes)}
    if fragment.products > 1:
        columns[fragment.part] = layout.products[:, 0].tolist()
    for register in range(layout.registers):
        columns[f"r{register}"] = [held(lane, register) for lane in range(layout.lanes)]
    say_table(list(columns), zip(*columns.values()))


def _say_operand(heading: list[str], operand: _Operand, places: list[Any] | None) -> None:
    """All of it, if there are no `places` of a lookup."""
    first, *rest = heading
    if places is None:
        first += "; each entry is row,column" + (", from the low bits up" if isinstance(operand, Fragment) else "")
    say("\n".join(["", first, *rest]))
    if places == []:
        say("nothing fits")
    elif isinstance(operand, Fragment):
        _say_places(operand, places) if places else _say_lanes(operand)
    else:
        _say_bytes(operand, places) if places else _say_memory(operand)


def _as_json(operand: _Operand, places: list[Any]) -> dict[str, Any]:
    if isinstance(operand, Fragment):
        facts = {"type": operand.element_type, "shape": operand.layout.shape, "registers": operand.layout.registers}
        facts |= {"copies": operand.copies, "products": operand.products, "formulas": operand.formulas}
    else:
        facts = {"type": operand.operand.element_type, "shape": operand.operand.shape}
        facts |= {"descriptor": asdict(operand.descriptor) | {"word": hex(operand.descriptor.word)}}
        facts |= {"transposed": operand.is_transposed, "formulas": shared_formulas(operand)}
    return facts | {"cuda": _cuda(operand), "places": list(map(vars, places))}


def _list_instructions(architecture: Architecture, as_json: bool) -> None:
    listed = [entry for entry in list_layouts() if entry.runs_on(architecture)]
    entries = [
        {
            "instruction": entry.name,
            "needs": entry.needs,
            "registers": " ".join(f"{f.operand}:{f.layout.registers}" for f in entry.fragments),
            "evidence": entry.evidence(architecture),
        }
        for entry in listed
    ]
    if as_json:
        return say_json({"architecture": architecture.name, "instructions": entries})
    header = [*list(entries[0])[:-1], f"evidence for {architecture.name}"]
    say_table(header, [list(entry.values()) for entry in entries], to_left=range(len(header)))
    if any(entry.is_warpgroup for entry in listed):
        say("wgmma also has every other N up to 256 that is a multiple of 8, or for integers above 32, of 16.", "dim")


@click.argument(
    "instruction", required=False, help="A PTX mnemonic, or a short name such as wmma.m16n16k16.s8. [default: list]"
)
@click.argument("operand", required=False, help="a, b, c, d, or e for sparse metadata. [default: all]")
@click.option("--element", metavar="ROW,COL", help="Find every copy of this element.")
@click.option("--lane", type=int, metavar="N", help="Show what this lane holds, or this thread of a warpgroup.")
@click.option("--register", type=int, metavar="N", help="Show what this register holds.")
@click.option("--byte", type=int, metavar="N", help="For wgmma: show what this byte of shared memory holds.")
@click.option("--swizzle", type=int, metavar="N", help="For wgmma: in shared memory, swizzled by 0, 32, 64 or 128.")
@click.option("--descriptor", metavar="0x...", help="For wgmma: in shared memory, as this descriptor says.")
@click.option("--transposed", is_flag=True, help="For wgmma: in shared memory, along m or n and not along k.")
@click.option("--formula", is_flag=True, help="Print the index formulas as CUDA functions.")
@click.option("--svg", type=PATH, metavar="F.svg", help="Save a picture here.")
@ARCH_OPTION
@JSON_OPTION
@reported
def layout(
    instruction: str | None,
    operand: str | None,
    element: str | None,
    lane: int | None,
    register: int | None,
    byte: int | None,
    swizzle: int | None,
    descriptor: str | None,
    transposed: bool,
    formula: bool,
    svg: Path | None,
    arch: str | None,
    as_json: bool,
) -> Exit:
    query, storage = _Query(element, lane, register, byte), _Storage(swizzle, descriptor, transposed)
    architecture = find_architecture(arch) if arch else SM_90
    if instruction is None:
        if query.is_lookup or storage.is_given or formula or svg:
            raise InputError("name an instruction, as in `warpproof layout wmma.m16n16k16.s8 a --lane 5`")
        _list_instructions(architecture, as_json)
        return Exit.OK
    found = find_layouts(instruction, architecture)
    operands = _choose(found, operand, query, storage)
    places = [query.places(each) if query.is_lookup or as_json else [] for each in operands]
    title = f"{found.name} on {architecture.name}: {found.evidence(architecture)}"
    if formula and query.is_lookup and not (svg or as_json):
        raise InputError("--formula prints the whole layout, so --element, --lane and --register have no effect on it")
    saver = Saver()
    saved = saver.save(write_text, svg, draw(title, operands, places if query.is_lookup else ())) if svg else None
    if as_json:
        described = {_name(each): _as_json(each, held) for each, held in zip(operands, places)}
        facts = {"instruction": found.name, "architecture": architecture.name}
        say_json(facts | {"evidence": found.evidence(architecture), "operands": described} | saver.as_json())
    elif formula:
        say(f"// {title}")
        for each in operands:
            say("\n".join(["", *(f"// {line}" for line in _heading(found, each)), _cuda(each)]))
    elif saved and not query.is_lookup:
        say(f"{title}\nwrote {svg}")
    else:
        say(title, "bold")
        for each, held in zip(operands, places):
            _say_operand(_heading(found, each), each, held if query.is_lookup else None)
    return saver.finish(Exit.OK)
