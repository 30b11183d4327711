"""Small Hopper kernels as PTX, from pieces that `frame.ptx` surrounds. Each claims to copy a to d."""

from math import prod
from pathlib import Path
from string import Template
from typing import NamedTuple

from tests.case_text import CaseText, buffer, output
from warpproof.model import FaultKind

FRAME = Template(Path(__file__).with_name("frame.ptx").read_text())
RACE, UNDEFINED, DEADLOCK = FaultKind.RACE, FaultKind.UNDEFINED, FaultKind.DEADLOCK
MISALIGNED, OUT_OF_BOUNDS = FaultKind.MISALIGNED, FaultKind.OUT_OF_BOUNDS
MARKED = None
UNPROVED = "a run lets it pass"


def hopper_case(body, cluster=(1,), grid=None, alignment=1024, tile_offset=0, bar_offset=0, swizzle=0):
    """Blocks have 128 threads. The grid is one cluster, unless it is given."""
    grid = grid or cluster
    blocks, places = prod(grid), {"tile_offset": tile_offset, "bar_offset": bar_offset}
    arguments = {
        "a": buffer("int32", 4 * blocks, 32, range=(0, 100)),
        "d": output("int32", 4 * blocks, 32, expect="a"),
        "t": buffer("int32", 512 * blocks, data=0),
        "map": {"tensor_map": "a", "box": (4, 32), "swizzle": swizzle},
    }
    settings = {"arch": "sm_90a", "grid": grid, "block": 128} | ({"cluster": cluster} if prod(cluster) > 1 else {})
    code = FRAME.substitute(body=body.replace("; ", ";\n  "), alignment=alignment, **places)
    return CaseText("kernel.ptx", code, arguments, settings)


class Rule(NamedTuple):
    """The first of `fillings` takes the place of `$` in the wrong kernel, and the second in the right one."""

    kind: FaultKind | str | None
    body: str
    fillings: tuple[str, str]
    message: str
    switch: tuple[object, str, object]
    """An attribute, and what to set it to so that the rule is not checked."""
    settings: tuple[dict, dict] = ({}, {})
    """For `hopper_case`, of the wrong kernel and of the right one."""

    def case(self, is_right, **settings):
        return hopper_case(self.body.replace("$", self.fillings[is_right]), **self.settings[is_right] | settings)


def off(owner, name):
    return owner, name, lambda *_: None


def only(predicate, code):
    return f"{{ @!{predicate} bra SKIP; {code} SKIP: }} "


def init(count, bar="bar"):
    return f"@first mbarrier.init.shared.b64 [{bar}], {count}; "


def arrive(bar="bar", qualifiers=".shared"):
    return f"mbarrier.arrive{qualifiers}.b64 _, [{bar}]; "


def expect(size=512, bar="bar"):
    return f"mbarrier.arrive.expect_tx.shared.b64 _, [{bar}], {size}; "


def wait(parity=0, bar="bar", qualifiers=".shared"):
    return f"{{ AGAIN: mbarrier.try_wait.parity{qualifiers}.b64 done, [{bar}], {parity}; @!done bra AGAIN; }} "


def load(target="s", source="our_a", size=512, bar="bar", space="global", mask=None):
    qualifier, operand = (".multicast::cluster", f", {mask}") if mask else ("", "")
    return (
        f"cp.async.bulk.shared::cluster.{space}{SIGNALS}{qualifier} [{target}], [{source}], {size}, [{bar}]{operand}; "
    )


def store(target="our_t", source="s", size=512):
    return f"cp.async.bulk.global.shared::cta.bulk_group [{target}], [{source}], {size}; "


def load_box(target="s", tensor="map", corner="0, row", bar="bar"):
    rank = corner.count(",") + 1
    return (
        f"cp.async.bulk.tensor.{rank}d.shared::cluster.global{SIGNALS} [{target}], [{tensor}, {{{corner}}}], [{bar}]; "
    )


def describe(start="s", leading=128, mask=0x3FFFF):
    """Into `matrix`, without a swizzle."""
    fields = (leading >> 4 << 16) | (256 >> 4 << 32)
    return f"and.b32 r7, {start}, {mask}; shr.u32 r7, r7, 4; cvt.u64.u32 matrix, r7; or.b64 matrix, matrix, {fields}; "


def product(width=8):
    """Adds the product of f0 to f3 and of `matrix` to c0 and those after it."""
    sums = ", ".join(f"c{number}" for number in range(width // 2))
    return f"wgmma.mma_async.sync.aligned.m64n{width}k32.s32.s8.s8 {{{sums}}}, {{f0, f1, f2, f3}}, matrix, 1; "


SIGNALS = ".mbarrier::complete_tx::bytes"
SYNC, MEET = "bar.sync 0; ", "barrier.cluster.arrive; barrier.cluster.wait; "
PROXY = "fence.proxy.async; "
PUT, GET = "st.shared.u32 [my_s], v; ", "ld.shared.u32 v, [my_s]; "
COMMIT_BULK, WAIT_BULK = "cp.async.bulk.commit_group; ", "cp.async.bulk.wait_group 0; "
ZEROS = "st.shared.u32 [my_s], 0; "
OPERANDS = "".join(f"add.u32 c{n}, v, {n}; " for n in range(8)) + "".join(f"add.u32 f{n}, v, {n}; " for n in range(4))
FENCE, COMMIT = "wgmma.fence.sync.aligned; ", "wgmma.commit_group.sync.aligned; "
FINISH = "wgmma.wait_group.sync.aligned 0; "
RESULT = "add.u32 v, c0, 0; "
"""It is the v that c0 began with, since B has only zeros."""
