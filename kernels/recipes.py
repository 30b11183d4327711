"""A kernel with its claim, described for one instance and launched on any number."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..backends.cases.case import Case
from ..backends.cases.declarations import Input, Output, Scalar, Scratch
from ..backends.cases.launches import Launch
from ..backends.compilers.compiled import CompiledKernel, compile_case
from ..backends.devices.backend import Backend
from ..model.architectures import WARP_SIZE, Architecture, find_architecture
from ..model.errors import InputError, UnsupportedError

CUDA_FOLDER = Path(__file__).with_name("cuda")
"""The device headers. List it under `include` to build on them."""
_BYTES_PER_RUN = 1 << 24
"""Of buffers. It bounds the emulator's memory, which is many times that."""

Coefficients = NDArray[np.int32]
"""Of polynomials, which lie along the last axis."""


class RecipeStep(NamedTuple):
    """One launch. `threads` work on each group of instances, in blocks of at most `block`."""

    kernel: str
    args: str
    threads: int = WARP_SIZE
    block: int = 4 * WARP_SIZE
    turns: int = 1
    """For a kernel that strides over the grid: each block does the work of so many."""


@dataclass(frozen=True, eq=False)
class Recipe:
    """The buffers have the shapes of one instance. A step may also be passed `count`, the number of instances."""

    source: str | Path
    """Relative to `CUDA_FOLDER`."""
    inputs: Sequence[Input]
    output: Output
    steps: Sequence[RecipeStep]
    scratch: Sequence[Scratch] = ()
    defines: Mapping[str, int | str] = field(default_factory=dict)
    group: int = 1
    """The kernel takes instances this many at a time."""
    arch: str | None = None
    """The target that it needs, if it does not build for every GPU."""

    @property
    def buffers(self) -> list[Input | Output | Scratch]:
        return [*self.inputs, self.output, *self.scratch]

    @property
    def instance_bytes(self) -> int:
        return sum(buffer.nbytes for buffer in self.buffers)

    def case(self, count: int = 1) -> Case:
        """For `count` instances, rounded up to whole groups."""
        groups = -(-count // self.group)
        arguments: list[Any] = [replace(b, shape=(groups * self.group, *b.shape)) for b in self.buffers]
        if any("count" in step.args.split() for step in self.steps):
            arguments.append(Scalar("count", "uint32", groups * self.group))
        launches = []
        for kernel, args, threads, block, turns in self.steps:
            grid = -(-groups * threads // (block * turns))
            launches.append(Launch(kernel, grid, min(block, groups * threads), args=args.split()))
        case = Case(CUDA_FOLDER / self.source, arguments, defines=self.defines, include=[CUDA_FOLDER], arch=self.arch)
        if len(launches) > 1:
            return replace(case, launches=launches)
        return replace(case, **{key: value for key, value in vars(launches[0]).items() if value is not None})

    def builds_for(self, architecture: Architecture) -> bool:
        return self.arch is None or find_architecture(self.arch).target.runs_on(architecture.capability)

    def covers(self, *operands: NDArray[Any]) -> bool:
        """Whether the values are among those that the claim is about."""
        return all(a.limits[0] <= x.min() and x.max() <= a.limits[1] for a, x in zip(self.inputs, operands) if x.size)


_compiled: dict[tuple[Recipe, str], CompiledKernel] = {}


def compiled(recipe: Recipe, backend: Backend) -> CompiledKernel:
    """The code does not depend on the number of instances."""
    if not recipe.builds_for(backend.architecture):
        raise UnsupportedError(f"{recipe.steps[-1].kernel} needs {recipe.arch}, not {backend.architecture.name}")
    architecture = find_architecture(recipe.arch) if recipe.arch else backend.architecture
    if (key := (recipe, architecture.name)) not in _compiled:
        _compiled[key] = compile_case(recipe.case(), architecture)
    return _compiled[key]


def run_batch(recipe: Recipe, backend: Backend, *operands: ArrayLike) -> Coefficients:
    """Each operand ends in the shape of one instance. The axes before that are broadcast against each other."""
    arrays, name = list(map(np.asarray, operands)), recipe.steps[-1].kernel
    for argument, array in zip(recipe.inputs, arrays, strict=True):
        if array.shape[-len(argument.shape) :] != argument.shape or array.dtype.kind not in "iu":
            raise InputError(f"{name} needs {argument.name} as integers whose shape ends in {list(argument.shape)}")
    if not recipe.covers(*arrays):
        ranges = " and ".join(f"{argument.name} {argument.assumption}" for argument in recipe.inputs)
        raise InputError(f"the claim of {name} is for {ranges}: reduce the coefficients first")
    batch = np.broadcast_shapes(*(x.shape[: -len(a.shape)] for a, x in zip(recipe.inputs, arrays)))
    rows = [np.broadcast_to(x, batch + a.shape).reshape(-1, *a.shape) for a, x in zip(recipe.inputs, arrays)]
    results = np.empty((len(rows[0]), *recipe.output.shape), np.int32)
    per_run = recipe.group * max(1, _BYTES_PER_RUN // (recipe.group * recipe.instance_bytes))
    for start in range(0, len(results), per_run):
        part = results[start : start + per_run]
        case = recipe.case(len(part))
        inputs = {argument.name: np.zeros(argument.shape, argument.dtype) for argument in case.inputs}
        for padded, given in zip(inputs.values(), rows):
            padded[: len(part)] = given[start : start + per_run]
        outputs = backend.run(case, inputs, compiled(recipe, backend))
        if outputs.caveats:
            raise UnsupportedError(f"{backend.name} does not run {name} exactly: {outputs.caveats[-1]}")
        part[:] = outputs[recipe.output.name][: len(part)]
    return results.reshape(batch + recipe.output.shape)
