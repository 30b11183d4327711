"""That a certificate is well formed, which Z3 cannot see: it takes a contradiction among its premises for a proof.

Once it is validated:
- every part is of its exact, immutable type, so it is now what it was when the translation used it;
- every number is a Python integer, so no arithmetic rounds or wraps;
- each definition mentions earlier symbols only, and each divisor is positive, so definitions are total functions;
- the bounds of inputs, opaque words and products are the ones that they must have. Z3 has to prove all others.
"""

from __future__ import annotations

from collections.abc import Iterable

from ....deadline import Deadline, GaveUp
from ..certificate.claims import Certificate, Digits, Equation, FloorClaim, Hints
from ..certificate.definitions import Bound, Element, Floor, NonNegative, Opaque, Premises, Products, Sum, product_bound
from ..certificate.forms import LinearForm
from ..certificate.patterns import SOURCE_BITS, Pattern, Quotient, Reading, Rewiring, Wire, Wiring
from ..certificate.regrouping import Regrouped
from ..certificate.rules import Rule

_DEFINITIONS = (Element, Opaque, Sum, Floor, NonNegative, Products, Regrouped)


class MalformedError(GaveUp):
    def __init__(self, flaw: str) -> None:
        super().__init__(f"the proof's certificate has {flaw}, which is a bug in warpproof")


def _require(holds: bool, flaw: str) -> None:
    if not holds:
        raise MalformedError(flaw)


def _exactly(kind: type, *values: object) -> None:
    """A subclass could compare or iterate in its own way, and a list could have changed."""
    for value in values:
        if type(value) is not kind:
            raise MalformedError(f"something else in place of a {kind.__name__}")


def _integers(numbers: Iterable[object]) -> None:
    for number in numbers:
        if type(number) is not int:
            raise MalformedError("a number that is not an exact integer")


def _positive(number: int) -> None:
    _integers([number])
    _require(number > 0, "a divisor or a modulus that is not positive")


def _symbols(symbols: Iterable[int], count: int) -> None:
    """Each is among the first `count`."""
    for symbol in symbols:
        if type(symbol) is not int:
            raise MalformedError("a number that is not an exact integer")
        if not 0 <= symbol < count:
            raise MalformedError("a symbol that is used before it is defined")


def _form(form: LinearForm, count: int) -> None:
    _exactly(LinearForm, form)
    _integers([form.constant, *form.terms.values()])
    _symbols(form.terms, count)


def _premises(premises: Premises, count: int) -> None:
    _exactly(frozenset, premises)
    _symbols(premises, count)


def _definition(certificate: Certificate, symbol: int) -> None:
    bound = certificate.bounds[symbol]
    _exactly(Bound, bound)
    _integers([bound.low, bound.high])
    _require(bound.low <= bound.high, "a bound that nothing meets")
    _premises(bound.premises, len(certificate.definitions))
    definition = certificate.definitions[symbol]
    _require(type(definition) in _DEFINITIONS, "a definition of no known kind")
    match definition:
        case Element(buffer, index):
            _exactly(str, buffer)
            _integers([index])
            assumed = certificate.inputs.get(buffer)
            is_assumed = assumed is not None and (bound.low, bound.high) == (assumed.low, assumed.high)
            _require(is_assumed, "a bound on an input that the case does not assume")
        case Opaque(bits):
            _integers([bits])
            _require(bits > 0 and (bound.low, bound.high) == (0, 2**bits - 1), "a bound on an unknown word")
        case Regrouped(form, other, opened):
            _form(form, symbol)
            _form(other, symbol)
            _premises(opened, symbol)
        case Sum(form) | NonNegative(form):
            _form(form, symbol)
        case Floor(form, divisor):
            _form(form, symbol)
            _positive(divisor)
        case Products(terms) as products:
            _exactly(tuple, terms, *terms)
            coefficients, lefts, rights = zip(*terms, strict=True)
            _integers(coefficients)
            _symbols(lefts + rights, symbol)
            _require(bound == product_bound(products, certificate.bounds), "a wrong bound on a product")


def _wiring(rewiring: Rewiring, wiring: Wiring) -> None:
    _exactly(Wiring, wiring)
    _exactly(Pattern, wiring.pattern)
    _exactly(tuple, wiring.sources)
    known = {number for _, numbers in rewiring.operands for number in numbers}
    _integers(wiring.sources)
    _require(set(wiring.sources) <= known, "a wire from nowhere")
    _require(len(wiring.pattern.bits) == rewiring.bits, "a word of the wrong width")
    wires = (bit for bit in wiring.pattern.bits if isinstance(bit, Wire))
    _require(all(wire.source < len(wiring.sources) for wire in wires), "a wire from nowhere")


def _reading(reading: Reading) -> None:
    _exactly(Reading, reading)
    _exactly(tuple, reading.quotients)
    _exactly(Quotient, *reading.quotients)
    _integers([reading.constant])
    for source, shift, rounded, coefficient in reading.quotients:
        _integers([source, shift, coefficient])
        is_quotient = type(rounded) is bool and source >= 0 and int(rounded) <= shift <= SOURCE_BITS
        _require(is_quotient, "a quotient of no bits")


def validate_certificate(certificate: Certificate, deadline: Deadline) -> None:
    count = len(certificate.definitions)
    _require(len(certificate.bounds) == count, "a symbol without a bound")
    for low, high, values in certificate.inputs.values():
        _integers([low, high, *values])
        _require(all(low <= value <= high for value in values), "an assumption that contradicts itself")
    for symbol in range(count):
        deadline.check()
        _definition(certificate, symbol)
    _exactly(Rule, *certificate.rules)
    for rewiring, wiring in certificate.rewirings:
        _wiring(rewiring, wiring)
    for _, _, reading in certificate.readings:
        _reading(reading)
    for claim in certificate.claims:
        _form(claim.form, count)
        _premises(claim.premises, count)
        if isinstance(claim, FloorClaim):
            _positive(claim.divisor)
            _form(claim.quotient, count)
        else:
            _form(claim.bit, count)
    for form, low, high in certificate.ranges:
        _form(form, count)
        _integers([low, high])
    for equation in certificate.equations:
        validate_equation(equation, certificate)


def validate_equation(equation: Equation, certificate: Certificate) -> None:
    _exactly(Equation, equation)
    _form(equation.difference, len(certificate.definitions))
    if equation.modulus is not None:
        _positive(equation.modulus)


def validate_hints(hints: Hints, certificate: Certificate) -> None:
    _exactly(Hints, hints)
    count = len(certificate.definitions)
    for premises in hints.premises.values():
        _premises(premises, count)
    for modulus in hints.congruences.values():
        _positive(modulus)
    _exactly(tuple, hints.digits)
    _exactly(Digits, *hints.digits)
    for equations, digits, base, modulus in hints.digits:
        _exactly(tuple, equations, digits)
        _require(len(equations) == len(digits), "an equation without a digit")
        for equation, digit in zip(equations, digits):
            validate_equation(equation, certificate)
            _form(digit, count)
        _positive(base)
        _positive(1 if modulus is None else modulus)
    _symbols(hints.constants, count)
    _integers(hints.constants.values())
