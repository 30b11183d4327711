"""The two obligations behind the bound of a `Regrouped` sum. Neither uses its own bound, or any later one."""

from __future__ import annotations

from collections.abc import Iterator

from ..certificate.claims import Certificate, Range
from ..certificate.definitions import Products, Sum
from ..certificate.regrouping import Regrouped
from .obligations import Obligation, ObligationKind, Problem


def of_regrouping(certificate: Certificate, symbol: int, regrouped: Regrouped) -> Iterator[Obligation]:
    low, high, premises = certificate.bounds[symbol]
    yield Problem(certificate).of_range(Range(regrouped.other, low, high), premises, bounds_before=symbol)
    yield _same_polynomial(certificate, regrouped)


def _same_polynomial(certificate: Certificate, regrouped: Regrouped) -> Obligation:
    """Every symbol that is not opened may have any value."""
    problem, bodies = Problem(certificate), {}
    for symbol in sorted(regrouped.opened):
        definition = certificate.definitions[symbol]
        if isinstance(definition, Sum):
            bodies[symbol] = problem.form(definition.form)
        elif isinstance(definition, Products):
            products = (f"(* {_number(c)} {problem.name(x)} {problem.name(y)})" for c, x, y in definition.terms)
            bodies[symbol] = f"(+ {' '.join(products)} 0)"
    denial = f"(assert (not (= {problem.form(regrouped.form - regrouped.other)} 0)))"
    defined = [f"(define-fun {problem.name(symbol)} () Int {body})" for symbol, body in bodies.items()]
    free = [f"(declare-const {name} Int)" for symbol, name in problem.names.items() if symbol not in bodies]
    return Obligation(ObligationKind.IDENTITY, "\n".join([*free, *defined, denial]))


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"
