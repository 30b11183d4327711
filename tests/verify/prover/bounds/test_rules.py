"""No input in the emulator passes a bound, and one does if any rule is made weaker."""

from fractions import Fraction

import numpy as np
import pytest

from warpproof.model.numerics.accumulation import ACCUMULATIONS, WARPGROUP_ACCUMULATIONS
from warpproof.model.numerics.formats import F16, F32, F64, FORMATS, Rounding
from warpproof.model.numerics.products import find_product, warpgroup_product
from warpproof.verify.prover.trusted.bounds.checking import check, errors, intervals, masses
from warpproof.verify.prover.trusted.bounds.reading import library, operations
from warpproof.verify.prover.trusted.bounds.reading.operations import LOG2_E

from .programs import product_share, quotient_share, scalar_shares


def _products():
    """Each distinct way to compute one, with its length."""
    found = {}
    for capability in ACCUMULATIONS:
        for name, length in (("f16", 16), ("bf16", 16), ("tf32", 8), ("e4m3", 32), ("e5m2", 32)):
            a = FORMATS[name]
            pairs = [(F32, F32)] if name in ("bf16", "tf32") else [(F32, F32), (F16, F16)]
            for c, d in pairs + [(F16, F32), (F32, F16)] * (name == "f16"):
                for family in ("mma", "wmma") if name == "f16" or capability >= 80 else ():
                    found[find_product(capability, family, "m16", (a, a, c, d), Rounding.NEAREST_EVEN)] = length
                if c is d and name in WARPGROUP_ACCUMULATIONS:
                    found[warpgroup_product(a, a, d)] = length
    for c, d in ((F16, F16), (F16, F32), (F32, F32)):
        found[find_product(80, "mma", "m8n8k4", (F16, F16, c, d), Rounding.NEAREST_EVEN)] = 4
    for rounding in ("rn", "rz", "rm", "rp"):
        found[find_product(80, "mma", "m8n8k4", (F64,) * 4, Rounding(rounding))] = 4

    def computation(product):
        rule = product.accumulation
        steps = rule and (rule.block, rule.fraction_bits, rule.lowest_exponents, rule.sum_fraction_bits)
        return product.a, product.c, product.d, product.method, product.rounding, steps

    return list({computation(product): (product, length) for product, length in found.items()}.values())


PRODUCTS = _products()


def _scalar_shares(count):
    return [share for seed in range(count) for share in scalar_shares(seed)]


def _product_shares(seeds):
    every = (
        (product, length, 1000 * number + seed) for number, (product, length) in enumerate(PRODUCTS) for seed in seeds
    )
    return [share for each in every if (share := product_share(*each)) is not None]


@pytest.mark.parametrize("count", [25, pytest.param(300, marks=pytest.mark.slow)])
def test_random_scalar_programs_stay_within_their_bounds(count):
    shares = _scalar_shares(count)
    assert len(shares) > 3 * count and 0.99 < max(shares) <= 1


@pytest.mark.parametrize("count", [1, pytest.param(8, marks=pytest.mark.long)])
def test_every_product_of_every_architecture_stays_within_its_bound(count):
    shares = _product_shares(range(count))
    assert len(shares) > 0.8 * count * len(PRODUCTS) and 0.8 < max(shares) <= 1


def test_weighted_means_and_norms_stay_within_their_bounds():
    shares = [quotient_share(seed) for seed in range(12)]
    assert min(shares) > 0.01 and max(shares) <= 1


def test_masses_that_leave_out_roundings_are_noticed(monkeypatch):
    monkeypatch.setattr(masses, "_step", lambda x, *_: x)
    assert any(share > 1 for seed in range(1, 100, 2) for share in scalar_shares(seed))


@pytest.mark.long
def test_a_comparison_that_is_taken_to_have_no_error_is_noticed(monkeypatch):
    either = errors.either
    monkeypatch.setattr(errors, "either", lambda x, y, _: either(x, y, Fraction(0)))
    assert any(share > 1 for seed in range(300) for share in scalar_shares(seed))


def _finer(rule):
    return lambda x, grid: rule(x, grid._replace(digits=grid.digits + 1))


def _without_subnormals(rule):
    return lambda x, grid: rule(x, grid._replace(min_exponent=-2000))


@pytest.mark.parametrize(
    ("op", "weakened"), [("round", _finer), ("round", _without_subnormals), ("flush", lambda _: lambda x, _: x)]
)
def test_a_weaker_rule_is_noticed(monkeypatch, op, weakened):
    monkeypatch.setitem(check._WITH_DETAIL, op, weakened(check._WITH_DETAIL[op]))
    assert any(share > 1 for seed in range(300) for share in scalar_shares(seed))


@pytest.mark.long
def test_a_tensor_core_that_is_taken_to_cut_less_is_noticed(monkeypatch):
    aligned = errors.aligned
    monkeypatch.setattr(
        errors, "aligned", lambda *given: aligned(*given[:3], given[3]._replace(fraction_bits=given[3][0] + 2))
    )
    assert any((product_share(*each, seed) or 0) > 1 for seed in range(10) for each in PRODUCTS)


@pytest.mark.parametrize(
    "ends",
    [
        [1 / LOG2_E + sign * operations._LN2_ERROR.absolute for sign in (-1, 1)],
        [1 / (LOG2_E - sign * operations._LOG2_E_ERROR.absolute) for sign in (-1, 1)],
    ],
)
def test_the_constants_that_stand_for_ln_2_and_its_inverse_are_near_enough(ends):
    below, above = (intervals.exp(intervals.point(end)) for end in ends)
    assert below.high < 2 < above.low


def test_the_steps_of_expf_leave_room_for_the_error_of_its_ex2():
    """They are run with an exact ex2."""

    def words(pattern):
        if isinstance(pattern, tuple):
            return pattern[0](*map(words, pattern[1:]))
        return x if isinstance(pattern, str) else np.full_like(x, pattern)

    uniform = np.random.default_rng(0).random(20_000)
    x = F32.round(np.concatenate([88 - 200 * uniform, -np.exp2(277 * uniform - 150), [88, 0]]))
    found = np.exp2(F32.values(words(library._REST))) * F32.values(words(library._BIASED) << 23)
    exact, (absolute, relative) = np.exp(F32.values(x)), map(float, library.EXPF_ERROR)
    assert (np.abs(found - exact) <= absolute / 2 + (relative - 3.1 * 2**-23) * exact).all()
