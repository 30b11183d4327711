"""The device code that a program registers: its kernels, and the variables that last as long as it does."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from ....model.architectures import Architecture, Target
from ....model.arrays import UNSIGNED
from ....model.errors import InputError, LimitError
from ....model.execution.code.program import Program
from ....model.execution.memory.addresses import LASTING_SPACES, WINDOWS
from ....model.execution.memory.regions import MAX_ACCESS_BYTES
from ....model.instructions import decode
from ....model.ptx import Kernel, Module, parse
from ....model.ptx.limits import static_shared
from ....model.ptx.names import readable_name
from ....model.ptx.syntax import Symbol, Variable
from ...compilers.nvidia import ptxas
from .host import fatbins
from .host.process import Process
from .memory.allocations import Allocation, Allocations, Kind

_LINKED_VARIABLE = re.compile(r"(?m)^\.(extern|visible|weak|common) \.(?:global|const)\b[^=;\[]*?([\w$]+)\s*[=;\[]")
_EXTERNAL = re.compile(r"(?m)^\.extern (?:\.func\s*(?:\([^)]*\))?\s*|\.(?:global|const)\b[^;\[]*? )([\w$]+)\s*[(;\[]")
_CONSTANT_SPACING, _MAX_CONSTANTS = 1 << 22, 511
_DEFAULT_SHARED_BYTES = 48 * 1024


@dataclass(eq=False)
class Unit:
    """One source's PTX."""

    image: fatbins.Image

    @cached_property
    def module(self) -> Module:
        return parse(self.image.ptx, f"the PTX of {Path(self.image.source).name or 'the program'}")

    @cached_property
    def defined_names(self) -> set[str]:
        functions = {name for name, function in self.module.functions.items() if function.has_body}
        return functions | {name for linkage, name in _LINKED_VARIABLE.findall(self.image.ptx) if linkage != "extern"}

    def has_kernel(self, name: str) -> bool:
        return re.search(rf"(?m)^(\.visible |\.weak )?\.entry {re.escape(name)}\(", self.image.ptx) is not None


class Binary:
    """The units that were linked together. They are read on first use, since a library may have many."""

    def __init__(self, process: Process, wrapper: int, architecture: Architecture, allocations: Allocations) -> None:
        self._process, self._wrapper, self._allocations = process, wrapper, allocations
        self.architecture = architecture
        self.managed: set[str] = set()
        self.holders: dict[Variable, Allocation] = {}
        """Of the variables that have been used so far."""
        self.constant_addresses: dict[Variable, int] = {}

    @cached_property
    def _containers(self) -> list[int]:
        return fatbins.containers(self._process, self._wrapper)

    @property
    def is_linked(self) -> bool:
        return len(self._containers) > 1

    @cached_property
    def units(self) -> list[Unit]:
        images = (fatbins.image_for(self._process, address, self.architecture) for address in self._containers)
        return [Unit(image) for image in images if image]

    @cached_property
    def _definitions(self) -> dict[Variable, Variable]:
        """Links the units. For a variable that several declare, the declaration that stands for all."""
        if len(self.units) < 2:
            return {}
        functions = [function for unit in self.units for function in unit.module.functions.values()]
        bodies = {function.name: function for function in functions if function.has_body}
        for function in functions:
            if not function.has_body and function.name in bodies:
                vars(function).update({f.name: getattr(bodies[function.name], f.name) for f in fields(function)})
        shared, defined = [], {}
        for unit in self.units:
            linkages = {name: linkage for linkage, name in _LINKED_VARIABLE.findall(unit.image.ptx)}
            shared += (own := [variable for variable in unit.module.variables if variable.name in linkages])
            defined |= {variable.name: variable for variable in own if linkages[variable.name] != "extern"}
        for variable in shared:
            variable.count = variable.count or defined.get(variable.name, variable).count
        return {variable: defined.get(variable.name, variable) for variable in shared}

    def definition(self, variable: Variable) -> Variable:
        return self._definitions.get(variable, variable)

    def unit_of(self, kernel: str) -> Unit:
        _ = self._definitions
        if unit := next((unit for unit in self.units if unit.has_kernel(kernel)), None):
            return unit
        raise fatbins.lacking(readable_name(kernel))

    def linked_with(self, unit: Unit) -> list[Unit]:
        """The units whose functions and variables it needs, directly or not, and last itself."""
        needed = [unit]
        for each in needed:
            external = set(_EXTERNAL.findall(each.image.ptx))
            needed += [other for other in self.units if other not in needed and external & other.defined_names]
        return needed[::-1]

    def named(self, name: str) -> Allocation:
        for unit in self.units:
            for variable in unit.module.variables:
                if variable.name == name and variable.space in LASTING_SPACES:
                    return self.holder(variable)
        raise fatbins.lacking(readable_name(name))

    def holder(self, variable: Variable) -> Allocation:
        if (variable := self.definition(variable)) not in self.holders:
            self._place(variable)
            self._initialise(variable)
        return self.holders[variable]

    def address_of(self, variable: Variable) -> int:
        """In its own state space."""
        holder = self.holder(variable)
        return self.constant_addresses.get(self.definition(variable), holder.address)

    def reset(self) -> None:
        for variable, holder in self.holders.items():
            holder.forget_contents()
            holder.contents[:] = 0
            self._initialise(variable)

    def _place(self, variable: Variable) -> None:
        name, alignment = readable_name(variable.name), max(variable.alignment, MAX_ACCESS_BYTES)
        if any(other.name == name for other in self._allocations.live):
            name = f"{name} [{variable.location}]"
        if variable.name in self.managed:
            self.holders[variable] = self._allocations.in_window(name, variable.size, Kind.MANAGED)
        else:
            self.holders[variable] = self._allocations.on_device(name, variable.size, Kind.VARIABLE, alignment)
        if variable.space == "const":
            if len(self.constant_addresses) == _MAX_CONSTANTS:
                raise LimitError(f"{variable.location}: more than {_MAX_CONSTANTS} .const variables")
            self.constant_addresses[variable] = (len(self.constant_addresses) + 1) * _CONSTANT_SPACING + alignment

    def _initialise(self, variable: Variable) -> None:
        holder, bits = self.holders[variable], variable.type.bits
        words = holder.storage.values[: variable.size].view(UNSIGNED[bits])
        for index, value in variable.initial.items():
            if isinstance(value, Symbol):
                window = WINDOWS[value.variable.space] if value.generic else 0
                value = (self.address_of(value.variable) + value.offset + window) >> (8 * (value.byte or 0))
            if isinstance(value, int):
                words[index] = np.uint64(value % (1 << bits))
        holder.mark_changed(0, variable.size if variable.initial else 0)


@dataclass(eq=False)
class Function:
    """A kernel, with what the program has set for it."""

    binary: Binary
    symbol: str
    stub: int
    """The address of what the host calls to launch it."""
    chosen_shared_bytes: int | None = None
    attributes: dict[int, int] = field(default_factory=dict)
    """The others, by their numbers."""
    written: set[tuple[int, int] | str] = field(default_factory=set)
    """What its launches have written, by the place of a pointer among its parameters or else by name."""

    @cached_property
    def name(self) -> str:
        """Without its namespaces."""
        return readable_name(self.symbol).rpartition("::")[2]

    @cached_property
    def unit(self) -> Unit:
        return self.binary.unit_of(self.symbol)

    @cached_property
    def kernel(self) -> Kernel:
        return self.unit.module.kernels[self.symbol]

    @cached_property
    def program(self) -> Program:
        program = decode(self.kernel, self.binary.architecture, has_runtime=True)
        for variable in program.addresses:
            if variable.space in LASTING_SPACES:
                program.addresses[variable] = self.binary.address_of(variable)
        return program

    @cached_property
    def variables(self) -> list[Variable]:
        lasting = (variable for variable in self.program.addresses if variable.space in LASTING_SPACES)
        return list(dict.fromkeys(map(self.binary.definition, lasting)))

    @cached_property
    def static_shared_bytes(self) -> int:
        return sum(variable.size for variable in static_shared(self.kernel))

    @property
    def most_shared_bytes(self) -> int:
        """Dynamic ones."""
        default = max(0, _DEFAULT_SHARED_BYTES - self.static_shared_bytes)
        return default if self.chosen_shared_bytes is None else self.chosen_shared_bytes

    @cached_property
    def registers(self) -> int | None:
        """Of one thread, as NVIDIA's assembler counts them. None if that is not installed."""
        if ptxas.assembler_name() is None:
            return None
        image, target = self.unit.image, Target(self.binary.architecture.capability, self.unit.module.target.variant)
        options = (*image.assembler_options, *(["--compile-only"] if self.binary.is_linked else []))
        try:
            return ptxas.assemble(image.ptx, target, (self.symbol,), options).registers.get(self.symbol)
        except ptxas.AssemblyError as error:
            raise InputError(f"NVIDIA's assembler refuses {self.name} for {target.name}: {error.cause}") from None
