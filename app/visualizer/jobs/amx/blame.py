"""Finds the steps at which an AMX program goes wrong, by following the wrong element back through the registers."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from .....amx_emu.dataflow import flow_of, follow_back
from .....amx_emu.linking import Linked
from .....amx_emu.steps import Compute, Mask
from .....backends.running import run as run_case
from .....verify.mismatch import find_mismatch
from .....verify.verdict import StageProgress
from ..kernel_jobs import DraftRun
from .steps import LoadedProgram, load_run


class Spot(NamedTuple):
    step: int
    remark: str
    wrong: frozenset[int] = frozenset()
    """The bytes of the registers to mark."""


class AmxBlame(NamedTuple):
    cause: Spot | None = None
    """The fault, or the instruction that the verdict names."""
    computed: Spot | None = None
    stored: Spot | None = None
    remark: str = ""
    """If there is no such step."""


def _places(bytes_: Mask) -> frozenset[int]:
    return frozenset(np.flatnonzero(bytes_).tolist())


def _written(linked: Linked, number: int, needed: Mask, lane: int | None = None) -> Mask:
    """What the step writes of those bytes. The prover numbers lanes along the last axis of a result."""
    written = np.zeros_like(needed)
    for step in linked.steps[number]:
        target = flow_of(step).target
        written[target if lane is None else target[..., lane : lane + 1, :]] = True
    return written & needed


def _named_step(loaded: LoadedProgram, message: str) -> tuple[int | None, int | None]:
    """A verdict on AMX has no site, so its step and its lane are read from its message."""
    for number, place in enumerate(map(str, loaded.outline.places)):
        if place in message and (named := re.search(rf"(?<!\S){re.escape(place)}, lane ([0-9]+)", message)):
            return number, int(named[1])
    return None, None


def _follow(loaded: LoadedProgram, name: str, span: slice, message: str) -> AmxBlame:
    linked, (named, lane) = loaded.kernel.linked, _named_step(loaded, message)
    needed = np.zeros(len(linked.stored), bool)
    needed[span] = True
    cause = computed = stored = None
    for number in reversed(range(len(linked.steps))):
        if computed is not None and (named is None or cause is not None):
            break
        steps, written = linked.steps[number], _written(linked, number, needed)
        if number == named:
            in_lane = _written(linked, number, needed, lane)
            wrong = in_lane if in_lane.any() else _written(linked, number, np.ones_like(needed), lane)
            cause = Spot(number, f"The verdict names lane {lane} of this instruction.", _places(wrong))
        if not written.any():
            continue
        if computed is None and stored is not None and any(isinstance(step, Compute) for step in steps):
            computed = Spot(number, f"The wrong {name} is last computed here.", _places(written))
        follow_back(needed, steps)
        if stored is None:
            stored = Spot(number, f"The wrong {name} is stored here.", _places(needed))
    return AmxBlame(cause, computed, stored, "" if stored else f"No instruction stores {name}.")


def blame_amx(progress: StageProgress, run: DraftRun, message: str) -> AmxBlame:
    progress("assembling", 0, 0)
    loaded = load_run(run)
    if loaded.faulty_step is not None:
        return AmxBlame(Spot(loaded.faulty_step, "This instruction faults. The registers are as it found them."))
    progress("following the wrong element", 0, 0)
    with run.opened() as case:
        inputs = run.arrays(case)
        if (mismatch := find_mismatch(case, inputs, run_case(case, inputs))) is None:
            return AmxBlame()
    start = loaded.kernel.linked.buffers[mismatch.output.name].start
    return _follow(loaded, mismatch.name, slice(start + mismatch.span.start, start + mismatch.span.stop), message)
