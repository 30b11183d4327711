"""What all schemes share: the choice of parameters, method and back end, and the checks on a batch."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from ..backends.backend import Backend
from ..backends.running import open_backend
from ..model.errors import InputError, suggestion


class InvalidInputError(InputError, ValueError):
    """A key, ciphertext or seed fails the scheme's input checks."""


def checked(what: str, strings: Sequence[bytes], length: int | None, count: int | None = None) -> list[bytes]:
    if isinstance(strings, bytes | bytearray | str):
        raise InvalidInputError(f"expected a list with one {what} per instance; for one instance, pass [value]")
    if count is not None and len(strings) != count:
        raise InvalidInputError(f"expected {count} of {what}, one per instance, and received {len(strings)}")
    for index, string in enumerate(strings):
        if not isinstance(string, bytes | bytearray | memoryview):
            raise InvalidInputError(f"{what} {index}: expected bytes, received {type(string).__name__}")
        if length is not None and len(string) != length:
            raise InvalidInputError(f"{what} {index}: expected {length} bytes, received {len(string)}")
    return list(map(bytes, strings))


def checked_keys(what: str, keys: Sequence[bytes], length: int, flaw: Callable[[bytes], str | None]) -> list[bytes]:
    keys = checked(what, keys, length)
    for index, key in enumerate(keys):
        if found := flaw(key):
            raise InvalidInputError(f"{what} {index} {found}")
    return keys


def seeds_or_fresh(seeds: Sequence[bytes] | None, length: int, count: int | None) -> list[bytes]:
    if seeds is None:
        return [os.urandom(length) for _ in range(1 if count is None else count)]
    return checked("seed", seeds, length, count)


class Scheme(ABC):
    """Each operation takes a list with one entry per instance, and makes a few kernel launches for the whole list.

    For study and verification. Nothing here runs in constant time, so it must not protect secrets.
    """

    PARAMETER_SETS: ClassVar[Mapping[str, Any]]

    def __init__(self, name: str, backend: str | Backend = "emulator", method: str | None = None) -> None:
        if name not in self.PARAMETER_SETS:
            raise InputError(f"unknown parameter set {name!r}: {suggestion(name, self.PARAMETER_SETS)}")
        self.name, self.backend = name, open_backend(backend)
        self.method = method or self.default_method(name, self.backend)
        if self.method not in (methods := self.methods(name)):
            raise InputError(f"{name} has no method {method!r}: {suggestion(self.method, methods)}")
        self._set_up(self.PARAMETER_SETS[name])

    @classmethod
    @abstractmethod
    def methods(cls, name: str) -> Sequence[str]:
        """The kernels that can do this parameter set's ring arithmetic."""

    @classmethod
    def default_method(cls, name: str, backend: Backend) -> str:
        return cls.methods(name)[0]

    @abstractmethod
    def _set_up(self, parameters: Any, /) -> None: ...
