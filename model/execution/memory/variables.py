"""The `__device__` and `__constant__` variables that the host fills, since host code never runs here."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable

import numpy as np

from ...arrays import Indices
from ...errors import DataDependenceError, InputError
from ...ptx.names import readable_name
from ...ptx.syntax import Location, Variable
from ..launch import Allocation
from ..races.accesses import AccessMode


def find_variable(variables: Iterable[Variable], name: str) -> Variable | None:
    """By its name in the PTX, or in C++ with as many of its namespaces as it takes."""
    variables = list(variables)
    found = [variable for variable in variables if variable.name == name]
    found = found or [variable for variable in variables if f"::{readable_name(variable.name)}".endswith(f"::{name}")]
    if len(found) > 1:
        raise InputError(f"several variables are named {name}: write one of {', '.join(v.name for v in found)}")
    return found[0] if found else None


def contents_by_variable(
    variables: Collection[Variable], buffers: Iterable[Allocation], size: Callable[[Allocation], int]
) -> dict[Variable, Allocation]:
    """A buffer whose variable no kernel uses is left out, unless it is to be returned."""
    contents: dict[Variable, Allocation] = {}
    for buffer in buffers:
        if (variable := find_variable(variables, buffer.variable)) is None:
            if buffer.is_output:
                raise InputError(f"{buffer.name} is an output, but no launch uses the variable {buffer.variable}")
            continue
        if size(buffer) != variable.size:
            sizes = f"{size(buffer):,} bytes, but the variable {buffer.variable} has {variable.size:,}"
            raise InputError(f"{buffer.name} has {sizes}: correct its dtype or its shape")
        if contents.setdefault(variable, buffer) is not buffer:
            raise InputError(f"{contents[variable].name} and {buffer.name} both fill the variable {buffer.variable}")
    return contents


def may_be_filled_by_host(variable: Variable) -> bool:
    """The host cannot name a function's own static variable, nor one that the compiler made, such as a string."""
    return not (variable.has_initialiser or variable.name.startswith(("_ZZ", "$", "__const_")))


class Unfilled:
    """The uses of a variable with no initialiser. It holds zeros, unless the host was to put something there."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.name = readable_name(variable.name)
        self.first_read: Location | None = None
        self.is_written = False
        self._is_read, self._is_written, self._is_read_first = np.zeros((3, variable.size), bool)

    def note(self, distances: Indices, size: int, mode: AccessMode, place: Location) -> None:
        touched = (distances[:, None] + np.arange(size)).ravel()
        if mode.is_atomic or not mode.writes:
            self.first_read = self.first_read or place
            self._is_read[touched] = True
            self._is_read_first[touched] |= ~self._is_written[touched]
        if mode.writes:
            self.is_written = self._is_written[touched] = True

    def note_possible(self, distances: Indices, size: int, mode: AccessMode, place: Location) -> None:
        """An access that may not happen counts as a read, but fills no byte."""
        if mode.is_atomic or not mode.writes:
            self.note(distances, size, AccessMode(writes=False), place)
        self.is_written |= mode.writes

    def check(self) -> None:
        if self.first_read is not None and not self.is_written:
            raise InputError(
                f"{self.first_read}: {self.name} has no initialiser and no launch writes it, so the host must fill it. "
                f"{self._way_out}"
            )

    def check_for_proof(self) -> str | None:
        """Gives what a proof assumes of it."""
        if (by_host := self._is_read & ~self._is_written).any():
            raise DataDependenceError(
                f"byte {by_host.argmax()} of {self.name} is read, but has no initialiser and no launch writes it, so "
                f"the host may fill it. {self._way_out}"
            )
        return f"{self.name} starts as zeros, as when its module is loaded" if self._is_read_first.any() else None

    @property
    def _way_out(self) -> str:
        return f'Add an [[arg]] with variable = "{self.name}", as an input or with its data (data = 0 for zeros)'
