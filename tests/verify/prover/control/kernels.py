"""The cases of standards.cu and idioms.cu. Each is right, and is wrong on a few inputs if WRONG is its `rare` value."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from warpproof.backends import Case, Input, Output, Reference

HERE = Path(__file__).parent
Q = 8380417


class Pair(NamedTuple):
    right: Case
    rare: int

    @property
    def wrong(self):
        return replace(self.right, defines=dict(self.right.defines) | {"WRONG": self.rare})


def pair(file, kernel, plain, arguments, rare, block=32, plain_block=None, size=3, count=32):
    reference = plain and Reference(plain, block=plain_block or block)
    defines = {"BYTES": size, "COUNT": count}
    return Pair(Case(HERE / file, arguments, kernel=kernel, block=block, defines=defines, reference=reference), rare)


def like_reference(dtype, size, **keys):
    return Output("y", dtype, [size], expect="reference(y)", **keys)


def words(name, size=32, limits=None, dtype="int32"):
    return Input(name, dtype, [size], limits)


def sampler(kernel, size, count, rare, block=32, plain="sample_plain", dtype="int16"):
    arguments = [words("c", size, dtype="uint8"), like_reference(dtype, count, data=0)]
    return pair("standards.cu", kernel, plain, arguments, rare, block, 1, size, count)


def standard(name, arguments, rare):
    return pair("standards.cu", f"{name}_fast", f"{name}_plain", arguments, rare)


def norm(kernel, block, count=256):
    arguments = [words("z", count, (-Q // 2, Q // 2)), like_reference("int32", 1)]
    return pair("standards.cu", kernel, "norm_plain", arguments, 77777, block, 1, count=count)


def idiom(*arguments, **keys):
    return pair("idioms.cu", *arguments, **keys)


_RESIDUES, _UNSIGNED, _SAME = words("r", limits=(0, Q - 1)), words("x", dtype="uint32"), like_reference("int32", 32)
_SMALL = (-(10**6), 10**6)
PAIRS = {
    "SampleNTT by ballot": sampler("sample_by_ballot", 48, 32, 0xFFF7BEFF),
    "SampleNTT by ballot, until full": sampler("sample_by_ballot", 60, 24, 0xFFF7BEFF),
    "SampleNTT by scan": sampler("sample_by_scan", 48, 32, 0x123456),
    "SampleNTT without branches": sampler("sample_without_branches", 18, 12, 0xD01123, block=1),
    "SampleNTT on a block": sampler("sample_by_ballot", 168, 256, 0xFFF7BEFF),
    "SampleNTT on a block, by scan": sampler("sample_by_scan", 168, 256, 0x123456),
    "SampleNTT on three blocks": sampler("sample_by_ballot", 504, 256, 0xFFF7BEFF),
    "RejBoundedPoly": sampler("bounded_fast", 17, 20, 0xFFF7BEFF, plain="bounded_plain", dtype="int32"),
    "Decompose": standard("decompose", [_RESIDUES, like_reference("int32", 64)], 4321987),
    "MakeHint": standard("make_hint", [_RESIDUES, words("z", limits=(-261888, 261888)), _SAME], 4321987),
    "UseHint": standard("use_hint", [_RESIDUES, words("h", limits=(0, 1)), _SAME], 4321987),
    "a norm by votes": norm("norm_by_votes", 32),
    "a norm by a flag": norm("norm_by_flag", 64),
    "binary search": idiom("search_binary", "search_linear", [_UNSIGNED, _SAME], 29227 << 16),
    "gcd": idiom(
        "gcd_by_remainders",
        "gcd_by_differences",
        [words("x", limits=(1, 31)), words("z", limits=(1, 31)), _SAME],
        21 << 8 | 14,
    ),
    "counting bits": idiom("count_by_clearing", "count_by_popc", [words("x", limits=(0, 65535)), _SAME], 0xBEEF),
    "double and add": idiom(
        "multiply_by_doubling",
        None,
        [words("x", limits=_SMALL), words("z", limits=(0, 255)), Output("y", "int32", [32], expect="x * z")],
        987651,
    ),
    "an S-box": idiom("box_in_shared", "box_computed", [words("x", dtype="uint8"), like_reference("uint8", 32)], 201),
    "a table in lanes": idiom(
        "gather_by_shuffle", "gather_plain", [words("table"), words("x", limits=(0, 31)), _SAME], 123456789
    ),
    "a histogram": idiom(
        "histogram_atomic", "histogram_plain", [_UNSIGNED, like_reference("int32", 8)], 123456789, plain_block=1
    ),
    "a rotation": idiom(
        "rotate_by_scatter", "rotate_by_gather", [words("a", limits=_SMALL), words("n", 1, (0, 31)), _SAME], 987651
    ),
    "barriers in a loop": idiom(
        "smooth_in_shared",
        "smooth_plain",
        [words("a", 64, _SMALL), words("n", 1, (0, 3)), like_reference("int32", 64)],
        987651,
        block=64,
    ),
    "a loop on a vote": idiom("length_by_votes", "length_by_clz", [words("x", limits=(0, 4095)), _SAME], 3000),
    "insertion sort": idiom(
        "sort_by_insertion", "sort_by_network", [words("x", 128), like_reference("int32", 128)], 123456789
    ),
    "a moving pointer": idiom(
        "filter_by_pointer", "filter_by_index", [words("x", 12), like_reference("int32", 9, data=0)], -123456, block=1
    ),
    "a ternary product": idiom(
        "ternary_product",
        None,
        [words("a", 16, _SMALL), words("s", 16, (-1, 1), "int8"), Output("y", "int32", [16], expect="cyclic(a, s)")],
        987651,
        block=16,
    ),
}
