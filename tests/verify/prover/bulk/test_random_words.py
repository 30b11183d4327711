"""Long chains of word operations on handles, against the same on numbers. What one remembers, the next may reuse."""

import random
from contextlib import suppress

import numpy as np
import pytest

from warpproof.backends.cases.parts.claim import Assumption
from warpproof.model.arrays import UNSIGNED
from warpproof.model.domains.words import PLAIN, constant
from warpproof.verify.deadline import GaveUp
from warpproof.verify.prover.trusted.bulk.dots import DotForms
from warpproof.verify.prover.trusted.bulk.running.arrays import as_words
from warpproof.verify.prover.trusted.bulk.running.handles import Buffer, Handles
from warpproof.verify.prover.trusted.bulk.running.products import BulkWords
from warpproof.verify.prover.trusted.bulk.unfolding import Setting, Unfolding, leaves_of

from .leaves import value_of

LANES = 4
_WIDTHS = (8, 16, 32, 64)
_NUMBERS = (0, 1, -1, 2, 0xFF, 0x80, 0xFF00, 0xFFFF, -0x100, -0x10000)


def _through_memory(w, a, b, bits, at):
    """`b` is stored over `a`, in part."""
    starts = 8 * np.arange(LANES)
    whole = w.resize(a, 64)
    if w is PLAIN:
        pieces = PLAIN.split(whole, bits).copy()
        pieces[:, at % (64 // bits)] = PLAIN.resize(b, bits)
        return PLAIN.split(PLAIN.join(pieces), w.width(a))[:, 0]
    storage = w.storage(8 * LANES)
    storage.write(starts, whole)
    storage.write(starts + at % (64 // bits) * bits // 8, w.resize(b, bits))
    return storage.read(starts, w.width(a))


def _operation(rng, bits):
    """Of a domain and two words of these bits."""
    other, signed, at = rng.choice(_WIDTHS), rng.random() < 0.5, rng.randrange(8)
    narrow, distance = min(bits, other), rng.choice((4, 8, 16, 24, 32))
    lanes = np.array([rng.random() < 0.5 for _ in range(LANES)])
    name = rng.choice(("add", "add", "mul", "mul", "sub", "and_", "or_", "xor"))
    return rng.choice(
        [
            *[lambda w, a, b: getattr(w, name)(a, b), lambda w, a, b: w.resize(a, other, signed)] * 3,
            *[lambda w, a, b: w.split(a, narrow)[:, at % (bits // narrow)]] * 2,
            lambda w, a, b: w.resize(w.mul(w.resize(a, 2 * min(bits, 32), signed), w.resize(b, 2 * min(bits, 32))), 64),
            lambda w, a, b: w.shl(a, distance),
            lambda w, a, b: w.split(w.resize(a, 64, signed), other)[:, at % (64 // other)],
            lambda w, a, b: w.shr(a, distance, signed),
            lambda w, a, b: w.field(a, at % (bits // narrow) * narrow, narrow, signed),
            lambda w, a, b: w.join(w.stack([a, b])) if bits < 64 else w.mul_high(a, b, signed),
            lambda w, a, b: w.join(w.split(a, narrow)[:, ::-1]),
            lambda w, a, b: w.select(lanes, a, b),
            lambda w, a, b: w.minimum(a, b, signed),
            lambda w, a, b: a[::-1],
            lambda w, a, b: _through_memory(w, a, b, other, at),
        ]
    )


def wrong_steps(seed, count):
    rng, words = random.Random(seed), BulkWords(lambda: None, False, False)
    noise = np.random.default_rng(seed)
    inputs = {f"x{bits}": noise.integers(0, 1 << bits, 64, UNSIGNED[bits]) for bits in _WIDTHS}
    assumptions = {name: Assumption(name, array.dtype) for name, array in inputs.items()}
    setting = Setting(words, DotForms(words.sums, assumptions, lambda: None), assumptions, [], 1 << 16)
    elements = {leaves_of(name): array for name, array in inputs.items()}

    def fresh(bits):
        if rng.random() < 0.3:
            numbers = rng.choices(_NUMBERS, k=LANES) if rng.random() < 0.3 else [rng.choice(_NUMBERS)] * LANES
            return (np.concatenate([constant(number, bits) for number in numbers]),) * 2
        array, at = inputs[name := f"x{rng.choice(_WIDTHS)}"], rng.randrange(3) + np.arange(LANES)
        handles = words.read_from(Buffer(name, array.itemsize, 64, False), at * bits // 8, bits)
        return as_words(handles, (LANES,)), array.view(UNSIGNED[bits])[at]

    def value(handles):
        unfolding, values = Unfolding(setting, False), {}
        root = unfolding.word(handles)
        for term in unfolding.terms.terms:
            if term.op == "input":
                name, number = term.detail
                values[term] = elements[name][[unfolding.entries[name][number]]]
            else:
                values[term] = value_of(term, [values[arg] for arg in term.args])
        return values[root].item()

    pool = []
    for step in range(count):
        a = rng.choice(pool) if pool and rng.random() < 0.8 else fresh(rng.choice(_WIDTHS))
        bits = PLAIN.width(a[1])
        b = rng.choice([each for each in pool if PLAIN.width(each[1]) == bits] + [fresh(bits)] * 2)
        operation = _operation(rng, bits)
        found, expected = (operation(w, x, y) for w, x, y in zip((words, PLAIN), a, b))
        lane = rng.randrange(LANES)
        with suppress(GaveUp):
            if words.width(found) != PLAIN.width(expected) or value(words.flat(found)[[lane]]) != expected[lane]:
                yield step
        # The pool starts anew, so that terms stay shallow and come again.
        pool = [*pool, (found, expected)] if step % 8 else []


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 40), marks=pytest.mark.slow)], ids=len)
def test_each_handle_unfolds_to_its_number(seeds):
    assert not [(seed, step) for seed in seeds for step in wrong_steps(seed, 1000)]


def test_halves_that_change_places_are_noticed(monkeypatch):
    paired = Handles._paired
    monkeypatch.setattr(Handles, "_paired", lambda handles, lows, highs: paired(handles, highs, lows))
    assert any(wrong_steps(0, 1000))
