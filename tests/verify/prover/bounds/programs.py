"""Float operations that run three ways at once: on symbols, in the emulator on hard inputs, and in exact rationals."""

import operator
from dataclasses import dataclass
from decimal import Context
from fractions import Fraction

import ml_dtypes
import numpy as np

from warpproof.backends.cases.parts.claim import Assumption
from warpproof.model.domains.words import PLAIN, Function
from warpproof.model.numerics.arithmetic import Arithmetic, Clamp, Comparison, Extreme, SignChange
from warpproof.model.numerics.conversion import FloatToFloat
from warpproof.model.numerics.formats import BF16, E4M3, E5M2, F16, F32, F64, TF32, Rounding
from warpproof.verify.prover.trusted.bounds.checking.check import BoundChecker, NoBoundError
from warpproof.verify.prover.trusted.bounds.checking.graph import Advice, Graph, below
from warpproof.verify.prover.trusted.bounds.reading.numbers import Numbers
from warpproof.verify.prover.trusted.words.terms import SymbolicWords

DTYPES = {F16: np.float16, BF16: ml_dtypes.bfloat16, F32: np.float32, TF32: np.float32, F64: np.float64}
DTYPES |= {E4M3: ml_dtypes.float8_e4m3fn, E5M2: ml_dtypes.float8_e5m2}
_DECIMALS = Context(prec=70)
exactly = np.frompyfunc(Fraction, 1, 1)


def _precise(function):
    return np.frompyfunc(lambda x: Fraction(function(_DECIMALS.divide(x.numerator, x.denominator))), 1, 1)


def _tanh_of(x):
    if abs(x) < 1e-20:
        return _DECIMALS.subtract(x, _DECIMALS.divide(_DECIMALS.power(x, 3), 3))
    wide = Context(prec=100)
    power = wide.exp(wide.multiply(2, max(-200, min(x, 200))))
    return wide.divide(wide.subtract(power, 1), wide.add(power, 1))


_sqrt, _exp2 = _precise(_DECIMALS.sqrt), _precise(lambda x: _DECIMALS.power(2, x))
_tanh, _log2 = _precise(_tanh_of), _precise(lambda x: _DECIMALS.divide(_DECIMALS.ln(x), _DECIMALS.ln(2)))


def random_range(generator, format_, widest=12):
    """Mostly near 1, and else among the subnormals or near the largest number."""
    top = 1 - format_.min_exponent
    exponent = generator.choice([*[generator.integers(-3, 4)] * 4, format_.min_exponent - 1, min(top - 1, widest)])
    size = 2.0 ** int(exponent) * generator.choice([1, 1.5, 1.75])
    return [(-size, size), (0.0, size), (size / 2, size), (-size, -size / 4)][generator.integers(4)]


def hard_words(generator, format_, ends, shape):
    """Each row along the last axis has one style: at an end, near it, one repeated value, or spread over binades."""
    (low, high), rows = ends, (*shape[:-1], 1)
    style, uniform = generator.integers(5, size=rows), generator.random(shape)
    shares = [1, 1 - uniform / 8, 1 - generator.random(rows) / 3, np.exp2(-14 * uniform), uniform]
    is_high = generator.random(shape) < generator.choice([0, 0.5, 1, 1], rows)
    values = np.clip(np.where(is_high, high, low) * np.choose(style, np.broadcast_arrays(*shares)), low, high)
    return (F32 if format_ is TF32 else format_).round(values)


@dataclass
class Value:
    format: object
    term: np.ndarray
    words: np.ndarray
    """One for each sample."""
    exact: object
    """Makes the node of what it would be without rounding, from a `Numbers`."""
    ideal: np.ndarray


class Bench:
    def __init__(self, generator, is_advised=False):
        """If it `is_advised`, the checker is told to use its polynomials and masses on every node, and pieces."""
        self.generator = generator
        self.is_advised = is_advised
        self.symbols = SymbolicWords()
        self.assumptions = []

    def inputs(self, format_, ends, count, shape):
        """The name, `count` terms, and words for them."""
        name = f"x{len(self.assumptions)}"
        self.assumptions.append(Assumption(name, np.dtype(DTYPES[format_]), real=ends))
        return name, self.symbols.inputs(name, (count,), format_.bits), hard_words(self.generator, format_, ends, shape)

    def scalar(self, format_, samples=48, ends=None):
        name, term, words = self.inputs(format_, ends or random_range(self.generator, format_), 1, (samples, 1))
        return Value(format_, term, words[:, 0], lambda n: n.input(name, 0), exactly(format_.values(words[:, 0])))

    def applied(self, operation, format_, operands, exact, ideal):
        function = Function("operation", format_.bits, operation)
        term = self.symbols.apply(function, *(x.term for x in operands))
        words = PLAIN.apply(function, *(x.words for x in operands))
        return Value(format_, term, words, lambda n: exact(n, *(x.exact(n) for x in operands)), ideal)

    def _pick(self, choices):
        return choices[self.generator.integers(len(choices))]

    def step(self, values):
        """One more operation on these values. It may raise `ArithmeticError`, as for a quotient by zero."""
        a = self._pick(values[-2:])
        b, c = (self._pick([x for x in values if x.format is a.format] + [self.scalar(a.format)]) for _ in range(2))
        return self._pick([self._arithmetic] * 4 + [self._conversion, self._choice, self._jump, self._bits])(a, b, c)

    def arithmetic(self, name, operands, rounding, flush, is_estimate):
        """It takes as many of the operands as it needs."""
        format_, (x, y, z, *_) = operands[0].format, [each.ideal for each in operands] + [None] * 2
        operations = {
            "add": (2, lambda n, p, q: n.graph.node("sum", p, q), lambda: x + y),
            "sub": (2, lambda n, p, q: n.graph.difference(p, q), lambda: x - y),
            "mul": (2, lambda n, p, q: n.graph.node("product", p, q), lambda: x * y),
            "fma": (3, lambda n, p, q, r: n.graph.node("sum", n.graph.node("product", p, q), r), lambda: x * y + z),
            "div": (2, lambda n, p, q: n.graph.quotient(p, q), lambda: x / y),
            "rcp": (1, lambda n, p: n.graph.node("reciprocal", p), lambda: 1 / x),
            "sqrt": (1, lambda n, p: n.graph.node("sqrt", p), lambda: _sqrt(x)),
            "rsqrt": (1, lambda n, p: n.graph.node("reciprocal", n.graph.node("sqrt", p)), lambda: 1 / _sqrt(x)),
            "ex2": (1, lambda n, p: n.operations.exp2(p), lambda: _exp2(np.clip(x, -1500, 1500) * Fraction(1))),
            "lg2": (1, lambda n, p: n.operations.log2(p), lambda: _log2(x)),
            "tanh": (1, lambda n, p: n.graph.node("tanh", p), lambda: _tanh(x)),
        }
        count, exact, ideal = operations[name]
        operation = Arithmetic(name, format_, rounding, flush, is_estimate=is_estimate)
        return self.applied(operation, format_, operands[:count], exact, ideal())

    def _arithmetic(self, *operands):
        rounded, either, estimated = (
            ["add", "sub", "mul", "fma"],
            ["div", "rcp", "sqrt"],
            ["rsqrt", "ex2", "lg2", "tanh"],
        )
        name = self._pick(2 * rounded + either + estimated)
        is_estimate = name in estimated or (name in either and self.generator.random() < 0.5)
        rounding = Rounding("rn" if is_estimate else self._pick(["rn", "rn", "rz", "rm", "rp"]))
        return self.arithmetic(name, operands, rounding, self.generator.random() < 0.3, is_estimate)

    def _conversion(self, a, *_):
        target, rounding = self._pick([F16, BF16, F32, F64]), self._pick(list(Rounding))
        flush, has_relu = self.generator.random(2) < 0.3
        clamp = Clamp.NON_NEGATIVE if has_relu else None
        conversion = FloatToFloat(a.format, target, rounding, flush=bool(flush), clamp=clamp)
        ideal = np.maximum(a.ideal, Fraction(0)) if has_relu else a.ideal
        return self.applied(conversion, target, [a], lambda n, p: n.operations.clamped(p, clamp), ideal)

    def _choice(self, a, b, c):
        format_, kind = a.format, self._pick(["max", "min", "abs", "select", "select"])
        if kind == "abs":
            return self.applied(
                SignChange(kind, format_), format_, [a], lambda n, p: n.graph.node(kind, p), abs(a.ideal)
            )
        if kind == "min":
            ideal = np.minimum(a.ideal, b.ideal)
            return self.applied(Extreme(kind, format_), format_, [a, b], lambda n, *p: n.graph.minimum(*p), ideal)
        ideal = np.maximum(a.ideal, b.ideal)
        larger = self.applied(Extreme("max", format_), format_, [a, b], lambda n, *p: n.graph.node("max", *p), ideal)
        if kind == "select":
            # With another test than its own it is no maximum, and the bound must cover that.
            relation, other = self._pick(["gt", "geu", "lt", "ne"]), self._pick([b, b, c])
            test, arms = Function("setp", 1, Comparison(relation, format_)), (b, a) if relation == "lt" else (a, b)
            larger.term = self.symbols.select(self.symbols.apply(test, a.term, other.term), *(x.term for x in arms))
            larger.words = PLAIN.select(PLAIN.apply(test, a.words, other.words), *(x.words for x in arms))
        return larger

    def _jump(self, a, b, c):
        """Between any two values, by a comparison with another value or with a sample of the first."""
        relation, format_ = self._pick(["gt", "ge", "lt", "le", "eq", "ne"]), a.format
        if self.generator.random() < 0.7:
            words = np.full_like(a.words, a.words[0])
            fixed = exactly(format_.values(words))
            b = Value(format_, self.symbols.lift(words[:1]), words, lambda n: n.graph.constant(fixed[0]), fixed)
        test, arms = Function("setp", 1, Comparison(relation, format_)), self._pick([(a, c), (c, a), (b, c), (a, b)])
        term = self.symbols.select(self.symbols.apply(test, a.term, b.term), *(x.term for x in arms))
        words = PLAIN.select(PLAIN.apply(test, a.words, b.words), *(x.words for x in arms))
        ideal = np.where(getattr(operator, relation)(a.ideal, b.ideal), *(x.ideal for x in arms))
        parts = a, b, *arms
        return Value(format_, term, words, lambda n: n.graph.compared(relation, *(x.exact(n) for x in parts)), ideal)

    def _bits(self, a, *_):
        """Flips the sign, and clears some of the last bits."""
        sign, mask = a.format.sign, -1 << int(self.generator.integers(a.format.fraction_bits + 1))
        term, words = (w.and_(w.xor(x, sign), mask) for w, x in ((self.symbols, a.term), (PLAIN, a.words)))
        return Value(a.format, term, words, lambda n: n.graph.node("neg", a.exact(n)), -a.ideal)

    def reached(self, value):
        """The greatest share of its bounds that a sample's error takes, or None if it gets no bound."""
        graph = Graph()
        numbers = Numbers(graph, self.assumptions)
        numbers.follow(self.symbols.terms, lambda: None)
        node = numbers.read(value.term.flat[0], value.format)
        nodes = below([node]) if self.is_advised else []
        splits = [(node, nodes[self.generator.integers(len(nodes)) :])] if nodes and value.term.ndim == 1 else []
        advice = Advice({}, *map(frozenset, ([], nodes[::2], nodes, nodes, nodes)), dict(splits))
        checker = BoundChecker(graph, advice, lambda: None)
        try:
            distance, bound = checker.distance(node, value.exact(numbers)), checker.bound(node)
        except NoBoundError:
            return None
        floats, share = value.format.values(value.words), 0
        if not np.isfinite(floats).all():
            return np.inf
        for x, ideal in zip(exactly(floats).flat, value.ideal.flat, strict=True):
            if not bound.computed.low <= x <= bound.computed.high or not _has_bits(x, bound):
                return np.inf
            # The last digits of a root or a power are not exact.
            if (error := abs(x - ideal) - abs(ideal) / 10**60) > 0:
                allowed = min(distance.absolute, distance.offset + distance.relative * abs(ideal))
                share = max(share, error / allowed if allowed else np.inf)
        return share


def _has_bits(x, bound):
    if not x:
        return True
    zeros = (x.numerator & -x.numerator).bit_length() - 1
    return x.numerator.bit_length() - zeros <= bound.digits and zeros + 1 - x.denominator.bit_length() >= bound.grain


def scalar_shares(seed, steps=5):
    """Of each step of one random program."""
    bench = Bench(np.random.default_rng(seed), is_advised=seed % 2)
    values, shares = [bench.scalar([F16, BF16, F32, F32, F64][seed % 5])], []
    for _ in range(steps):
        try:
            value = bench.step(values)
        except ArithmeticError:
            continue
        if (share := bench.reached(value)) is not None:
            values.append(value)
            shares.append(share)
    return shares


def product_share(product, length, seed, side=6):
    """Of a matrix product with `length` terms, whose rows and columns all meet."""
    bench = Bench(generator := np.random.default_rng(seed), is_advised=seed % 2)
    ranges = [random_range(generator, format_, widest=5) for format_ in (product.a, product.b, product.c)]
    if seed % 3 == 0:
        ranges = [(0.0, abs(max(ends, key=abs))) for ends in ranges]
    a, row, a_words = bench.inputs(product.a, ranges[0], length, (side, length))
    b, column, b_words = bench.inputs(product.b, ranges[1], length, (side, length))
    c, start, c_words = bench.inputs(product.c, ranges[2], 1, (side, side))
    term = bench.symbols.float_matmul(product, row[None, None], column[None, :, None], start[None, None])
    words = product(a_words[None], b_words.T[None], c_words[None])[0]

    def exact(numbers):
        vectors = (numbers.graph.node("vector", *(numbers.input(x, k) for k in range(length))) for x in (a, b))
        return numbers.graph.node("dot", *vectors, numbers.input(c, 0))

    def held(format_, words):
        return exactly((F32 if format_ is TF32 else format_).values(words))

    ideal = held(product.a, a_words) @ held(product.b, b_words).T + held(product.c, c_words)
    return bench.reached(Value(product.d, term, words, exact, ideal))


def _folded(bench, name, format_, values):
    """A sum or a maximum, from left to right."""
    operation = Arithmetic("add", format_) if name == "sum" else Extreme("max", format_)
    total = values[0]
    for x in values[1:]:
        ideal = total.ideal + x.ideal if name == "sum" else np.maximum(total.ideal, x.ideal)
        total = bench.applied(operation, format_, [total, x], lambda n, *p: n.graph.node(name, *p), ideal)
    return total


def quotient_share(seed, count=4):
    """Of a mean under the weights of a softmax if the seed is even, and else of an element over its vector's norm."""
    bench, format_ = Bench(np.random.default_rng(seed), is_advised=True), [F16, BF16, F32][seed % 3]

    def step(name, *operands, rounding="rn"):
        return bench.arithmetic(name, operands, Rounding(rounding), flush=False, is_estimate=name == "ex2")

    xs, vs = ([bench.scalar(format_, ends=(-size, size)) for _ in range(count)] for size in (3.0, 1.5))
    mode = ["rn", "rz"][seed // 6 % 2]
    if seed % 2:
        centred = [step("sub", x, xs[0], rounding=mode) for x in xs[1:]]
        squares = [bench.scalar(format_, ends=(2.0**-6, 2.0**-5)), *(step("mul", x, x, rounding=mode) for x in centred)]
        return bench.reached(step("div", centred[0], step("sqrt", _folded(bench, "sum", format_, squares))))
    top = _folded(bench, "max", format_, xs)
    weights = [step("ex2", step("sub", x, top)) for x in xs]
    products = [step("mul", w, v, rounding=mode) for w, v in zip(weights, vs)]
    return bench.reached(step("div", *(_folded(bench, "sum", format_, x) for x in (products, weights)), rounding=mode))
