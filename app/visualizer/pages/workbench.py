"""Edit a kernel and its claim; run it, prove it, or compare it with the GPU; and step through what happened."""

from __future__ import annotations

from dataclasses import replace

import streamlit as st

from ....model.architectures import ARCHITECTURES, find_architecture
from ..drawing.value_grids import array_grid, show_headroom
from ..jobs.drafts.draft import CASE_FILE, Draft
from ..jobs.drafts.offers import Offer, offer_case
from ..jobs.kernel_jobs import PROOF_SECONDS, DraftResult, prove_draft, run_draft
from ..panels.workbench.amx_stepper import show_amx_stepper
from ..panels.workbench.desk import Desk, current_desk
from ..panels.workbench.draft_files import download, show_editors, show_other_files, show_replacement, show_toolbar
from ..panels.workbench.error_bounds import show_bounds
from ..panels.workbench.stepper import ADDRESS_NAMES, JOB_LABELS, show_stepper
from ..widgets import address
from ..widgets.components import board
from ..widgets.editor import HEIGHT, Epoch, File, Mark, Pane, editor, latest_edit
from ..widgets.notices import notice, reported
from ..widgets.waiting import abandon, error_of, is_awaited, is_running, result_of

_RUN_SECONDS = 120
_PROVING, _RUNNING, _OFFERING = "Proving", "Running", "Comparing the kernel with the case"
_MOST_ARRAYS = 6
_OWN_ARCHITECTURE = "case"
_ARCHITECTURES = sorted([*ARCHITECTURES, "sm_90a"], key=lambda name: find_architecture(name).capability)
_OFFER_EDITOR = "offer"


def _start(action: str) -> None:
    current_desk().mark_as_read()
    address.go(**dict.fromkeys(ADDRESS_NAMES if action != address.read("do") else ()), do=action)


def _show_actions() -> tuple[bool, str | None, int]:
    """Whether a button was just pressed, the architecture if it overrides the case's, and the seed."""
    with address.row():
        pressed = [
            st.button("Prove", type="primary", icon=":material/verified:", on_click=_start, args=["prove"]),
            st.button("Run", icon=":material/play_arrow:", on_click=_start, args=["run"]),
            st.button("Compare with the GPU", icon=":material/compare_arrows:", on_click=_start, args=["compare"]),
        ]
        choices = {_OWN_ARCHITECTURE: "As in the case"} | {name: name for name in _ARCHITECTURES}
        arch = address.select("Architecture", "arch", choices, resets=ADDRESS_NAMES, width=160)
        seed = address.number("Seed of a run", "seed", range(1 << 31))
    return any(pressed), None if arch == _OWN_ARCHITECTURE else arch, seed


def _show_result(result: DraftResult) -> str:
    """Gives all that was said about lines to blame."""
    notice(result.word, "\n".join(filter(None, [result.message, result.assumed])))
    remark = ""
    show_bounds(result.bounds, current_desk().code_files)
    if result.headroom:
        show_headroom("headroom", result.headroom)
    if result.run and result.launches:
        remark = show_stepper(result, result.run)
    elif result.run:
        remark = show_amx_stepper(result, result.run)
    if result.arrays:
        st.subheader("The counterexample" if result.word == "refuted" else "The buffers")
        board("buffers", [array_grid(*item) for item in list(result.arrays.items())[-_MOST_ARRAYS:]])
        st.download_button(
            "These arrays", result.saved_arrays, "arrays.npz", icon=":material/download:", on_click="ignore"
        )
    st.text(result.footnote)
    return remark or (result.message if result.is_blaming else "")


def _action(desk: Desk, arch: str | None, seed: int) -> str:
    """What the page waits for. Any other job of its own is stopped, so that none runs unseen."""
    action = address.read("do") if desk.may_run else ""
    if not action and desk.may_run:
        # The address forgets the action while another page is shown.
        if is_running(prove_draft, desk.draft, arch):
            action = "prove"
        elif is_running(run_draft, desk.draft, arch, seed, False):
            action = "run"
        if action:
            address.go(do=action)
    if action != "prove":
        abandon(_PROVING)
    if action not in ("run", "compare"):
        abandon(_RUNNING)
    if not action:
        abandon(_OFFERING)
    return action


def _result(action: str, draft: Draft, arch: str | None, seed: int, retry: bool) -> DraftResult | None:
    if action == "prove":
        return result_of(_PROVING, prove_draft, draft, arch, seconds=PROOF_SECONDS + 60, retry=retry)
    if action in ("run", "compare"):
        return result_of(_RUNNING, run_draft, draft, arch, seed, action == "compare", seconds=_RUN_SECONDS, retry=retry)
    return None


def _show_offer(offer: Offer) -> None:
    epoch = Epoch(f"offer {hash(offer)}")

    def accept() -> None:
        edit, desk = latest_edit(_OFFER_EDITOR, Epoch(epoch.name)), current_desk()
        desk.change(replace(desk.draft, case=edit.texts[CASE_FILE] if edit else offer.case))
        _start("run")

    if edit := latest_edit(_OFFER_EDITOR, epoch):
        epoch.taken = edit.id
    text = edit.texts[CASE_FILE] if edit else offer.case
    guesses = [
        Mark(CASE_FILE, number, "guessed") for number, line in enumerate(text.split("\n"), 1) if "# a guess" in line
    ]
    notice("another case?", f"{offer.disagreement} This one is from the kernel's signature: correct its guesses.")
    editor(
        _OFFER_EDITOR, epoch, [Pane("A starting case", [File(CASE_FILE, "A starting case.toml", text)])], guesses, 290
    )
    st.button("Use this case and run", type="primary", icon=":material/swap_horiz:", on_click=accept)


def show() -> None:
    st.title("Kernel workbench")
    desk = current_desk()
    saving = show_toolbar(desk)
    # Each part has a container that is always there, so that the editors keep their place, and with it their cursor.
    with st.container(key="optional replacement"):
        show_replacement(desk)
    # They are drawn last, once the lines to blame are known.
    editors = st.container(height=HEIGHT, border=False)
    with st.container(key="optional files"):
        show_other_files(desk)
    retry, arch, seed = _show_actions()
    if desk.complaint:
        notice("error", desk.complaint)
    if desk.is_downloading:
        with saving:
            download(desk, arch)
    action, result, blame, above_result = _action(desk, arch, seed), None, "", st.container()
    with reported():
        # A bad name is reported before any button is pressed.
        _ = desk.draft.kernel_name
        if desk.came_with and not desk.complaint:
            advice = "Read it and the case, whose flags go to the compiler, and then press Prove or Run."
            notice("not run yet", f"This code came with the {desk.came_with}. {advice}")
        result = _result(action, desk.draft, arch, seed, retry)
        blame = _show_result(result) if result else error_of(_PROVING) or error_of(_RUNNING)
    with editors:
        show_editors(desk, blame)
    if action and not desk.holds_example and not is_awaited(_PROVING) and not is_awaited(_RUNNING):
        has_stopped = result is None or result.word == "fault"
        # Its progress is shown last, where it moves no button when it goes.
        if offer := result_of(_OFFERING, offer_case, desk.draft, has_stopped):
            with above_result:
                _show_offer(offer)
    if result is None or result.run is None:
        for label in JOB_LABELS:
            abandon(label)
