"""One part of a batch on one stream of a GPU. `cuda/whole/rows.cu` has the kernels that come before and after."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from ...backends.cases.case import Case
from ...backends.cases.declarations import Declaration, Scalar, Scratch
from ...backends.cases.parts.plan import PlannedBuffer, Start
from ...backends.devices.gpu import DeviceArray, Gpu, Stream
from ...backends.devices.gpu.driver import LoadedLaunch
from ...model.architectures import WARP_SIZE
from ..whole import WHOLE_FOLDER, OperationStage, by_thread, compiled
from .rows import Fresh, Padded, Rows, Source, Strings

ALIGNMENT = 32
"""The most that any of the kernels' types asks for."""
_KEY_BYTES, _RANDOM_BLOCK_BYTES = 64, 128
_loading = threading.Lock()


class _Loaded(NamedTuple):
    launches: list[LoadedLaunch]
    buffers: list[PlannedBuffer]


@lru_cache(256)
def _loaded(gpu: Gpu, operation: Callable[..., Case], *sizes: Hashable) -> _Loaded:
    case = operation(*sizes)
    plan = case.plan
    # A stream needs only the buffers' names, so none gets contents on the host.
    unfilled = [replace(a, start=Start.UNWRITTEN) if isinstance(a, PlannedBuffer) else a for a in plan.arguments]
    with _loading:
        launches = gpu.load(compiled(case, gpu), replace(plan, arguments=tuple(unfilled)).bind({}))
    return _Loaded(launches, plan.buffers)


def _row_case(operation: str, stage: OperationStage, pointers: str, count: int, *strides: Scalar, **sizes: int) -> Case:
    """Only for a GPU, where the sizes of the buffers do not matter."""
    arguments: list[Declaration] = [Scratch(name, "uint8", (1,)) for name in pointers.split()]
    arguments += [*strides, *(Scalar(name, "uint32", size) for name, size in (sizes | {"count": count}).items())]
    launch = stage.launch(operation, " ".join(argument.name for argument in arguments), count)
    return Case(WHOLE_FOLDER / "rows.cu", arguments, defines={"RESIDENT": 1}, launches=[launch])


def _expanding(blocks: int) -> Case:
    return _row_case("Randomness", by_thread("expand"), "key blocks", blocks)


def _arranging(given: tuple[int, int], strides: tuple[int, int], prefix_bytes: int, shape: tuple[int, int]) -> Case:
    steps = Scalar("row_stride", "int64", strides[0]), Scalar("byte_stride", "int64", strides[1])
    sizes = {"prefix_bytes": prefix_bytes, "from_rows": given[0], "from_width": given[1], "width": shape[1]}
    return _row_case("Arrange", OperationStage("copy"), "prefix from to", shape[0], *steps, **sizes)


def _clearing(count: int, width: int) -> Case:
    warps = -(-count // WARP_SIZE)
    return _row_case("Failed", OperationStage("clear"), "status rows", warps, row_count=count, width=width)


def _is_usable(rows: DeviceArray) -> bool:
    return rows.is_dense and rows.address % ALIGNMENT == 0


class PartOnGpu:
    def __init__(self, gpu: Gpu, stream: Stream) -> None:
        self._gpu, self._stream = gpu, stream

    def run(
        self,
        operation: Callable[..., Case],
        sizes: tuple[Hashable, ...],
        inputs: Mapping[str, Source | Padded],
        results: Mapping[str, Rows],
    ) -> None:
        """Each result is filled from the first rows and columns of its output."""
        stream, (launches, buffers) = self._stream, _loaded(self._gpu, operation, *sizes)
        stream.held += inputs, results
        addresses, shapes = {}, {buffer.name: buffer.shape for buffer in buffers}
        for buffer in buffers:
            result = results.get(buffer.name)
            if buffer.start is Start.INPUT:
                addresses[buffer.name] = self._placed(inputs[buffer.name])
            elif isinstance(result, DeviceArray) and result.shape == buffer.shape and _is_usable(result):
                addresses[buffer.name] = result.address
            else:
                addresses[buffer.name] = stream.allocate(buffer.size * buffer.dtype.itemsize)
        stream.launch(launches, addresses)

        downloads = []
        for name, result in results.items():
            if "status" in addresses and name != "status":
                self._launch(_clearing, shapes[name], status=addresses["status"], rows=addresses[name])
            if not isinstance(result, DeviceArray):
                downloads.append((result, stream.download(addresses[name], shapes[name])))
            elif result.address != addresses[name]:
                self._arrange(addresses[name], result.shape, (shapes[name][1], 1), result.address, result.shape)
        stream.wait()
        for result, staged in downloads:
            result[...] = staged[: len(result), : result.shape[1]]

    def _launch(self, operation: Callable[..., Case], sizes: tuple[Hashable, ...], **addresses: int) -> None:
        self._stream.launch(_loaded(self._gpu, operation, *sizes).launches, addresses)

    def _placed(self, source: Source | Padded) -> int:
        """The address at which the stream's later work finds it, dense and aligned."""
        match source:
            case DeviceArray() if _is_usable(source):
                return source.address
            case DeviceArray():
                return self._placed(Padded(source, (source.shape[0], source.shape[1])))
            case Padded(rows, shape, prefix):
                if isinstance(rows, DeviceArray):
                    address, strides = rows.address, rows.strides
                else:
                    address, strides = self._placed(rows), (rows.shape[1], 1)
                padded = self._stream.allocate(prod(shape))
                self._arrange(address, rows.shape, strides, padded, shape, prefix)
                return padded
            case Fresh(shape):
                # The operating system gives random bytes several times more slowly than the kernels use them.
                blocks = -(-prod(shape) // _RANDOM_BLOCK_BYTES)
                address = self._stream.allocate(blocks * _RANDOM_BLOCK_BYTES)
                self._launch(_expanding, (blocks,), key=self._placed_bytes(os.urandom(_KEY_BYTES)), blocks=address)
                return address
            case Strings(strings, length):
                self._stream.upload_strings(address := self._stream.allocate(len(strings) * length), strings, length)
                return address
            case _:
                values = np.asarray(source)
                self._stream.upload(address := self._stream.allocate(values.nbytes), values)
                return address

    def _placed_bytes(self, string: bytes) -> int:
        return self._placed(np.frombuffer(string, np.uint8))

    def _arrange(
        self,
        address: int,
        given: tuple[int, ...],
        strides: tuple[int, ...],
        to: int,
        shape: tuple[int, ...],
        prefix: bytes = b"",
    ) -> None:
        addresses = {"prefix": self._placed_bytes(prefix), "from": address, "to": to}
        self._launch(_arranging, (given, strides, len(prefix), shape), **addresses)
