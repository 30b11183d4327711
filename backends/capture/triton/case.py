"""The case of a Triton launch, to which assumptions and a claim are added by the names of the kernel's arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....model.errors import InputError, suggestion
from ...cases.case import Case, Reference
from ...cases.case_folder import save_case
from ...cases.claims.language import old_name, parse_slice
from ...cases.declarations import Buffer, Declaration, InPlace, Input, Output, Scalar, Table
from ...cases.parts.claim import OutputClaim, Tolerance
from ...cases.tensor_maps import TensorMap
from .arrays.claims import Translation
from .arrays.storage import Storage
from .arrays.views import View


@dataclass
class TritonCase(Case):
    """What `triton_case` returns. An array that the kernel only reads is an input, of which nothing is assumed yet."""

    views: Mapping[str, View] = field(default_factory=dict, kw_only=True, repr=False)
    """Each array argument, in its buffer."""
    written: frozenset[str] = field(default=frozenset(), kw_only=True, repr=False)
    """The arguments through which the kernel may store."""
    constants: Mapping[str, int] = field(default_factory=dict, kw_only=True, repr=False)
    """The integers that were compiled in."""
    config: Any = field(default=None, kw_only=True, repr=False)
    """The `triton.Config` that was compiled, if the kernel is autotuned."""
    notes: tuple[str, ...] = field(default=(), kw_only=True, repr=False)
    """How it was compiled, and where each view lies."""
    storages: Mapping[str, Storage] = field(default_factory=dict, kw_only=True, repr=False, compare=False)
    """Of each buffer, to tell whether two cases were given the same array. They keep their addresses from reuse."""
    _settled: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)
    """For each buffer whose start was assumed or fixed, the name by which that was done."""
    _claimed: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)

    def assume(
        self,
        name: str,
        *,
        range: tuple[int, int] | None = None,
        values: Sequence[int] | None = None,
        real: tuple[float, float] | None = None,
        secret: bool | Sequence[Sequence[int]] = False,
    ) -> None:
        """What every element of an array starts as. It is assumed of all the memory that the array is a view of."""
        buffer = self._buffer(name)
        if name in self.views:
            self._translation.view_named(name)
        assumed: dict[str, Any] = {"values": values, "real": real, "secret": secret}
        if isinstance(buffer, Output):
            changed = InPlace(**_output_keys(buffer), input_range=range, **assumed)
        else:
            changed = Input(buffer.name, buffer.dtype, buffer.shape, range, **assumed)
        self._settle(name, changed)

    def fix(self, name: str) -> None:
        """The array always starts as it was passed, as a table of twiddles or of indices does."""
        buffer = self._buffer(name)
        if isinstance(buffer, Output):
            self._settle(name, Output(**_output_keys(buffer), data=self._passed(buffer)))
        else:
            self._settle(name, Table(buffer.name, buffer.dtype, buffer.shape, self._passed(buffer)))

    def expect(
        self,
        name: str,
        formula: str | Callable[..., Any] | None = None,
        *,
        modulus: int | None = None,
        range: tuple[int, int] | None = None,
        tolerance: Tolerance | Mapping[str, float] | None = None,
        slice: str | None = None,
        arithmetic: str | None = None,
    ) -> None:
        """The claim on an array that the kernel writes. Arrays are named as they were passed, views included."""
        buffer, translation = self._buffer(name), self._translation
        if formula is None and range is None:
            raise InputError(f"expect needs a formula or a range for {name}")
        if not isinstance(buffer, Output):
            raise InputError(f"the kernel does not store to {name}; it stores to {', '.join(sorted(self.written))}")
        if self._claimed.get(buffer.name, name) != name:
            raise InputError(
                f"{name} and {self._claimed[buffer.name]} share {buffer.name}, which takes one claim: "
                f"make it on {buffer.name}, or make a case for each"
            )
        view = translation.view_named(name) if name in self.views else _whole(buffer)
        if slice is not None:
            if not isinstance(slice, str):
                raise InputError(f'slice must be text, as in slice="[:, :509]", not {slice!r}')
            if 0 in OutputClaim(name, view.shape, slice=slice).claimed_shape:
                raise InputError(f"slice {slice} has no element of the shape {list(view.shape)}")
            view = view.part(parse_slice(slice))
        if (index := view.index_in(buffer.shape)) is None:
            raise InputError(f"{name} is no slice of {buffer.name}, whose shape is {list(buffer.shape)}: claim on that")
        if isinstance(formula, str):
            formula = view.formula_for_index(translation.formula(formula), index)
        elif callable(formula):
            formula = translation.function(formula, view, index)
        keys = {"range": range, "expect": formula, "modulus": modulus, "tolerance": tolerance}
        self._put(replace(buffer, **keys, slice=index.text or None, arithmetic=arithmetic))
        self._claimed = {**self._claimed, buffer.name: name}
        self._choose_starts()

    def compare_with(self, plain: TritonCase) -> None:
        """Makes another case's kernel the reference, so that a claim can name `reference(out)`.

        Both must have been made from the same arrays, outputs included. One that only `plain` has must be fixed in it.
        """
        if not isinstance(plain, TritonCase):
            raise InputError(f"compare_with takes what triton_case returns, not a {type(plain).__name__}")
        if self.reference is not None:
            raise InputError(f"{self.kernel} already has a reference")
        if plain.arch != self.arch:
            raise InputError(f"the reference is compiled for {plain.arch}, and {self.kernel} for {self.arch}")
        arguments, names = list(self.arguments), {}
        for argument in plain.arguments:
            if twin := self._twin_of(argument, plain):
                names[argument.name] = twin
                continue
            if isinstance(argument, Input | Output):
                raise InputError(
                    f"{plain.kernel} was given {argument.name}, and {self.kernel} was not: pass the same arrays to "
                    "both, or fix it in the reference"
                )
            name = f"plain_{argument.name}"
            while name in self.views or name in self.constants or any(each.name == name for each in arguments):
                name += "_"
            names[argument.name] = name
            mapped = {"tensor_map": names[argument.tensor_map]} if isinstance(argument, TensorMap) else {}
            arguments.append(replace(argument, name=name, **mapped))

        def renamed(args: Sequence[str] | None) -> Sequence[str] | None:
            return args and [names[name] + plus + offset for name, plus, offset in (a.partition(" + ") for a in args)]

        self.arguments = arguments
        self.reference = Reference(
            plain.kernel,
            plain.source,
            grid=plain.grid,
            cluster=plain.cluster,
            block=plain.block,
            shared_bytes=plain.shared_bytes,
            args=renamed(plain.args),
            launches=[replace(launch, args=renamed(launch.args)) for launch in plain.launches] or None,
        )

    def _twin_of(self, argument: Declaration, other: TritonCase) -> str | None:
        """The name of what this case has that is the same."""
        if isinstance(argument, Scalar):
            return argument.name if any(argument == each for each in self.arguments) else None
        if isinstance(argument, TensorMap):
            return None
        theirs = other.storages.get(argument.name)
        for name, storage in self.storages.items():
            if theirs and theirs.span == storage.span and self._buffers[name].dtype == argument.dtype:
                return name
        return None

    def view(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        """An array argument, given the buffers: the outputs of a run, its inputs, or a proof's witness."""
        buffer = self._buffer(name)
        if buffer.name not in arrays:
            raise InputError(f"{name} lies in {buffer.name}, and these arrays are {', '.join(arrays) or 'none'}")
        view, data = self.views.get(name) or _whole(buffer), np.asarray(arrays[buffer.name], buffer.dtype).reshape(-1)
        per_element = view.dtype.itemsize // buffer.dtype.itemsize
        return view.of(np.ascontiguousarray(data[: len(data) // per_element * per_element]).view(view.dtype))

    def save(self, folder: Path | str, *, overwrite: bool = False) -> None:
        """As an ordinary case, with its PTX and its inputs, which opens without Triton."""
        save_case(self, Path(folder), "\n".join(self.notes), overwrite)

    @property
    def _buffers(self) -> dict[str, Buffer]:
        return {argument.name: argument for argument in self.arguments if isinstance(argument, Buffer)}

    @property
    def _translation(self) -> Translation:
        return Translation(self.views, self.written, self.constants, self._buffers)

    def _buffer(self, name: str) -> Buffer:
        if name in self.views:
            return self._buffers[self.views[name].buffer]
        if name in self._buffers:
            return self._buffers[name]
        if name in self.constants or any(argument.name == name for argument in self.arguments):
            raise InputError(f"{name} is a number, not an array, and a case holds for the one value that was passed")
        raise InputError(f"{self.kernel} has no array named {name}: {suggestion(str(name), self.views)}")

    def _passed(self, buffer: Buffer) -> NDArray[Any]:
        return (self.given_inputs or {})[buffer.name]

    def _put(self, buffer: Buffer) -> None:
        self.arguments = [buffer if each.name == buffer.name else each for each in self.arguments]  # pyright: ignore[reportAttributeAccessIssue]

    def _settle(self, name: str, buffer: Buffer) -> None:
        other, before = self._settled.get(buffer.name, name), self._buffers[buffer.name]
        if other != name and _start(before) != _start(buffer):
            raise InputError(f"{name} and {other} share {buffer.name}, so the same must be assumed of both")
        self._put(buffer)
        self._settled = {**self._settled, buffer.name: name}

    def _choose_starts(self) -> None:
        """For the outputs that the kernel does not read. One that is claimed whole starts blank.

        Fresh memory often still holds the right answer from an earlier call, and that must not meet a claim.
        """
        for output in self.outputs:
            if isinstance(output, InPlace) or output.name in self._settled:
                continue
            if any(_names_start(each.expect, output.name) for each in self.outputs):
                self._put(replace(output, data=self._passed(output)))
            elif output.has_claim and output.slice is None:
                self._put(replace(output, data=None))


def _whole(buffer: Buffer) -> View:
    strides = tuple(int(np.prod(buffer.shape[axis + 1 :])) for axis in range(len(buffer.shape)))
    return View(buffer.name, buffer.dtype, 0, buffer.shape, strides)


def _output_keys(output: Output) -> dict[str, Any]:
    """All but how it starts."""
    return {key.name: getattr(output, key.name) for key in fields(Output) if key.name != "data"}


def _start(buffer: Buffer) -> Input | None:
    """None if it is fixed."""
    if isinstance(buffer, InPlace):
        return buffer.before
    return buffer if isinstance(buffer, Input) else None


def _names_start(expect: str | Callable[..., Any] | None, buffer: str) -> bool:
    if callable(expect):
        return buffer in inspect.signature(expect).parameters
    return old_name(buffer) in (expect or "")
