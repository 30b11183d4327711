"""Each step of steps.cuh alone, on the widest range that it takes, is proved to have the textbook's bound."""

import random
import re
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import pytest

from warpproof.backends import Case, Input, Output
from warpproof.verify import Verdict, prove
from warpproof.verify.prover import attempts

from . import steps
from .steps import Span, UnfitError

ROOTS = {3329: 17, 8380417: 1753}
CORRECTIONS = [
    [partial(step, type_, manner, 1) for type_ in steps.TYPES]
    for step, manner in product((steps.subtract, steps.add), steps.MANNERS)
]


def widest(variant, q, is_signed):
    """The step and its operand's range, if the result is small."""
    for multiple in (2**38, 2**31, 2**27, 2**20, 2**14, 2**10, 8, 2, 1):
        a = Span(-(multiple * q // 2) * 2 * is_signed, (multiple * q - 1) // 2 * 2)
        with suppress(UnfitError):
            if (step := variant(q, a)).span.high - step.span.low < 9 * q:
                return step, a, q
    return None


def fitting(kind):
    return (found for choice in product(kind, ROOTS, (False, True)) if (found := widest(*choice)))


KINDS = [(kind, False) for kind in steps.REDUCTIONS + CORRECTIONS]
KINDS += [(kind, True) for kind in steps.PRODUCTS if any(fitting(kind))]


def scale(code, q):
    """The factor that a reduction leaves."""
    factor = 1
    for name, arguments in re.findall(r"(\w*Montgomery\w*|KRed)<(.*?)>", code):
        factor *= q // ((q - 1) & (1 - q)) if name == "KRed" else pow(2, -int(arguments.split(",")[1].lstrip("iu")), q)
    return factor % q


def step_case(step, a, q, is_product, rng):
    result, threads = step.span.plus(Span(0, q)), 3 if is_product else 1
    word = rng.choice([type_ for type_ in steps.TYPES if a.hull(result).is_within(steps.span_of(type_))])
    dtype, half = ("int" if steps.is_signed(word) else "uint") + word[1:], (a.low // 2, a.high // 2)
    factor = f"pow({ROOTS[q]}, 37 * arange({threads}), {q})" if is_product else scale(step.code, q)
    arguments = [Input(name, dtype, [threads], limits) for name, limits in zip("xyz", (half, half, (0, q)))]
    arguments.append(Output("d", dtype, [threads], expect=f"z + (x + y) * {factor}", modulus=q, range=tuple(result)))
    defines = {"MODULUS": q, "WORD": word, "THREADS": threads, "PRODUCT" if is_product else "REDUCTION": step.code}
    return Case(Path(__file__).with_name("one_step.cu"), arguments, block=threads, defines=defines)


@pytest.mark.parametrize(
    "turn", [pytest.param(turn, marks=pytest.mark.slow if turn else pytest.mark.long) for turn in range(6)]
)
@pytest.mark.parametrize("number", range(len(KINDS)))
def test_a_step_is_proved_at_the_first_attempt(monkeypatch, number, turn):
    monkeypatch.setattr(attempts, "ATTEMPTS", attempts.ATTEMPTS[:1])
    rng, (kind, is_product) = random.Random(f"{number} {turn}"), KINDS[number]
    step, a, q = rng.choice(list(fitting(kind)))
    result = prove(step_case(step, a, q, is_product, rng))
    assert result.verdict is Verdict.PROVED, (step, a, result.message)
