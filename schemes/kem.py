"""What every key encapsulation mechanism takes and returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..model.errors import InputError


class InvalidInputError(InputError, ValueError):
    """A key, ciphertext or seed fails the standard's input checks."""


class KeyPair(NamedTuple):
    ek: bytes
    dk: bytes


class Encapsulation(NamedTuple):
    shared_secret: bytes
    ciphertext: bytes


def checked(what: str, strings: Sequence[bytes], length: int, count: int | None = None) -> list[bytes]:
    if isinstance(strings, bytes | bytearray | str):
        raise InvalidInputError(f"expected a list with one {what} per instance; for one instance, pass [value]")
    if count is not None and len(strings) != count:
        raise InvalidInputError(f"expected {count} of {what}, one per instance, and received {len(strings)}")
    for index, string in enumerate(strings):
        if not isinstance(string, bytes | bytearray | memoryview):
            raise InvalidInputError(f"{what} {index}: expected bytes, received {type(string).__name__}")
        if len(string) != length:
            raise InvalidInputError(f"{what} {index}: expected {length} bytes, received {len(string)}")
    return list(map(bytes, strings))
