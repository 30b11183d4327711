"""A machine of one warp whose registers are traced arrays, so that taking a step on it writes that step's C.

It has just what instructions use of `Machine`, and whatever else they ask for is untraceable. Where the interpreter
checks something, the C gives up unless the check would pass.

All 32 lanes take part in the trace. Lanes that are not active compute on whatever their registers hold, and nothing
that they compute is stored or checked. Registers are written last, so a result may share its place with an operand.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..architectures import WARP_SIZE
from ..arrays import UNSIGNED, Indices, Word
from ..domains.secrecy import SecretWords
from ..domains.storage import lifted, parts
from ..domains.unwritten import TrackedWords
from ..domains.words import PLAIN, Words, is_plain, word_offsets
from ..execution.code.program import Flow, Immediate, Step
from ..execution.memory.accesses import Update
from ..execution.memory.addresses import WINDOW_BITS, WINDOWS
from ..ptx.syntax import Register
from ..tracing.arrays import Traced, blank, given, statement, traced
from ..tracing.graph import Graph, UntraceableError
from .structures import SPACE_BITS

THREADS = np.arange(WARP_SIZE)


class Source(NamedTuple):
    """Where one word of a form's table of operands comes from, for any step of that form."""

    kind: str
    """"reads", "writes" and "immediates" are fields of the step. "special" is a special register."""
    which: int | str


class _Unwritten(TrackedWords):
    """It cannot look at a mask, so words stay lifted."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def settle(self, a: Word) -> Word:
        return a

    def unwritten(self, bits: int, count: int) -> Word:
        return traced(self.graph, super().unwritten(bits, count))


class _Secret(_Unwritten, SecretWords):
    pass


class _Refusing:
    def __getattr__(self, name: str) -> NoReturn:
        raise UntraceableError(name)


class Recorder(_Refusing):
    def __init__(self, step: Step, is_tracked: bool, follows_secrets: bool) -> None:
        """Unless `is_tracked`, the C gives UNWRITTEN for operands that have unwritten bits, or secret ones."""
        self.step, self.instruction, self.is_tracked = step, step.instruction, is_tracked
        self.graph = graph = Graph("return DOUBT;")
        self.domain = _Secret(graph) if follows_secrets else _Unwritten(graph)
        self.launch = SimpleNamespace(number=0)
        self.memory, self.async_copies, self.ordering = _Memory(self), _Copies(self), _Ordering()
        self.sources: list[Source] = []
        self.checked: dict[str, None] = {}
        """The operands that must have no unwritten bit."""
        self._results: dict[Register, Word] = {}
        self._active = given(graph, "&active", np.uint32, (1,))
        graph.counted = None if step.flow is Flow.WHOLE_WARP else self._lanes(self._active)

    def _operand(self, kind: str, which: int | str) -> str:
        if (source := Source(kind, which)) not in self.sources:
            self.sources.append(source)
        return f"o[{self.sources.index(source)}]"

    @staticmethod
    def _lanes(mask: Traced) -> Any:
        return (mask & (np.uint32(1) << THREADS.astype(np.uint32))) != 0

    def immediate(self, operand: Immediate, _threads: Indices) -> Any:
        word = given(self.graph, "&" + self._operand("immediates", operand.number), np.uint64, (1,))
        return word.astype(UNSIGNED[operand.bits])

    def special(self, name: str, threads: Indices) -> Any:
        return given(self.graph, f"r + {self._operand('special', name)}", np.uint32, THREADS.shape)[threads]

    def read(self, register: Register, threads: Indices) -> Any:
        if register in self._results:
            return self._results[register][threads]
        offset, dtype = self._operand("reads", self.step.reads.index(register)), UNSIGNED[register.type.bits]
        value: Any = given(self.graph, f"r + {offset}", dtype, THREADS.shape)
        if not self.is_tracked:
            self.checked[offset] = None
            return value[threads]
        spoiled = self._lanes(given(self.graph, f"&SPOILED({offset})", np.uint32, (1,)))
        mask: Any = given(self.graph, f"r + s->masks_at + {offset}", dtype, THREADS.shape)
        return lifted(value, np.where(spoiled, mask, dtype.type(0)))[threads]

    def write(self, register: Register, threads: Indices, value: Word) -> None:
        assert len(threads) == WARP_SIZE
        self._results[register] = np.broadcast_to(traced(self.graph, value), THREADS.shape)

    def finish(self) -> None:
        graph, results = self.graph, []
        for register, word in self._results.items():
            # As nodes of their own, all are computed before the first is stored.
            value, mask = (traced(graph, part) for part in parts(word))
            assert value.dtype == UNSIGNED[register.type.bits]
            arrays = [value] if is_plain(word) else [value, mask, mask != 0]
            results.append((self._operand("writes", self.step.writes.index(register)), [a.copy() for a in arrays]))
        for offset, arrays in results:
            text = f"PUT(r + {offset}, {{0}}, active); SPOILED({offset}) &= ~active;"
            if len(arrays) > 1:
                text += (
                    f" {{{{ u32 spoiled = lanes_of({{2}}) & active; SPOILED({offset}) |= spoiled;"
                    f" if (spoiled) PUT(r + s->masks_at + {offset}, {{1}}, active); }}}}"
                )
            statement(graph, text, *arrays)

    def words_for(self, *operands: Word) -> Words:
        return PLAIN if all(map(is_plain, operands)) else self.domain

    def known(self, word: Word, threads: Indices, role: str) -> Word:
        value, mask = parts(word)
        if mask.any():
            raise UntraceableError(f"{role} is unwritten")
        return value

    def require_public(self, word: Word, threads: Indices, role: str) -> None:
        if isinstance(self.domain, _Secret):
            self.known(word, threads, role)

    def unspecified(self, where: Word, value: Word, threads: Indices, cause: str) -> Word:
        happens = traced(self.graph, np.broadcast_to(parts(where)[0], THREADS.shape)).any()
        statement(self.graph, "if (*{0}) s->made_unspecified = 1;", happens)
        unwritten = self.domain.unwritten(self.domain.width(value), 1)
        return self.domain.select(*np.broadcast_arrays(where, unwritten, value))

    def lane_masks(self, threads: Indices) -> Any:
        return self._active

    def partners(self, threads: Indices, lanes: Any) -> tuple[Any, Any]:
        found = np.broadcast_to(lanes, np.broadcast_shapes(lanes.shape, threads.shape))
        return found, ((self._active >> found.astype(np.uint32)) & 1) == 1

    def read_where(self, chosen: Any, read: Callable[[Any, Indices], Indices], threads: Indices) -> Any:
        counted = self.graph.counted
        self.graph.counted = counted & chosen
        values = read(self, threads)
        self.graph.counted = counted
        return np.where(chosen, values, 0)


class _Ordering(_Refusing):
    """Fences order nothing in native code, which can only add doubts."""

    def acquire(self, *_: object) -> None:
        pass

    release = acquire


class _Memory(_Refusing):
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.graph = recorder, recorder.graph
        self.spaces = 0
        self.accesses = 0
        self.store_bytes: list[int] = []

    def generic(self, space: str, addresses: Any, threads: Indices) -> Traced:
        self.spaces |= SPACE_BITS.get(space, sum(SPACE_BITS.values()))
        return traced(self.graph, addresses + WINDOWS.get(space, 0)).broadcast(threads.shape)

    def _call(self, service: str, space: str, addresses: Any, threads: Indices, size: int, *words: Traced) -> None:
        self.accesses += len(threads)
        lanes, places = traced(self.graph, threads.astype(np.uint8)), self.generic(space, addresses, threads)
        masks = "{3}" if len(words) > 1 else "0"
        call = f"s->{service}[{size.bit_length() - 1}](s, active, {len(threads)}, {{0}}, {{1}}, {{2}}, {masks})"
        statement(self.graph, f"TRY({call});", lanes, places, *words)

    def load(self, space: str, addresses: Any, bits: int, count: int, threads: Indices) -> Any:
        words: list[Any] = [
            blank(self.graph, UNSIGNED[bits], (len(threads), count)) for _ in range(1 + self.recorder.is_tracked)
        ]
        self._call("load", space, addresses, threads, bits * count // 8, *words)
        return lifted(*words) if self.recorder.is_tracked else words[0]

    def store(self, space: str, addresses: Any, words: Word, threads: Indices) -> None:
        pieces = [words] if is_plain(words) else parts(words)
        arrays = [traced(self.graph, piece).broadcast((len(threads), words.shape[1])) for piece in pieces]
        self.store_bytes.append(size := arrays[0].itemsize * words.shape[1])
        self._call("store", space, addresses, threads, size, *arrays)

    def update(self, space: str, addresses: Any, bits: int, count: int, threads: Indices, change: Update) -> Word:
        """The runtime takes an atomic for one lane at a time, so no two meet."""
        present, apart = self.load(space, addresses, bits, count, threads), word_offsets(16 * threads, bits, count)
        found, left = change("global" if space == "generic" else space, slice(None), apart, present)
        if space == "generic":
            is_shared = (addresses >> WINDOW_BITS == WINDOWS["shared"] >> WINDOW_BITS)[:, None]
            in_shared = change("shared", slice(None), apart, present)[1]
            left = self.recorder.words_for(left).select(is_shared, in_shared, left)
        self.store(space, addresses, left, threads)
        return found


class _Copies(_Refusing):
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.graph = recorder, recorder.graph

    def start(self, threads: Indices, destinations: Any, sources: Any, source_sizes: Any, size: int) -> None:
        memory = self.recorder.memory
        memory.accesses += 4 * len(threads)
        memory.store_bytes.append(size)
        targets, lengths = memory.generic("shared", destinations, threads), traced(self.graph, source_sizes, np.int64)
        call = f"TRY(s->start_copies(s, active, {size}, {{0}}, {{1}}, {{2}}));"
        statement(self.graph, call, targets, traced(self.graph, sources, np.int64), lengths)

    def commit(self, threads: Indices) -> None:
        statement(self.graph, "s->commit_copies(s, active);")

    def wait(self, threads: Indices, groups_left: int) -> None:
        statement(self.graph, f"s->wait_for_copies(s, active, {min(groups_left, 1 << 30)});")
