"""Each floating-point operation of the emulator, as exact steps and roundings.

Invariant: if the checker bounds the resulting node, then the operation gives a finite number, which is one of its
computed values. So do all GPUs that keep to the errors which the PTX manual allows approximate instructions.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache

from ......model.numerics.arithmetic import Arithmetic, Clamp
from ......model.numerics.conversion import FloatToFloat
from ......model.numerics.formats import F16, F32, Format, Rounding
from ......model.numerics.fusion import FusableProduct
from ......model.numerics.products import FloatProduct, Method
from ..checking.graph import Alignment, Graph, Grid, Limits, Node, Stray
from ..checking.intervals import ZERO, power
from .library import EXPF_ERROR, EXPF_OPERANDS
from .masks import is_masked, masked_result

LOG2_E = Fraction(0xB8AA3B, 1 << 23)
"""The nearest f32, by which compilers multiply before an ex2."""
_LN2_ERROR = Stray(Fraction(1, 10**8), ZERO)
"""ln 2 is 9.3e-9 below 1 / LOG2_E."""
_LOG2_E_ERROR = Stray(Fraction(2, 10**8), ZERO)
"""log2(e) is 1.93e-8 above LOG2_E."""
_APPROXIMATIONS = {
    # n units in the last place may count from the rounded result, and a unit is at most 2^-23 of an f32.
    ("div.approx", "f32"): 3 * power(-23),
    ("div", "f32"): 3 * power(-23),
    ("ex2", "f32"): 3 * power(-23),
    ("rcp", "f32"): 2 * power(-23),
    ("sqrt", "f32"): power(-23),
    # These two are 2^-22.9 and 2^-9.9, rounded up.
    ("rsqrt", "f32"): Fraction(108, 100) * power(-23),
    ("ex2", "f16"): Fraction(108, 100) * power(-10),
    ("ex2", "bf16"): power(-7),
    ("lg2", "f32"): power(-22),
    ("tanh", "f32"): power(-11),
    ("tanh", "f16"): ZERO,
    ("tanh", "bf16"): ZERO,
}
"""Relative errors, from the notes on each instruction in the PTX manual."""
_ABSOLUTE_ERRORS = {
    ("lg2", "f32"): power(-22),
    # This is 2^-10.987, rounded up.
    ("tanh", "f16"): Fraction(101, 100) * power(-11),
    ("tanh", "bf16"): power(-8),
}
_LIBRARY_ULPS = {"tanh": 2, "erf": 2, "log": 1}
"""From the table of mathematical functions in the CUDA programming guide."""
_AS_DOCUMENTED = "approximate instructions keep to the errors that the PTX manual gives"
_CORRECTLY_ROUNDED = ("add", "sub", "mul", "fma", "div", "rcp", "sqrt")
_DIVISORS = Limits(power(-126), power(126), "may be a divisor outside the range of div.approx", of_magnitude=True)


@cache
def grid_of(format_: Format, mode: Rounding = Rounding.NEAREST_EVEN, is_optional: bool = False) -> Grid:
    binade, fraction = divmod(format_.largest_code, 1 << format_.fraction_bits)
    largest = ((1 << format_.fraction_bits) + fraction) * power(
        format_.min_exponent + binade - 1 - format_.fraction_bits
    )
    return Grid(format_.name, format_.fraction_bits + 1, format_.min_exponent, largest, mode.value, is_optional)


class Operations:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.zero = graph.constant(0)
        self.assumptions: dict[str, None] = {}

    def rounded(self, x: Node, format_: Format, mode: Rounding = Rounding.NEAREST_EVEN) -> Node:
        return self.graph.node("round", x, detail=grid_of(format_, mode))

    def flushed(self, x: Node, format_: Format, does_flush: bool) -> Node:
        return self.graph.node("flush", x, detail=format_.min_exponent) if does_flush and x.op != "unknown" else x

    def clamped(self, x: Node, clamp: Clamp | None) -> Node:
        x = self.graph.node("max", x, self.zero) if clamp else x
        return self.graph.minimum(x, self.graph.constant(1)) if clamp is Clamp.UNIT else x

    def to_integer(self, x: Node, mode: Rounding) -> Node:
        """Integers are the subnormals of a format whose normal numbers begin at 2^63."""
        return self.graph.node("round", x, detail=Grid("64 bits", 64, 63, power(63), mode.value))

    def converted(self, x: Node, conversion: FloatToFloat) -> Node:
        """No bound is given where it could overflow, so it does not matter whether it would saturate."""
        if is_masked(x) and conversion.target.has_infinity and not (conversion.clamp or conversion.stays_finite):
            return x
        x = self.flushed(x, F32, conversion.flush)
        x = self.to_integer(x, conversion.rounding) if conversion.integral else x
        return self.clamped(self.rounded(x, conversion.target, conversion.rounding), conversion.clamp)

    def _exact(self, name: str, operands: Sequence[Node]) -> Node:
        graph = self.graph
        match name, operands:
            case "add", [a, b]:
                return graph.node("sum", a, b)
            case "sub", [a, b]:
                return graph.difference(a, b)
            case "mul", [a, b]:
                return graph.node("product", a, b)
            case "fma", [a, b, c]:
                return graph.node("sum", graph.node("product", a, b), c)
            case "div", [a, b]:
                return graph.quotient(a, b)
            case "div.approx", [a, b]:
                return graph.quotient(a, graph.node("within", b, detail=_DIVISORS))
            case "rcp", [a]:
                return graph.node("reciprocal", a)
            case "sqrt", [a]:
                return graph.node("sqrt", a)
            case "rsqrt", [a]:
                return graph.node("reciprocal", graph.node("sqrt", a))
            case "tanh", [a]:
                return graph.node("tanh", a)
            case "lg2", [a]:
                return self.log2(a)
        assert name == "ex2"
        return self.exp2(operands[0])

    def log2(self, x: Node) -> Node:
        factor = self.graph.node("stray", self.graph.constant(LOG2_E), detail=_LOG2_E_ERROR)
        return self.graph.node("product", self.graph.node("log", x), factor)

    def called(self, function: str, x: Node) -> Node:
        """A function of CUDA's library, which may have been built to flush subnormals."""
        self.assumptions[f"{function}f keeps to the error that the CUDA programming guide gives"] = None
        error = Stray(power(-125), (_LIBRARY_ULPS[function] + 1) * power(-23))
        return self.graph.node("stray", self.graph.node(function, self.flushed(x, F32, True)), detail=error)

    def _without_overflow(self, x: Node) -> Node:
        """For the operand of an f32 ex2. It gives zero for -inf as for any number near it, and no bound for +inf."""
        if x.op == "round" and x.detail.name == F32.name:
            return self.graph.node("round", *x.args, detail=x.detail._replace(largest=power(300)))
        return x

    def exp2(self, x: Node) -> Node:
        """Its ideal is exp(x / LOG2_E), so that the ideal of a compiled exp(y) is exp(y)."""
        ln2 = self.graph.node("stray", self.graph.constant(1 / LOG2_E), detail=_LN2_ERROR)
        return self.graph.node("exp", self.graph.node("product", x, ln2))

    def expf(self, x: Node) -> Node:
        self.assumptions[_AS_DOCUMENTED] = None
        if (zero := masked_result(self.graph, "exp", [x])) is not None:
            return zero
        exact = self.graph.node("exp", self.graph.node("within", x, detail=EXPF_OPERANDS))
        return self.graph.node("stray", exact, detail=EXPF_ERROR)

    def arithmetic(self, operation: Arithmetic, operands: Sequence[Node]) -> Node:
        """A result is flushed only if its exact value is subnormal, so that step can stand before the rounding."""
        graph, name, format_ = self.graph, operation.operation, operation.format
        grid = grid_of(format_, operation.rounding, isinstance(operation, FusableProduct))
        is_approximate = operation.is_estimate or name not in _CORRECTLY_ROUNDED
        if is_approximate and (name, format_.name) not in _APPROXIMATIONS:
            return graph.unknown(f"comes from an approximate {name} in {format_.name}, whose error is not modelled")
        if not operation.clamp and (masked := masked_result(graph, name, operands)) is not None:
            return masked
        if name == "ex2" and format_ is F32:
            operands = [self._without_overflow(operands[0])]
        x = self._exact(name, [self.flushed(operand, format_, operation.flush) for operand in operands])
        if not is_approximate:
            x = graph.node("round", self.flushed(x, format_, operation.flush), detail=grid)
            return self.clamped(x, operation.clamp)
        self.assumptions[_AS_DOCUMENTED] = None
        # Among subnormals it may be as far off as at the smallest normal number.
        relative = _APPROXIMATIONS[name, format_.name]
        absolute = _ABSOLUTE_ERRORS.get((name, format_.name), relative * power(format_.min_exponent))
        x = graph.node("stray", x, detail=Stray(absolute, relative))
        x = graph.node("within", x, detail=Limits(-grid.largest, grid.largest, f"may overflow {grid.name}"))
        return self.flushed(x, format_, operation.flush)

    def unordered_sum(self, addends: Sequence[Node], format_: Format, does_flush: bool) -> Node:
        """A flush may take each addend and each partial sum, and the later roundings at most double that."""
        graph, count = self.graph, len(addends)
        vectors = graph.node("vector", *addends), graph.node("vector", *[graph.constant(1)] * count)
        total = graph.node("dot", *vectors, self.zero, detail=grid_of(format_))
        flushes = Stray(4 * count * power(format_.min_exponent), ZERO)
        return graph.node("stray", total, detail=flushes) if does_flush else total

    def dot(self, product: FloatProduct, row: Node, column: Node, start: Node) -> Node:
        """Step by step as `FloatProduct` computes one element. The row and the column are vectors."""
        graph, sums, length = self.graph, product.sum_format, len(row.args)

        def added(a: Node, b: Node, format_: Format) -> Node:
            return self.rounded(graph.node("sum", a, b), format_)

        def chain(places: range, total: Node) -> Node:
            for k in places:
                exact = graph.node("sum", graph.node("product", row.args[k], column.args[k]), total)
                total = self.rounded(exact, sums, product.rounding)
            return total

        total = start
        match product.method:
            case Method.TENSOR_CORE:
                total = self._blocks(product, (product.a, product.b), row.args, column.args, start)
            case Method.THROUGH_F16:
                total = self.zero
                for half in (0, 1):
                    a, b = ([x for k, x in enumerate(vector.args) if k % 4 // 2 == half] for vector in (row, column))
                    total = self._blocks(product, (F16, F16), a, b, total)
                total = added(total, start, product.d)
            case Method.FMA_CHAIN:
                total = chain(range(length), start)
            case Method.SCALAR_F32:
                for places in [range(length)] if product.d is F32 else [range(2), range(2, 4)]:
                    total = added(total, chain(places, self.zero), F32)
            case _:
                return graph.unknown(f"comes from a {product.name} whose steps are not modelled")
        return total if product.d is sums else self.rounded(total, product.d)

    def _blocks(
        self, product: FloatProduct, factors: tuple[Format, Format], a: Sequence[Node], b: Sequence[Node], total: Node
    ) -> Node:
        graph, rule, sums = self.graph, product.accumulation, product.sum_format
        assert rule is not None
        if sums is F16:
            grid, lowest = grid_of(F16), rule.lowest_exponents[1]
        else:
            grid = grid_of(F32, Rounding.TOWARD_ZERO)._replace(digits=rule.sum_fraction_bits + 1)
            lowest = rule.lowest_exponents[0]
        exponents = factors[0].min_exponent, factors[1].min_exponent, sums.min_exponent
        alignment = Alignment(rule.fraction_bits, lowest, exponents)
        for k in range(0, len(a), rule.block):
            vectors = (graph.node("vector", *side[k : k + rule.block]) for side in (a, b))
            total = graph.node("round", graph.node("dot", *vectors, total, detail=alignment), detail=grid)
        return total
