"""The table of the runtime's functions. Each is a Python function whose annotations say how to read its words."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any, TypeVar

from .....model.errors import UnsupportedError
from .....model.execution.launch import Dimensions
from ..device import Device
from ..errors import Code, Refusal
from ..memory.timelines import Event, Graph, Node
from ..modules import Function

Int32 = int
"""A C `int`, whose word may have anything in its upper half. A plain `int` here is a pointer or a `size_t`."""
Result = int
"""A pointer that must not be null, as a rule to where a result goes."""
Handler = TypeVar("Handler", bound=Callable[..., Any])
_HANDLERS: dict[str, tuple[Callable[..., int | None], list[str]]] = {}
_LOW_HALF = 0xFFFFFFFF


def serves(*names: str, words: int | None = None) -> Callable[[Handler], Handler]:
    """With `words`, these functions have only so many parameters, and the others keep their defaults."""

    def register(handler: Handler) -> Handler:
        kinds = [parameter.annotation for parameter in signature(handler).parameters.values()][1:]
        _HANDLERS.update(dict.fromkeys(names, (handler, kinds[:words])))
        return handler

    return register


def _dimensions(_: Device, words: Iterator[int]) -> Dimensions:
    first, second = next(words), next(words)
    return first & _LOW_HALF, first >> 32, second & _LOW_HALF


def _result(_: Device, words: Iterator[int]) -> int:
    if not (pointer := next(words)):
        raise Refusal(Code.INVALID_VALUE, "it is given a null pointer")
    return pointer


def _function(device: Device, words: Iterator[int]) -> Function:
    if function := device.functions.get(stub := next(words)):
        return function
    raise Refusal(Code.INVALID_RESOURCE_HANDLE if stub else Code.INVALID_DEVICE_FUNCTION, "that is no kernel")


_READERS: dict[str, Callable[[Device, Iterator[int]], object]] = {
    "int": lambda _, words: next(words),
    "Int32": lambda _, words: ((next(words) & _LOW_HALF) ^ (1 << 31)) - (1 << 31),
    "Result": _result,
    "Dimensions": _dimensions,
    "Function": _function,
    "Stream": lambda device, words: device.stream(next(words)),
    "Stream | None": lambda device, words: device.stream(next(words)),
    **{
        kind.__name__: lambda device, words, kind=kind: device.handled(next(words), kind)
        for kind in (Event, Graph, Node)
    },
}


def serve(device: Device) -> int:
    """The present call's result."""
    name, words = device.call.name.removesuffix("_ptsz").removesuffix("_ptds"), iter(device.call.words)
    if name not in _HANDLERS:
        place = device.place(device.call.frames)
        raise UnsupportedError(
            f"{place + ': ' if place else ''}{name} is not among the calls that warpproof's runtime has"
        )
    handler, kinds = _HANDLERS[name]
    return handler(device, *(_READERS[kind](device, words) for kind in kinds)) or 0
