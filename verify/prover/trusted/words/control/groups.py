"""The registers of a group that runs without the chunk's other threads.

A register is one array for all threads, so a group's numbers would become terms if the others have terms there, or
nothing. Most such values are dead before another group runs, so they are held apart until then.

Invariant: where `_held` has a register, that is its value in the group's threads. All else is in `registers`.
"""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property

from ......model.arrays import Indices, Word
from ......model.domains.words import is_plain
from ......model.execution.machine import Machine
from ......model.ptx.syntax import Register


class GroupMachine(Machine):
    group: Indices | None = None
    """The very array with which the scheduler takes the group's steps."""

    @cached_property
    def _held(self) -> dict[Register, Word]:
        return {}

    def enter(self, group: Indices | None, live: Container[Register] | None = None) -> None:
        """Hands the last group's values to `registers`. Of those that are not `live`, it never reads one again."""
        for register in list(self._held):
            if live is None or register in live:
                self._hand_over(register)
        self._held.clear()
        self.group = group

    def _hand_over(self, register: Register) -> None:
        assert self.group is not None
        super().assign(register, self.group, self._held.pop(register))

    def read(self, register: Register, threads: Indices) -> Word:
        if (value := self._held.get(register)) is not None:
            if threads is self.group:
                return value if is_plain(value) else self.domain.settle(value)
            self._hand_over(register)
        return super().read(register, threads)

    def assign(self, register: Register, threads: Indices, value: Word) -> None:
        if threads is self.group:
            self._held[register] = value
            return
        if register in self._held:
            self._hand_over(register)
        super().assign(register, threads, value)
