"""Multiplies out a batch of congruences at once, where their products cancel unopened.

As in `Expander.expand`, symbols are replaced from the latest to the earliest, but a coefficient is an array with an
entry for each form. So the outputs of one transform open it once between them.

Invariant: each form is congruent to its entries' sum over the constant, the symbols and the pairs. Entries are
residues below 2^31, so a product of two plus a third fits 64 bits.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..certificate.definitions import Products, Sum
from ..certificate.forms import LinearForm
from .polynomials import Expander, Polynomial

BATCH = 256
_MOST_MODULUS = 1 << 31
_MOST_PRODUCTS = 1 << 15

Entries = NDArray[np.int64]
Key = TypeVar("Key", bound=Hashable)


def expand_batch(expander: Expander, forms: Sequence[LinearForm]) -> list[Polynomial] | None:
    """What `expander.expand` gives for each form, or None if their products are many or do not cancel."""
    modulus = expander.modulus
    if modulus is None or modulus > _MOST_MODULUS or expander.constants:
        return None
    constants = np.zeros(len(forms), np.int64)
    pending: dict[int, Entries] = {}
    queue: list[int] = []
    products: list[tuple[Entries, int, int, int]] = []
    polynomials: list[Polynomial] = [{} for _ in forms]

    def add(sums: dict[Key, Entries], key: Key, entries: Entries, factor: int) -> None:
        sums[key] = (sums.get(key, 0) + entries * (factor % modulus)) % modulus

    def add_form(entries: Entries, form: LinearForm) -> None:
        if form.constant:
            constants[:] = (constants + entries * (form.constant % modulus)) % modulus
        for symbol, coefficient in form.terms.items():
            if coefficient % modulus:
                if symbol not in pending:
                    heapq.heappush(queue, -symbol)
                add(pending, symbol, entries, coefficient)

    def keep(entries: Entries, monomial: tuple[int, ...]) -> None:
        places = np.flatnonzero(entries)
        for place, coefficient in zip(places.tolist(), entries[places].tolist()):
            polynomials[place][monomial] = coefficient

    for entries, form in zip(np.eye(len(forms), dtype=np.int64), forms):
        add_form(entries, form)
    while queue:
        symbol = -heapq.heappop(queue)
        if not np.count_nonzero(entries := pending.pop(symbol)):
            continue
        expander.deadline.check()
        if isinstance(definition := expander.definitions[symbol], Sum):
            add_form(entries, definition.form)
        elif isinstance(definition, Products):
            products += [(entries, *product) for product in definition.terms]
            if len(products) > _MOST_PRODUCTS:
                return None
        else:
            keep(entries, (symbol,))
    keep(constants, ())

    _expand_factors(expander, {symbol for _, _, x, y in products for symbol in (x, y)})
    pairs: dict[tuple[int, int], Entries] = {}
    for entries, coefficient, x, y in products:
        (a, x), (b, y) = expander.as_multiple(x), expander.as_multiple(y)
        add(pairs, (x, y) if x < y else (y, x), entries, coefficient * a * b)
    return None if any(map(np.count_nonzero, pairs.values())) else polynomials


def _expand_factors(expander: Expander, symbols: set[int]) -> None:
    """They are outputs of a transform too. The expander does by itself those that are left out here."""
    missing = sorted(symbols - expander.factors.keys())
    for start in range(0, len(missing), BATCH):
        batch = missing[start : start + BATCH]
        expander.factors.update(zip(batch, expand_batch(expander, list(map(LinearForm.of, batch))) or ()))
