"""Steps one warp through a run, forward and back, and opens where the run went wrong."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from .....model.architectures import WARP_SIZE
from .....model.errors import Site
from .....model.layouts.shared_tiles import PIECE_BYTES
from .....model.trace import Trace, TraceStep
from ...drawing.value_grids import matrix_grids, register_grid
from ...jobs.kernel_jobs import WINDOW, DraftResult, DraftRun, LaunchShape, TraceWindow, Warp, record
from ...jobs.places import Blame, Outline, Place, blame_site, blame_store, is_mma, outline_of, outline_warp
from ...widgets import address
from ...widgets.components import board, listing
from ...widgets.waiting import result_of
from ..moves import show_moves

ADDRESS_NAMES: tuple[str, ...] = ("launch", "block", "warp", "lane", "step")
JOB_LABELS = FINDING, TRACING, _OUTLINING = "Finding the place", "Tracing", "Following the whole warp"
_PTX_PAGE = 120
"""The listing has three pages of this many lines, so that most steps do not draw it anew."""


def is_product(step: TraceStep) -> bool:
    return is_mma(step.instruction)


def _show_blame_buttons(blame: Blame) -> None:
    if blame.place is not None:
        opening = dict.fromkeys(ADDRESS_NAMES)
        st.button("Where it goes wrong", icon=":material/my_location:", on_click=address.go, kwargs=opening)
    if blame.other_access is not None:
        (launch, block, warp), lane, step = blame.other_access
        there = dict(zip(ADDRESS_NAMES, (launch + 1, block, warp, lane, step)))
        st.button("The other access", icon=":material/sync_alt:", on_click=address.go, kwargs=there)


def _show_listings(run: DraftRun, window: TraceWindow, index: int, is_fault: bool, is_wrong: bool) -> None:
    steps, step = window.steps, window.steps[index]
    location = window.fault_location if is_fault and window.fault_location else step.location
    ptx_line, chain = location.ptx.line, location.source

    def go_to(line: int) -> None:
        later = [each.number for each in [*steps[index + 1 :], *steps[: index + 1]] if line in lines_of(each)]
        address.go(step=later[0])

    def lines_of(each: TraceStep) -> list[int]:
        return [source.line for source in each.location.source if source.file == name]

    # A reference, or one of several sources, is in another file than the editor's.
    files = run.draft.files
    name = next((source.file for source in chain if source.file in files), run.draft.kernel_name)
    left, right = st.columns(2) if chain else (None, st.container())
    if left is not None:
        with left:
            current = next((source.line for source in reversed(chain) if source.file == name), None)
            stops = {line for each in steps for line in lines_of(each)}
            text = enumerate(files[name].decode(errors="replace").split("\n"), 1)
            listing("source", name, text, current, is_wrong=is_wrong, stops=stops, on_pick=go_to, height=200)
    with right:
        first = max(0, (ptx_line // _PTX_PAGE - 1) * _PTX_PAGE)
        lines = enumerate(window.ptx.split("\n")[first : first + 3 * _PTX_PAGE], first + 1)
        code = [
            (number, " ".join(line.split()))
            for number, line in lines
            if line.strip() and not line.lstrip().startswith((".loc", "//"))
        ]
        listing("ptx", "PTX", code, ptx_line, is_wrong=is_wrong, height=200)


def _show_values(window: TraceWindow, index: int, lane: int, site: Site | None, is_hexadecimal: bool) -> None:
    """`site` is given if this is the step that it blames."""
    steps, step = window.steps, window.steps[index]
    names = window.fault_reads if site and not site.register else (*step.writes, *step.reads)
    registers = register_grid(steps, index, names, lane, is_hexadecimal, site.register if site else None)
    latest = next((at for at in range(index, -1, -1) if steps[at].fragments and steps[at].active), None)
    matrices = (
        [] if latest is None else matrix_grids(steps, latest, lane, site.element if site and latest == index else None)
    )
    hint = f"Cells with a marked corner are in lane {lane}."
    if latest not in (None, index):
        hint += f" The matrices are those of step {steps[latest].number}, the last to have any."
    picked = ""
    if site is not None:
        picked = f"D{list(site.element)}" if site.element else f"{site.register or next(iter(names), None)}.{lane}"
    # Results come first, since that is where a wrong value is.
    grids = [*matrices[-1:], *matrices[:-1], registers] if latest == index else [registers, *matrices]
    board("step-board", grids, hint=hint, picked=picked)


def _describe_product(steps: Trace, index: int) -> str:
    *operands, result = steps.matrices(index)
    text = f" This warp computes rows {result.first_row} to {result.first_row + len(result.values) - 1} of D."
    for name, stored in ((each.operand, each.stored) for each in operands if each.stored):
        d = stored.matrix.descriptor
        swizzle = f"a swizzle of {d.swizzle}" if d.swizzle else "no swizzle"
        text += (
            f"\n{name} is read{' transposed' * stored.matrix.is_transposed} from byte {d.start - stored.start} of "
            f"{stored.variable}, with a leading offset of {d.leading}, a stride of {d.stride} and {swizzle}."
        )
    return f"{text}\nD is shown at once, but the kernel may use it only after its wait."


def _describe_copy(step: TraceStep, lane: int) -> str:
    """Leaves out the tensor map, which is read first, and the mbarrier, which is smaller than a piece."""
    parts = []
    for access in step.accesses[1:] if ".tensor" in step.instruction.mnemonic else step.accesses:
        offsets = [offset for each, offset in zip(access.lanes, access.offsets) if each == lane]
        if len(offsets) * access.size >= PIECE_BYTES:
            span = f"from byte {min(offsets)} to {max(offsets) + access.size - 1} of {access.buffer}"
            parts.append(f"{'writes' if access.writes else 'reads'} {len(offsets) * access.size:,} bytes {span}")
    return f" The copy of lane {lane} {', and '.join(parts)}." if parts else ""


def _describe_accesses(steps: Trace, index: int, lane: int) -> str:
    step = steps[index]
    if step.active and step.instruction.mnemonic.startswith("wgmma.mma_async"):
        return _describe_product(steps, index)
    if ".bulk" in step.instruction.mnemonic:
        return _describe_copy(step, lane)
    return "".join(
        f" Lane {lane} {'writes' if access.writes else 'reads'} {access.size} bytes at byte "
        f"{access.offsets[access.lanes.index(lane)]} of {access.buffer}, in {access.space} memory."
        for access in step.accesses[:1]
        if lane in access.lanes
    )


def _choose(name: str, numbers: Sequence[int], default: int) -> int:
    if len(numbers) == 1:
        return numbers[0]
    default = default if default in numbers else numbers[0]
    if isinstance(numbers, range):
        return address.number(name.title(), name, numbers, default, ["step"])
    return int(address.select(name.title(), name, list(map(str, numbers)), str(default), ["step"], width=140))


def _choose_warp(launches: Sequence[LaunchShape], start: Warp) -> Warp:
    # Messages count launches from 1.
    launch = _choose("launch", range(1, len(launches) + 1), start.launch + 1) - 1
    blocks, warps = launches[launch]
    return Warp(launch, _choose("block", blocks, start.block), _choose("warp", range(warps), start.warp))


def _find_blame(result: DraftResult, run: DraftRun) -> Blame | None:
    """None while it is sought."""
    if result.site is not None:
        return result_of(FINDING, blame_site, run, result.site, result.message)
    if result.wrong_element is not None:
        return result_of(FINDING, blame_store, run, result.wrong_element)
    return Blame(None)


def _show_step(result: DraftResult, run: DraftRun, blame: Blame, window: TraceWindow, index: int, here: Place) -> None:
    steps, lane, blamed = window.steps, here.lane, blame.place
    step, site = steps[index], None
    is_blamed = blamed is not None and (here.warp, here.step) == (blamed.warp, blamed.step)
    is_other = here == blame.other_access
    if is_blamed and not is_other:
        site = result.site
    is_fault = site is not None and not site.register
    remark = f"Step {step.number} of {steps.total:,}, at {step.location}.{_describe_accesses(steps, index, lane)}"
    if site is not None and is_fault:
        remark = f"Lane {site.lane} faults at the marked instruction. The registers are as it found them."
    elif is_other and blame.is_simultaneous:
        is_fault, remark = True, f"The other access of the race: lane {lane} writes at the same instruction."
    elif is_other:
        remark = f"The other access of the race. {remark}"
    elif here == blamed and result.wrong_element is not None:
        remark = f"The wrong {result.wrong_element.name} is stored here. {remark}"
    st.text(remark)
    _show_listings(run, window, index, is_fault, is_blamed or is_other)
    _show_values(window, index, lane, site if site and lane == site.lane else None, address.read("hex") == "1")


def show_stepper(result: DraftResult, run: DraftRun) -> str:
    """Gives what it has found out about the line to blame, beyond the result's message."""
    if (blame := _find_blame(result, run)) is None:
        return ""
    _show_steps(result, run, blame)
    return blame.remark


def _show_steps(result: DraftResult, run: DraftRun, blame: Blame) -> None:
    if result.wrong_element is not None and blame.place is None:
        st.text(f"No thread stores {result.wrong_element.name}.")
    if run.is_reference:
        st.text("These are the steps of the reference.")
    start = blame.place or Place(Warp(), 0, 0)
    controls = address.row()
    with controls:
        warp = _choose_warp(result.launches, start.warp)
        lane = address.number("Lane", "lane", range(WARP_SIZE), start.lane)
    opening = start.step if warp == start.warp else 0
    wanted = address.read_number("step", range(1 << 30), opening)
    if (window := result_of(TRACING, record, run, warp, wanted // WINDOW)) is None:
        return
    steps = window.steps
    if not steps:
        st.text(f"This warp takes {steps.total:,} steps before the run ends.")
        st.button("Go to the first", disabled=not steps.total, on_click=address.go, kwargs={"step": 0})
        return
    if len(steps) == steps.total:
        outline = outline_of(step.instruction for step in steps)
    else:
        outline = result_of(_OUTLINING, outline_warp, run, warp) or Outline([], [])
    index = min(wanted % WINDOW, len(steps) - 1)
    with controls:
        kinds = {"Step": range(steps.total), "Line": outline.line_starts, "MMA": outline.products}
        show_moves(kinds, steps[index].number)
        _show_blame_buttons(blame)
        address.toggle("Hex", "hex")
    address.slider("Step", "step", range(steps.total), opening)
    _show_step(result, run, blame, window, index, Place(warp, lane, steps[index].number))
