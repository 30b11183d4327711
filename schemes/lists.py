"""Batches as lists of bytes: their checks, and the way from statuses to `InvalidKeysError`.

A sound batch takes no step of Python for each instance.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeVar

import numpy as np

from ..kernels.batches import Fresh, Rows, Strings
from ..kernels.whole import InstanceStatus
from ..model.collector import collector_paused
from .errors import InvalidInputError, InvalidKeysError
from .packing import strings

T = TypeVar("T")
Pair = TypeVar("Pair", bound=tuple[bytes, bytes])
Flaws = Mapping[InstanceStatus, str]
"""What each status but DONE says of a key."""
_CACHED_STRINGS = 256
"""A pass over a list waits for memory at each string, so several passes take so many at a time."""
_HEAP_STEP_BYTES = 24 << 20
"""Below the 32 MiB from which glibc always maps a block apart from its heap."""


def _listed(what: str, given: Sequence[bytes], count: int | None) -> list[bytes]:
    if isinstance(given, bytes | bytearray | str):
        raise InvalidInputError(f"expected a list with one {what} per instance; for one instance, pass [value]")
    if hasattr(given, "__dlpack__") and getattr(given, "ndim", None) != 1:
        raise InvalidInputError(f"expected a list with one {what} per instance; for an array, use the scheme's .arrays")
    if count is not None and len(given) != count:
        raise InvalidInputError(f"expected {count} of {what}, one per instance, and received {len(given)}")
    return list(given)


def checked(what: str, given: Sequence[bytes], count: int | None = None) -> list[bytes]:
    if set(map(type, given := _listed(what, given, count))) <= {bytes}:
        return given
    for index, string in enumerate(given):
        if not isinstance(string, bytes | bytearray | memoryview):
            raise InvalidInputError(f"{what} {index}: expected bytes, received {type(string).__name__}")
    return list(map(bytes, given))


def _measured(what: str, given: Sequence[bytes], length: int, count: int | None) -> tuple[list[bytes], dict[int, int]]:
    """As `checked`, and the lengths that are wrong, by index."""
    given = _listed(what, given, count)
    pieces = (given[first : first + _CACHED_STRINGS] for first in range(0, len(given), _CACHED_STRINGS))
    if all(set(map(type, piece)) == {bytes} and set(map(len, piece)) == {length} for piece in pieces):
        return given, {}
    given = checked(what, given)
    return given, {index: len(string) for index, string in enumerate(given) if len(string) != length}


def of_length(what: str, given: Sequence[bytes], length: int, count: int | None = None) -> Strings:
    given, misfits = _measured(what, given, length, count)
    for index, found in misfits.items():
        raise InvalidInputError(f"{what} {index}: expected {length} bytes, received {found}")
    return Strings(given, length)


def seeds_or_fresh(seeds: Sequence[bytes] | None, length: int, count: int | None) -> Strings | Fresh:
    if seeds is None:
        return Fresh((1 if count is None else max(count, 0), length))
    return of_length("seed", seeds, length, count)


def _results(combine: Callable[..., Iterable[T]], *columns: Rows) -> list[T]:
    """`combine` gets a list of strings from each column. Most of the time goes to the fresh memory that they take."""
    arrays, results = [np.asarray(rows) for rows in columns], []
    piece_bytes, room = _CACHED_STRINGS * sum(rows.shape[1] for rows in arrays), 0
    with collector_paused():
        for first in range(0, len(arrays[0]), _CACHED_STRINGS):
            if first and (room := room - piece_bytes) < 0:
                # numpy asks Linux for huge pages under a large array. This one is dropped at once, and the strings
                # then take its place on the heap with a page fault for each 2 MiB, not for each 4 KiB.
                room = np.empty(_HEAP_STEP_BYTES, np.uint8).nbytes
            results += combine(*(strings(rows[first : first + _CACHED_STRINGS]) for rows in arrays))
    return results


def singles(rows: Rows) -> list[bytes]:
    return _results(lambda found: found, rows)


def pairs(kind: type[Pair], first: Rows, second: Rows) -> list[Pair]:
    """A named tuple's own constructor is written in Python, and takes several times as long."""
    return _results(lambda *both: map(tuple.__new__, repeat(kind), zip(*both)), first, second)


class Fitted:
    """Strings that fail alone if their length is wrong. Ones stand in for those, which no signer takes for a key."""

    def __init__(self, what: str, given: Sequence[bytes], length: int, count: int | None = None) -> None:
        given, self.misfits = _measured(what, given, length, count)
        self.what, self.rows = what, Strings(given, length)
        for index in self.misfits:
            given[index] = b"\xff" * length

    def __len__(self) -> int:
        return self.rows.shape[0]

    def flaws(self) -> dict[int, str]:
        return {index: f"has {found} bytes, not {self.rows.length}" for index, found in self.misfits.items()}


def flaws_of(status: Rows, texts: Flaws) -> dict[int, str]:
    status = np.asarray(status)
    return {index: texts[InstanceStatus(status[index])] for index in np.flatnonzero(status).tolist()}


def unless_flawed(what: str, results: list[T], flaws: dict[int, str]) -> list[T]:
    if not flaws:
        return results
    sound: list[Any] = [None if index in flaws else result for index, result in enumerate(results)]
    raise InvalidKeysError(what, dict(sorted(flaws.items())), sound)
