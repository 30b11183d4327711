"""The forms of dot products, against multisets of their terms."""

import random
from collections import Counter

import numpy as np
import pytest

from warpproof.backends.cases.parts.claim import Assumption
from warpproof.verify.prover.trusted.bulk import dots
from warpproof.verify.prover.trusted.bulk.running import tables
from warpproof.verify.prover.trusted.bulk.running.handles import Buffer
from warpproof.verify.prover.trusted.bulk.running.products import BulkWords

from .leaves import pairs_of

_ASSUMPTIONS = {"a": Assumption("a", np.dtype(np.int8), (-5, 3)), "b": Assumption("b", np.dtype(np.int8), (2, 9))}
_FACTORS = (0, 0, 1, -2, *((name, index) for name in _ASSUMPTIONS for index in (0, 1, 256)))


def _multiset(pairs):
    return frozenset(Counter(frozenset(pair) for pair in pairs if 0 not in pair).items())


def _sequence(words, factors, rng):
    """In a tree of a random shape."""
    if len(factors) > 1:
        cut = rng.randrange(1, len(factors))
        return words.sums.sequences.joined(_sequence(words, factors[:cut], rng), _sequence(words, factors[cut:], rng))
    if isinstance(factor := factors[0], tuple):
        handles = words.read_from(Buffer(factor[0], 1, 300, False), np.array([factor[1]]), 8)
    else:
        handles = words.flat(np.array([factor], np.int8).view(np.uint8))
    return words.sums.factors(handles, True).items


def _ends(factor):
    return _ASSUMPTIONS[factor[0]].limits if isinstance(factor, tuple) else (factor,)


def _check(seed):
    rng, words = random.Random(seed), BulkWords(lambda: None, False, False)
    products = [[tuple(rng.choices(_FACTORS, k=2)) for _ in range(rng.randint(1, 5))] for _ in range(25)]
    padded = [[*pairs, (0, rng.choice(_FACTORS)), (rng.choice(_FACTORS), 0)] for pairs in products]
    products += [rng.sample(pairs, len(pairs)) for pairs in padded]
    left, right = (
        np.concatenate([_sequence(words, [pair[side] for pair in pairs], rng) for pairs in products]) for side in (0, 1)
    )
    forms = dots.DotForms(words.sums, _ASSUMPTIONS, lambda: None)
    found = forms.of(32, left, right)
    assert found.keys[:25].tolist() == found.keys[25:].tolist()
    for at, pairs in enumerate(products):
        assert _multiset(pairs_of(forms, found.keys.item(at))) == _multiset(pairs)
        alone = forms.of(32, left[[at]], right[[at]])
        corners = [[0, *(x * y for x in _ends(a) for y in _ends(b))] for a, b in pairs]
        for extent in (found.extent, alone.extent):
            assert extent.low <= sum(map(min, corners)) and sum(map(max, corners)) <= extent.high
        assert alone.keys[0] == found.keys[at]
        assert not alone.are_squares or sum(a == b or 0 in (a, b) for a, b in pairs) == len(pairs)


def test_a_key_has_the_terms_of_its_product_in_whatever_order_and_padding():
    _check(0)


def test_so_it_has_in_pieces_and_with_a_cache_that_forgets(monkeypatch):
    monkeypatch.setattr(dots, "_FACTORS_AT_ONCE", 40)
    monkeypatch.setattr(tables, "_CACHE_BITS", 2)
    _check(1)


@pytest.mark.slow
def test_so_it_has_in_many_more():
    for seed in range(2, 100):
        _check(seed)
