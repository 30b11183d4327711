"""A list of instructions that is searched by short name or by PTX, and takes any spelling that is typed into it."""

from __future__ import annotations

from collections.abc import Sequence

import streamlit as st

from ....model.errors import InputError
from ....model.layouts.lookup import InstructionLayouts, find_layouts, list_layouts
from ..widgets import address
from ..widgets.notices import notice


def mnemonic(found: InstructionLayouts) -> str:
    """One of its full spellings in PTX."""
    if found.row is None:
        family, *modifiers = found.name.split(".")
        ending = ["trans", "b16"] if family == "movmatrix" else [*modifiers, "shared", "b16"]
        return ".".join([family, "sync.aligned.m8n8", *ending])
    types = {each.operand: each.element_type for each in (*found.fragments, *found.shared)}
    row, (a, b, d), c = found.row, (types[name] for name in "abd"), types.get("c", "")
    shape, sparse = next(word for word in found.name.split(".") if word[1].isdigit()), ["sp"] * found.is_sparse
    if found.is_warpgroup:
        return ".".join(["wgmma.mma_async", *sparse, "sync.aligned", shape, d, a, b, *["and.popc"] * (a == "b1")])
    orders = row.orders or ("row", "col")
    operation = ["xor", "popc"] if a == "b1" else []
    if row.family != "wmma":
        return ".".join(["mma", *sparse, "sync.aligned", shape, *orders, d, a, b, c, *operation])
    named = [d, c] if a == "f16" else [d, a, b, c]
    return ".".join(["wmma.mma", *operation, "sync.aligned", *orders, shape, *named])


def _family(found: InstructionLayouts) -> tuple[str, bool]:
    return found.name.partition(".")[0], found.is_sparse


def _typed() -> InstructionLayouts | None:
    """A mnemonic such as `wmma.load.b` gives only its own operand."""
    try:
        return find_layouts(address.read("instruction"))
    except InputError:
        return None


def _offer_matches(text: str) -> None:
    words = set(text.lower().strip(" .;").split("."))
    entries = (entry for entry in list_layouts() if entry.is_sparse == ("sp" in words))
    matches = [entry.name for entry in entries if words <= {*mnemonic(entry).split("."), *entry.name.split(".")}]
    if not matches:
        return notice("error", f"No instruction that is modelled is called {text!r}. Choose one from the list.")
    notice("which one?", f"These fit {text!r}.")
    with address.row():
        for name in matches:
            st.button(name, on_click=address.go, kwargs={"instruction": name})


def choose_instruction(suited: Sequence[InstructionLayouts], default: str) -> InstructionLayouts | None:
    """None if what was typed names no single instruction.

    One that is of another kind than those `suited` stays in the address, for the parts of the page that can show it.
    """
    text, typed = address.read("instruction").strip(), _typed()
    labels = {entry.name: f"{entry.name}  ·  {mnemonic(entry)}" for entry in suited}
    families = set(map(_family, suited))
    if text and typed is None:
        address.search("Instruction", "instruction", labels, None, ["pick"])
        return _offer_matches(text)
    if typed is not None and _family(typed) in families:
        shown, remark = typed, ""
        labels.setdefault(typed.name, typed.name)
    else:
        shown = find_layouts(default)
        remark = f"This part does not apply to {typed.name}, so it shows {default}." if typed else ""
    address.search("Instruction", "instruction", labels, shown.name, ["pick"])
    if remark:
        st.text(remark)
    return shown
