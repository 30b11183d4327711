"""A stand-in for NVIDIA's driver that runs launches in the emulator, and is as unhelpful as CUDA's rules allow.

Queued work is done at the last moment, when something waits for it, so a missing wait gives wrong bytes. Fresh memory
holds POISON. It refuses calls with no current context, and copies that stray or that could not be asynchronous.
"""

import ctypes
import threading
from collections import Counter, defaultdict, deque
from functools import partial

import numpy as np
from cuda.bindings import driver

from tests.backends.devices.mock_driver import HANDLES, SUCCESS, MockDriver
from warpproof.backends.devices.gpu import Gpu, dlpack
from warpproof.backends.devices.gpu.driver import Driver
from warpproof.model import Fault
from warpproof.model.execution.launch import Allocation, BoundLaunch, ByValue, Pointer
from warpproof.model.executor import execute
from warpproof.model.layouts.shared_tiles import SWIZZLES
from warpproof.model.layouts.tensor_maps import DRIVER_ELEMENTS, MAP_BYTES, MapError, TensorMap, maps_in

POISON = 0xA5
DEVICE, PINNED = "device", "pinned"
_NULL_STREAM = 0


def _in_context(method):
    def checked(self, *arguments):
        if self.contexts[-1:] != [self.context]:
            return (driver.CUresult.CUDA_ERROR_INVALID_CONTEXT,)
        with self._lock:
            self.calls[method.__name__] += 1
            return method(self, *arguments)

    return checked


class EmulatingDriver(MockDriver):
    def __init__(self, monkeypatch):
        self.calls, self.blocks, self.queues = Counter(), {}, defaultdict(deque)
        self.copied_bytes, self.room, self.fault = 0, None, None
        self._lock, self._thread, self._programs = threading.RLock(), threading.local(), {}
        self._maps = {}
        super().__init__(monkeypatch)
        # The emulator runs PTX, so nothing is assembled.
        monkeypatch.setattr(Gpu, "_cubin", lambda _, kernel: self._registered(kernel))
        monkeypatch.setattr(Driver, "is_context_lost", False)

    def _registered(self, kernel):
        self._programs[kernel.ptx] = {entry.name: each for entry, each in zip(kernel.kernels, kernel.programs)}
        return kernel.ptx

    @property
    def contexts(self):
        return vars(self._thread).setdefault("contexts", [])

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)
        return (SUCCESS,)

    def cuCtxPopCurrent(self):
        return SUCCESS, self.contexts.pop()

    @_in_context
    def cuModuleLoadDataEx(self, ptx, *_):
        return SUCCESS, ptx

    @_in_context
    def cuModuleGetFunction(self, module, name):
        return SUCCESS, (module, name.decode())

    def allocate(self, kind, size):
        memory = np.full(size + 256, POISON, np.uint8)
        memory = memory[-memory.ctypes.data % 256 :][:size]
        self.blocks[memory.ctypes.data] = kind, memory
        return memory.ctypes.data

    def allocated(self, kind):
        return sum(len(memory) for its_kind, memory in self.blocks.values() if its_kind == kind)

    def _block_at(self, address, kind):
        found = (
            start for start, (its, memory) in self.blocks.items() if its == kind and 0 <= address - start < len(memory)
        )
        return next(found, None)

    def memory(self, address, size, kind=DEVICE):
        start = self._block_at(address, kind)
        assert start is not None, f"there is no {kind} memory at this address"
        part = self.blocks[start][1][address - start :][:size]
        assert len(part) == size > 0, "a copy is empty or strays"
        return part

    @_in_context
    def cuMemAlloc(self, size):
        if self.room is not None and self.allocated(DEVICE) + size > self.room:
            return driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
        return SUCCESS, self.allocate(DEVICE, size)

    @_in_context
    def cuMemAllocHost(self, size):
        return SUCCESS, self.allocate(PINNED, size)

    @_in_context
    def cuMemFree(self, address):
        """CUDA does not promise to wait here."""
        self.blocks.pop(address)[1][:] = POISON
        return (SUCCESS,)

    cuMemFreeHost = cuMemFree

    @_in_context
    def cuStreamCreate(self, flags):
        return SUCCESS, driver.CUstream(next(HANDLES))

    def queue(self, stream, work):
        self.queues[stream].append(work)
        return (SUCCESS,)

    def order(self, stream, after):
        """As an event would: the stream's later work waits for what the other has queued by now."""
        self.queue(after, marker := lambda: None)
        self.queue(stream, partial(self._work_through, after, marker))

    def _work_through(self, stream, last=None):
        queue = self.queues[stream]
        while queue and (last is None or last in queue):
            queue.popleft()()

    def _wait(self, *streams):
        try:
            for stream in streams:
                self._work_through(stream)
        except Fault as fault:
            self.fault = fault
        return (driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS if self.fault else SUCCESS,)

    @_in_context
    def cuStreamSynchronize(self, stream):
        return self._wait(stream)

    @_in_context
    def cuCtxSynchronize(self):
        return self._wait(*self.queues)

    def _copy(self, to, to_kind, source, source_kind, size):
        self.memory(to, size, to_kind)[:] = self.memory(source, size, source_kind)
        self.copied_bytes += size

    @_in_context
    def cuMemcpyHtoDAsync(self, to, source, size, stream):
        return self.queue(stream, partial(self._copy, to, DEVICE, source, PINNED, size))

    @_in_context
    def cuMemcpyDtoHAsync(self, to, source, size, stream):
        return self.queue(stream, partial(self._copy, to, PINNED, source, DEVICE, size))

    @_in_context
    def cuMemcpyHtoD(self, to, source, size):
        self._wait(_NULL_STREAM)
        return MockDriver.cuMemcpyHtoD(self, to, source, size)

    cuMemcpyDtoH = cuMemcpyHtoD

    @_in_context
    def cuMemsetD8(self, address, value, size):
        return self.queue(_NULL_STREAM, partial(self.memory(address, size).fill, value))

    @_in_context
    def cuTensorMapEncodeTiled(self, element, rank, address, shape, strides, box, steps, interleave, swizzle, _, fill):
        """Only a map that was encoded here is one in a launch, since a GPU's have other bytes than the emulator's."""
        shape, strides, box, steps = (tuple(map(int, each)) for each in (shape, strides[: rank - 1], box, steps))
        assert rank == len(shape) and not interleave
        try:
            tensor = TensorMap(DRIVER_ELEMENTS[element], shape, strides, box, steps, SWIZZLES[swizzle], bool(fill))
        except MapError:
            return driver.CUresult.CUDA_ERROR_INVALID_VALUE, None
        # It starts with zeros, since the back end clears a bit there.
        made, content = driver.CUtensorMap(), np.random.default_rng(next(HANDLES)).bytes(64).rjust(MAP_BYTES, b"\0")
        ctypes.memmove(made.getPtr(), content, MAP_BYTES)
        self._maps[content] = tensor.encoded(address)
        return SUCCESS, made

    def _with_own_maps(self, content):
        assert not maps_in(content), "a GPU is given one of the emulator's tensor maps"
        for opaque, own in self._maps.items():
            content = content.replace(opaque, own)
        return content

    @_in_context
    def cuLaunchKernelEx(self, config, function, parameters, _):
        (attribute,) = config.attrs
        assert attribute.id == driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        shape = [getattr(config, f"{kind}Dim{axis}") for kind in ("grid", "block") for axis in "XYZ"]
        cluster = tuple(getattr(attribute.value.clusterDim, axis) for axis in "xyz")
        stream = int(config.hStream) or _NULL_STREAM
        return self._launch(function, shape, config.sharedMemBytes, stream, parameters, cluster)

    @_in_context
    def cuLaunchKernel(self, function, *arguments):
        *shape, shared_bytes, stream, parameters, _ = arguments
        return self._launch(function, shape, shared_bytes, stream, parameters, None)

    def _launch(self, function, shape, shared_bytes, stream, parameters, cluster):
        program = self._programs[function[0]][function[1]]
        sizes = [parameter.size for parameter in program.kernel.parameters]
        contents = list(map(ctypes.string_at, (ctypes.c_size_t * len(sizes)).from_address(parameters), sizes))
        self.launched.append(function[1])
        return self.queue(
            stream, partial(self._run, program, tuple(shape[:3]), tuple(shape[3:]), shared_bytes, cluster, contents)
        )

    def _run(self, program, grid, block, shared_bytes, cluster, contents):
        """Any eight bytes of a parameter that are the address of device memory are taken for a pointer."""
        buffers, values = {}, []
        for content in map(self._with_own_maps, contents):
            pointers = []
            for position in range(0, len(content) - 7, 8):
                address = int.from_bytes(content[position : position + 8], "little")
                if (start := self._block_at(address, DEVICE)) is not None:
                    buffer = Allocation(str(start), self.blocks[start][1], is_output=True)
                    pointers.append(Pointer(position, buffers.setdefault(start, buffer), address - start))
            values.append(ByValue("parameter", content, tuple(pointers), maps_in(content)))
        outcome = execute(program, BoundLaunch(grid, block, shared_bytes, tuple(values), cluster=cluster))
        for buffer in buffers.values():
            buffer.content[:] = outcome.outputs[buffer.name]


class ForeignArray:
    """What CuPy or PyTorch would have: device memory that a stream of its own has yet to fill.

    It holds `values`, and shows `view` of them.
    """

    def __init__(self, mock, values, view=lambda whole: whole, device=(dlpack.DeviceType.CUDA, 0)):
        self.mock, self.device, self.stream = mock, device, next(HANDLES)
        memory = mock.blocks[mock.allocate(DEVICE, max(values.nbytes, 1))][1][: values.nbytes]
        whole = memory.view(values.dtype).reshape(values.shape)
        mock.queue(self.stream, partial(np.copyto, whole, values.copy()))
        self.view = view(whole)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream, **version):
        assert type(stream) is int and stream > 2, "PyTorch takes nothing else for a stream of the consumer's"
        self.mock.order(stream, after=self.stream)
        tensor = dlpack._tensor(capsule := self.view.__dlpack__(**version))
        tensor.device_type, tensor.device_id = self.device
        tensor.data, tensor.byte_offset = tensor.data - 7, tensor.byte_offset + 7
        return capsule


def consumed(array, **version):
    """A consumer's view of a `DeviceArray`. numpy plays the consumer, once the capsule names the host."""

    class OnHost:
        def __dlpack__(self, **_):
            tensor = dlpack._tensor(capsule := array.__dlpack__(stream=1, **version))
            assert (tensor.device_type, tensor.device_id) == array.__dlpack_device__() == (2, 0)
            tensor.device_type = dlpack.DeviceType.CPU
            return capsule

    view, array = np.from_dlpack(OnHost()), None
    return view
