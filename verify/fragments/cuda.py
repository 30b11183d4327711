"""A shuffle as CUDA: one function on the instructions' own registers, and the orders that it induces."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from math import prod
from pathlib import Path
from textwrap import wrap

from ...model.layouts.lookup import Fragment
from ...model.layouts.table import INTEGER_INPUT_BITS
from .links import Link, Order, Shape, is_identity
from .shuffles import Shuffle

_REGISTER_TYPES = {"s32": "int", "f32": "float", "f64": "double"}
"""Every other type travels as bits in an `unsigned`."""
_INTEGERS = {*INTEGER_INPUT_BITS, "s32", "b16"}


def _comment(text: str) -> list[str]:
    return wrap(text, 116, initial_indent="// ", subsequent_indent="// ")


def _tile_subscript(tiles: Shape, number: int) -> str:
    """A single tile is an array of registers, and several are an array of those."""
    return "" if tiles == (1, 1) else f"[{number}]"


def _parameter(name: str, fragment: Fragment, tiles: Shape) -> str:
    counts = f"{_tile_subscript(tiles, prod(tiles))}[{fragment.layout.registers}]"
    return f"{_REGISTER_TYPES.get(fragment.element_type, 'unsigned')} (&{name}){counts}"


def _source(link: Link, slot: int) -> tuple[str, int]:
    """The register that holds one of the producer's slots, and its position there."""
    layout = link.source.layout
    tile, index = divmod(slot, layout.slots // link.source.copies)
    register, position = divmod(index, layout.slots_per_register)
    return f"r{_tile_subscript(link.source_tiles, tile)}[{register}]", position


def _keeps_bits(link: Link) -> bool:
    """`ldmatrix` has no type of its own: it delivers whichever 16-bit type is wanted."""
    source, target = link.source, link.target
    is_untyped = source.element_type == "b16" and target.layout.element_bits == 16
    return is_untyped or source.element_type == target.element_type


def _value(link: Link, slot: int) -> str:
    """An expression for one element: its bits, an integer or a float, as the operand's type needs."""
    kind, bits = link.source.element_type, link.source.layout.element_bits
    value, position = _source(link, slot)
    if bits < 32:
        value = f"{'signed_field' if kind in ('s4', 's8') else 'field'}<{bits}>({value}, {position})"
    if _keeps_bits(link) or kind in _INTEGERS:
        return value
    if kind not in _REGISTER_TYPES:
        value = f"from_{kind}({value})"
    if link.target.element_type in _INTEGERS:
        value = f"__{'double' if kind == 'f64' else 'float'}2int_rn({value})"
    return value


def _register(link: Link, slots: Sequence[int]) -> str:
    """An expression for the consumer's register that takes these slots."""
    kind, bits = link.target.element_type, link.target.layout.element_bits
    register = _source(link, slots[0])[0]
    if _keeps_bits(link) and [_source(link, slot) for slot in slots] == [(register, at) for at in range(len(slots))]:
        return register
    values = ", ".join(_value(link, slot) for slot in slots)
    if _keeps_bits(link) or kind in _INTEGERS:
        return f"pack_bytes({values})" if bits == 8 else f"pack<{bits}>({values})"
    return values if kind == "f64" else f"pack_{kind}({values})"


def _assignments(shuffle: Shuffle) -> list[str]:
    link, target = shuffle.link, shuffle.link.target
    width, distinct = target.layout.slots_per_register, target.layout.registers // target.copies
    lines = []
    for tile in range(prod(link.target_tiles)):
        name = target.operand + _tile_subscript(link.target_tiles, tile)
        for register in range(target.layout.registers):
            start = (tile * distinct + register) * width
            is_copy = register >= distinct
            value = (
                f"{name}[{register % distinct}]" if is_copy else _register(link, shuffle.slots[start : start + width])
            )
            lines.append(f"  {name}[{register}] = {value};")
    return lines


def _moved_bits(variable: str, mask: int, by: int) -> str:
    masked = f"({variable} & {mask})"
    if by == 0:
        return masked
    return f"{masked} << {by}" if by > 0 else f"{masked} >> {-by}"


def _index_function(name: str, variable: str, order: Order) -> str:
    """Shifts and masks where the order only moves and flips bits, since a table that lanes index costs memory."""
    head, flips = f"__device__ constexpr int {name}(int {variable})", order[0]
    masks: dict[int, int] = defaultdict(int)
    for bit in range((len(order) - 1).bit_length()):
        masks[(order[1 << bit] ^ flips).bit_length() - 1 - bit] |= 1 << bit
    moved = (sum(((at & mask) << max(by, 0)) >> max(-by, 0) for by, mask in masks.items()) for at in range(len(order)))
    if tuple(value ^ flips for value in moved) != order:
        table, entry = ", ".join(map(str, order)), "char" if len(order) <= 256 else "short"
        return f"{head} {{\n  constexpr unsigned {entry} order[] = {{{table}}};\n  return order[{variable}];\n}}"
    terms = " | ".join(_moved_bits(variable, mask, by) for by, mask in masks.items())
    if list(masks) == [0]:
        formula = f"{variable} ^ {flips}" if flips else variable
    else:
        formula = f"({terms}) ^ {flips}" if flips else terms
    return f"{head} {{ return {formula}; }}"


def describe_other(shuffle: Shuffle) -> str:
    """What to do with the consumer's other operand."""
    consumer, (name, line) = shuffle.link.consumer, ("B", "row") if shuffle.link.is_left else ("A", "column")
    if is_identity(shuffle.inner):
        return f"{name} is loaded as it is."
    ending = " in shared memory" if consumer.is_warpgroup else ". It must be sparse in that order" * consumer.is_sparse
    return f"Load {line} inner(k) of {name} as its {line} k{ending}."


def describe_result(shuffle: Shuffle) -> str:
    """What becomes of the consumer's result."""
    line = "row" if shuffle.link.is_left else "column"
    if is_identity(shuffle.outer):
        return "The result is in order."
    return f"The result's {line} i is {line} outer(i) of the product, and C is added in that order."


def _describe_values(link: Link) -> str:
    kind = link.target.element_type
    if _keeps_bits(link):
        return ""
    origin = " The 16-bit elements are read as unsigned integers." if link.source.element_type == "b16" else ""
    if kind not in INTEGER_INPUT_BITS:
        return origin if kind == "f64" else f"{origin} Values are rounded to {kind}."
    count = 1 << INTEGER_INPUT_BITS[kind]
    least = -count // 2 if kind[0] == "s" else 0
    return f"{origin} Every value must lie in [{least}, {least + count - 1}]."


def shuffle_cuda(shuffle: Shuffle, namespace: str | None = None) -> str:
    """C++17 that needs no header: `shuffle`, `inner` and `outer`, by default in the namespace `to_a` or `to_b`."""
    link = shuffle.link
    namespace = namespace or f"to_{link.target.operand}"
    body = _assignments(shuffle)
    called = set(re.findall(r"(\w+)[<(]", "".join(body)))
    paragraphs = Path(__file__).with_name("conversions.cuh").read_text(encoding="utf-8").strip().split("\n\n")
    helpers = [text for text in paragraphs if called.intersection(re.findall(r"inline \w+ (\w+)\(", text))]
    source, target = _parameter("r", link.source, link.source_tiles), link.target
    timing = " Call it after the wait for R, and before the next wgmma.fence." if link.consumer.is_warpgroup else ""
    function = [
        *_comment(f"{shuffle.formula}.{_describe_values(link)}{timing}"),
        f"__device__ inline void shuffle(const {source}, {_parameter(target.operand, target, link.target_tiles)}) {{",
        *body,
        "}",
    ]
    parts = [
        [*_comment(f"{link}."), f"namespace {namespace} {{"],
        *([helper] for helper in helpers),
        function,
        [*_comment(describe_other(shuffle)), _index_function("inner", "k", shuffle.inner)],
        [*_comment(describe_result(shuffle)), _index_function("outer", "i", shuffle.outer)],
        [f"}}  // namespace {namespace}"],
    ]
    return "\n\n".join("\n".join(lines) for lines in parts) + "\n"
