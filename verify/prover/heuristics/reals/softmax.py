"""Tells from a kernel's text that it is like attention, whose long sums have computed factors."""

from __future__ import annotations

from .....backends.compilers.compiled import CompiledKernel
from .....model.execution.code.dataflow import dataflow_of
from .....model.execution.code.program import Program

_PASSING_ON = ("shfl.", "st.shared.", "st.volatile.shared.", "mma.", "wgmma.mma", "wmma.mma")


def _has_softmax(program: Program) -> bool:
    """It takes maxima, and hands powers to other threads. An activation's powers go straight to the output."""
    if not any(
        step.instruction.mnemonic.startswith("max.") and ".f" in step.instruction.mnemonic for step in program.steps
    ):
        return False
    passed = (
        read for step in program.steps if step.instruction.mnemonic.startswith(_PASSING_ON) for read in step.reads
    )
    return any(step.instruction.mnemonic.startswith("ex2.") for step in dataflow_of(program).feeding(passed))


def has_softmax(kernel: object) -> bool:
    return isinstance(kernel, CompiledKernel) and any(map(_has_softmax, kernel.programs))
