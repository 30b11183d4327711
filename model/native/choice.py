"""When native code is worth its start. The choice changes only how long a run takes.

A run starts in the interpreter, which forecasts its own time. Once that is more than it would take to trace the
kernels, they are traced, and used if the cache has their code. Once it is more than the compiler would take, they are
compiled. So no run takes much more than twice as long as the better choice would, and a small one never waits.
"""

from __future__ import annotations

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ..arrays import Word
from ..errors import InputError
from ..execution.code.dataflow import dataflow_of
from ..execution.code.program import Program
from ..execution.in_flight.sums import Multiply, Sums
from ..execution.sequence import Restart

if TYPE_CHECKING:
    from ..tracing.library import Unit
    from .kernel import NativeKernel

VARIABLE = "WARPPROOF_NATIVE"
_SETTINGS = ("auto", "always", "never")
_STARTING, _TRACING, _TRACING_A_STEP, _COMPILING, _COMPILING_A_FORM = 5e-4, 0.04, 4e-5, 0.5, 0.01
_A_SCALAR_PRODUCT = 5e-9
"""In seconds."""


class _Experience:
    """With one program, in this process."""

    def __init__(self) -> None:
        self.interpreted = 0.0
        """In seconds. Many short runs add up."""
        self.kernel: NativeKernel | None = None
        self.is_loaded = False
        self.is_in_vain = False
        """Whether a launch was in doubt though it had no fault, as the next is then likely to be."""


_EXPERIENCE: WeakKeyDictionary[Program, dict[bool, _Experience]] = WeakKeyDictionary()
"""Apart for the runs that follow secrets."""


def _setting() -> str:
    if (setting := os.environ.get(VARIABLE) or "auto") not in _SETTINGS:
        raise InputError(f"{VARIABLE} is {setting!r}, and must be one of {', '.join(_SETTINGS)}")
    return setting


def _is_possible(program: Program) -> bool:
    """Threads that wait for each other's writes, or for a time, depend on the schedule. It has nothing in flight."""
    dataflow = dataflow_of(program)
    return not (dataflow.spins or dataflow.reads_time or dataflow.has_mbarriers or program.packs_shared)


class Choice:
    """For one run, through all its attempts."""

    def __init__(self, programs: Sequence[Program], follows_secrets: bool) -> None:
        setting, self._follows_secrets = _setting(), follows_secrets
        self._candidates: dict[Program, _Experience] = {}
        for program in filter(_is_possible, () if setting == "never" else programs):
            experience = _EXPERIENCE.setdefault(program, {}).setdefault(follows_secrets, _Experience())
            if setting == "always" or not experience.is_in_vain:
                self._candidates[program] = experience
        self._is_native = setting == "always" or all(each.is_loaded for each in self._candidates.values())
        self.start_clock()

    def kernel(self, program: Program) -> NativeKernel | None:
        """Ready to run, if it is to be used."""
        if not self._is_native or (experience := self._candidates.get(program)) is None:
            return None
        if not experience.is_loaded:
            from ..tracing import library

            library.load(self._units())
            for each in self._candidates.values():
                each.is_loaded = True
        return experience.kernel

    def give_up(self) -> None:
        self._candidates = {}

    def was_in_vain(self, program: Program) -> None:
        _EXPERIENCE[program][self._follows_secrets].is_in_vain = True

    def start_clock(self) -> None:
        """Only the time counts that native code could save, so launches that are over sooner never add up to it."""
        self._last_look = self._started = time.thread_time() + _STARTING

    def forecast(self, program: Program, chunks_left: float) -> None:
        """Called now and then while a chunk is interpreted. Each of the others is taken to need as long."""
        if self._is_native or program not in self._candidates:
            return
        if (now := time.thread_time()) < self._last_look:
            return
        self._candidates[program].interpreted += now - self._last_look
        forecast = sum(each.interpreted for each in self._candidates.values()) + (now - self._started) * chunks_left
        if forecast > self._tracing_time and forecast > self._compiling_time:
            self._is_native = True
            raise Restart
        self._last_look = time.thread_time()
        self._started += self._last_look - now

    def _units(self) -> list[Unit]:
        from .kernel import NativeKernel

        units = []
        for program, experience in self._candidates.items():
            experience.kernel = experience.kernel or NativeKernel(program, dataflow_of(program), self._follows_secrets)
            units += experience.kernel.units()
        return units

    @cached_property
    def _tracing_time(self) -> float:
        return _TRACING + _TRACING_A_STEP * sum(len(program.steps) for program in self._candidates)

    @cached_property
    def _compiling_time(self) -> float:
        from ..tracing import library

        absent = library.missing(self._units())
        return _COMPILING + _COMPILING_A_FORM * len(absent) if absent else 0


_MULTIPLIED: dict[Multiply, int] = defaultdict(int)
"""How many scalar products of each kind this process has been asked for."""


def native_products(multiply: Multiply, a: Word, b: Word, sums: Sums) -> Word | None:
    """As `Accelerator.add_products`, by the same choice as for a kernel."""
    setting = _setting()
    _MULTIPLIED[multiply] += a.size * b.shape[2]
    spent = inf if setting == "always" else _MULTIPLIED[multiply] * _A_SCALAR_PRODUCT
    if setting == "never" or spent < _TRACING:
        return None
    from ..tracing import library
    from .products import add_products, product_unit

    for is_hopeful in (True, False):
        unit = product_unit(multiply, a, sums, is_hopeful)
        if spent < _COMPILING and library.missing([unit]):
            return None
        library.load([unit])
        if (words := add_products(unit, a, b, sums)) is not None:
            return words
    return None
