"""Polynomials and their ranges against plain evaluation, on random graphs that are built like a softmax and a norm."""

import math
import random
from fractions import Fraction
from functools import cache

import pytest

from warpproof.verify.prover.trusted.bounds.checking.graph import Graph, Input
from warpproof.verify.prover.trusted.bounds.checking.intervals import Interval, UnboundedError
from warpproof.verify.prover.trusted.bounds.checking.polynomials import Polynomials
from warpproof.verify.prover.trusted.bounds.checking.ranges import Ranges

FUNCTIONS = {"sum": lambda *x: sum(x), "product": lambda a, b: a * b, "neg": lambda a: -a, "abs": abs, "max": max}
FUNCTIONS |= {"reciprocal": lambda a: 1 / a, "sqrt": math.sqrt, "exp": math.exp, "log": math.log}
FUNCTIONS |= {"tanh": math.tanh, "erf": math.erf, "step": lambda a: float(a > 1e-9)}


def random_nodes(rng):
    """Each step of the softmax is now and then left out, or done to something else."""
    graph, ends = Graph(), Interval(Fraction(-1), Fraction(1))
    inputs = [graph.node("input", detail=Input(name, ends, 24, -149)) for name in range(4)]
    nodes = list(inputs)

    def mostly(node):
        nodes.append(node)
        return node if rng.random() < 0.85 else rng.choice([*nodes, graph.node("neg", node)])

    factors = rng.choice([[1], [1, 1, 2, 0.5, 0.25, -1]])

    def scaled(node):
        return graph.node("product", node, graph.constant(rng.choice(factors)))

    scores = [mostly(scaled(x)) for x in inputs]
    top = mostly(graph.node("max", scaled(graph.node("max", *scores[:2])), *map(mostly, scores[2:])))
    weights = [mostly(graph.node("exp", mostly(scaled(graph.difference(x, top))))) for x in scores]
    total = mostly(graph.node("sum", *map(scaled, rng.sample(weights, rng.choice([3, 4, 4])))))
    nodes += [graph.quotient(scaled(weight), total) for weight in weights[:2]]
    nodes.append(graph.difference(graph.node("max", *rng.sample([*scores, mostly(inputs[0])], 2)), top))
    nodes += [graph.quotient(graph.node("sum", *map(scaled, weights[:3])), total), graph.node("log", total)]
    centred = [mostly(graph.difference(x, scores[0])) for x in scores[1:]]
    squares = [scaled(graph.node("product", x, mostly(x))) for x in centred]
    norm = graph.node("sqrt", graph.node("sum", graph.constant(1 / 256), *squares))
    nodes.append(graph.quotient(graph.node("product", centred[0], mostly(inputs[3])), norm))
    nodes += [graph.node(op, rng.choice(inputs + centred)) for op in ("tanh", "erf", "step")]
    nodes += [graph.node("sqrt", graph.node("abs", rng.choice(nodes))), graph.minimum(*rng.sample(nodes, 2))]
    return [*nodes, graph.node("product", *rng.sample(nodes, 2))]


def evaluators(polynomials, point):
    @cache
    def of_node(node):
        if node.op in ("input", "const"):
            return point[node.detail.name] if node.op == "input" else float(node.detail)
        return FUNCTIONS[node.op](*map(of_node, node.args))

    def of_terms(terms):
        return sum(float(factor) * math.prod(map(of_atom, atoms)) for atoms, factor in terms)

    @cache
    def of_atom(atom):
        kind, content = polynomials.atoms[atom]
        if kind in ("input", "max"):
            return of_node(content) if kind == "input" else max(map(of_terms, content))
        return FUNCTIONS[kind](of_terms(content))

    return of_node, of_terms


def comparisons(seed):
    """For each node that has a range, and each of some points: whether its polynomial and its range are right."""
    rng = random.Random(seed)
    polynomials = Polynomials({}, lambda: None, multiplies_out=seed % 3 > 0, keeps_maxima=seed % 2 > 0)
    ranges, points = (
        Ranges(polynomials),
        [[rng.choice([-1, 1, rng.uniform(-1, 1)]) for _ in range(4)] for _ in range(8)],
    )
    evaluations = [evaluators(polynomials, point) for point in points]
    for node in random_nodes(rng):
        try:
            ends = ranges.of(polynomial := polynomials.of(node))
        except UnboundedError:
            continue
        for of_node, of_terms in evaluations:
            try:
                value = of_node(node)
            except (ValueError, ZeroDivisionError):
                # The checker has refused such a node before it asks for a polynomial.
                continue
            slack = 1e-6 * (1 + abs(value))
            yield abs(of_terms(polynomial.items()) - value) < slack and ends.low - slack <= value <= ends.high + slack


@pytest.mark.parametrize("count", [12, pytest.param(150, marks=pytest.mark.long)])
def test_a_polynomial_has_its_nodes_value_and_that_lies_in_its_range(count):
    results = [is_right for seed in range(count) for is_right in comparisons(seed)]
    assert len(results) > 100 * count and all(results)


@pytest.mark.parametrize(
    ("rule", "wrong"),
    [
        ("_surest_term", lambda right: lambda self, p: (least := right(self, p)) and 2 * least),
        ("_greatest_share", lambda right: lambda self, p: (most := right(self, p)) and most / 2),
        ("_normalised_size", lambda right: lambda self, p: (most := right(self, p)) and most / 2),
    ],
)
def test_a_false_fact_about_a_softmax_or_a_norm_is_noticed(monkeypatch, rule, wrong):
    monkeypatch.setattr(Ranges, rule, wrong(getattr(Ranges, rule)))
    assert not all(is_right for seed in range(300) for is_right in comparisons(seed))
