"""Claims as SMT-LIB. Each obligation asserts the negation of a claim, so it must be unsatisfiable.

Variables are named in order of appearance, so obligations that differ only by renaming have the same text.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import reduce
from itertools import chain, pairwise
from typing import NamedTuple

from ..certificate.claims import Certificate, FloorClaim, Range, SignClaim
from ..certificate.definitions import Element, Floor, NonNegative, Premises, Products, Sum
from ..certificate.forms import LinearForm
from ..certificate.patterns import SOURCE_BITS, Mode, Pattern, Reading, Rewiring, Wire, Wiring
from .polynomials import Polynomial

_SHIFTS = {"shl": "bvshl", "shr": "bvlshr", "sar": "bvashr"}
_EXTENSIONS = {"zext": "zero_extend", "sext": "sign_extend"}


class ObligationKind(StrEnum):
    WIRING = "wiring"
    BITS = "bits"
    READING = "reading"
    ARITHMETIC = "arithmetic"
    NONLINEAR = "nonlinear"
    IDENTITY = "identity"


LOGICS = {
    ObligationKind.WIRING: "QF_BV",
    ObligationKind.BITS: "QF_BV",
    ObligationKind.READING: "QF_LIA",
    ObligationKind.ARITHMETIC: "QF_LIA",
    ObligationKind.NONLINEAR: "ALL",
    ObligationKind.IDENTITY: "ALL",
}


class Obligation(NamedTuple):
    kind: ObligationKind
    text: str


PRODUCT_BOUNDS = Obligation(
    ObligationKind.NONLINEAR,
    "".join(f"(declare-const {name} Real)" for name in "abcdxy")
    + "(assert (<= a x b))(assert (<= c y d))(assert (or "
    + " ".join(f"(and {' '.join(f'({side} (* x y) (* {u} {v}))' for u in 'ab' for v in 'cd')})" for side in "<>")
    + "))",
)
"""A product cannot lie beyond all four products of its factors' bounds."""


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _sum(constant: int, terms: Iterable[tuple[int, str]]) -> str:
    parts = [name if coefficient == 1 else f"(* {_number(coefficient)} {name})" for coefficient, name in terms]
    return f"(+ {' '.join(parts)} {_number(constant)})" if parts else _number(constant)


def _any(terms: list[str]) -> str:
    if len(terms) > 1:
        return f"(or {' '.join(terms)})"
    return terms[0] if terms else "false"


def _is_zero(value: str, modulus: int | None) -> str:
    return f"(= (mod {value} {modulus}) 0)" if modulus else f"(= {value} 0)"


def _denied_zero(value: str, modulus: int | None) -> str:
    """The commands that say it is not zero. Linear arithmetic has no `mod`, so that takes a quotient."""
    if not modulus:
        return f"(assert (not (= {value} 0)))"
    return f"(declare-const quotient Int)(assert (< 0 (- {value} (* {modulus} quotient)) {modulus}))"


def _bit_vector(word: Pattern, sources: tuple[int, ...]) -> str:
    def bit(wire: Wire | int) -> str:
        if not isinstance(wire, Wire):
            return f"#b{wire}"
        copied = f"((_ extract {wire.bit} {wire.bit}) x{sources[wire.source]})"
        return f"(bvnot {copied})" if wire.inverted else copied

    return _concatenation([bit(wire) for wire in word.bits])


def _concatenation(lowest_first: list[str]) -> str:
    """In SMT-LIB `concat` takes two operands."""
    return reduce(lambda lower, higher: f"(concat {higher} {lower})", lowest_first)


def of_rewiring(rewiring: Rewiring, result: Wiring) -> Obligation:
    op, bits, distance, operands = rewiring
    words, width = [_bit_vector(*operand) for operand in operands], len(operands[0][0].bits)
    if op in ("and", "or", "xor", "add"):
        word = f"(bv{op} {words[0]} {words[1]})"
    elif op in _SHIFTS:
        word = f"({_SHIFTS[op]} {words[0]} (_ bv{distance} {width}))"
    elif op in _EXTENSIONS:
        word = f"((_ {_EXTENSIONS[op]} {bits - width}) {words[0]})"
    elif op == "extract":
        word = f"((_ extract {(distance or 0) + bits - 1} {distance}) {words[0]})"
    else:
        assert op == "concat"
        word = _concatenation(words)
    sources = sorted({number for _, numbers in operands for number in numbers})
    declarations = "".join(f"(declare-const x{number} (_ BitVec {SOURCE_BITS}))" for number in sources)
    return Obligation(ObligationKind.WIRING, f"{declarations}(assert (distinct {word} {_bit_vector(*result)}))")


def of_reading(word: Pattern, mode: Mode, reading: Reading) -> Obligation:
    """Any integer is the sum of 2^i x_i, with bits x_0 to x_63 and an unbounded x_64; its quotients are the tails."""
    width, top, constant = len(word.bits), SOURCE_BITS, -reading.constant
    terms: list[tuple[int, str]] = []
    for position, wire in enumerate(word.bits):
        weight = (1 << position) * (-1 if mode == "signed" and position == width - 1 else 1)
        if not isinstance(wire, Wire):
            constant += weight * wire
        elif wire.inverted:
            constant += weight
            terms.append((-weight, f"x{wire.source}_{wire.bit}"))
        else:
            terms.append((weight, f"x{wire.source}_{wire.bit}"))
    for source, shift, rounded, coefficient in reading.quotients:
        terms += [(-coefficient * 2 ** (i - shift), f"x{source}_{i}") for i in range(shift, top + 1)]
        if rounded:
            terms.append((-coefficient, f"x{source}_{shift - 1}"))
    difference = _sum(constant, terms)
    declarations = "".join(f"(declare-const {name} Int)" for name in dict.fromkeys(name for _, name in terms))
    return Obligation(
        ObligationKind.READING, declarations + _denied_zero(difference, 1 << width if mode == "modular" else None)
    )


class Problem:
    """Builds one obligation over a certificate's symbols."""

    def __init__(self, certificate: Certificate) -> None:
        self.certificate = certificate
        self.names: dict[int, str] = {}
        self.is_linear = True

    def name(self, symbol: int) -> str:
        return self.names.get(symbol) or self.names.setdefault(symbol, f"s{len(self.names)}")

    def form(self, form: LinearForm) -> str:
        return _sum(form.constant, [(coefficient, self.name(symbol)) for symbol, coefficient in form.terms.items()])

    def _product(self, *factors: int) -> str:
        tests = [symbol for symbol in factors if isinstance(self.certificate.definitions[symbol], NonNegative)]
        others = [self.name(symbol) for symbol in factors if symbol not in tests]
        if len(others) > 1:
            self.is_linear = False
            product = f"(* {' '.join(others)})"
        else:
            product = others[0] if others else "1"
        for test in tests:
            product = f"(ite (= {self.name(test)} 0) 0 {product})"
        return product

    def _definition(self, symbol: int) -> str:
        match self.certificate.definitions[symbol]:
            case Sum(form):
                return f"(assert (= {self.name(symbol)} {self.form(form)}))"
            case Floor(form, divisor):
                return f"(assert (<= 0 (- {self.form(form)} (* {divisor} {self.name(symbol)})) {divisor - 1}))"
            case NonNegative(form):
                return f"(assert (= {self.name(symbol)} (ite (>= {self.form(form)} 0) 1 0)))"
            case Products(terms):
                return f"(assert (= {self.name(symbol)} {_sum(0, [(c, self._product(x, y)) for c, x, y in terms])}))"
            case Element(buffer) if values := self.certificate.inputs[buffer].values:
                return f"(assert {_any([f'(= {self.name(symbol)} {_number(value)})' for value in values])})"
        return ""

    def _nesting(self, premises: Premises) -> str:
        """floor(x / (d e)) = floor(floor(x / d) / e). A solver would have to find this by cuts, one bit at a time."""
        quotients: dict[LinearForm, list[tuple[int, int]]] = defaultdict(list)
        for symbol in sorted(premises):
            if isinstance(definition := self.certificate.definitions[symbol], Floor):
                quotients[definition.form].append((definition.divisor, symbol))
        facts = []
        for (small, finer), (large, coarser) in chain.from_iterable(map(pairwise, map(sorted, quotients.values()))):
            if large % small == 0:
                remainder = f"(- {self.name(finer)} (* {large // small} {self.name(coarser)}))"
                facts.append(f"(assert (<= 0 {remainder} {large // small - 1}))")
        return "".join(facts)

    def _obligation(self, denial: str, premises: Premises, bounds_before: int | None = None) -> Obligation:
        """`denial` has the commands that assert the claim's negation."""
        facts = "".join(self._definition(symbol) for symbol in sorted(premises)) + self._nesting(premises)
        declarations = []
        for symbol, name in self.names.items():
            declarations.append(f"(declare-const {name} Int)")
            if bounds_before is None or symbol < bounds_before:
                low, high, _ = self.certificate.bounds[symbol]
                declarations.append(f"(assert (<= {_number(low)} {name} {_number(high)}))")
        kind = ObligationKind.ARITHMETIC if self.is_linear else ObligationKind.NONLINEAR
        return Obligation(kind, f"{''.join(declarations)}{facts}{denial}")

    def of_range(self, goal: Range, premises: Premises, bounds_before: int | None = None) -> Obligation:
        holds = f"(<= {_number(goal.low)} {self.form(goal.form)} {_number(goal.high)})"
        return self._obligation(f"(assert (not {holds}))", premises, bounds_before)

    def of_bound(self, symbol: int) -> Obligation:
        """Only earlier bounds may be used, so that a false one cannot justify itself."""
        low, high, premises = self.certificate.bounds[symbol]
        return self.of_range(Range(LinearForm.of(symbol), low, high), premises | {symbol}, bounds_before=symbol)

    def of_claim(self, claim: FloorClaim | SignClaim) -> Obligation:
        if isinstance(claim, FloorClaim):
            remainder = claim.form - claim.quotient * claim.divisor
            return self.of_range(Range(remainder, 0, claim.divisor - 1), claim.premises)
        holds = f"(= {self.form(claim.bit)} (ite (>= {self.form(claim.form)} 0) 1 0))"
        return self._obligation(f"(assert (not {holds}))", claim.premises)

    def of_vanishing(self, polynomial: Polynomial, modulus: int | None, premises: Premises) -> Obligation:
        value = _sum(0, [(coefficient, self._product(*monomial)) for monomial, coefficient in polynomial.items()])
        return self._obligation(_denied_zero(value, modulus), premises)


def identity(
    certificate: Certificate, differences: list[LinearForm], modulus: int | None, constants: Mapping[int, int]
) -> Obligation:
    """The differences vanish as polynomials, whatever values their quotients and tests have."""
    problem, lines = Problem(certificate), []
    needed = {symbol for form in differences for symbol in form.terms}
    for symbol in range(max(needed, default=-1), -1, -1):
        if symbol not in needed:
            continue
        definition = certificate.definitions[symbol]
        if symbol in constants:
            body = _number(constants[symbol])
        elif isinstance(definition, Sum):
            body = problem.form(definition.form)
            needed.update(definition.form.terms)
        elif isinstance(definition, Products):
            body = _sum(0, [(c, f"(* {problem.name(x)} {problem.name(y)})") for c, x, y in definition.terms])
            needed.update(factor for _, *factors in definition.terms for factor in factors)
        else:
            lines.append(f"(declare-const {problem.name(symbol)} Int)")
            continue
        lines.append(f"(define-fun {problem.name(symbol)} () Int {body})")
    denials = [f"(not {_is_zero(problem.form(form), modulus)})" for form in differences]
    return Obligation(ObligationKind.IDENTITY, "\n".join(reversed(lines)) + f"\n(assert {_any(denials)})")
