"""False or unfounded claims, each of which one guard of the proof in bulk stops. Each has a twin that is proved."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pytest

from tests.case_text import CaseText, buffer, output
from tests.mutants.campaign import without_probes
from warpproof.verify.prover.trusted.reals.settling import settle

_FRAME = """.version 8.5
.target sm_90
.address_size 64
{module}
.entry k(.param .u64 x_, .param .u64 y_) {{
  .reg .b16 h<4>;
  .reg .b32 t, v, w, r<8>;
  .reg .b64 x, y, p, q;
  .reg .pred c;
  .shared .align 4 .b32 s[4];
  ld.param.u64 x, [x_]; ld.param.u64 y, [y_]; mov.u32 t, %tid.x;
  mad.wide.u32 p, t, 4, x; mad.wide.u32 q, t, 4, y;
  ld.global.b32 v, [p]; ld.global.b32 w, [p + 16];
  {body}
  st.global.b32 [q], v;
}}"""


def case(body, x, y, module="", **others):
    """Four threads. Each has an element of either half of x in v and w, and stores v."""
    code = _FRAME.format(body=body, module=module)
    return CaseText("k.ptx", code, {"x": x, "y": y, **others}, {"block": 4, "args": ["x", "y"]})


def integers(**keys):
    return buffer("int32", 8, **keys)


def floats(**keys):
    return buffer("float32", 8, **keys)


def words(expect, **keys):
    return output("int32", 4, expect=expect, **keys)


def exact(expect):
    return output("float32", 4, expect=expect)


def real(expect):
    return output("float32", 4, expect=expect, arithmetic="real")


def _narrow_product(sign):
    widened = f"mul.lo.s16 h0, h0, h1; cvt.{sign}32.{sign}16 v, h0;"
    return case(f"ld.global.u8 h0, [p]; ld.global.u8 h1, [p + 16]; {widened}", integers(range=(0, 255)), _PRODUCT)


def _through_halves(greatest):
    body = "cvt.rn.f16.f32 h0, v; cvt.f32.f16 v, h0; mul.rn.f32 v, v, 0f3F800000;"
    return case(body, floats(range=(0, greatest)), _SUM_OF_ONE)


def _low_bytes(greatest):
    """In a sum of floats, which is never written out."""
    body = "ld.global.s8 v, [p]; cvt.rn.f32.s32 v, v; mul.rn.f32 v, v, 0f3F800000;"
    return case(body, integers(range=(0, greatest)), output("float32", 4, range=(0, greatest)))


def _unclaimed_product(factor):
    body = f"{factor} mul.lo.s32 w, v, w; setp.eq.u32 c, t, 0; @c st.global.b32 [g], w;"
    return case(body, integers(), words("x[:4]"), ".global .align 4 .b32 g[1];", g=output("int32", 1, variable="g"))


def _stored_by_all(value):
    return case(f"ld.global.b32 w, [x]; {value} st.shared.b32 [s], w;", integers(), words("x[:4]"))


def _atomic_constants(kind, numbers):
    """The first two lanes add numbers that cancel. The kernel traps unless the sum is 2."""
    large, opposite, one, two = numbers
    body = f"""setp.eq.u32 c, t, 0; selp.b32 r0, {large}, {one}, c; setp.eq.u32 c, t, 1; selp.b32 r0, {opposite}, r0, c;
        red.global.add.{kind} [g], r0; bar.sync 0; ld.global.b32 r1, [g]; setp.ne.b32 c, r1, {two}; @c trap;"""
    return case(body, floats(real=(-1, 1)), real("x[:4]"), ".global .align 4 .b32 g[1] = {0};")


def _trap_unless_two(operation):
    body = f"{operation}.f32 r0, 0f40800000; setp.neu.f32 c, r0, 0f40000000; @c trap;"
    return case(body, integers(), words("x[:4]"))


def _variable(store):
    body, module = f"ld.global.b32 w, [g]; {store}", ".global .align 4 .b32 g[1] = {7};"
    return case(body, integers(), words("x[:4]"), module, g=output("int32", 1, variable="g", expect="7"))


def _quotient(secret):
    return case("div.u32 v, v, 3;", integers(range=(0, 9), **secret), words("x[:4] // 3"))


_PRODUCT = words("x[:4] * x[4:]")
_SUM_OF_ONE = exact("sum(x[None, :4], 0)")
_TWO_LOW_HALVES = "shl.b32 v, v, 16; cvt.u16.u32 h0, v; shl.b32 w, w, 16; cvt.u16.u32 h1, w; cvt.u32.u16 v, h1;"
_TIMES_ZERO = "mul.rn.f32 v, v, 0f00000000;"
_SUM_OF_FLOATS = "add.rn.f32 v, v, w;"
_SATURATED = "cvt.rn.satfinite.f16.f32 h0, {}; cvt.f32.f16 r0, h0; mul.rn.f32 v, v, r0;"
_BY_SQUARES = "mul.rn.f32 w, w, w; add.rn.f32 w, w, {}; mul.rn.f32 v, v, w; div.rn.f32 v, v, w;"
PAIRS = {
    "a product that is widened": (_narrow_product("s"), _narrow_product("u")),
    "a conversion that rounds": (_through_halves(2049), _through_halves(2048)),
    "a sum that rounds": tuple(
        case(_SUM_OF_FLOATS, floats(range=(0, greatest)), exact("sum(reshape(x, 2, 4), 0)"))
        for greatest in (2**23 + 1, 2**23)
    ),
    "a fraction in an exact sum": tuple(
        case(f"mul.rn.f32 v, v, {factor};", floats(range=(0, 9)), output("float32", 4, range=(0, 9)))
        for factor in ("0f3F000000", "0f3F800000")
    ),
    "the sign of a zero": tuple(
        case("mul.rn.f32 v, v, 0f00000000;", floats(values=(-1,)), y)
        for y in (output("int32", 4, range=(0, 0)), exact("0"))
    ),
    "a start that is dropped": tuple(
        case(f"fma.rn.f32 v, v, w, {start};", floats(range=(0, 9)), exact("sum(x[None, :4] * x[4:], 0)"))
        for start in ("0f3F800000", "0f00000000")
    ),
    "the low byte of an element": (_low_bytes(128), _low_bytes(127)),
    "an unwritten factor": (_unclaimed_product("ld.shared.s8 w, [s];"), _unclaimed_product("")),
    "an address in a sum": tuple(
        case(
            f"mov.u32 r0, {start}; mad.lo.s32 v, v, w, r0;",
            integers(range=(0, 9)),
            output("int32", 4, range=(0, 2**30)),
        )
        for start in ("s", "64")
    ),
    "what an output starts with": tuple(
        case("ld.global.b32 r0, [q]; mad.lo.s32 v, v, w, r0;", integers(range=(0, 9)), _PRODUCT | keys)
        for keys in ({}, {"data": 0})
    ),
    "a secret in a division": (_quotient({"secret": True}), _quotient({})),
    "an approximation that steers": (_trap_unless_two("sqrt.approx"), _trap_unless_two("sqrt.rn")),
    "an approximation in an exact claim": tuple(
        case(f"{operation}.f32 v, 0f40800000;", integers(), exact("2")) for operation in ("sqrt.approx", "sqrt.rn")
    ),
    "stores of sums that may be fused": (
        _stored_by_all("mul.f32 r0, w, w; sub.f32 w, r0, w;"),
        _stored_by_all("xor.b32 w, w, 5;"),
    ),
    "a divisor that may be zero": tuple(
        case(_BY_SQUARES.format(least), floats(real=(-1, 1)), real("x[:4]")) for least in ("0f00000000", "0f3F800000")
    ),
    "zero times other bits": tuple(case(_TIMES_ZERO, x, real("0")) for x in (integers(), floats(real=(0, 1)))),
    "zero times halves of two floats": tuple(
        case(
            f"ld.global.b16 h0, [p + {at}]; ld.global.b16 h1, [p + {at + 2}]; mov.b32 v, {{h0, h1}}; {_TIMES_ZERO}",
            floats(real=(0, 1)),
            real("0"),
        )
        for at in (2, 4)
    ),
    "atomic sums of constants": (
        _atomic_constants("f32", (0x4B800000, 0xCB800000, 0x3F800000, 0x40000000)),
        _atomic_constants("s32", (2**24, -(2**24), 1, 2)),
    ),
    "a saturated infinity": (
        case(_SATURATED.format("0f7F800000"), floats(real=(1, 2)), real("inf")),
        case(_SATURATED.format("0f40000000"), floats(real=(1, 2)), real("2 * x[:4]")),
    ),
    "zeros that are cut from two elements": tuple(
        case(_TWO_LOW_HALVES, integers(), output("int32", 4, range=ends)) for ends in ((16, 28), (0, 0))
    ),
    "a variable that is never stored": (_variable(""), _variable("bar.sync 0; st.global.b32 [g], w;")),
}


@pytest.fixture(autouse=True)
def _no_trial_runs():
    with without_probes():
        yield


@pytest.mark.parametrize("name", PAIRS)
def test_only_the_twin_is_proved(proof_of, name):
    wrong, twin = map(proof_of, PAIRS[name])
    assert (wrong.verdict, twin.verdict) == ("undecided", "proved"), (wrong.message, twin.message)


_ANY_CAPACITY = dict.fromkeys(("bulk.running.sums.capacity_of", "bulk.running.products.capacity_of"), lambda _: 2**60)
_NO_DEMANDS = {"bulk.running.domain.HandleWords.require": lambda *_: None}
_NO_APPROXIMATIONS = {"bulk.running.products.is_correctly_rounded": lambda _: True}
_ALL_FINITE = {"bulk.running.sums.Sums.are_finite": lambda *_: True}
GUARDS_OFF = {
    "a product that is widened": {"bulk.running.sums.Sums.ends": lambda *_: (0, 0)},
    "a conversion that rounds": _ANY_CAPACITY,
    "the low byte of an element": {"bulk.dots.limits_of_integers": lambda *_: (-999, 999)},
    "an unwritten factor": _NO_DEMANDS,
    "an address in a sum": {"bulk.unfolding._REFUSED": {}, "bulk.unfolding.is_address": lambda _: False},
    "a secret in a division": _NO_DEMANDS,
    "an approximation that steers": _NO_APPROXIMATIONS,
    "an approximation in an exact claim": _NO_APPROXIMATIONS,
    "stores of sums that may be fused": {
        "bulk.running.handles.Handles.have": lambda _, words, __: np.zeros(words.shape, bool)
    },
    "a divisor that may be zero": {"theorem.settle": lambda *arguments: settle(*arguments[:-1], True)},
    "zero times other bits": _ALL_FINITE,
    "zero times halves of two floats": _ALL_FINITE,
    "atomic sums of constants": {"bulk.running.products._ATOMICS": ()},
    "a saturated infinity": {"bulk.unfolding.isfinite": lambda _: True},
}


@pytest.mark.parametrize("name", GUARDS_OFF)
def test_without_its_guard_the_other_is_proved_too(proof_of, name):
    with ExitStack() as stack:
        for target, value in GUARDS_OFF[name].items():
            stack.enter_context(patch(f"warpproof.verify.prover.trusted.{target}", value))
        result = proof_of(PAIRS[name][0])
    assert result.verdict == "proved", result.message
