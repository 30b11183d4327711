"""Streams of copies and launches, and the memory that they use.

Invariant: a stream holds all the memory that its queued work touches, and lets go only after it has been waited for.
So no block returns to its pool while the device may still use it, and streams need no order among themselves.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ....model.errors import MissingBackendError
from .driver import Driver, LoadedLaunch
from .pools import Pool, bytes_at

_IDLE_DEVICE_SHARES, _IDLE_PINNED_BYTES, _IDLE_HOST_BYTES = 4, 1 << 30, 2 << 30
_JOINED_BYTES = 1 << 20
"""Strings are joined just over this much at a time, which stays in the cache, and for which CPython drops its lock."""


class Workspace:
    """One for the process. Any thread may use it."""

    def __init__(self, driver: Driver, device_bytes: int) -> None:
        self.driver, self.device_bytes, call = driver, device_bytes, driver.call
        self.device_memory = Pool(
            lambda size: int(call("cuMemAlloc", size)),
            lambda address: call("cuMemFree", address),
            self.device_bytes // _IDLE_DEVICE_SHARES,
            lambda: call("cuCtxSynchronize"),
        )
        self.pinned_memory = Pool(
            lambda size: int(call("cuMemAllocHost", size)),
            lambda address: call("cuMemFreeHost", address),
            _IDLE_PINNED_BYTES,
        )
        self._host_blocks: dict[int, NDArray[np.uint8]] = {}
        self._host_memory = Pool(self._allocate_on_host, self._host_blocks.pop, _IDLE_HOST_BYTES)
        self._idle_streams: deque[int] = deque()
        self._busy_streams: set[Stream] = set()

    def _allocate_on_host(self, size: int) -> int:
        block = np.empty(size, np.uint8)
        self._host_blocks[block.ctypes.data] = block
        return block.ctypes.data

    def host_array(self, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """Ordinary memory, with any contents. Pages that were used before are several times quicker to fill."""
        lease = self._host_memory.lend(prod(shape))
        return bytes_at(lease.address, shape, lease)

    @contextmanager
    def stream(self) -> Iterator[Stream]:
        """For one thread. Its work is complete when the `with` ends."""
        if Driver.is_context_lost:
            raise MissingBackendError("a kernel has crashed, so this process can keep arrays on the GPU no more")
        with self.driver.current():
            try:
                handle = self._idle_streams.pop()
            except IndexError:
                flags = self.driver.api.CUstream_flags.CU_STREAM_NON_BLOCKING
                handle = int(self.driver.call("cuStreamCreate", flags))
            # If the wait is interrupted, the stream stays busy for good, and so keeps its memory.
            self._busy_streams.add(stream := Stream(self, handle))
            try:
                yield stream
            finally:
                stream.wait()
                stream.held.clear()
                self._busy_streams.remove(stream)
                self._idle_streams.append(handle)

    def release(self) -> None:
        """Frees the memory that is kept for later calls."""
        self._host_memory.release()
        if not Driver.is_context_lost:
            with self.driver.current():
                self.device_memory.release()
                self.pinned_memory.release()


class Stream:
    def __init__(self, workspace: Workspace, handle: int) -> None:
        self.workspace, self.handle, self._call = workspace, handle, workspace.driver.call
        self.held: list[object] = []
        """The owners of the memory that its work touches."""

    def allocate(self, size: int) -> int:
        """The address of device memory with any contents, for this stream's work."""
        self.held.append(lease := self.workspace.device_memory.lend(size))
        return lease.address

    def _pinned(self, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        self.held.append(lease := self.workspace.pinned_memory.lend(prod(shape)))
        return bytes_at(lease.address, shape, lease)

    def upload(self, address: int, values: ArrayLike) -> None:
        """In C order. The values have been read when this returns."""
        values = np.asarray(values)
        if values.nbytes:
            staged = self._pinned((values.nbytes,))
            staged.view(values.dtype).reshape(values.shape)[...] = values
            self._call("cuMemcpyHtoDAsync", address, staged.ctypes.data, staged.nbytes, self.handle)

    def upload_strings(self, address: int, strings: list[bytes], length: int) -> None:
        """They all have that length."""
        if strings and length:
            staged, step = self._pinned((len(strings) * length,)), _JOINED_BYTES // length + 1
            for first in range(0, len(strings), step):
                joined = np.frombuffer(b"".join(strings[first : first + step]), np.uint8)
                staged[first * length : (first + step) * length] = joined
            self._call("cuMemcpyHtoDAsync", address, staged.ctypes.data, staged.nbytes, self.handle)

    def download(self, address: int, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """The array is in page-locked memory, and has its contents only after a `wait`."""
        staged = self._pinned(shape)
        if staged.nbytes:
            self._call("cuMemcpyDtoHAsync", staged.ctypes.data, address, staged.nbytes, self.handle)
        return staged

    def launch(self, launches: Sequence[LoadedLaunch], addresses: Mapping[str, int]) -> None:
        for loaded in launches:
            self.workspace.driver.start(loaded, addresses, self.handle)

    def wait(self) -> None:
        self._call("cuStreamSynchronize", self.handle)


_workspaces: dict[int, Workspace] = {}


def workspace_of(driver: Driver, device_bytes: int) -> Workspace:
    """Back ends share it as they share the context, so that opening another keeps no more memory."""
    return _workspaces.setdefault(int(driver.context), Workspace(driver, device_bytes))
