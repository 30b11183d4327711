"""What to say of a race between a thread's access and an earlier one, and which repair to name."""

from __future__ import annotations

from ...architectures import WARP_SIZE
from ...errors import FaultKind
from ..chunk import Chunk
from ..code.program import Scope
from ..lockstep import Lockstep, UnfollowedLockstep
from ..races.accesses import Access, Race
from ..races.agents import describe_agent
from ..races.ordering import Ordering
from .regions import Region, describe_byte
from .spare_threads import suspect_spare_read


def report_race(
    chunk: Chunk,
    ordering: Ordering,
    lockstep: Lockstep | None,
    regions: list[Region],
    region: Region,
    access: Access,
    race: Race,
) -> None:
    """The run may instead have to start again, to follow lockstep or to spare a read."""
    launch, mode, other_mode = chunk.launch, access.mode, race.other_mode
    thread, (is_copy, number) = access.threads[race.which], divmod(race.other_thread, launch.emulated_threads)
    other, who = launch.numbered_thread(number), describe_agent(launch, race.other_thread)
    is_near = other // launch.block_stride == (chunk.first_thread + thread) // launch.block_stride
    if is_near and not is_copy:
        suspect_spare_read(chunk, regions, region, access, race, other)
    in_warp = not is_copy and other // WARP_SIZE == (chunk.first_thread + thread) // WARP_SIZE
    if in_warp and lockstep is None:
        raise UnfollowedLockstep
    left_early = ordering.left_early
    if mode.is_noncoherent or other_mode.is_noncoherent:
        cause = "but a non-coherent load (__ldg, or const __restrict__) needs bytes that the launch never writes"
    elif lockstep is not None and race.lockstep_time is not None:
        cause = f"with only lockstep to order them: {lockstep.repair(thread, race.other_step, race.lockstep_time)}"
    elif mode.is_strong and other_mode.is_strong and mode.overlaps_wholly(other_mode):
        scope = "block" if Scope.BLOCK in (mode.scope, other_mode.scope) else "cluster"
        cause = f"and an access whose scope is its {scope} is not atomic for other {scope}s"
    elif mode.is_strong and other_mode.is_strong:
        cause = "and accesses of different sizes are not atomic for each other"
    elif is_copy:
        cause = "with no wait between them"
    elif in_warp and launch.lockstep:
        cause = "with no barrier between them, and lockstep does not order lanes that a branch has parted"
    elif is_near and other_mode.writes and left_early is not None and left_early[other - chunk.first_thread]:
        cause = "and that thread exited with no barrier after its write"
    elif region.space == "shared" and not is_near:
        cause = "with no barrier of the cluster between them"
    else:
        cause = f"with no {'barrier' if is_near else 'fenced signal'} between them"
    detail = (
        f"{'writes' if mode.writes else 'reads'} {describe_byte(region, access.offsets[race.which])}, "
        f"which {who} {'wrote' if other_mode.writes else 'read'} "
        f"at {chunk.program.steps[race.other_step].instruction.location}, {cause}"
    )
    fault = chunk.fault(FaultKind.RACE, detail, thread)
    fault.relies_on_lockstep = race.lockstep_time is not None
    chunk.pass_by(fault)
