"""The course. Each lesson draws something to try, and returns a question whose answer the library has computed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from hashlib import shake_128

import numpy as np
import streamlit as st

from ....backends.cases.claims.rings import MLKEM
from ....backends.devices.backend import Emulator
from ....kernels import BUILTIN_CASES, run_batch
from ....kernels.recipes import compiled
from ....model.layouts.lookup import Fragment, Place, find_layouts
from ....schemes import MlKem
from ....verify.verdict import StageProgress
from ..drawing.layouts.fragment_grids import matrix_grid, place_cell, register_grid
from ..drawing.value_grids import number_grid
from ..panels.shuffle_board import Ends, chosen_order, show_shuffle
from ..widgets import address
from ..widgets.components import Cell, Grid, board, category, pinned_board
from ..widgets.notices import notice
from ..widgets.waiting import result_of
from .questions import Question
from .repair import repair

INSTRUCTION = "wmma.m16n16k16.s8"
_SIZE, _Q = 16, MLKEM.modulus


def _fragment(operand: str) -> Fragment:
    return find_layouts(INSTRUCTION).fragment(operand)


def _lanes() -> Question:
    st.write(
        "A GPU runs 32 threads together as a **warp**, and each thread is a **lane**. A Tensor Core multiplies "
        "16 by 16 matrices, which no lane holds alone. Each has eight elements in its own registers: its **fragment**."
    )
    a = _fragment("a")
    grids = [matrix_grid(a, "The matrix A", "each cell gives its lane"), register_grid(a, 15)]
    pinned_board("lanes-board", grids, hint="Try it: point at an element, and see its lane's other seven light up.")
    (place,) = a.find((9, 6))
    why = f"It is in that lane's register {place.register}, beside three neighbours from its row."
    return Question("Which lane holds row 9, column 6?", str(place.lane), why, "Count rows and columns from 0.")


def _accumulator() -> Question | None:
    st.write(
        "The result D of a product is spread over the lanes too, but in another pattern. So it cannot simply be the A "
        "of the next product. The usual cure is a trip through shared memory, which is slow."
    )
    lane, a, d = address.slider("Try it: choose a lane", "lane", range(32)), _fragment("a"), _fragment("d")
    if not address.is_followed("lane"):
        return None

    def grid(fragment: Fragment, title: str) -> Grid:
        def cell(place: Place) -> Cell:
            plain = place_cell(fragment, place)
            return plain._replace(fill=category(0)) if place.lane == lane else plain._replace(fill=None, mark="faint")

        return matrix_grid(fragment, title, "", cell)

    board(
        "accumulator-board",
        [grid(d, "The result D"), grid(a, "The operand A")],
        hint="A lane has the same rows in both.",
    )
    in_d, in_a = ([place.column for place in f.find(lane=0) if place.row == 0] for f in (d, a))
    options = [", ".join(map(str, columns)) for columns in (in_a, in_d, range(0, _SIZE, 4))]
    why = f"As an operand it would need columns {options[0]}. The row is right, and only the columns differ."
    return Question(
        "Which columns of row 0 does lane 0 hold in D?",
        options[1],
        why,
        "Choose lane 0, and look at the left.",
        options,
    )


def _shuffle() -> Question | None:
    st.write(
        "No data needs to move. If every lane only renames its registers in the right way, the result R reads as an "
        "operand with its columns in another order: R\u00a0P. The next factor's rows are put in that order too, and P "
        "cancels. **Try it:** swap r2 with r4, and then r3 with r5."
    )
    ends = Ends(INSTRUCTION, INSTRUCTION)
    if (slots := chosen_order(ends.link)) is None:
        return None
    result = show_shuffle("course-shuffle", ends, slots)
    if result is None or result.shuffle is None:
        return None
    column = result.shuffle.columns[2]
    why = "So that row of the next factor must go in place 2 as well."
    return Question(
        "Which column of R is now column 2 of the operand?", str(column), why, "Point at column 2 of A or of P."
    )


def chained_sum(_: StageProgress, bound: int) -> int:
    """An element of (A B) I by the built-in kernel, where A and B are full of this value."""
    case, full = BUILTIN_CASES["chain"].case(), np.full((1, _SIZE, _SIZE), bound)
    inputs = {"a": full, "b": full, "c": np.eye(_SIZE, dtype=int)[None]}
    return int(Emulator().run(case, inputs, compiled(BUILTIN_CASES["chain"], Emulator()))["d"][0, 0, 0])


def _bit_row(title: str, value: int, bits: int, colour: Callable[[int], int], note: str) -> Grid:
    places = range(bits - 1, -1, -1)
    return Grid(
        title, [[Cell(str((value >> bit) & 1), category(colour(bit))) for bit in places]], [""], places, note, 30, 34
    )


def _limbs() -> Question | None:
    st.write(
        "An integer Tensor Core takes signed bytes, from -128 to 127. A larger number is cut into **limbs**, which are "
        "multiplied apart. A sum that is packed into a byte uncut loses its top bits, and no error is raised."
    )
    left, right = st.columns(2, gap="large")
    with left:
        x = address.slider("Try it: cut a number", "x", range(-8192, 8192), 3328)
        if not address.is_followed("x"):
            return None
        note = f"= 64 · {x >> 6} + {x & 63}"
        board(
            "limb-board",
            [_bit_row(str(x), x, 14, lambda bit: 1 if bit < 6 else 0, note)],
            hint="The high limb has the sign.",
        )
    with right:
        bound = address.slider("Try it: fill A and B with this value, and pack A B", "bound", range(1, 9))
        if not address.is_followed("bound"):
            return None
        exact = _SIZE * bound**2
        board(
            "sum-board",
            [_bit_row(str(exact), exact, 12, lambda bit: 1 if bit >= 8 else 0, f"= 16 · {bound} · {bound}")],
            hint="Bits 0 to 7 are kept, and bit 7 is read as the sign.",
        )
        if (packed := result_of("Running", chained_sum, bound)) is not None:
            word = "the kernel keeps it" if packed == exact else "the kernel overflows"
            notice(word, f"Its next product reads {packed}.")
    most = max(r for r in range(128) if _SIZE * r * r <= np.iinfo(np.int8).max)
    why = "Just past it, random inputs almost never overflow, so tests pass. That is what proofs are for."
    return Question(
        "A and B lie in [-r, r]. What is the largest r for which A B always fits?",
        str(most),
        why,
        "Move the right slider.",
    )


@cache
def _twiddles() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """P1, P2 and P3, from the roots that define the transform."""

    def matrix(entry: Callable[[int, int], int]) -> np.ndarray:
        return np.array([[entry(i, j) for j in range(_SIZE)] for i in range(_SIZE)])

    roots = MLKEM.roots
    p3 = matrix(lambda j, i: pow(roots[i // 2] * pow(roots[0], -1, _Q), j // 2, _Q) if i % 2 == j % 2 else 0)
    return matrix(lambda i, j: pow(roots[8 * i], 8 * j, _Q)), matrix(lambda i, j: pow(roots[8 * i], j // 2, _Q)), p3


def kernel_transform(_: StageProgress, degree: int) -> tuple[list[int], int]:
    """Of x^degree, and the kernel's number of Tensor Core instructions."""
    recipe = BUILTIN_CASES["mlkem-ntt"]
    count = sum("mma" in each.mnemonic for each in compiled(recipe, Emulator()).kernel.instructions)
    return run_batch(recipe, Emulator(), np.eye(256, dtype=int)[degree]).tolist(), count


def _transform() -> Question | None:
    st.write(
        "Lattice cryptography multiplies polynomials of 256 coefficients by way of a transform, the **NTT**. Write the "
        "coefficients as a matrix F. The NTT is then a product that mixes each column, a constant on each element, and "
        "a product that mixes each row, all modulo 3329. The shuffle joins the two products."
    )
    degree = address.slider("Try it: transform x to the power", "degree", range(256), 37)
    if not address.is_followed("degree"):
        return None
    (p1, p2, p3), f = _twiddles(), np.eye(256, dtype=int)[degree].reshape(_SIZE, _SIZE)
    result = (middle := p1 @ f * p2 % _Q) @ p3 % _Q
    grids = [number_grid(*each) for each in (("F", f), ("(P1 F) ∘ P2", middle), ("times P3", result))]
    board("ntt-board", grids, hint="One coefficient spreads down its column, and then along the rows.")
    if (found := result_of("Running", kernel_transform, degree)) is None:
        return None
    if found[0] == result.ravel().tolist():
        notice("the kernel agrees", "Compiled and run, it gives the same 256 values.")
    else:
        notice("the kernel differs", "Compiled and run, it gives other values.")
    text = "Each factor of both products has two limbs. How many Tensor Core instructions does one NTT take?"
    return Question(
        text,
        str(found[1]),
        "That is the count in the compiled kernel.",
        "Each limb meets each limb of the other factor.",
    )


def exchange(_: StageProgress, seed: int, is_altered: bool) -> list[bytes]:
    """The public key, the ciphertext as it arrives, and each side's secret."""
    kem, coins = MlKem("ML-KEM-512"), shake_128(str(seed).encode()).digest(96)
    ((ek, dk),) = kem.keygen(seeds=[coins[:64]])
    ((secret, ciphertext),) = kem.encaps([ek], seeds=[coins[64:]])
    if is_altered:
        ciphertext = bytes([ciphertext[0] ^ 1]) + ciphertext[1:]
    return [ek, ciphertext, secret, *kem.decaps([dk], [ciphertext])]


def _exchange() -> Question | None:
    st.write(
        "Those kernels are enough for **ML-KEM**, the post-quantum key exchange. Alice publishes a key. Bob uses it to "
        "make a secret and a ciphertext, and Alice gets the secret from the ciphertext. Every product here runs on the "
        "emulated Tensor Core."
    )
    with address.row():
        seed = address.integer("Try it: another seed", "seed", 0)
        is_altered = address.toggle("Flip one bit on the way", "flip")
    if not address.is_followed("seed", "flip"):
        return None
    if (strings := result_of("Exchanging", exchange, seed, is_altered)) is None:
        return None
    titles = ("Alice's public key", "The ciphertext", "Bob's secret", "Alice's secret")
    lines = []
    for number, (title, string) in enumerate(zip(titles, strings)):
        wrong = [
            (number == 1 and is_altered and not at) or (number == 3 and byte != strings[2][at])
            for at, byte in enumerate(string[:32])
        ]
        cells = [
            Cell(f"{byte:02x}", byte / 400, mark="wrong" if is_wrong else "") for byte, is_wrong in zip(string, wrong)
        ]
        note = f"{len(string)} bytes, of which the first 32" if len(string) > 32 else f"{len(string)} bytes"
        lines.append([Grid(title, [cells], [""], [], note, 28, 34)])
    board(
        "exchange-board",
        *lines,
        hint="The two secrets are the same." if strings[2] == strings[3] else "The two secrets differ.",
    )
    options = ["The same secret", "A secret with one wrong bit", "An unrelated secret"]
    if (altered := result_of("Altering", exchange, seed, True)) is None:
        return None
    differing = (int.from_bytes(altered[2]) ^ int.from_bytes(altered[3])).bit_count()
    why = f"{differing} of its 256 bits differ. Alice encrypts again and sees the change, but gives no sign of it."
    return Question(
        "One bit of the ciphertext is flipped. What does Alice get?",
        options[min(differing, 2)],
        why,
        "Flip it and see.",
        options,
    )


LESSONS: dict[str, Callable[[], Question | None]] = {
    "A matrix in a warp": _lanes,
    "Results are not operands": _accumulator,
    "The shuffle": _shuffle,
    "Limbs and overflow": _limbs,
    "An NTT": _transform,
    "A key exchange": _exchange,
    "Repair a kernel": repair,
}
"""A lesson returns None until its question can be answered. The last has none, and marks the repair itself."""
