"""The steps that the checker can settle by itself, which are most of them. Z3 gets every step that it cannot."""

from __future__ import annotations

from collections.abc import Collection

from ....deadline import Deadline
from ..certificate.claims import Certificate, FloorClaim, Range, SignClaim
from ..certificate.definitions import Floor, NonNegative, Premises, Sum
from ..certificate.forms import LinearForm
from .elimination import Elimination


class LinearSteps:
    """Each method says whether the step was shown. So `False` does not mean that it is wrong."""

    def __init__(self, certificate: Certificate, deadline: Deadline, is_on: bool) -> None:
        self.count = 0
        self._certificate = certificate
        self._deadline = deadline
        self._is_on = is_on
        self._lows = [bound.low for bound in certificate.bounds]
        self._highs = [bound.high for bound in certificate.bounds]
        self._elimination = Elimination(certificate.definitions, self._lows, self._highs)

    def _is_within(self, form: LinearForm, low: int, high: int, premises: Premises) -> bool:
        def latest_premise(symbols: Collection[int]) -> int | None:
            return max(premises.intersection(symbols), default=None)

        if not self._is_on:
            return False
        self._deadline.check()
        least, most = form.interval(self._lows, self._highs)
        upper = self._elimination.upper
        is_shown = (most <= high or upper(form, 1, latest_premise, high) <= high) and (
            least >= low or upper(form, -1, latest_premise, -low) <= -low
        )
        self.count += is_shown
        return is_shown

    def shows_range(self, goal: Range, premises: Premises) -> bool:
        return self._is_within(*goal, premises)

    def shows_bound(self, symbol: int) -> bool:
        """It starts from the definition's form, so it uses only earlier bounds."""
        low, high, premises = self._certificate.bounds[symbol]
        match self._certificate.definitions[symbol]:
            case Sum(form):
                return self._is_within(form, low, high, premises)
            case Floor(form, divisor):
                return self._is_within(form, low * divisor, (high + 1) * divisor - 1, premises)
            case NonNegative():
                # That is low <= 0 and 1 <= high.
                return self._is_within(LinearForm(1), low + 1, high, premises)
        return False

    def shows_claim(self, claim: FloorClaim | SignClaim) -> bool:
        if isinstance(claim, FloorClaim):
            return self._is_quotient(*claim)
        # A form in [-d, d) has the quotient 0 by d if it is not negative, else -1.
        form, bit, premises = claim
        # A carry is a difference of quotients, whose divisor is the form's largest coefficient.
        divisor = max(map(abs, form.terms.values()), default=1)
        if len(bit.terms) < 2 or not self._is_within(form, -divisor, divisor - 1, premises):
            divisor = 1 + max(map(abs, form.interval(self._lows, self._highs)))
        return self._is_quotient(form, divisor, bit - 1, premises)

    def _is_quotient(self, form: LinearForm, divisor: int, quotient: LinearForm, premises: Premises) -> bool:
        if not quotient.terms:
            low = quotient.constant * divisor
            return self._is_within(form, low, low + divisor - 1, premises)
        return self._is_within(LinearForm.combine(((1, form), (-divisor, quotient))), 0, divisor - 1, premises)
