"""The running program: its calls, its memory, and the window that it shares with us. See `runtime/channel.cpp`."""

from __future__ import annotations

import mmap
import os
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .....model.domains.storage import Bytes
from .....model.errors import InputError

Frames = tuple[int, ...]
"""Return addresses, the innermost first."""
WINDOW_BYTES = 1 << 42
"""Of pinned and managed memory. No part is used twice, so a stale pointer always shows."""
_CALL, _ANSWER = struct.Struct("64sQ12Q16Q"), struct.Struct("4Q")
_POLL_SECONDS = 1.0
_MOST_AT_ONCE = 1 << 30


class Call(NamedTuple):
    name: str
    thread: int
    words: Sequence[int]
    frames: Frames


class Ended(Exception):
    """The program has."""


class BadAddress(Exception):
    """The program has no memory there."""


class Process:
    def __init__(self, child: subprocess.Popen[bytes], channel: socket.socket, window_file: int, name: str) -> None:
        self.child, self._channel, self._window_file = child, channel, window_file
        self._window = window = mmap.mmap(window_file, WINDOW_BYTES)
        window.madvise(mmap.MADV_DONTDUMP)
        self.window = np.frombuffer(window, np.uint8)
        try:
            self.base, self.window_address, self._mprotect, self._print, self._flush = self.next_call().words[:5]
        except Ended:
            raise InputError(f"{name} ended before it could start, with status {child.wait()}") from None
        self.memory_file = os.open(f"/proc/{child.pid}/mem", os.O_RDWR)
        self.answer(0)

    def next_call(self) -> Call:
        message = b""
        while len(message) < _CALL.size:
            try:
                piece = self._channel.recv(_CALL.size - len(message))
            except TimeoutError:
                # A child that it has forked may hold the channel open.
                if self.child.poll() is None:
                    continue
                piece = b""
            except ConnectionError:
                piece = b""
            if not piece:
                raise Ended
            message += piece
        name, thread, *words = _CALL.unpack(message)
        return Call(name.partition(b"\0")[0].decode(), thread, words[:12], tuple(words[12:]))

    def _send(self, message: bytes) -> None:
        with suppress(ConnectionError):
            self._channel.sendall(message)

    def answer(self, result: int) -> None:
        self._send(_ANSWER.pack(0, result, 0, 0))

    def start_function(self, function: int, *words: int, payload: bytes = b"") -> None:
        """In the thread whose call is being served. Its result comes as a call with no name."""
        self._send(_ANSWER.pack(function, *(*words, 0, 0, 0)[:3]) + payload)

    def _run(self, function: int, *words: int, payload: bytes = b"") -> int:
        self.start_function(function, *words, payload=payload)
        return self.next_call().words[0]

    def protect(self, offset: int, size: int, protection: int) -> bool:
        """Whole pages of the window."""
        return not self._run(self._mprotect, self.window_address + offset, size, protection) & 0xFFFFFFFF

    def discard(self, offset: int, size: int) -> None:
        self.protect(offset, size, 0)
        self._window.madvise(mmap.MADV_REMOVE, offset, size)

    def untouched(self, address: int, size: int) -> Iterator[slice]:
        """Of these bytes of the window, the pages that neither side has read or written. They are its file's holes."""
        at = first = address - self.window_address
        while (start := os.lseek(self._window_file, at, os.SEEK_HOLE)) < first + size:
            try:
                at = os.lseek(self._window_file, start, os.SEEK_DATA)
            except OSError:
                at = first + size
            yield slice(start - first, min(at - first, size))

    def print(self, text: bytes) -> None:
        self._run(self._print, len(text), payload=text)

    def flush(self) -> None:
        """So that what it has printed comes before what we say."""
        with suppress(Ended):
            self._run(self._flush)

    def read_into(self, address: int, target: Bytes) -> None:
        self._move(os.preadv, address, target)

    def write(self, address: int, source: Bytes | bytes) -> None:
        self._move(os.pwritev, address, source)

    def _move(self, move: Any, address: int, buffer: Bytes | bytes) -> None:
        for start in range(0, len(buffer), _MOST_AT_ONCE):
            piece = buffer[start : start + _MOST_AT_ONCE]
            try:
                count = move(self.memory_file, [piece], address + start)
            except (OSError, OverflowError):
                count = 0
            if count != len(piece):
                raise BadAddress(address + start + count)

    def read(self, address: int, size: int) -> bytes:
        self.read_into(address, target := np.empty(size, np.uint8))
        return target.tobytes()

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"{count}Q", self.read(address, 8 * count))

    def string(self, address: int) -> str:
        text = b""
        while b"\0" not in text:
            text += self.read(address + len(text), mmap.PAGESIZE - (address + len(text)) % mmap.PAGESIZE)
        return text.partition(b"\0")[0].decode(errors="replace")

    def put(self, address: int, code: str, *values: int | float) -> None:
        """`code` is one of `struct`'s."""
        self.write(address, struct.pack(code, *values))


@contextmanager
def started(program: Path, arguments: Sequence[str], runtime: Path, driver: Path) -> Iterator[Process]:
    """It has our standard streams. On leaving, nothing is left of it or of what it has started."""
    with ExitStack() as cleanup:
        ours, theirs = map(cleanup.enter_context, socket.socketpair())
        ours.settimeout(_POLL_SECONDS)
        cleanup.callback(os.close, memory := os.memfd_create("pinned and managed memory"))
        os.ftruncate(memory, WINDOW_BYTES)
        # LD_PRELOAD cannot name a file whose path has a space or a colon.
        libraries = [cleanup.enter_context(path.open("rb")).fileno() for path in (runtime, driver)]
        preloaded = [*(f"/proc/self/fd/{library}" for library in libraries), os.environ.get("LD_PRELOAD")]
        environment = os.environ | {
            "LD_PRELOAD": " ".join(filter(None, preloaded)),
            "WARPPROOF_CHANNEL": f"{theirs.fileno()} {memory} {WINDOW_BYTES}",
        }
        # In a session of its own it may read the terminal, though our process group is in the background.
        child = subprocess.Popen(
            [program.absolute(), *arguments],
            env=environment,
            pass_fds=(theirs.fileno(), memory, *libraries),
            start_new_session=True,
        )
        cleanup.callback(child.wait)
        cleanup.callback(_kill_group, child.pid)
        theirs.close()
        process = Process(child, ours, memory, program.name)
        cleanup.callback(os.close, process.memory_file)
        yield process


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)
