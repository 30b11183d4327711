"""What the emulator takes from recordings, or from other GPUs, where PTX promises nothing or something else."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from ..architectures import Architecture
from ..arrays import Word
from ..domains.words import PLAIN
from ..execution.code.program import Program, Step
from ..layouts.table import ELEMENT_BITS, FLOAT_INPUT_BITS, find_matrix_instruction
from ..numerics.accumulation import ACCUMULATIONS, WARPGROUP_ACCUMULATIONS
from ..numerics.formats import FORMATS, Format
from ..ptx.syntax import TYPES, Group, Instruction

_AS_RECORDED = "as recorded on an H100"
NAN_BITS = "a NaN that an operation makes has the bits that were recorded on an H100"
_MOVES = ("mov", "ld", "ldu", "selp", "slct", "shfl", "copysign", "set", "setp", "testp")


def _of_matrices(mnemonic: str, architecture: Architecture) -> Iterator[str]:
    family, *modifiers = mnemonic.split(".")
    shape = next(modifier for modifier in modifiers if re.fullmatch(r"m\d+n\d+k\d+", modifier))
    types = [modifier for modifier in modifiers if modifier in ELEMENT_BITS]
    # A product names D, A, B and C, but WMMA leaves out A and B when they are f16.
    if len(types) == 1:
        factor = types[0]
    elif len(types) == 4:
        factor = types[1]
    else:
        factor = "f16"
    if family == "wgmma":
        factor = types[1]
    if family == "wmma" and (row := find_matrix_instruction(family, shape, factor, ("row", "col"))):
        evidence = row.evidence(architecture.capability)
        yield f"WMMA's {shape} fragments, which PTX leaves unspecified, lie as in the layout table ({evidence})"
    if len(types) > 1 and factor in FLOAT_INPUT_BITS and factor != "f64":
        rules = WARPGROUP_ACCUMULATIONS if family == "wgmma" else ACCUMULATIONS[architecture.capability]
        rule = rules.get(factor, rules["f16"])
        source = f"{rule.evidence}: {rule.source}"
        yield f"the Tensor Cores of {architecture.name} add {factor} products as modelled ({source})"


def _of_step(step: Step, architecture: Architecture) -> Iterator[str]:
    mnemonic, operands = step.instruction.mnemonic, step.instruction.operands
    if mnemonic.startswith(("wmma.", "mma.", "wgmma.mma_async")):
        yield from _of_matrices(mnemonic, architecture)
    if mnemonic.startswith("wgmma.wait_group"):
        yield "a wait for wgmma covers what all four warps have read before their commit, as NVIDIA's kernels assume"
    if mnemonic.startswith("wgmma.mma_async") and not isinstance(operands[1], Group):
        yield "each warp of a wgmma reads only its own 16 rows of A from shared memory"
    if mnemonic.startswith("setmaxnreg"):
        yield "the kernel starts with registers that let each setmaxnreg go ahead"
    if mnemonic.startswith("cp.reduce"):
        yield f"a bulk reduction treats subnormals and NaNs {_AS_RECORDED}"
    if re.match(r"(atom|red)\..*\badd\..*f(32|64)", mnemonic) or re.match(r"cvt\..*ftz.*\.f16\.f32", mnemonic):
        yield f"{mnemonic} treats subnormals and NaNs {_AS_RECORDED}"
    if re.match(r"w?g?mma\.", mnemonic) and ".satfinite" in mnemonic:
        yield f"a product with .satfinite saturates once, at its end, {_AS_RECORDED}"
    if mnemonic.startswith("ldmatrix.") and ".m16n16." in mnemonic:
        yield "ldmatrix.m16n16 has the layout that CUTLASS and Triton give it, which has not been recorded"
    if mnemonic.startswith("elect."):
        yield f"elect.sync chooses the lowest lane, {_AS_RECORDED}"
    if re.match(r"rem\.s", mnemonic):
        yield f"a signed remainder has the sign of its dividend, {_AS_RECORDED}"
    if re.match(r"div\.s", mnemonic) and (not isinstance(operands[2], int) or operands[2] == -1):
        yield f"the least integer divided by -1 is itself, {_AS_RECORDED}"
    if re.match(r"bf[ei]\..64", mnemonic) and not all(isinstance(n, int) and 0 <= n < 256 for n in operands[-2:]):
        yield f"a 64-bit bit field uses all the bits of its start and length, {_AS_RECORDED}"


def _mixes_carries(program: Program) -> bool:
    """Whether, in the order of the text, an addition takes the flag of a subtraction, or the reverse."""
    subtracts = None
    for step in program.steps:
        opcode, *modifiers = step.instruction.mnemonic.split(".")
        if opcode in ("addc", "subc", "madc") and subtracts not in (None, opcode == "subc"):
            return True
        if "cc" in modifiers:
            subtracts = opcode.startswith("sub")
    return False


def undocumented_behaviour(program: Program) -> list[str]:
    """Each completes "It assumes that"."""
    found = [assumption for step in program.steps for assumption in _of_step(step, program.architecture)]
    if _mixes_carries(program):
        found.append(f"a subtraction sets the carry flag where it does not borrow, {_AS_RECORDED}")
    return list(dict.fromkeys(found))


@cache
def _computed_format(mnemonic: str) -> Format | None:
    opcode, *modifiers = mnemonic.split(".")
    names = [name.removesuffix("x2") for name in modifiers if name.removesuffix("x2") in FORMATS or name in TYPES]
    return None if opcode in _MOVES or "load" in modifiers or not names else FORMATS.get(names[0])


def makes_nan(instruction: Instruction, value: Word) -> bool:
    """Whether these plain words, which the instruction computed, hold a NaN. PTX specifies the bits of few."""
    if (format_ := _computed_format(instruction.mnemonic)) is None:
        return False
    return PLAIN.width(value) >= format_.bits and bool(np.any(format_.is_nan(PLAIN.split(value, format_.bits))))
