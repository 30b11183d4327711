"""Barrett's reduction over several limbs, which computes x - q p only modulo a power of two, 2^n.

All that the kernel leaves out adds up to a multiple of 2^n. That multiple is zero, since x - q p is small, though no
single term of it is. To write it down, the limbs of x and of q are recognised by their samples.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...trusted.certificate.claims import Equation
from ...trusted.certificate.forms import LinearForm
from ..evaluation import Column
from .words.quotients import Quotients

_MOST_CORRECTIONS = 3
_LIMB_SIZES = 2


def left_out(quotients: Quotients, equation: Equation, value: LinearForm) -> Iterator[tuple[LinearForm, int]]:
    """Each (form, 2^n) such that 2^n times the form may be what the output has besides x - q p."""
    for base, _ in Counter(quotients.ledger.divisors.values()).most_common(_LIMB_SIZES):
        if equation.modulus is not None and base < equation.modulus:
            yield from _in_base(quotients, value, value - equation.difference, equation.modulus, base)


def _in_base(
    quotients: Quotients, value: LinearForm, claim: LinearForm, modulus: int, base: int
) -> Iterator[tuple[LinearForm, int]]:
    ledger = quotients.ledger
    claimed = ledger.values(claim)
    exact = (claimed - ledger.values(value)) // modulus
    if (dividend := _from_limbs(quotients, claimed, base)) is None:
        return
    for lowest in list(quotients.words):
        corrections = (exact - np.array(lowest, object)) % base
        if corrections.max() > _MOST_CORRECTIONS or corrections.min():
            continue
        if (estimate := _from_limbs(quotients, exact - corrections, base)) is None:
            continue
        power = base
        while power < modulus:
            power *= base
        for wrap in (power, power * base):
            form = _multiple(quotients, value - dividend + estimate * modulus, wrap, int(corrections.argmin()))
            if form is not None and form.terms and not ledger.values(form).any():
                yield form, wrap


def _from_limbs(quotients: Quotients, values: Column, base: int) -> LinearForm | None:
    """The number with these values, as a sum of the kernel's words."""
    number, weight = LinearForm(), 1
    while values.min() >= 0 and values.any():
        if not (words := quotients.words.get(tuple(values % base))):
            return None
        number, values, weight = number + next(iter(words)) * weight, values // base, weight * base
    return number


def _multiple(quotients: Quotients, form: LinearForm, divisor: int, sample: int) -> LinearForm | None:
    """The form divided by the divisor, if its conditions go as they do in the sample, where nothing is corrected."""
    ledger = quotients.ledger
    while (symbol := max((s for s, c in form.terms.items() if c % divisor), default=None)) is not None:
        term = LinearForm(0, {symbol: form.terms[symbol]})
        if ledger.sum_of(symbol) is not None:
            form = ledger.opened(form, symbol)
        elif symbol in ledger.gates:
            test, gated = ledger.gates[symbol]
            form += LinearForm.of(gated) * (form.terms[symbol] * ledger.columns[test][sample]) - term
        elif ledger.is_flag(symbol):
            form += -term + form.terms[symbol] * ledger.columns[symbol][sample]
        else:
            return None
    if form.constant % divisor:
        return None
    return LinearForm(form.constant // divisor, {symbol: c // divisor for symbol, c in form.terms.items()})
