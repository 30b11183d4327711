"""Brings conditions on many values, such as a norm check or a comparison of strings, into one form.

Threads fold such a condition in any order: by votes, by ORs of words, by a running maximum. Random inputs never change
it, so no sweep sees two of them agree. Here each becomes a count of its *atoms*, which the integer engine can regroup,
and atoms about the same bits of the inputs are merged.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ...trusted.certificate.rules import OPERATIONS
from ...trusted.translation.blends import as_blend
from ...trusted.translation.rewriting import Instance, operation
from ...trusted.words.terms import Term
from . import drafts
from .cuts import Cuts
from .shapes import Shapes, ones
from .simulation import CONSTANT_SIGNATURE, bit_signatures

_MANY_ATOMS = 32
_SHORT = 0xFFFF
_SMALL_ATOM = 96
"""In operations."""
_MOST_CHOICES = 2


class _Some(NamedTuple):
    """The condition that some bit of the word, under the mask, has the wanted value."""

    word: Term
    mask: int
    wanted: bool


class Disjunction(NamedTuple):
    wanted: bool
    """The value that the condition has exactly if some atom is set."""
    atoms: list[Term]
    opened: set[Term]
    extremes: set[Term]
    """The comparisons of a maximum or a minimum that were taken apart."""


def _negated(bit: Term) -> Term:
    return drafts.with_constant("xor", bit, 1)


def _differences(a: Term, b: Term, mask: int) -> Iterator[Term]:
    """Byte by byte, since two strings may be compared in words of any width."""
    for start in range(0, a.bits, 8):
        if own := (mask >> start) & 255:
            yield _negated(drafts.draft("equal", 1, tuple(drafts.moved(word, -start, own, 8) for word in (a, b))))


def _of_extreme(comparison: Term, wanted: bool, shapes: Shapes) -> list[_Some] | None:
    """A maximum is above a bound if either of its operands is, and so on for the other three cases."""
    for side, word in enumerate(comparison.args):
        if word.op != "select" or (test := word.args[0]).op != "less":
            continue
        if test.detail != comparison.detail and shapes[word].possible >> (word.bits - 1):
            continue
        is_maximum, is_minimum = word.args[1:] == test.args[::-1], word.args[1:] == test.args
        if is_maximum if side == wanted else is_minimum:
            other = comparison.args[1 - side]
            pairs = ((other, arm) if side else (arm, other) for arm in test.args)
            return [_Some(drafts.draft("less", 1, pair, bool(comparison.detail)), 1, wanted) for pair in pairs]
    return None


def _parts(some: _Some, shapes: Shapes) -> list[_Some] | None:
    """Conditions of which one holds exactly if this one does. None for an atom."""
    (word, mask, wanted), args = some, some.word.args
    constant = next((arg.detail for arg in args if arg.op == "const"), None)
    unknown = [arg for arg in args if arg.op != "const"]
    match word.op:
        case "const" if not (word.detail if wanted else ~word.detail) & mask:
            return []
        case "or" if wanted:
            return [_Some(arg, mask, wanted) for arg in args]
        case "add" if wanted and shapes[word].is_wiring:
            return [_Some(arg, mask, wanted) for arg in args]
        case "or" if shapes[word].is_wiring and not mask & ~shapes[word].possible:
            # As in a ballot, each bit is one operand's.
            return [_Some(arg, mask & shapes[arg].possible, wanted) for arg in args]
        case "and" if not wanted:
            return [_Some(arg, mask, wanted) for arg in args]
        case "and" if constant is not None and unknown:
            return [_Some(unknown[0], mask & constant, wanted)]
        case "xor" if constant is not None and unknown and constant & mask in (0, mask):
            return [_Some(unknown[0], mask, wanted ^ bool(constant & mask))]
        case "extract":
            return [_Some(args[0], mask << word.detail, wanted)]
        case "zext" if wanted or mask <= ones(args[0].bits):
            return [_Some(args[0], mask & ones(args[0].bits), wanted)]
        case "shl" if wanted or not mask & ones(word.detail):
            return [_Some(args[0], mask >> word.detail, wanted)]
        case "shr" if wanted:
            return [_Some(args[0], (mask << word.detail) & ones(word.bits), wanted)]
        case "concat":
            return [_Some(arg, (mask >> (i * arg.bits)) & ones(arg.bits), wanted) for i, arg in enumerate(args)]
        case "select":
            for taken, (arm, other) in ((True, args[1:]), (False, args[:0:-1])):
                if arm.op == "const" and (arm.detail if wanted else ~arm.detail) & mask:
                    return [_Some(args[0], 1, taken), _Some(other, mask, wanted)]
        case "less":
            return _of_extreme(word, wanted, shapes)
        case "equal" if constant is not None and unknown:
            possible = shapes[unknown[0]].possible
            if constant in (0, possible) and (not wanted or possible.bit_count() == 1):
                return [_Some(unknown[0], possible, (constant == 0) != wanted)]
    return None


def _atoms(some: _Some, opened: set[Term], shapes: Shapes) -> Iterator[Term]:
    word, mask, wanted = some
    compares = (word.op, wanted) in (("xor", True), ("equal", False))
    if compares and word.args[0].bits > 1 and (wanted or all(shapes[arg].possible > _SHORT for arg in word.args)):
        opened.add(word)
        yield from _differences(word.args[0], word.args[1], mask if wanted else ones(word.args[0].bits))
    elif word.bits == 1:
        yield word if wanted else _negated(word)
    else:
        yield _negated(drafts.equals(drafts.with_constant("and", word, mask), 0 if wanted else mask))


def _disjunction(bit: Term, wanted: bool, shapes: Shapes) -> Disjunction:
    found, seen, stack = Disjunction(wanted, [], set(), set()), set(), [_Some(bit, 1, wanted)]
    while stack:
        if (some := stack.pop()) in seen or not some.mask:
            continue
        seen.add(some)
        if (parts := _parts(some, shapes)) is None:
            found.atoms.extend(_atoms(some, found.opened, shapes))
            continue
        found.opened.add(some.word)
        if some.word.op == "less":
            found.extremes.add(some.word)
            for extreme in (arg for arg in some.word.args if arg.op == "select"):
                masks = (arm for arm in extreme.args[1:] if arm.op in ("and", "zext"))
                found.opened.update((extreme, extreme.args[0], *masks))
        stack += reversed(parts)
    return found


def wide_conditions(terms: Sequence[Term], roots: Sequence[Term], shapes: Shapes) -> set[Term]:
    """Those that are no part of a wider one. A fault's condition is left alone: it has no counterpart."""
    found, inner, faults = set(), set(), set(roots)
    for term in reversed(terms):
        if term.bits == 1 and term.args and term not in inner:
            if term.op == "xor" and term.args[1].op == "const" and term not in faults:
                # What it negates may be used as it is, too.
                continue
            widest = _widest(term, shapes)
            inner |= widest.opened
            if len(widest.atoms) >= _MANY_ATOMS:
                # Z3 is slow with many maxima at once, so each thread's is taken apart by a rule of its own.
                found |= {term, *widest.extremes}
    return found - faults


def _widest(bit: Term, shapes: Shapes) -> Disjunction:
    return max((_disjunction(bit, wanted, shapes) for wanted in (True, False)), key=lambda each: len(each.atoms))


def _any(bits: Sequence[Term]) -> Term:
    half = len(bits) // 2
    return drafts.joined("or", (_any(bits[:half]), _any(bits[half:]))) if half else bits[0]


def _is_marked(term: Term) -> bool:
    """An and with 1 marks where an atom ends and the tree over the atoms begins."""
    return term.op == "and" and term.bits == 1 and term.args[1].op == "const"


def _is_positive(*counts: Term) -> Term:
    bits = 1 + max(count.bits for count in counts)
    return _negated(drafts.equals(drafts.joined("add", (drafts.resized(count, bits) for count in counts)), 0))


def _as_choice(word: Term) -> tuple[Sequence[Term], list[Term]] | None:
    """The test and the arms of a select, or of a blend by a mask that a select made. With them, its operations."""
    if word.op == "select":
        return word.args, [word]
    if (blend := as_blend(word)) is None or (mask := blend.mask).op != "select":
        return None
    if [arm.detail for arm in mask.args[1:] if arm.op == "const"] != [ones(word.bits), 0]:
        return None
    steps = [step for arg in word.args for step in (arg, *arg.args) if arg not in blend and step not in blend]
    return (mask.args[0], *blend[1:]), [word, mask, *steps]


def _piece(word: Term, start: int, bits: int, opened: list[Term], choices: int) -> Term:
    """Some bits of a word, cut before so many of the choices that make it. It adds to `opened` what it looks into."""
    inner, offset, passed = word, start, []
    while inner.op in ("extract", "zext", "concat"):
        number, within = divmod(offset + (inner.detail or 0), inner.args[0].bits)
        if number >= len(inner.args) or within + bits > inner.args[0].bits:
            break
        passed.append(inner)
        inner, offset = inner.args[number], within
    if not choices or (choice := _as_choice(inner)) is None:
        return word if bits == word.bits else drafts.draft("extract", bits, (word,), start)
    (test, *arms), steps = choice
    opened += passed + steps
    return drafts.draft("select", bits, (test, *(_piece(arm, offset, bits, opened, choices - 1) for arm in arms)))


class Conditions:
    """`flatten`, `merge` and `count` are passes, in this order."""

    def __init__(self, wide: set[Term], shapes: Shapes, cuts: Cuts) -> None:
        self.wide = wide
        self.shapes = shapes
        self.cuts = cuts
        self._order: dict[Hashable, int] = {}
        self._trees: set[Term] = set()
        self._alike: dict[Hashable, Term] = {}

    def _subject(self, atom: Term) -> frozenset[bytes] | None:
        """The bits of the inputs that it is about, by their samples. None if it is far from the inputs."""
        shapes, fields, queue, seen = self.shapes, [], [atom], {atom}
        for term in queue:
            if shapes[term].is_field:
                fields.append(term)
            elif operation(term) not in OPERATIONS or len(queue) > _SMALL_ATOM:
                return None
            else:
                queue += [arg for arg in dict.fromkeys(term.args) if arg not in seen]
                seen.update(term.args)
        signatures = (bit_signatures(self.cuts.simulation[field], field.bits)[0] for field in fields)
        return frozenset().union(*signatures) - {CONSTANT_SIGNATURE}

    def flatten(self, original: Term, term: Term) -> Instance | None:
        self.cuts.number(term)
        self.shapes.find([term])
        if original not in self.wide:
            return None
        wanted, atoms, opened, _ = _widest(term, self.shapes)
        groups: dict[Hashable, list[Term]] = defaultdict(list)
        for atom in atoms:
            groups[self._subject(atom) or atom].append(atom)
        subjects = sorted(groups, key=lambda subject: self._order.setdefault(subject, len(self._order)))
        tree = _any([drafts.with_constant("and", drafts.joined("or", groups[each]), 1) for each in subjects])
        return self.cuts.rule_over(term, tree if wanted else _negated(tree), opened)

    def merge(self, _: Term, term: Term) -> Instance | None:
        self.cuts.number(term)
        self.shapes.find([term])
        if not _is_marked(term) or not (subject := self._subject(term)):
            return None
        first = self._alike.setdefault((subject, self.cuts.simulation[term].tobytes()), term)
        return None if first is term else self.cuts.rule(term, first)

    def count(self, original: Term, term: Term) -> Instance | None:
        """Each node of a tree becomes the test that a count is not zero. A rule sees only one level."""
        if _is_marked(original):
            self._trees.add(original)
            (atom, _), opened = term.args, [term, term.args[0], *term.args[0].args]
            if atom.op == "xor" and atom.args[0].op == "equal" and atom.args[1].op == "const":
                # Two comparisons are two linear terms, where an equality is their product.
                pair = atom.args[0].args
                sides = (drafts.draft("less", 1, each, False) for each in (pair, pair[::-1]))
                return self.cuts.rule_over(term, _is_positive(*sides), opened)
        elif original.op == "or" and self._trees.issuperset(original.args):
            self._trees.add(original)
            tests = [arg for arg in term.args if arg.op == "xor" and arg.args[0].op == "equal"]
            counts = (arg.args[0].args[0] if arg in tests else arg for arg in term.args)
            return self.cuts.rule_over(term, _is_positive(*counts), [term, *tests, *(test.args[0] for test in tests)])
        elif term.op == "extract" and (word := term.args[0]).op == "select" and "const" in (a.op for a in word.args):
            # A result that is stored under such a condition is compared byte by byte.
            opened = [term]
            return self.cuts.rule_over(term, _piece(word, term.detail, term.bits, opened, _MOST_CHOICES), opened)
        return None
