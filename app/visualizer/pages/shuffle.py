"""The shuffle lab."""

from __future__ import annotations

import streamlit as st

from ....model.layouts.lookup import find_layouts, list_layouts
from ....verify.fragments import Keep, shuffle_cuda
from ....verify.fragments.cuda import describe_other, describe_result
from ....verify.fragments.links import Order, is_identity
from ...results.proofs import describe_count
from ..panels.shuffle_board import Ends, chosen_order, search, show_shuffle, spelled
from ..widgets import address
from ..widgets.components import TableEntry, table
from ..widgets.notices import notice
from ..widgets.waiting import result_of


def _choose_ends() -> Ends:
    producers = [entry.name for entry in list_layouts() if not entry.name.startswith("stmatrix")]
    producer = address.select("R is the result of", "from", producers, resets=["order", "to"])
    is_warpgroup = find_layouts(producer).is_warpgroup
    consumers = [e.name for e in list_layouts() if e.row and not e.is_sparse and e.is_warpgroup == is_warpgroup]
    consumer = address.select("It goes into", "to", consumers, producer, ["order"])
    operand = address.segments("As operand", "as", {"a": "A", "b": "B"}, resets=["order"])
    return Ends(producer, consumer, operand, address.toggle("Transposed", "transposed", ["order"]))


def _order_entry(order: Order) -> TableEntry:
    return TableEntry("in order") if is_identity(order) else TableEntry(" ".join(map(str, order)), "numbers")


def _show_search(ends: Ends, slots: Order | None) -> None:
    st.subheader("All valid shuffles")
    with address.row():
        keep = address.segments("What of R must stay in order", "keep", [each.value for each in Keep])
        is_wanted = address.toggle("Find them", "find")
    if not address.is_followed("keep") or not is_wanted:
        return
    if (answer := result_of("Search", search, ends, keep)) is None:
        return
    found, shuffles = answer
    if not found:
        return notice(found.verdict, found.message)
    listed = f" The first {len(shuffles)} are listed." if len(shuffles) < found.count else ""
    notice(found.verdict, f"Valid shuffles: {describe_count(found.count)}, and no others.{listed} Click one to try it.")
    orders = [shuffle.slots for shuffle in shuffles]
    table(
        "shuffles",
        ["slots", "rows of R", "columns of R"],
        [[_order_entry(order) for order in (each.slots, each.rows, each.columns)] for each in shuffles],
        orders.index(slots) if slots is not None and slots in orders else None,
        lambda number: address.go(order=spelled(orders[number])),
        height=330,
    )


def show() -> None:
    st.title("Shuffle lab")
    st.write(
        "A product leaves its result R in one layout, and the next product wants another. Reordering each lane's own "
        "registers costs nothing. Find an order that makes R an operand."
    )
    with address.row():
        ends = _choose_ends()
        address.text("The order, as numbers", "order", spelled(tuple(range(ends.link.held.slots))))
    if not address.is_followed("from", "to", "as", "transposed"):
        return
    slots = chosen_order(ends.link)
    result = None if slots is None else show_shuffle("shuffle-board", ends, slots)
    left, right = st.columns(2, gap="medium")
    with left:
        _show_search(ends, slots)
    with right:
        st.subheader("The CUDA")
        if result is not None and result.shuffle:
            st.text(f"{describe_other(result.shuffle)} {describe_result(result.shuffle)}")
            st.code(shuffle_cuda(result.shuffle), "cpp", wrap_lines=True, height=440)
        else:
            st.caption("The code appears here, ready to copy, once the shuffle is valid.")
