"""Runs a decoded kernel over a whole launch, on concrete or on symbolic words."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod

from .architectures import WARP_SIZE
from .domains.secrecy import SecretWords
from .domains.unwritten import TrackedWords
from .domains.words import Domain
from .errors import Fault, FaultKind, InputError, LimitError, distinct_faults
from .execution.chunk import RunContext
from .execution.code.address_uses import looks_at_addresses
from .execution.code.dataflow import dataflow_of
from .execution.code.program import Program
from .execution.launch import BoundLaunch, buffers_of, variables_of
from .execution.lockstep import UnfollowedLockstep
from .execution.machine import Observer, Watcher
from .execution.memory.accesses import UnrecordedWrite
from .execution.memory.addresses import BUFFER_ALIGNMENT, is_dynamic_shared
from .execution.picks import USUAL, Picks
from .execution.races.summaries import UnloggedAccesses
from .execution.remarks import Remarks
from .execution.scheduler import Starved
from .execution.sequence import (
    PLAIN_INTERPRETER,
    Accelerator,
    Attempt,
    Interpreter,
    KeptMemory,
    Outcome,
    Restart,
    RunPlan,
    Stage,
    space_bytes,
)
from .execution.spare_reads import SpareRead
from .ptx.limits import check_block, cluster_of

MAX_THREADS, MAX_ACCELERATED_THREADS = 1 << 26, 1 << 30
"""That are emulated. The record of accesses numbers them and their copies in an int32, so these may not pass 2^30."""
STEP_LIMIT = 2_000_000
"""Per chunk. A step is one instruction taken by any number of threads together."""
_GRID_THREADS = 1 << 62
"""A thread's number in its grid must fit an int64."""

Accelerate = Callable[[Sequence[Stage], bool], Accelerator]
"""From a run's stages, and whether it is the one that follows secrets."""


def check_launch(program: Program, launch: BoundLaunch) -> None:
    """Refuses what a GPU would refuse to start."""
    kernel, threads = program.kernel, prod(launch.block)
    if threads > 1024 or launch.block[2] > 64:
        raise InputError(f"a block of {list(launch.block)} is too large: the limits are 1024 threads, and 64 along z")
    if max(launch.grid[1:]) > 65535:
        raise InputError(f"a grid of {list(launch.grid)} is too large: the limit along y and z is 65535")
    check_block(kernel, launch.block, None)
    cluster_of(kernel, launch.grid, launch.cluster, program.architecture)
    for parameter, value in zip(kernel.parameters, launch.values):
        promised = parameter.target_alignment
        if any(pointer.offset % promised or promised > BUFFER_ALIGNMENT for pointer in value.pointers):
            raise InputError(
                f"{kernel.first_line}: parameter {parameter.name} promises a pointer that is {promised}-byte aligned, "
                f"which {value.name} need not be"
            )
    shared, architecture = space_bytes(program, "shared") + launch.shared_bytes, program.architecture
    if shared > architecture.shared_bytes_per_block:
        limit = architecture.shared_bytes_per_block
        raise InputError(f"a block needs {shared} bytes of shared memory, but {architecture.name} has {limit}")
    if not launch.shared_bytes and any(map(is_dynamic_shared, program.addresses)):
        raise InputError("the kernel uses dynamic shared memory: set shared_bytes")


def _in_clusters(stage: Stage) -> Stage:
    """With the clusters that its kernel requires, if the launch does not name them."""
    program, launch, _ = stage
    cluster = cluster_of(program.kernel, launch.grid, launch.cluster, program.architecture)
    return stage if cluster == launch.cluster else stage._replace(launch=replace(launch, cluster=cluster))


def execute(
    program: Program,
    launch: BoundLaunch,
    domain: Domain | None = None,
    *,
    observer: Observer | None = None,
    progress: Callable[[int, int], None] | None = None,
    step_limit: int = STEP_LIMIT,
) -> Outcome:
    """Raises `Fault` where the kernel is undefined. `progress` gets the blocks done and their total."""
    return execute_sequence([Stage(program, launch, observer)], domain, progress=progress, step_limit=step_limit)


def execute_sequence(
    stages: Sequence[Stage],
    domain: Domain | None = None,
    *,
    watcher: Watcher | None = None,
    progress: Callable[[int, int], None] | None = None,
    step_limit: int = STEP_LIMIT,
    picks: Picks = USUAL,
    passed_faults: list[Fault] | None = None,
    accelerate: Accelerate | None = None,
    kept: KeptMemory | None = None,
    interpreter: Interpreter = PLAIN_INTERPRETER,
) -> Outcome:
    """Runs kernels of one module in order, over the same buffers and variables.

    Without a `domain`, a further run follows any secret bytes, and another tries other addresses if their bits may
    matter. With `passed_faults`, the faults after which a run can go on are added to that list and not raised.
    `accelerate` is for runs on numbers, with the usual picks, that nothing watches. `kept` stands in for the buffers
    and variables of one launch, whose addresses are then the program's own.
    """
    assert accelerate is None or (domain is None and picks == USUAL and watcher is None)
    most_threads = MAX_ACCELERATED_THREADS if accelerate else MAX_THREADS
    accelerate = accelerate or (lambda *_: Accelerator())
    for program, launch, _ in stages:
        check_launch(program, launch)
        if launch.emulated_threads > most_threads:
            raise LimitError(f"the emulator runs at most {most_threads:,} threads: use a smaller grid, or set blocks")
        if launch.threads > _GRID_THREADS:
            raise LimitError(f"a grid may have at most {_GRID_THREADS:,} threads, also if blocks are chosen")
    stages = list(map(_in_clusters, stages))
    plan = RunPlan(stages, picks, progress, step_limit, accelerate(stages, False), kept, interpreter)
    if kept is not None:
        plan.written = kept.written
    run = _Run(plan, passed_faults is not None, lambda: accelerate(stages, False))
    try:
        outcome = run.outcome(domain or TrackedWords(), watcher)
    except Fault as fault:
        raise run.explained([fault], domain)[0] from None
    except KeyboardInterrupt:
        passed_faults = None  # Explaining them would take another run.
        raise
    finally:
        if passed_faults is not None:
            passed_faults += distinct_faults(run.explained(run.passed_faults, domain))
    if kept is not None:
        # The runs that explain a fault leave the memory as they had it.
        is_explained = any(fault.kind is FaultKind.UNWRITTEN for fault in run.passed_faults)
        return run.outcome(TrackedWords(), None) if is_explained else outcome
    if domain is not None:
        return outcome
    launches = [stage.launch for stage in stages]
    if any(buffer.secret for buffer in (buffers_of(launches) | variables_of(launches)).values()):
        tracking = run.again(accelerate(stages, True))
        try:
            tracking.outcome(SecretWords(), None)
        finally:
            if passed_faults is not None:
                passed_faults += distinct_faults(f for f in tracking.passed_faults if f.kind is FaultKind.SECRET)
    if not passed_faults and any(looks_at_addresses(program, launch) for program, launch, _ in stages):
        return replace(outcome, caveats=outcome.caveats + run.placement_caveats(outcome, accelerate(stages, False)))
    return outcome


class _Run:
    def __init__(
        self, plan: RunPlan, keeps_going: bool, new_accelerator: Callable[[], Accelerator] | None = None
    ) -> None:
        self.plan = plan
        self.keeps_going = keeps_going
        self._new_accelerator = new_accelerator or (lambda: plan.accelerator)
        """One that has handed over a race gives up its launch. A new one finds that chunk again, and skips the rest."""
        self.remarks = Remarks()
        """Of the latest attempt."""

    @property
    def passed_faults(self) -> list[Fault]:
        return list((self.remarks.passed_faults or {}).values())

    def again(self, accelerator: Accelerator, **picks: bool) -> _Run:
        """The same run with nobody observing it, and with these picks changed."""
        stages = [stage._replace(observer=None) for stage in self.plan.stages]
        plan = replace(self.plan, stages=stages, picks=replace(self.plan.picks, **picks), accelerator=accelerator)
        return _Run(plan, self.keeps_going)

    def outcome(self, domain: Domain, watcher: Watcher | None) -> Outcome:
        """Starts again whenever it learns that it must keep more."""
        plan = self.plan
        while True:
            self.remarks = Remarks({} if self.keeps_going else None)
            context = RunContext(domain, plan.picks, self.remarks, plan.logs_accesses)
            if plan.kept is not None:
                context = context._replace(explain_stray=plan.kept.explain)
            try:
                outcome = Attempt(plan, context, watcher).run()
                if not self._withdraws_spare_reads(self.passed_faults):
                    return outcome
            except Fault as fault:
                if not self._withdraws_spare_reads([*self.passed_faults, fault]):
                    raise
            except LimitError:
                if not self._withdraws_spare_reads(self.passed_faults):
                    raise
            except SpareRead as found:
                plan.picks = replace(plan.picks, spare_reads=plan.picks.spare_reads.adding(found))
            except UnrecordedWrite as restart:
                plan.written.add(restart.args[0])
            except Starved:
                plan.resident = True
            except UnloggedAccesses:
                plan.logs_accesses, plan.accelerator = True, self._new_accelerator()
            except UnfollowedLockstep:
                plan.picks, plan.accelerator = replace(plan.picks, in_lockstep=True), self._new_accelerator()
            except Restart:
                pass

    def _withdraws_spare_reads(self, faults: list[Fault]) -> bool:
        """If one of these faults may be due to them. Unwritten values also race where written ones would be equal."""
        spare = self.plan.picks.spare_reads
        if not (spare.masks and any(fault.kind in (FaultKind.UNWRITTEN, FaultKind.RACE) for fault in faults)):
            return False
        self.plan.picks = replace(self.plan.picks, spare_reads=spare.without_latest())
        return True

    def placement_caveats(self, outcome: Outcome, accelerator: Accelerator) -> tuple[str, ...]:
        try:
            others = self.again(accelerator, other_addresses=True).outcome(TrackedWords(), None)
        except Fault as fault:
            return (f"{fault.place}: this faults if buffers and variables lie at other addresses ({fault.kind})",)
        place = self.plan.stages[0].program.kernel.first_line
        changed = (name for name in outcome.outputs if outcome.differs(others, name))
        return tuple(f"{place}: {name} depends on where buffers and variables lie" for name in changed)

    def explained(self, faults: list[Fault], domain: Domain | None) -> list[Fault]:
        """Says where each unwritten value came from, in a run on numbers."""
        faults = self._blaming_unspecified(faults)
        if domain is not None or not any(fault.kind is FaultKind.UNWRITTEN for fault in faults):
            return faults
        from .execution.diagnosis import with_their_origins

        return with_their_origins(faults, self.plan, self.keeps_going, self._faults_of)

    def _faults_of(self, plan: RunPlan, domain: Domain, watcher: Watcher | None) -> list[Fault]:
        run, last = _Run(plan, self.keeps_going), []
        with suppress(InputError):
            try:
                run.outcome(domain, watcher)
            except Fault as fault:
                last.append(fault)
        return run.passed_faults + last

    def _blaming_unspecified(self, faults: list[Fault]) -> list[Fault]:
        """If an unwritten value was used, and would not be had every result been specified, blames that result."""
        if not (self.remarks.unspecified and any(fault.kind is FaultKind.UNWRITTEN for fault in faults)):
            return faults
        specified = self.again(Accelerator(), specifies_results=True).plan
        remaining = {(fault.kind, fault.site) for fault in self._faults_of(specified, TrackedWords(), None)}
        return [
            self._blamed(fault)
            if fault.kind is FaultKind.UNWRITTEN and (fault.kind, fault.site) not in remaining
            else fault
            for fault in faults
        ]

    def _blamed(self, fault: Fault) -> Fault:
        """On the unspecified result that fits best: one that feeds the faulting step, in the faulting thread."""
        assert fault.site is not None
        site, stages, suspects = fault.site, self.plan.stages, self.remarks.unspecified
        program, launch, _ = stages[site.launch if len(stages) > 1 else 0]
        users = (step for step in program.steps if step.instruction.location.ptx.line == site.ptx_line)
        feeding = dataflow_of(program).feeding(register for step in users for register in step.reads)
        thread = site.block * launch.block_stride + site.warp * WARP_SIZE + site.lane
        cause = suspects[max(suspects, key=lambda step: (step in feeding, thread in suspects[step].threads))]
        detail = f"{cause.fault.detail}, whose result is unspecified. Then at {fault.place}, {fault.detail}"
        who = fault.thread if thread in cause.threads else cause.fault.thread
        return Fault(cause.fault.kind, detail, cause.fault.place, who, site)
