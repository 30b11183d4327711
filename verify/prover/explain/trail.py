"""What happened during a translation, kept so that its terms can be traced back to the user's source."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ....model.arrays import Indices
from ....model.errors import Site
from ....model.execution.launch import BoundLaunch
from ..trusted.certificate.forms import LinearForm
from ..trusted.certificate.patterns import Quotient
from ..trusted.translation.rewriting import HIDDEN
from ..trusted.words.listener import Listener, Untranslatable, Write
from ..trusted.words.terms import Term, describe_blank

PRODUCT_OPS = ("dot", "float_dot")


class Origin(NamedTuple):
    """The first register that held a term."""

    write: Write
    thread: int
    """On AMX, a lane."""
    earlier_writes: int
    """To any register, in the whole run."""


class Narrowing(NamedTuple):
    """A place where only the low bits of a value are read. It loses nothing as long as `excess` is zero."""

    source: Term
    bits: int
    signed: bool
    excess: LinearForm
    reader: Term | None
    """The operation that reads it; None for an output."""
    operand: str
    """Its place in a product, if the reader is one."""


class Trail(Listener):
    def __init__(self) -> None:
        self._origins: dict[Term, Origin] = {}
        self._unlisted: list[tuple[Write, Indices, tuple[Term, ...], int]] = []
        """Writes whose terms are not yet among the origins, which most proofs never ask for."""
        self.rewritten: dict[Term, Term] = {}
        """What became of each term in the latest pass of the rewriting that had it."""
        self.narrowings: list[Narrowing] = []
        self.kept_quotients: set[LinearForm] = set()
        """High parts that are used as values, and so were split off on purpose."""
        self.sparse: set[Term] = set()
        """Elements of sparse products. Each row of those is a product of its own, so its terms do not know the row."""
        self._writes: list[tuple[Write, Indices]] = []
        self._causes: dict[Term, Term] = {}
        """For each result that is not modelled, the first operation on its way that was not."""
        self._reader: Term | None = None
        self._element: tuple[int, int] | None = None

    @property
    def origins(self) -> dict[Term, Origin]:
        origins = self._origins
        for write, threads, terms, earlier_writes in self._unlisted:
            for term, thread in zip(terms, threads[: len(terms)].tolist()):
                if term not in origins:
                    origins[term] = Origin(write, thread, earlier_writes)
                    # Half-precision results reach a register in pairs, and never alone.
                    for piece in term.args if term.op == "concat" else ():
                        if piece.op in ("float_dot", "apply"):
                            origins.setdefault(piece, origins[term])
        self._unlisted.clear()
        return origins

    def wrote(self, write: Write, threads: Indices, terms: tuple[Term, ...]) -> None:
        if ".sp" in write.mnemonic and "mma" in write.mnemonic:
            self.sparse.update(product for term in terms for product in _nearest_products(term))
        if terms:
            self._unlisted.append((write, threads, terms, len(self._writes)))
        if write.launch is not None:
            # Most steps have the threads of the one before, so one array serves them all.
            if self._writes and self._writes[-1][1].tobytes() == threads.tobytes():
                threads = self._writes[-1][1]
            self._writes.append((write, threads))

    def rewrote(self, old: Term, new: Term) -> None:
        self.rewritten[old] = new
        if old in self.sparse:
            self.sparse.add(new)
        if old in (origins := self.origins):
            origins.setdefault(new, origins[old])

    def lowering(self, term: Term | None, element: tuple[int, int] | None = None) -> None:
        self._reader, self._element = term, element

    def divided(self, source: Term, quotient: Quotient, value: LinearForm) -> None:
        if not (quotient.shift and value.terms):
            return
        if quotient.coefficient > 0:
            self.kept_quotients.add(value)
        else:
            narrowing = Narrowing(source, quotient.shift, quotient.rounded, value, self._reader, self._operand())
            self.narrowings.append(narrowing)

    def _operand(self) -> str:
        if self._reader is None or self._element is None:
            return ""
        side, k = self._element
        return self.factor_names(self._reader, k)[side]

    def factor_names(self, product: Term, k: int) -> tuple[str, str]:
        """Of the k-th pair that an element of a product multiplies."""
        row, column = product.detail[:2]
        if product in self.sparse:
            return f"kept element {k} of a row of A", f"the element of B's column {column} that the metadata pairs"
        return f"A[{row}, {k}]", f"B[{k}, {column}]"

    def not_modelled(self, term: Term, cause: Term | None) -> None:
        self._causes[term] = term if cause is None else self._causes.get(cause, term)

    def why_opaque(self, term: Term) -> str:
        """Empty if the term is modelled."""
        if (cause := self._causes.get(term)) is None:
            return ""
        if cause.op == "blank":
            return describe_blank(cause.detail[0])
        if cause.op == HIDDEN:
            place = f" at {origin.write.location}" if (origin := self.origins.get(cause)) else ""
            return f"bit operations{place} that were not matched with the claim's"
        if cause.op == "input":
            return f"{cause.detail[0]}, whose real values proofs do not follow"
        name = cause.detail[2].name if cause.op == "float_dot" else cause.detail.name
        if (origin := self.origins.get(cause)) is not None:
            name += f" at {origin.write.location}"
        return f"{name}, which proofs do not model"

    def explained(self, reason: Untranslatable) -> str:
        text = str(reason)
        if reason.term is not None and (origin := self.origins.get(reason.term)) is not None:
            text = f"{origin.write.location}: {text}"
        if reason.cause is not None and (why := self.why_opaque(reason.cause)):
            text = f"{text}: it depends on {why}"
        return text

    def site(self, origin: Origin, launches: Sequence[BoundLaunch], element: tuple[int, int] | None) -> Site | None:
        """None on AMX."""
        launch, _, location, register, _ = origin.write
        if launch is None:
            return None
        line = location.ptx.line
        repetition = sum(
            (write.launch, write.location.ptx.line, write.register) == (launch, line, register)
            and origin.thread in threads
            for write, threads in self._writes[: origin.earlier_writes]
        )
        return Site(launch, *launches[launch].locate(origin.thread), line, register, repetition, element)


def _nearest_products(term: Term) -> list[Term]:
    """Those of a product's result, which may have had C added, or be two halves."""
    return [each for each in (term, *term.args[: 2 if term.op == "concat" else 1]) if each.op in PRODUCT_OPS]
