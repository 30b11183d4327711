"""The real number that a float word would hold if no operation rounded, and every approximation were exact.

To flush a subnormal, to overflow and to saturate at the largest float all count as rounding.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from math import isnan

from .....backends.cases.parts.claim import Assumption
from .....model.domains.words import Function
from .....model.numerics.arithmetic import Arithmetic, Clamp, Classification, Comparison, Extreme, SignChange
from .....model.numerics.conversion import FloatToFloat, FloatToInteger, IntegerToFloat
from .....model.numerics.formats import F32, TF32, Format, Rounding
from ..certificate.signs import ANY
from ..translation.floats import admitted_ends, format_of, value_of
from ..words.library import Call, library_call
from ..words.listener import Untranslatable
from ..words.terms import Term, describe_blank
from ..words.unrounded import UnroundedWords
from .expressions import MINUS_ONE, ONE, ZERO, Expressions, UnreadableError, Value, unmasked
from .fields import Fields, Wire, Wires, sources, whole
from .splitting import split_swaps

_ON_FLOATS = Arithmetic | SignChange | Extreme | Comparison | Classification
_CONVERSION = FloatToFloat | FloatToInteger | IntegerToFloat
_FUNCTIONS = {"rcp": "inverse", "sqrt": "sqrt", "ex2": "exp2", "lg2": "log2", "sin": "sin", "cos": "cos"}

EXPF = "expf is exp, though it has log2(e) only as the sum of two floats"
_LOG2E_PARTS = (0x3FB8AA3B, 0x32A57060)
_EXPONENT_STEP = (0x437C0000, 0x4B400001)
"""252 and 3 * 2^22 + 1."""
_EXPONENT_BIAS = 3 * 2**22 + 127
_FMA = [Arithmetic("fma", F32, flush=flush) for flush in (False, True)]
_FMA_DOWN = [Arithmetic("fma", F32, Rounding.DOWN, flush) for flush in (False, True)]
_SATURATION = [FloatToFloat(F32, F32, flush=flush, clamp=Clamp.UNIT) for flush in (False, True)]


def is_float_operation(term: Term) -> bool:
    return term.op == "float_dot" or (term.op == "apply" and isinstance(term.detail.compute, _ON_FLOATS | _CONVERSION))


@cache
def _ends(assumption: Assumption) -> tuple[float, float]:
    format_ = format_of(assumption.dtype)
    assert format_ is not None
    return admitted_ends(format_, assumption.real)


def element(expressions: Expressions, assumption: Assumption, index: int) -> int:
    """Of an input that has no limbs."""
    if not assumption.is_real:
        return expressions.element(assumption.name, index, assumption.limits, is_integer=True)
    return expressions.element(assumption.name, index, _ends(assumption), is_integer=False)


def _is(term: Term, operations: Sequence[object]) -> bool:
    return term.op == "apply" and term.detail.compute in operations


def _is_plain_fma(function: Function) -> bool:
    return isinstance(fma := function.compute, Arithmetic) and fma.operation == "fma" and fma.clamp is None


def _constants(terms: Iterable[Term]) -> tuple[int | None, ...]:
    return tuple([term.detail if term.op == "const" else None for term in terms])


def _is_exponent(term: Term) -> bool:
    """The step of expf that rounds on purpose: 252 s + 3 * 2^22 + 1, rounded down, for an s in [0, 1].

    That is `_EXPONENT_BIAS` + j for an integer j in [-126, 126], and its low 9 bits are j + 127. So when they are
    shifted to the top, the word is 2^j. A proof takes j for any number at all, so j must cancel.
    """
    return _constants(term.args[1:]) == _EXPONENT_STEP and _is(term, _FMA_DOWN) and _is(term.args[0], _SATURATION)


class Reading:
    def __init__(
        self, words: UnroundedWords, roots: Iterable[Term], assumptions: Iterable[Assumption], expressions: Expressions
    ) -> None:
        self._real = expressions
        self._inputs: Mapping[str, Assumption] = {each.name: each for each in assumptions if not each.limbs}
        self._fields = Fields()
        self._results: dict[Term, tuple[Value, Format | None] | Untranslatable] = {}
        """Of each operation on floats, test and input. One that cannot be read matters only if it is used."""
        self._loose: set[Term] = set()
        """The words that are not a function of the inputs by integer operations alone."""
        self._serials: dict[Term, int] = {}
        self.assumptions: dict[str, None] = {}
        self._from_bits = cache(lambda term, format_: self._decoded(self._fields.wires(term), format_))
        self._decoded = cache(self._decode)
        self._vector = cache(lambda vector, format_: [self.number(each, format_) for each in vector.args])
        self._integer = cache(self._read_integer)
        self._calls: dict[Term, Call] = {}
        self._factors: dict[Format, dict[Term, Value]] = defaultdict(dict)
        self._links: set[Term] = set()
        """The inner steps of chains of `fma`. Each chain is read as one sum, at its last step."""
        for count, term in enumerate(self._steps(words.terms, roots)):
            if not count % 4096:
                words.check_time()
            is_float = is_float_operation(term) or term in self._calls
            if is_float or term.op in ("unwritten", "blank", "address") or not self._loose.isdisjoint(term.args):
                self._loose.add(term)
            if is_float or (term.bits == 1 and term.op in ("and", "or", "xor", "select", "less", "equal")):
                expressions.place = words.places.get(term, "")
                try:
                    self._results[term] = self._operation(term) if is_float else (self._logic(term), None)
                except UnreadableError as reason:
                    self._results[term] = Untranslatable(str(reason), term)
                except Untranslatable as reason:
                    self._results[term] = reason.with_traceback(None)

    def _operands(self, select: Term) -> tuple[Term, ...]:
        """The steps within a call of the library are not read."""
        if (call := library_call(select)) is None:
            return select.args
        self._calls[select] = call
        return (call.operand,)

    def _steps(self, terms: Sequence[Term], roots: Iterable[Term]) -> list[Term]:
        """What the roots depend on, in order. A term that only the next step of its chain adds to is left out."""
        needed, links, steps = set(roots), self._links, []
        is_plain_fma = cache(_is_plain_fma)
        chained: dict[Term, Function] = {}
        """The addends of one step so far, with its function."""
        for term in reversed(terms):
            function = chained.pop(term, None)
            if function is None and term not in needed:
                continue
            args, own = term.args, term.detail
            # The steps of expf are known by their constant factors.
            is_step = term.op == "apply" and (own is function or is_plain_fma(own)) and args[1].op != "const"
            if is_step and term not in needed and (own is function or own == function):
                links.add(term)
            else:
                steps.append(term)
            if is_step and args[2] not in chained:
                chained[args[2]] = own
                needed.add(args[0])
                needed.add(args[1])
            else:
                needed.update(self._operands(term) if term.op == "select" else args)
        return steps[::-1]

    def _chain(self, term: Term, format_: Format) -> Value:
        links, factors, known = self._links, [], self._factors[format_]
        while True:
            factors += term.args[:2]
            if (term := term.args[2]) not in links:
                break
        known.update({each: self.number(each, format_) for each in reversed(factors) if each not in known})
        values = map(known.__getitem__, factors)
        return self._real.dot([(ONE, self.number(term, format_)), *zip(values, values)])

    def _result(self, term: Term) -> tuple[Value, Format | None]:
        if isinstance(result := self._results[term], Untranslatable):
            raise result
        return result

    def _serial(self, term: Term) -> int:
        return self._serials.setdefault(term, len(self._serials))

    def number(self, term: Term, format_: Format) -> Value:
        """A tf32 operand is an f32, of which some bits are rounded away."""
        if type(result := self._results.get(term)) is tuple and result[1] is format_:
            return result[0]
        format_ = F32 if format_ is TF32 else format_
        value, own = self._source(term)
        return value if own is format_ else self._from_bits(term, format_)

    def _by_cases(self, wires: Wires, read: Callable[[Wires], Value]) -> Value | None:
        """None if no bit comes from a select."""
        tests = (each.args[0] for each in sources(wires) if each.op == "select" and each not in self._calls)
        if (test := next(tests, None)) is None:
            return None
        if (bit := self._test(test)) in (ZERO, ONE):
            return read(self._fields.where(wires, test, bit == ONE))
        return self._real.select(bit, *(read(self._fields.where(wires, test, holds)) for holds in (True, False)))

    def _decode(self, wires: Wires, format_: Format) -> Value:
        assert len(wires) == format_.bits
        real, (*body, sign) = self._real, wires
        if not sources(wires):
            word = sum(1 << position for position, wire in enumerate(wires) if wire)
            return real.constant(value_of(format_, word), format_.fraction_bits + 1)
        if (value := self._by_cases(wires, lambda arm: self._decoded(arm, format_))) is not None:
            return value
        source = sources(wires)[0]
        if format_ is F32 and _is_exponent(source) and wires == (0,) * 23 + whole(source)[:9]:
            return real.function("exp2", self._exponent(source))
        value, own = self._source(source)
        # A narrower format with the same exponents is the top of a wider one, as bf16 is of f32.
        is_alike = own and (own.exponent_bits, own.has_infinity) == (format_.exponent_bits, format_.has_infinity)
        if is_alike and tuple(body) == (0,) * (format_.bits - source.bits) + whole(source)[:-1]:
            if isinstance(sign, int):
                return real.multiply(MINUS_ONE if sign else ONE, real.absolute(value))
            if sign[:2] == (source, source.bits - 1):
                return real.negated(value) if sign[2] else value
        raise Untranslatable("the bits of a float are put together in a way that has no meaning over the reals", source)

    def _source(self, source: Term) -> tuple[Value, Format | None]:
        if source in self._results:
            return self._result(source)
        if source.op == "input" and (assumption := self._inputs.get(source.detail[0])):
            self._results[source] = element(self._real, assumption, source.detail[1]), format_of(assumption.dtype)
            return self._result(source)
        if source.op == "blank":
            raise UnreadableError(f"a result depends on {describe_blank(source.detail[0])}")
        return ZERO, None

    def _bit(self, wire: Wire) -> int:
        """As a test."""
        if isinstance(wire, int):
            return ONE if wire else ZERO
        source, position, is_inverted = wire
        if source.bits == 1 and source in self._results:
            test = self._result(source)[0]
            assert isinstance(test, int)
        elif source in self._loose:
            raise Untranslatable(
                "integer operations look at a float, whose bits have no meaning over the reals", source
            )
        else:
            origin = ("bit", *source.detail) if source.op == "input" else ("word", self._serial(source))
            test = self._real.unknown_bit(*origin, position)
        return self._real.combined(test, ZERO, ONE) if is_inverted else test

    def _test(self, term: Term) -> int:
        return self._bit((term, 0, False) if term in self._results else self._fields.wires(term)[0])

    def _read_integer(self, wires: Wires, signed: bool) -> Value:
        real, found = self._real, sources(wires)
        is_loose = not self._loose.isdisjoint(found)
        if is_loose and (value := self._by_cases(wires, lambda arm: self._integer(arm, signed))) is not None:
            return value
        if len(found) == 1 and found[0].op == "input" and (assumption := self._inputs.get(found[0].detail[0])):
            own, extra = whole(found[0]), len(wires) - found[0].bits
            if assumption.dtype.kind == "i" and signed and wires == own + own[-1:] * extra:
                return element(real, assumption, found[0].detail[1])
            if assumption.dtype.kind == "u" and (extra or not signed) and wires == own + (0,) * extra:
                return element(real, assumption, found[0].detail[1])
        weights = [1 << position for position in range(len(wires))]
        weights[-1] *= -1 if signed else 1
        known = real.number(sum(weight for weight, wire in zip(weights, wires) if wire == 1))
        bits = ((real.number(weight), self._bit(wire)) for weight, wire in zip(weights, wires) if wire not in (0, 1))
        return real.dot([(ONE, known), *bits])

    def _logic(self, term: Term) -> int:
        real = self._real
        if term.op in ("less", "equal"):
            wires = [self._fields.wires(arg) for arg in term.args]
            # Either reading decides an equality, and an input is simplest in its own.
            inputs = (self._inputs.get(each.detail[0]) for each in sources(sum(wires, ())) if each.op == "input")
            signed = term.detail if term.op == "less" else any(each and each.dtype.kind == "i" for each in inputs)
            return real.compared("lt" if term.op == "less" else "eq", *(self._integer(each, signed) for each in wires))
        a, b, *c = map(self._test, term.args)
        if term.op == "xor":
            return real.combined(a, real.combined(b, ZERO, ONE), b)
        return real.combined(a, *{"and": (b, ZERO), "or": (ONE, b), "select": (b, *c)}[term.op])

    def _clamped(self, value: Value, clamp: Clamp | None) -> Value:
        if clamp is Clamp.UNIT:
            return self._real.min(self._real.max(value, ZERO, keeps_nan=False), ONE)
        return self._real.max(value, ZERO) if clamp else value

    def _operation(self, term: Term) -> tuple[Value, Format | None]:
        real = self._real
        if term.op == "select":
            function, x = self._calls[term]
            self.assumptions[f"{function}f is {function}"] = None
            return {"tanh": real.tanh, "erf": real.erf, "log": real.log}[function](self.number(x, F32)), F32
        if term.op == "float_dot":
            (row, column, start), product = term.args, term.detail[2]
            factors = zip(self._vector(row, product.a), self._vector(column, product.b), strict=True)
            return real.dot([(ONE, self.number(start, product.c)), *factors]), product.d
        match operation := term.detail.compute:
            case Arithmetic():
                return self._clamped(self._arithmetic(term, operation), operation.clamp), operation.format
            case IntegerToFloat(source=source):
                value = self._integer(self._fields.wires(term.args[0])[: source.bits], source.signed)
                return self._clamped(value, operation.clamp), operation.target
            case FloatToFloat(integral=False, source=source, target=target):
                if not isinstance(value := self.number(term.args[0], source), int) and operation.stays_finite:
                    raise UnreadableError("an infinity is saturated")
                return self._clamped(value, operation.clamp), F32 if target is TF32 else target
            case FloatToFloat() | FloatToInteger():
                raise UnreadableError("proofs over the reals do not follow rounding to an integer")
        format_ = operation.format
        match operation, [self.number(arg, format_) for arg in term.args]:
            case SignChange(operation=name), [a]:
                return real.negated(a) if name == "neg" else real.absolute(a), format_
            case Extreme(operation=name, of_magnitudes=False), [a, b]:
                return (real.max if name == "max" else real.min)(a, b, operation.keeps_nan), format_
            case Comparison(relation=relation), [a, b]:
                return real.compared(relation, a, b), None
            case Classification(kind="finite" | "infinite" | "number" | "notanumber" as kind), [a]:
                own = (
                    ("notanumber",)
                    if isnan(unmasked(a))
                    else ("number", "infinite" if isinstance(a, float) else "finite")
                )
                return ONE if kind in own else ZERO, None
        raise UnreadableError(f"proofs over the reals do not follow this form of {term.detail.name}")

    def _exponent(self, term: Term) -> int:
        return self._real.unknown(ANY, "exponent", self._serial(term))

    def _in_expf(self, term: Term, operation: Arithmetic) -> Value | None:
        """CUDA's expf(x) is ex2(x * high + x * low - j) * 2^j. None for any other step."""
        real, args = self._real, term.args
        if _is_exponent(term):
            return real.add(self._exponent(term), real.number(_EXPONENT_BIAS))
        is_from_exponent = operation.operation == "add" and _is_exponent(args[0])
        if is_from_exponent and self.number(args[1], F32) == real.number(-_EXPONENT_BIAS):
            return self._exponent(args[0])
        may_have_two_parts = len(args) == 3 and args[1].op == "const" and _is(term, _FMA) and _is(args[2], _FMA)
        has_two_parts = may_have_two_parts and args[2].args[0] is args[0]
        if has_two_parts and _constants([args[2].args[1], args[1]]) == _LOG2E_PARTS:
            self.assumptions[EXPF] = None
            return real.add(self.number(args[2].args[2], F32), self.number(args[0], F32), real.log2e())
        return None

    def _arithmetic(self, term: Term, operation: Arithmetic) -> Value:
        if operation.format is F32 and (value := self._in_expf(term, operation)) is not None:
            return value
        if term.args[-1] in self._links:
            return split_swaps(self._real, self._chain(term, operation.format))
        real = self._real
        match operation.operation, [self.number(arg, operation.format) for arg in term.args]:
            case "add" | "sub" as name, [a, b]:
                return split_swaps(real, real.add(a, b, ONE if name == "add" else MINUS_ONE))
            case "mul", [a, b]:
                return real.multiply(a, b)
            case "fma", [a, b, c]:
                return split_swaps(real, real.add(c, a, b))
            case "div" | "div.approx", [a, b]:
                return real.divide(a, b)
            case "rsqrt", [a]:
                return real.function("inverse", real.function("sqrt", a))
            case "tanh", [a]:
                return real.tanh(a)
            case name, [a] if name in _FUNCTIONS:
                return real.function(_FUNCTIONS[name], a)
        raise UnreadableError(f"proofs over the reals do not follow {operation.operation}")
