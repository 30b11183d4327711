"""`prove`, which finds a case and holds its proof to a time from outside, with the compiler and Z3.

The prover stops by itself where it can, and then has more to say. So it is killed only a moment after its time.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn, TypeVar

from ..backends.cases.case import Case
from ..backends.files import files_read, note_read
from ..kernels.finding import find_case
from ..model.errors import InputError
from .prover import proof
from .verdict import Result, StageProgress, Verdict
from .workers.processes import CAN_FORK, Child, describe_end

Returned = TypeVar("Returned")
_FIRST_STAGE = "starting, and reading the case"
_GRACE_SECONDS = 0.5
_LONGEST_WAIT = 3600.0
"""The system takes no timeout beyond some weeks."""


class Stopped(Exception):
    """The work gave no answer; the message is the reason for `undecided`."""

    def __init__(self, reason: str, seconds: float) -> None:
        super().__init__(reason, seconds)
        self.result = Result(Verdict.UNDECIDED, reason, None, seconds)


@dataclass(frozen=True)
class TimeLimit:
    seconds: float
    start: float = field(default_factory=monotonic)
    """By this machine's clock."""

    def __post_init__(self) -> None:
        if not 0 < self.seconds < inf:
            raise InputError(f"the timeout must be a positive number of seconds, not {self.seconds}")

    @property
    def elapsed(self) -> float:
        return monotonic() - self.start

    @property
    def remaining(self) -> float:
        return self.seconds - self.elapsed

    def reason(self, stage: str) -> str:
        return f"the time limit of {self.seconds:g} s ran out at the stage '{stage}'; --timeout raises it."


def _serve(work: Callable[[StageProgress], Any], parent: Connection) -> NoReturn:
    """Leaves by `os._exit`, since the exit handlers and unwritten buffers are the parent's."""
    # It ends with its answer. One search for garbage among a proof's objects would add a twentieth to the time.
    gc.disable()
    try:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.stderr = sys.__stderr__
        # A collection after the proof would walk millions of objects, just before the process ends.
        gc.disable()
        try:
            answer = ("returned", work(lambda *stage: parent.send(("progress", stage))))
        except Exception as error:
            if not isinstance(error, InputError):
                error.add_note(f"In the child process: {traceback.format_exc()}")
            answer = ("raised", error)
        parent.send(("read", files_read()))
        parent.send(answer)
    finally:
        os._exit(1)


def within_time(
    work: Callable[[StageProgress], Returned], limit: TimeLimit, progress: StageProgress | None = None
) -> Returned:
    """What `work` returns or raises in a child process. Raises `Stopped` if that dies or runs out of time."""
    progress = progress or (lambda *_: None)
    if not CAN_FORK:
        return work(progress)
    stage = _FIRST_STAGE
    answers, to_parent = Pipe(duplex=False)
    if (child := Child()).is_this_process:
        answers.close()
        _serve(work, to_parent)
    with child.supervised(), answers:
        to_parent.close()
        while (remaining := limit.remaining + _GRACE_SECONDS) > 0:
            if not answers.poll(min(remaining, _LONGEST_WAIT)):
                continue
            try:
                kind, content = answers.recv()
            except (EOFError, OSError):
                reason = f"the proof's process {describe_end(child.wait())}, at the stage '{stage}'."
                raise Stopped(reason, limit.elapsed) from None
            if kind == "returned":
                return content
            if kind == "raised":
                raise content
            if kind == "read":
                note_read(*content)
            else:
                stage = content[0]
                progress(*content)
    raise Stopped(limit.reason(stage), limit.elapsed)


def prove_in_rest(
    limit: TimeLimit, case: Case, arch: str | None, smt: Path | str | None, progress: StageProgress, safe: bool
) -> Result:
    """The prover is told what is left, so that it hands in a counterexample before it would be killed."""
    stages = [_FIRST_STAGE]

    def report(stage: str, done: int, total: int) -> None:
        stages[0] = stage
        progress(stage, done, total)

    if (remaining := limit.remaining) <= 0:
        return Stopped(limit.reason(_FIRST_STAGE), limit.elapsed).result
    result = proof.prove(case, arch=arch or case.arch, timeout=remaining, smt=smt, progress=report, safe=safe)
    ran_out = result.verdict is Verdict.UNDECIDED and limit.remaining <= 0
    return replace(result, message=limit.reason(stages[0])) if ran_out else result


def prove(
    case: Case | Path | str,
    *,
    arch: str | None = None,
    timeout: float | None = None,
    smt: Path | str | None = None,
    progress: StageProgress | None = None,
    safe: bool = False,
) -> Result:
    """Raises `InputError` for a bad case. With `smt`, the obligations of a proof are also written to that folder.

    With `safe`, any claim is set aside, and what is decided is whether some input makes the kernel fault.

    With a `timeout` the proof runs in a forked process, which is killed if it overruns. Without one it runs in this
    process, and gives up at its first step after 300 s, which the compiler or one long step may put off.
    """
    if timeout is None:
        return proof.prove(find_case(case), arch=arch, smt=smt, progress=progress, safe=safe)
    limit = TimeLimit(timeout)
    try:
        return within_time(
            lambda report: prove_in_rest(limit, find_case(case), arch, smt, report, safe), limit, progress
        )
    except Stopped as stopped:
        return stopped.result
