"""Random programs on so few inputs that the emulator can try them all."""

from contextlib import suppress

import numpy as np
import pytest

from warpproof.backends.compilers.amx import load_kernel
from warpproof.backends.devices.backend import Emulator
from warpproof.model import Fault
from warpproof.model.errors import DataDependenceError
from warpproof.verify import Verdict, prove
from warpproof.verify.deadline import Deadline
from warpproof.verify.prover.heuristics.control import PathGuide, Questions
from warpproof.verify.prover.heuristics.control.words.examples import Examples
from warpproof.verify.prover.trusted.words.hazards import fault_conditions
from warpproof.verify.prover.trusted.words.listener import Listener
from warpproof.verify.prover.trusted.words.runs import SymbolicRuns

from .programs import INPUTS, Program


class EveryInput(Examples):
    def _free(self, term):
        return np.resize(INPUTS[:, term.detail[1]] if term.op == "input" else 0, len(super()._free(term))).astype(
            np.uint64
        )


def emulated(case):
    """For each input the output, or None if the run faults or depends on its schedule."""
    results, emulator = [None] * len(INPUTS), Emulator()
    kernel = load_kernel(case, emulator.architecture)
    for number, x in enumerate(INPUTS):
        with suppress(Fault):
            outputs = emulator.run(case, {"x": x}, kernel)
            results[number] = None if outputs.caveats else outputs["y"].tolist()
    return results


def on_symbols(case):
    """The same from one run on symbols, with None where a goal fails. No solver has a say in it."""
    deadline = Deadline(60)
    runs = SymbolicRuns(deadline.check, Listener(), PathGuide(Questions(case.claim.assumptions, deadline)))
    try:
        outcome = runs.execute(case.plan, load_kernel(case, case.architecture(None)))
    except (Fault, DataDependenceError):
        return [None] * len(INPUTS)
    values = EveryInput({})
    faults = sum((values.of(bit) for bit, _ in fault_conditions(runs.words, case.plan.inputs)), np.zeros(1))
    outputs = np.array([values.of(term) for term in runs.words.lift(outcome.outputs["y"])]).T.tolist()
    return [None if fault else row for fault, row in zip(np.resize(faults, len(INPUTS)), outputs)]


def seeds(quick, long, slow=0):
    marks = [()] * quick + [pytest.mark.long] * long + [pytest.mark.slow] * slow
    return [pytest.param(seed, marks=mark) for seed, mark in enumerate(marks)]


@pytest.mark.parametrize("seed", seeds(6, 14, 20))
def test_wherever_the_goals_hold_the_terms_are_what_the_emulator_computes(tmp_path, seed):
    program = Program(seed)
    case = program.case(tmp_path)
    for x, ours, theirs in zip(INPUTS, on_symbols(case), emulated(case), strict=True):
        assert ours is None or ours == theirs, (x, program.text)


@pytest.mark.parametrize("seed", seeds(3, 7, 5))
def test_the_verdict_is_what_enumeration_says(tmp_path, seed):
    program = Program(1000 + seed)
    results = emulated(program.case(tmp_path))
    if None in results:
        assert prove(program.case(tmp_path), safe=True).verdict is Verdict.FAULT, program.text
        return
    low, high = int(np.min(results)), int(np.max(results))
    result = prove(program.case(tmp_path, range=(low, high)))
    assert result.verdict is Verdict.PROVED, (result.message, program.text)
    assert prove(program.case(tmp_path, range=(low - 1, high - 1))).verdict is Verdict.REFUTED, program.text
