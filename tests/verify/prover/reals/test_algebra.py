"""On random expressions, each step of the checker against plain evaluation, at points with many ties and zeros."""

import math
import operator
import random
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest

from warpproof.verify.deadline import GaveUp
from warpproof.verify.prover.trusted.certificate.reals import RealCertificate, RealHints
from warpproof.verify.prover.trusted.certificate.signs import ANY, extend_signs
from warpproof.verify.prover.trusted.checker.reals import check
from warpproof.verify.prover.trusted.checker.reals.functions import Functions
from warpproof.verify.prover.trusted.reals.expressions import MINUS_ONE, ONE, ZERO, Expressions, Masked

FUNCTIONS = {"inverse": lambda x: 1 / x, "sqrt": math.sqrt, "exp2": math.exp2, "log2": math.log2, "sin": math.sin}
POINTS = list(product([-1.5, 0.0, 0.25, 1.0], repeat=2))


def drawn(rng):
    real = Expressions()
    pool = [real.unknown(ANY, "x"), real.unknown(ANY, "y")] * 2 + [ZERO, ONE, real.number(Fraction(-3, 2))]
    for _ in range(8):
        a, b, c = rng.choice(pool[-3:]), rng.choice(pool), rng.choice(pool)
        steps = [
            lambda a, b, c: real.add(a, b),
            lambda a, b, c: real.add(a, b, MINUS_ONE),
            lambda a, b, c: real.add(c, a, b),
            lambda a, b, c: real.multiply(a, a),
            lambda a, b, c: real.divide(a, b),
            lambda a, b, c: real.min(a, b),
            lambda a, b, c: real.absolute(a),
            lambda a, b, c: real.select(real.above(a, b), *rng.sample([a, b, c], 2)),
            lambda a, b, c: real.select(real.above(a, b), *(real.function("exp2", x) for x in rng.sample([a, b], 2))),
            *(lambda a, b, c, op=op: real.function(op, a) for op in FUNCTIONS),
        ]
        pool.append(rng.choice(steps)(a, b, c))
    return tuple(real.nodes), pool[-1]


def plainly(nodes, point):
    """None where a node is undefined, or so near to that or to a tie that float64 cannot tell."""
    values = []
    for op, args, detail in nodes:
        xs = [values[arg] for arg in args]
        critical = xs[0] - xs[1] if op == "choice" else xs[0] if op in FUNCTIONS else 1
        if 0 < abs(critical) < 1e-6 or any(abs(x) > 1e3 for x in xs):
            return None
        try:
            if op in FUNCTIONS:
                values.append(FUNCTIONS[op](*xs))
            elif op == "dot":
                values.append(sum(a * b for a, b in zip(xs[::2], xs[1::2])))
            elif op in ("max", "choice"):
                values.append(max(xs) if op == "max" else xs[2] if xs[0] > xs[1] else xs[3])
            else:
                values.append(float(detail) if op == "number" else point["y" in detail.source])
        except (ValueError, ZeroDivisionError):
            return None
    return values


def from_form(algebra, form, values):
    @cache
    def atom(number):
        kind, content = algebra.atoms[abs(number)]
        if number < 0:
            return 1 / atom(-number)
        if kind in ("free", "max"):
            return values[content] if kind == "free" else max(total(algebra.sums[each]) for each in content)
        x = total(algebra.sums[content])
        x = 0.0 if abs(x) < 1e-12 else x
        return x if kind == "named" else float(x > 0) if kind == "step" else FUNCTIONS[kind](x)

    def total(a):
        return sum(c * 2 ** total(algebra.sums[e]) * math.prod(map(atom, atoms)) for (e, atoms), c in a.items())

    return total(form)


@pytest.mark.parametrize("count", [200, pytest.param(3000, marks=pytest.mark.slow)])
def test_a_form_has_the_value_and_the_sign_of_its_expression(count):
    rng, compared = random.Random(count), 0
    for _ in range(count):
        nodes, root = drawn(rng)
        algebra, hints = Functions(lambda: None), RealHints({}, frozenset(rng.sample(range(len(nodes)), 4)))
        points = [values for point in POINTS if (values := plainly(nodes, point))]
        try:
            form = check._Values(RealCertificate(nodes, ()), hints, [root], algebra).take(root)
        except GaveUp:
            continue
        signs, forms = extend_signs(nodes, []), (form, algebra.expanded(form))
        for values in points:
            compared += 1
            assert all(
                (x > 0) - (x < 0) in allowed for x, allowed in zip(values, signs) if abs(x) > 1e-200 or 0 in allowed
            )
            for each in forms:
                assert from_form(algebra, each, values) == pytest.approx(values[root], rel=1e-5, abs=1e-5), nodes
            assert abs(values[root]) < 1e-5 or not algebra.is_zero(form)
    assert compared > 4 * count


def test_a_circular_certificate_is_refused():
    nodes, root = drawn(random.Random(0))
    circular = (*nodes[:-1], nodes[-1]._replace(op="exp2", args=(len(nodes) - 1,)))
    with pytest.raises(GaveUp, match="earlier"):
        check.check_reals(RealCertificate(circular, ((root, root),)), RealHints({}, frozenset()), lambda: None)


def test_masks_infinities_and_limits_are_worked_out_as_floats_are():
    """A maximum with a mask is left out, since a proof knows nothing of its value."""
    rng, compared = random.Random(1), 0
    for _ in range(300):
        real, point = Expressions(), (float(rng.randrange(-1, 3)), rng.choice([-1.5, 0.0, 1.0]))
        pool = [(real.element("x", 0, (-1, 2), True), point[0]), (real.element("y", 0, (-1.5, 1), False), point[1])] * 2
        pool += [(-math.inf, -math.inf)] * 2 + [(real.number(Fraction(x)), x) for x in (-1.5, 0.0, 1.0, 2.0)]
        for _ in range(8):
            (a, x), (b, y), (c, z), (d, w) = rng.choice(pool[-2:]), *rng.choices(pool, k=3)
            relation = rng.choice(["lt", "le", "gt", "ge", "eq"])
            try:
                match rng.randrange(5):
                    case 0:
                        pool.append((real.add(c, a, b), z + x * y))
                    case 1 if not x > 9:
                        pool.append((real.function("exp2", a), 2**x))
                    case 2 if not any(isinstance(each, Masked) for each in (a, b)):
                        pool.append((real.max(a, b, keeps_nan=False), float(np.fmax(x, y))))
                    case _:
                        holds = getattr(operator, relation)(y, z)
                        pool.append((real.select(real.compared(relation, b, c), a, d), x if holds else w))
            except GaveUp:
                continue
        values = plainly(real.nodes, point)
        for value, right in pool if values else ():
            if isinstance(value, Masked):
                value, compared = value.node if values[value.test] else -math.inf, compared + 1
            assert (values[value] if isinstance(value, int) else value) == pytest.approx(right, nan_ok=True)
    assert compared > 50
