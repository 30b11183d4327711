"""Shows that each pair of a certificate is equal, by bringing both to one form."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from .....deadline import GaveUp
from ...certificate.reals import Node, RealCertificate, RealHints
from ...certificate.signs import ANY, DOMAINS, Signs, extend_signs
from .algebra import Sum, rational
from .functions import Functions
from .ideals import rounds_to

_ZERO = Node("number", (), 0)


class UnequalError(GaveUp):
    def __init__(self, equation: int) -> None:
        super().__init__("the two sides were not brought to one form")
        self.equation = equation


class _Values:
    """The sums of nodes. Each is dropped after its last use."""

    def __init__(self, certificate: RealCertificate, hints: RealHints, roots: list[int], algebra: Functions) -> None:
        self._nodes, self._hints, self._algebra = list(certificate.nodes), hints, algebra
        for number in hints.opaque:
            self._nodes[number] = Node("unknown")
        self._known: dict[int, Sum] = {}
        self._uses = Counter(roots)
        for number in reversed(range(len(self._nodes))):
            if number in self._uses:
                self._uses.update(self._nodes[number].args)
        self._ones = {number for number, node in enumerate(self._nodes) if node.op == "number" and node.detail == 1}
        self._merged = {inner for number in self._uses for inner in self._mergeable(number)}
        """Sums within sums and maxima within maxima, so that a chain of n takes n steps and not n^2."""

    def _mergeable(self, number: int) -> Iterator[int]:
        op, args, _ = self._nodes[number]
        if op in ("dot", "max"):
            for arg in args if op == "max" else (b for a, b in zip(args[::2], args[1::2]) if a in self._ones):
                if self._uses[arg] == 1 and self._nodes[arg].op == op and arg not in self._hints.named:
                    yield arg

    def _operands(self, number: int) -> list[int]:
        """A merged node has only one use, in which a sum has the factor 1."""
        op, operands, pending = self._nodes[number].op, [], [number]
        while pending:
            args = self._nodes[pending.pop()].args
            for group in zip(args[::2], args[1::2], strict=True) if op == "dot" else zip(args):
                if group[-1] in self._merged:
                    pending.append(group[-1])
                else:
                    operands += group
        return operands

    def _used(self, number: int) -> Sum:
        self._uses[number] -= 1
        return self._known[number] if self._uses[number] else self._known.pop(number)

    def take(self, root: int) -> Sum:
        """Once for each time that it is among the roots."""
        stack: list[tuple[int, list[int] | None]] = [(root, None)]
        while stack:
            number, operands = stack.pop()
            if operands is not None:
                value = self._computed(number, [self._used(operand) for operand in operands])
                self._known[number] = self._algebra.named(value) if number in self._hints.named else value
            elif number not in self._known:
                stack.append((number, operands := self._operands(number)))
                stack += [(operand, None) for operand in operands if operand not in self._known]
        return self._used(root)

    def _computed(self, number: int, operands: list[Sum]) -> Sum:
        algebra, (op, _, detail) = self._algebra, self._nodes[number]
        match op:
            case "dot":
                return algebra.dot(zip(operands[::2], operands[1::2], strict=True))
            case "number":
                return rational(detail)
            case "constant" if ideal := self._hints.ideals.get(number):
                value = algebra.times(rational(ideal.ratio), algebra.root_of_rational(ideal.radicand))
                log2e = algebra.atom("free", "log2e")
                return (
                    algebra.times(value, log2e if ideal.power > 0 else algebra.inverse(log2e)) if ideal.power else value
                )
            case "constant":
                return rational(detail.value)
            case "log2e" | "unknown":
                return algebra.atom("free", number if op == "unknown" else op)
            case "max":
                return algebra.max(operands)
            case "erf" | "sin" | "cos":
                return algebra.atom(op, algebra.number_of(algebra.expanded(*operands)))
        functions: dict[str, Callable[..., Sum]] = {
            "inverse": algebra.inverse,
            "sqrt": algebra.sqrt,
            "exp2": algebra.exp2,
            "log2": algebra.log2,
            "choice": algebra.choice,
        }
        return functions[op](*operands)


def _validate(certificate: RealCertificate, hints: RealHints) -> None:
    nodes = certificate.nodes
    if any(not 0 <= arg < number for number, node in enumerate(nodes) for arg in node.args):
        raise GaveUp("a real expression is not defined from earlier ones")
    if not all(type(number) is int and 0 <= number < len(nodes) for number in hints.opaque):
        raise GaveUp("a node that does not exist was proposed as opaque")
    for clamp, other in hints.idle_clamps:
        is_clamp = 0 <= clamp < len(nodes) and nodes[clamp].op == "max" and nodes[nodes[clamp].args[0]] == _ZERO
        if not (is_clamp and 0 <= other < len(nodes)):
            raise GaveUp("what was proposed as an idle clamp is no maximum with zero")
    for number, ideal in hints.ideals.items():
        if not (0 <= number < len(nodes) and nodes[number].op == "constant" and rounds_to(ideal, nodes[number].detail)):
            raise GaveUp(f"{ideal} was proposed for a constant to which it does not round")


def _conditions(certificate: RealCertificate, hints: RealHints, algebra: Functions) -> list[int]:
    """The nodes that were not shown to be defined.

    An operand also has the signs of any other with the same sum, as E[x^2] - E[x]^2 has those of a sum of squares.
    That other must be defined without this rule, or each could lean on the other.
    """
    nodes, signs = certificate.nodes, extend_signs(certificate.nodes, [])
    partial = {number: node.args[0] for number, node in enumerate(nodes) if node.op in DOMAINS}
    unknown = [number for number, operand in partial.items() if not signs[operand] <= DOMAINS[nodes[number].op]]
    if not unknown:
        return []
    doubtful = set(unknown)
    for number, node in enumerate(nodes):
        if not doubtful.isdisjoint(node.args):
            doubtful.add(number)
    values = _Values(certificate, hints, [*partial.values(), *unknown], algebra)
    sums = {number: algebra.number_of(algebra.expanded(values.take(operand))) for number, operand in partial.items()}
    of_sums: dict[int, Signs] = defaultdict(lambda: ANY)
    for number, operand in partial.items():
        if operand not in doubtful:
            of_sums[sums[number]] &= signs[operand]
    # A divisor that is always zero ends the proof, even where its quotient is not used.
    for number in unknown:
        values.take(number)
    unknown = [number for number in unknown if not of_sums[sums[number]] <= DOMAINS[nodes[number].op]]
    # A root is zero only where its operand is.
    of_roots = {number: of_sums[sums[number]] for number in partial if nodes[number].op == "sqrt"}
    return [number for number in unknown if not of_roots.get(partial[number], ANY) <= {1}]


def _unclamped(certificate: RealCertificate, hints: RealHints, algebra: Functions) -> RealCertificate:
    """Without the clamps that are confirmed to be idle, as is that of a variance E[x^2] - E[x]^2."""
    if not hints.idle_clamps:
        return certificate
    nodes, signs = list(certificate.nodes), extend_signs(certificate.nodes, [])
    triples = [(clamp, nodes[clamp].args[1], other) for clamp, other in sorted(hints.idle_clamps)]
    values = _Values(certificate, hints, [number for _, *pair in triples for number in pair], algebra)
    for clamp, operand, other in triples:
        if algebra.is_zero(algebra.plus(values.take(operand), values.take(other), -1)) and -1 not in signs[other]:
            nodes[clamp] = Node("max", (operand,))
    return replace(certificate, nodes=tuple(nodes))


def check_reals(certificate: RealCertificate, hints: RealHints, check_time: Callable[[], None]) -> list[int]:
    """Raises `GaveUp` unless the pairs are equal wherever the nodes that it returns are defined."""
    _validate(certificate, hints)
    algebra = Functions(check_time)
    pairs = {number: (a, b) for number, (a, b) in enumerate(certificate.equations) if a != b}
    values = _Values(_unclamped(certificate, hints, algebra), hints, list(chain(*pairs.values())), algebra)
    for number, pair in pairs.items():
        a, b = map(values.take, pair)
        if a != b and not algebra.is_zero(algebra.plus(a, b, -1)):
            raise UnequalError(number)
    return _conditions(certificate, hints, algebra)
