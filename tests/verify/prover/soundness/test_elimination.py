"""The checker's own linear steps against enumeration, on random symbols over two small inputs."""

import random
from itertools import product

import pytest

from warpproof.verify.deadline import Deadline
from warpproof.verify.prover.trusted.certificate.claims import Certificate, FloorClaim, InputRange, Range, SignClaim
from warpproof.verify.prover.trusted.certificate.definitions import Bound, Element, Floor, NonNegative, Products, Sum
from warpproof.verify.prover.trusted.certificate.forms import LinearForm
from warpproof.verify.prover.trusted.checker import solver
from warpproof.verify.prover.trusted.checker.elimination import Elimination
from warpproof.verify.prover.trusted.checker.linear import LinearSteps
from warpproof.verify.prover.trusted.checker.obligations import Problem

INPUTS = list(product(range(-9, 10), repeat=2))
SYMBOLS = 9
EVERY = frozenset(range(SYMBOLS))


class World:
    """Each symbol has its value on every input, and the tightest bound."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.definitions, self.columns = [Element("x", 0), Element("x", 1)], [*map(list, zip(*INPUTS))]
        while len(self.definitions) < SYMBOLS:
            self._define()
        self.bounds = [Bound(min(column), max(column), EVERY) for column in self.columns]

    def form(self):
        rng, count = self.rng, len(self.definitions)
        symbols = rng.sample(range(count), rng.randint(1, min(3, count)))
        return LinearForm(rng.randint(-6, 6), {symbol: rng.choice([-4, -3, -2, -1, 1, 2, 3, 6]) for symbol in symbols})

    def any_of(self, symbols):
        return self.rng.choice(sorted(symbols))

    def values(self, form):
        return [form.constant + sum(c * row[s] for s, c in form.terms.items()) for row in zip(*self.columns)]

    def _define(self):
        rng, form = self.rng, self.form()
        tests = [symbol for symbol, each in enumerate(self.definitions) if isinstance(each, NonNegative)]
        dividends = [each.form for each in self.definitions if isinstance(each, Floor)]
        kind = rng.choice([Sum, Floor, Floor, NonNegative, Products])
        if kind is Products:
            x, y = rng.choice(tests or [0]), rng.randrange(len(self.definitions))
            definition, column = Products(((1, x, y),)), [a * b for a, b in zip(self.columns[x], self.columns[y])]
        elif kind is Floor:
            definition = Floor(rng.choice([form, *dividends]), rng.choice([1, 2, 3, 4, 6, 8]))
            column = [value // definition.divisor for value in self.values(definition.form)]
        else:
            definition, column = kind(form), [v if kind is Sum else int(v >= 0) for v in self.values(form)]
        self.definitions.append(definition)
        self.columns.append(column)

    def certificate(self):
        return Certificate({"x": InputRange(-9, 9)}, tuple(self.definitions), tuple(self.bounds), (), (), (), (), ())

    def steps(self):
        return LinearSteps(self.certificate(), Deadline(300), is_on=True)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 1500), marks=pytest.mark.long)])
def test_a_bound_holds_whichever_symbols_are_replaced(seeds):
    tighter = 0
    for world in map(World, seeds):
        lows, highs, _ = zip(*world.bounds)
        elimination = Elimination(world.definitions, lows, highs)
        for choose in (max, world.any_of) * 4:
            values = world.values(form := world.form())
            high, low = elimination.upper(form, 1, choose), -elimination.upper(form, -1, choose)
            assert low <= min(values) and max(values) <= high, (world.definitions, form)
            tighter += (low, high) != form.interval(lows, highs)
    assert tighter > len(seeds)


def test_no_false_step_is_shown_and_many_true_ones_are():
    shown = 0
    for world in map(World, range(60)):
        steps, values = world.steps(), world.values(form := world.form())
        assert not steps.shows_range(Range(form, min(values) + 1, max(values)), EVERY)
        assert not steps.shows_range(Range(form, min(values), max(values) - 1), EVERY)
        for symbol, definition in enumerate(world.definitions):
            for shift in (-1, 0, 1) if isinstance(definition, Floor | NonNegative) else ():
                form, answer = definition.form + shift, LinearForm.of(symbol)
                if isinstance(definition, Floor):
                    claim = FloorClaim(form, definition.divisor, answer, EVERY)
                    truth = [value // definition.divisor for value in world.values(form)]
                else:
                    claim, truth = SignClaim(form, answer, EVERY), [value >= 0 for value in world.values(form)]
                shown += (is_shown := steps.shows_claim(claim))
                assert truth == world.columns[symbol] or not is_shown, (world.definitions, claim)
    assert shown > 200


@pytest.mark.parametrize(("addend", "is_true"), [(0, True), (1, False), (8, False)])
def test_a_comparison_of_low_halves_is_a_difference_of_high_halves(addend, is_true):
    """x % 8 >= y % 8 is 1 + (x - y) // 8 - x // 8 + y // 8. With 8 more, that difference is 1 or 2, and so no bit."""
    x, y, x_high, y_high, high = map(LinearForm.of, range(5))
    definitions = Element("x", 0), Element("x", 1), Floor(x, 8), Floor(y, 8), Floor(x - y, 8)
    bounds = Bound(0, 63), Bound(0, 63), Bound(0, 7), Bound(0, 7), Bound(-8, 7)
    given = Certificate({"x": InputRange(0, 63)}, definitions, bounds, (), (), (), (), ())
    claim = SignClaim(x - x_high * 8 - y + y_high * 8 + addend, high - x_high + y_high + 1 + addend // 8, EVERY)
    assert LinearSteps(given, Deadline(300), is_on=True).shows_claim(claim) == is_true


def test_a_bound_that_is_too_tight_is_not_shown_by_itself_or_by_later_ones():
    for world in map(World, range(60)):
        symbol = world.rng.randrange(2, SYMBOLS)
        low, high, _ = world.bounds[symbol]
        world.bounds[symbol + 1 :] = [Bound(0, 0, EVERY)] * (SYMBOLS - symbol - 1)
        for wrong in (Bound(low + 1, high, EVERY), Bound(low, high - 1, EVERY)):
            world.bounds[symbol] = wrong
            assert not world.steps().shows_bound(symbol), (world.definitions, symbol)


def test_what_z3_is_told_of_nested_quotients_excludes_no_value():
    for world in map(World, range(25)):
        session, index = solver.Session(solver.ObligationKind.NONLINEAR), world.rng.randrange(len(INPUTS))
        problem = Problem(world.certificate())
        text = problem.of_range(Range(LinearForm(1), 0, 0), EVERY).text
        values = (
            f"(assert (= {name} (- {10**9 + world.columns[s][index]} {10**9})))" for s, name in problem.names.items()
        )
        assert session.check(text + "".join(values), Deadline(300)) == "sat"
