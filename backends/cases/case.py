"""A case: kernel launches over a set of buffers and, optionally, a claim. `case_file` reads one from `case.toml`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...model.architectures import Architecture
from ...model.errors import InputError
from ..files import Arrays
from .claims.rings import Exact
from .declarations import Buffer, Declaration, InPlace, Input, Output, Scratch, Table
from .errors import CaseError, at_key
from .fields import exact, whole_numbers
from .launches import Launch, resolve
from .parts.build import Build, as_flags, as_macros, as_source, is_c, is_cuda
from .parts.claim import CaseClaim, ReferenceRun
from .parts.plan import LaunchPlan
from .tensor_maps import TensorMap


@dataclass
class Reference:
    """A plain version to compare with. It runs on its own copy of the buffers; what is left out comes from the case."""

    kernel: str | None = None
    source: Any = None
    """If given, the case's `kernel` does not carry over, nor to PTX the keys for compiling."""
    compiler: str | None = None
    include: Sequence[Path] | None = None
    defines: Mapping[str, int | str] | None = None
    grid: Sequence[int] | int | None = None
    block: Sequence[int] | int | None = None
    shared_bytes: int | None = None
    args: Sequence[Any] | None = None
    launches: Sequence[Launch] | None = None
    flags: Sequence[str] | None = None
    function: str | None = None
    cluster: Sequence[int] | int | None = None


def _unclaimed(argument: Declaration, is_named: bool) -> Declaration:
    """An output stays one, and so is held to the same rules. A reference's scratch becomes one if a claim names it."""
    if isinstance(argument, Output):
        return replace(argument, expect=None, range=None, modulus=None, slice=None, arithmetic=None)
    if isinstance(argument, Scratch) and is_named:
        return Output(argument.name, argument.dtype, argument.shape, variable=argument.variable)
    return argument


def _unreturned(output: Output) -> Declaration:
    """For an output that the reference is not passed. If it is a variable, the reference may still use it."""
    if isinstance(output, InPlace):
        return output.before
    if output.data is None:
        return Scratch(output.name, output.dtype, output.shape, variable=output.variable)
    return Table(output.name, output.dtype, output.shape, output.data, variable=output.variable)


@dataclass
class Case:
    """The fields that a `Launch` also has describe the one launch, or are the defaults of `launches`.

    `build`, `plan` and `claim` are its three parts. Each is made anew from the fields, which may be assigned to.
    """

    source: Any
    """A path, or a sequence of paths that are compiled as one translation unit, or a `Program` for either AMX."""
    arguments: Sequence[Declaration]
    kernel: str | None = None
    grid: Sequence[int] | int = 1
    block: Sequence[int] | int = 32
    shared_bytes: int = 0
    include: Sequence[Path] = ()
    defines: Mapping[str, int | str] = field(default_factory=dict)
    file: Path | None = None
    """The `case.toml` that this came from, if any."""
    compiler: str | None = None
    args: Sequence[Any] | None = None
    blocks: Sequence[int | Sequence[int]] | None = None
    launches: Sequence[Launch] = ()
    reference: Reference | None = None
    flags: Sequence[str] = ()
    """The user's own compiler options."""
    arch: str | None = None
    lockstep: bool = False
    """Whether to assume that the lanes of a warp run in lockstep, in every launch and in the reference."""
    given_inputs: Arrays | None = field(default=None, kw_only=True, repr=False, compare=False)
    """What `run` uses unless it is told otherwise, as it does an `inputs.npz`."""
    function: str | None = field(default=None, kw_only=True)
    """The one to call, if the sources are AMX code in C."""
    chip: str | None = field(default=None, kw_only=True)
    """That such C is for: m1 to m4, or intel."""
    cluster: Sequence[int] | int | None = field(default=None, kw_only=True)
    is_reference: bool = field(default=False, kw_only=True, repr=False)
    """Whether it is another case's `reference_case`."""

    def __post_init__(self) -> None:
        build = self.build
        is_one_file = isinstance(build.source, tuple) and len(build.source) == 1
        self.source = build.sources[0] if is_one_file else build.source
        self.include, self.flags = build.include, build.flags
        self.grid, self.block = (whole_numbers(key, getattr(self, key), range(1, 4), 1) for key in ("grid", "block"))
        (self.shared_bytes,) = whole_numbers("shared_bytes", self.shared_bytes, range(1, 2), least=0)
        if not isinstance(self.lockstep, bool):
            raise CaseError(f"lockstep must be true or false, not {self.lockstep!r}", "lockstep")
        names = [argument.name for argument in self.arguments]
        for number, name in enumerate(names):
            if name in names[:number]:
                raise CaseError(f"two arguments are named {name}", "arg", number, "name")

    @property
    def build(self) -> Build:
        return Build(
            as_source(self.source),
            self.compiler,
            tuple(map(Path, self.include)),
            as_macros(self.defines),
            as_flags(self.flags),
            self.arch,
            self.file,
            self.function,
            self.chip,
        )

    @property
    def plan(self) -> LaunchPlan:
        plan = self._resolved()
        passed = {name for call in plan.calls for name in call.names}
        for number, argument in enumerate(self.arguments):
            if isinstance(argument, Output) and argument.name not in passed and not argument.variable:
                path = ("arg", number) if self.args is None else ("args",)
                raise CaseError(f"args: no launch is passed the output {argument.name}", *path)
        return plan

    def _resolved(self) -> LaunchPlan:
        arguments = {each.name: each.planned for each in self.arguments if not isinstance(each, TensorMap)}
        passable, calls = {}, []
        for number, each in enumerate(self.arguments):
            with at_key("arg", number):
                passable[each.name] = each.passed(arguments) if isinstance(each, TensorMap) else arguments[each.name]
        for number, launch in enumerate(self.launches or [Launch()]):
            given = {key: value for key, value in vars(launch).items() if value is not None}
            defaults = {key: getattr(self, key) for key in vars(launch)}
            try:
                calls.append(resolve(Launch(**(defaults | given)), passable))
            except CaseError as error:
                # A default that is wrong for this launch is at the top of the file.
                if error.path[0] in given:
                    error.path = ("launch", number, *error.path)
                raise
        return LaunchPlan(tuple(arguments.values()), tuple(calls), self.lockstep)

    @property
    def claim(self) -> CaseClaim:
        assumptions = tuple(argument.assumed for argument in self.inputs)
        outputs = tuple(output.claim for output in self.outputs)
        limbs = tuple((a.name, a.in_limbs) for a in self.arguments if isinstance(a, Buffer) and a.in_limbs)
        if self.reference is None:
            return CaseClaim(assumptions, outputs, limbs=limbs)
        reference = self.reference_case
        return CaseClaim(assumptions, outputs, ReferenceRun(reference.build, reference.plan), limbs)

    @property
    def inputs(self) -> list[Input]:
        """What a run must be given: the inputs, and the starting contents of what is updated in place."""
        return [a.before if isinstance(a, InPlace) else a for a in self.arguments if isinstance(a, Input | InPlace)]

    @property
    def outputs(self) -> list[Output]:
        return [argument for argument in self.arguments if isinstance(argument, Output)]

    @property
    def references(self) -> set[str]:
        """The buffers whose contents after the reference some claim names."""
        return {name for output in self.outputs for name in output.references}

    @property
    def without_claim(self) -> Case:
        """The same launches on the same inputs, with no reference."""
        return replace(self, arguments=[_unclaimed(argument, False) for argument in self.arguments], reference=None)

    @property
    def reference_case(self) -> Case:
        named = self.references
        with at_key("reference"):
            return self._reference_for(named)

    def _reference_for(self, named: set[str]) -> Case:
        given = {key: value for key, value in vars(self.reference or Reference()).items() if value is not None}
        if not given:
            raise InputError('reference must say what to run, as in kernel = "plain"')
        if not named:
            raise InputError('reference is not used: claim that an output equals it, as in expect = "reference(d)"')
        fresh: dict[str, Any] = {
            "blocks": None,
            "cluster": None,
            "launches": (),
            "reference": None,
            "is_reference": True,
        }
        if "source" in given:
            fresh |= {"kernel": None, "function": None, "chip": None}
            if is_c(source := as_source(given["source"])):
                fresh |= {"chip": self.chip} if self.build.is_c else {"compiler": None, "flags": (), "arch": None}
            elif not is_cuda(source):
                fresh |= {"compiler": None, "include": (), "defines": {}, "flags": ()}
        case = replace(self, arguments=[_unclaimed(a, a.name in named) for a in self.arguments], **(fresh | given))
        reached = named.union(*(call.names for call in case._resolved().calls))
        case.arguments = [
            a if a.name in reached or not isinstance(a, Output) else _unreturned(a) for a in case.arguments
        ]
        for number, call in enumerate(case.plan.calls):
            if call.chosen_blocks:
                complaint = "blocks has no meaning in a reference, which always runs whole"
                raise CaseError(complaint, "launch", number, "blocks")
        return case

    def beside(self, name: str) -> Path | None:
        """A file such as `inputs.npz`, if the case's folder has it."""
        return self.file.with_name(name) if self.file and self.file.with_name(name).is_file() else None

    @property
    def sources(self) -> tuple[Path, ...]:
        return self.build.sources

    @property
    def is_amx(self) -> bool:
        return self.build.is_amx

    @property
    def label(self) -> str:
        return self.build.label

    def architecture(self, override: str | None = None) -> Architecture:
        return self.build.architecture(override)

    def claim_values(
        self, inputs: Mapping[str, Exact], real: bool = False, reference: Mapping[str, Exact] | None = None
    ) -> dict[str, Exact]:
        """What a claim may name, given the inputs and what the reference leaves."""
        fixed = {name: exact(array) for name, array in self.plan.fixed.items()}
        claim = self.claim
        return claim.values(claim.joined(inputs), claim.joined(fixed), claim.joined(reference or {}), real)
