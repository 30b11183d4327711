"""A program as the runtime reads it: a table of steps, each with its form and the operands for that."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..execution.code.dataflow import Dataflow
from ..execution.code.program import Flow, Immediate, Program, Scope, Step, Strength
from ..execution.memory.addresses import symbol_address
from ..execution.synchronisation.barriers import BARRIERS
from ..ptx.syntax import Negated, Register, Symbol
from ..tracing import library
from .forms import Form, form_key, form_of
from .recorder import THREADS
from .registers import RegisterFile
from .structures import SPACE_BITS, STEP, Guard, Mode, StepFlow, address, record, records, runtime_unit

MEETINGS = (Flow.WARP_BARRIER, Flow.BLOCK_BARRIER)
_STEERING_COST = 4
_LARGEST_GRANULE = 16
_OPERATION_BITS = 64


class _Namer:
    """A machine on which a reader gives its operand, and not that operand's value."""

    def read(self, register: Register, _threads: object) -> Register:
        return register

    def immediate(self, operand: Immediate, _threads: object) -> int | None:
        return None if isinstance(operand.value, Symbol) else int(operand.value[0])

    def special(self, _name: str, threads: Any) -> Any:
        return threads.astype(np.uint32)


class NativeKernel:
    def __init__(self, program: Program, dataflow: Dataflow, follows_secrets: bool) -> None:
        self.follows_secrets = follows_secrets
        self.steps, self.addresses, self.dataflow = program.steps, program.addresses, dataflow
        self.keys = [form_key(step, program.architecture) for step in self.steps]
        self.registers = RegisterFile(dataflow)
        self.forms = [self._form(position, is_tracked=False) for position in range(len(self.steps))]
        self.tracked_forms = [
            self._form(position, is_tracked=True) if follows_secrets or _is_atomic(step) else None
            for position, step in enumerate(self.steps)
        ]
        for form in filter(None, self.forms):
            for kind, which in form.sources:
                if kind == "special":
                    self.registers.special(str(which))
        self._operations: dict[str, int] = {}
        self._tables: dict[bool, tuple[NDArray[np.void], NDArray[np.uint64]]] = {}

    def _form(self, position: int, is_tracked: bool) -> Form | None:
        step = self.steps[position]
        return None if step.flow in MEETINGS else form_of(step, self.keys[position], is_tracked, self.follows_secrets)

    def units(self) -> list[library.Unit]:
        return [runtime_unit(), *(form.unit for form in (*self.forms, *self.tracked_forms) if form)]

    def granule(self, space: str) -> int:
        """The smallest store that may reach this space."""
        stores = (form for form in self.forms if form and form.store_bytes and form.spaces & SPACE_BITS[space])
        return min((form.store_bytes for form in stores), default=_LARGEST_GRANULE)

    def table(self, other_addresses: bool) -> NDArray[np.void]:
        """Its forms must be loaded."""
        if other_addresses not in self._tables:
            operands: list[int] = []
            rows = [self._row(position, operands, other_addresses) for position in range(len(self.steps))]
            steps, words = records(STEP, rows), np.array(operands, np.uint64)
            steps["operands"] = steps["operands"] * 8 + address(words)
            self._tables[other_addresses] = steps, words
            self._link()
        return self._tables[other_addresses][0]

    def track(self, position: int) -> None:
        """Compiles the form for operands with unwritten bits, of this step and of those that its results reach."""
        reached, pending = {self.steps[position]}, [self.steps[position]]
        readers: dict[Register, list[Step]] = {}
        for step in self.steps:
            for register in step.reads:
                readers.setdefault(register, []).append(step)
        while pending:
            users = {step for register in pending.pop().writes for step in readers.pop(register, ())} - reached
            reached |= users
            pending += users
        keys = {key for step, key in zip(self.steps, self.keys) if step in reached}
        for at, key in enumerate(self.keys):
            if key in keys and self.forms[at]:
                self.tracked_forms[at] = self._form(at, is_tracked=True)
        library.load(self.units())
        self._link()

    def _link(self) -> None:
        for column, forms in (("plain", self.forms), ("tracked", self.tracked_forms)):
            known = {form.unit.name: form.unit for form in forms if form}
            addresses = {name: library.address_of(unit) for name, unit in known.items()}
            # One table of operands serves both forms of a step.
            assert all(not form or form.sources == plain.sources for form, plain in zip(forms, self.forms) if plain)
            for steps, _ in self._tables.values():
                steps[column] = [addresses[form.unit.name] if form else 0 for form in forms]

    def _row(self, position: int, operands: list[int], other_addresses: bool) -> tuple[int, ...]:
        step, form = self.steps[position], self.forms[position]
        fields = {
            "operands": len(operands),
            "cost": _STEERING_COST,
            "target": step.target,
            **self._steering(step, form),
        }
        fields["is_straight"] = fields["flow"] == StepFlow.NEXT and step.guard is None
        if form is not None:
            fields["cost"] = form.cost + (0 if fields["is_straight"] else _STEERING_COST)
            operands += (self._operand(step, *source, other_addresses) for source in form.sources)
            if form.spaces:
                fields |= self._accesses(step, form)
        return record(STEP, **fields)

    def _operand(self, step: Step, kind: str, which: Any, other_addresses: bool) -> int:
        if kind == "special":
            return self.registers.special(which)
        if kind != "immediates":
            return self.registers.offsets[(step.reads if kind == "reads" else step.writes)[which]]
        value = step.immediates[which].value
        return symbol_address(value, self.addresses, other_addresses) if isinstance(value, Symbol) else int(value[0])

    def _steering(self, step: Step, form: Form | None) -> dict[str, int]:
        fields: dict[str, int] = {
            "flow": StepFlow.ATOMIC if _is_atomic(step) else StepFlow[step.flow.name],
            "is_uniform": step.is_uniform,
        }
        if (guard := step.instruction.guard) is not None:
            predicate = guard.predicate if isinstance(guard, Negated) else guard
            if not isinstance(predicate, Register):
                return {"flow": StepFlow.REFUSED}
            fields["guard_kind"] = Guard.IF_FALSE if isinstance(guard, Negated) else Guard.IF_TRUE
            fields["guard"] = self.registers.offsets[predicate]
        members: Any = step.group(_Namer(), THREADS) if step.group else 0
        if step.barrier is not None:
            is_plain = step.action is None and step.barrier.waits and step.barrier.count is None
            is_known = is_plain and isinstance(members, int) and members < BARRIERS
        else:
            is_known = isinstance(members, int | Register) and (form is not None or step.flow in MEETINGS)
        if not is_known:
            return fields | {"flow": StepFlow.REFUSED}
        if isinstance(members, Register):
            return fields | {"members": self.registers.offsets[members]}
        return fields | {"members": members, "members_are_constant": True}

    def _accesses(self, step: Step, form: Form) -> dict[str, int]:
        allowed = sum(SPACE_BITS[space] for space in step.spaces or SPACE_BITS)
        fields = {"spaces": form.spaces & allowed, "alignment": step.alignment}
        if step.is_noncoherent:
            return fields | {"mode": Mode.NONCOHERENT}
        if not form.store_bytes or self.dataflow.strength(step, writes=True) is not Strength.STRONG:
            return fields
        assert step.semantics is not None
        mode, operation = Mode.STRONG, ""
        if step.semantics.commutes and step not in self.dataflow.observers:
            mode = Mode.COMMUTING if step.semantics.scope is Scope.DEVICE else Mode.COMMUTING_IN_BLOCK
            operation = step.semantics.operation
        number = self._operations.setdefault(operation, len(self._operations))
        assert number < _OPERATION_BITS
        return fields | {"mode": mode, "operation": 1 << number}


def _is_atomic(step: Step) -> bool:
    return step.semantics is not None and step.semantics.is_atomic and step.accesses_memory
