"""`printf` and `assert`, whose bodies are in CUDA's runtime (CUDA C++ Programming Guide, "Formatted Output")."""

from __future__ import annotations

import ctypes
import re
import struct
from functools import cache

import numpy as np

from ..arrays import Indices
from ..errors import FaultKind
from ..execution.code.program import Step
from ..execution.machine import Machine
from ..ptx.syntax import Address
from .decoding.decoder import Decoder, instruction

_MAX_MESSAGE_BYTES, _MAX_STRING_BYTES = 400, 1 << 16
_CONVERSION = re.compile(rb"%([-+ #0]*(?:\d*|\*)(?:\.(?:\*|\d*))?)(hh?|ll?|[zjt]|)([diouxXcpsfFeEgGaA%])")
_FOREIGN_LENGTHS = (b"hh", b"z", b"j", b"t")


def _string(machine: Machine, start: int, thread: Indices, most: int) -> bytes:
    text = bytearray()
    for offset in range(most):
        loaded = machine.memory.load("generic", np.array([start + offset]), 8, 1, thread)[0]
        if not (byte := machine.known(loaded, thread, "the text")[0]):
            break
        text.append(byte)
    return bytes(text)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _formatted(conversion: bytes, *values: object) -> bytes:
    """By the host's C library, as CUDA does it."""
    size = _c_library().snprintf(None, ctypes.c_size_t(0), conversion, *values)
    text = ctypes.create_string_buffer(min(max(size, 0), _MAX_STRING_BYTES) + 1)
    _c_library().snprintf(text, ctypes.c_size_t(len(text)), conversion, *values)
    return text.raw[:-1]


class _Call:
    """Of one thread. Its arguments lie in memory, each aligned to its size."""

    def __init__(self, machine: Machine, thread: Indices, arguments: int) -> None:
        self.machine, self.thread, self.position = machine, thread, arguments
        self.foreign = b""
        """A conversion that C has and CUDA lacks. With one, an H100 takes the wrong bytes for its arguments."""

    def _next(self, code: str) -> int | float:
        size = struct.calcsize(code)
        self.position += -self.position % size
        word = self.machine.memory.load("generic", np.array([self.position]), 8 * size, 1, self.thread)[0]
        self.position += size
        return struct.unpack(code, self.machine.known(word, self.thread, "a value that is printed").tobytes())[0]

    def converted(self, match: re.Match[bytes]) -> bytes:
        options, length, letter = match.groups()
        if letter == b"%":
            return letter
        if length in _FOREIGN_LENGTHS or b".*" in options:
            self.foreign = match[0]
        widths = [self._next("i") for _ in range(options.count(b"*"))]
        if letter == b"s":
            start = int(self._next("q"))
            value = _string(self.machine, start, self.thread, _MAX_STRING_BYTES) if start else b"(null)"
            return _formatted(b"%" + options + letter, *widths, value)
        if letter in b"fFeEgGaA":
            return _formatted(b"%" + options + letter, *widths, ctypes.c_double(self._next("d")))
        is_long = letter == b"p" or length not in (b"", b"h", b"hh")
        return _formatted(match[0], *widths, ctypes.c_int64(int(self._next("q" if is_long else "i"))))


@instruction("call.printf")
def print_text(d: Decoder) -> Step:
    """Only a whole program has somewhere to print to."""
    if not d.immediate(int(d.has_runtime)):
        return d.step(None)
    pointers = [d.address(Address(operand, 0), "generic")[1] for operand in d.operands(2)]
    location = d.instruction.location

    def action(machine: Machine, threads: Indices) -> None:
        printed, formats = machine.remarks.printed, {}
        starts, lists = (np.broadcast_to(pointer(machine, threads), threads.shape) for pointer in pointers)
        for thread, start, arguments in zip(threads[:, None], map(int, starts), map(int, lists)):
            if start not in formats:
                formats[start] = _string(machine, start, thread, _MAX_STRING_BYTES)
            call = _Call(machine, thread, arguments)
            printed.append(_CONVERSION.sub(call.converted, formats[start]))
            if call.foreign:
                caveat = f"{location}: a kernel's printf has no {call.foreign.decode()}, so this text is garbled"
                machine.remarks.caveats[caveat] = None

    return d.step(action)


@instruction("call.assert")
def fail_assertion(d: Decoder) -> Step:
    _, message_address = d.address(Address(d.operands(5)[0], 0), "generic")

    def action(machine: Machine, threads: Indices) -> None:
        first = threads[:1]
        text = _string(machine, int(message_address(machine, first)[0]), first, _MAX_MESSAGE_BYTES)
        raise machine.fault(FaultKind.UNDEFINED, f"the assertion `{text.decode(errors='replace')}` fails", first[0])

    return d.step(action)
