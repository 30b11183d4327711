"""The kernel around every copy, and trials of a cluster's registers and addresses. A block is one warp."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.random import Generator

from .....backends.cases.declarations import Output
from .....model.architectures import WARP_SIZE
from .....model.arrays import Word
from ..trial import Trial, TrialKind, generator_for
from . import tiles

_MAX_BLOCKS = 8
_MEET = ("barrier.cluster.arrive", "barrier.cluster.wait")
_POLLS = 1 << 20
"""A device that counts other bytes than the emulator does must fail the trial, not hang."""
_SPECIAL = [
    f"%{name}.{axis}" for name in ("clusterid", "nclusterid", "cluster_ctaid", "cluster_nctaid") for axis in "xyz"
]
_SPECIAL += ["%cluster_ctarank", "%cluster_nctarank"]


def cluster_shape(rng: Generator, least_blocks: int) -> tuple[int, ...]:
    while True:
        shape = tuple(rng.integers(1, 5, rng.integers(1, 4)).tolist())
        if least_blocks <= prod(shape) <= _MAX_BLOCKS:
            return shape


@dataclass(frozen=True)
class Route:
    """Which block of a cluster copies, and to which."""

    cluster: tuple[int, ...] = (1,)
    sender: int = 0
    receivers: int = 1
    """A bit for each rank."""

    @classmethod
    def multicast(cls, rng: Generator) -> Route:
        blocks = prod(cluster := cluster_shape(rng, 2))
        return cls(cluster, int(rng.integers(blocks)), int(rng.integers(1, 1 << blocks)))

    @classmethod
    def to_another(cls, rng: Generator) -> Route:
        sender, receiver = rng.permutation(prod(cluster := cluster_shape(rng, 2)))[:2].tolist()
        return cls(cluster, sender, 1 << receiver)

    @property
    def blocks(self) -> int:
        return prod(self.cluster)

    @property
    def receiver(self) -> int:
        return self.receivers.bit_length() - 1


def _receive(route: Route, size: int) -> list[str]:
    """Leaves in `done` whether the block's mbarrier has counted its bytes."""
    return [
        f"shr.u32 %word, {route.receivers}, %row",
        "and.b32 %word, %word, 1",
        f"mul.lo.u32 %word, %word, {size}",
        "@%leads mbarrier.arrive.expect_tx.shared::cta.b64 _, [%mbarrier], %word",
        *_MEET,
        "mov.u32 %word, 0",
        "poll:",
        "mbarrier.test_wait.parity.acquire.cluster.shared::cta.b64 %is_done, [%mbarrier], 0",
        "add.u32 %word, %word, 1",
        f"setp.lt.and.u32 %more, %word, {_POLLS}, !%is_done",
        "@%more bra poll",
        "selp.u32 %word, 1, 0, %is_done",
        "mad.wide.u32 %place, %row, 4, %done_pointer",
        "@%leads st.global.u32 [%place], %word",
    ]


def copy_trial(name: str, about: str, route: Route, memory: Word, statements: Sequence[str], arriving: int) -> Trial:
    """The sender's warp runs `statements`, in which its first lane has %leads. `memory` is each block's tile at first.

    If any bytes are `arriving` at the receivers' %mbarrier, the output `d` is each tile in the end. If none are, the
    statements are a store, whose buffer the caller adds.
    """
    size = memory.shape[1]
    body = [*tiles.REGISTERS, ".reg .b32 %row, %lane, %word, %mbarrier", ".reg .pred %leads, %idles, %is_done"]
    body += ["mov.u32 %row, %cluster_ctarank", "mov.u32 %lane, %tid.x", "setp.eq.u32 %leads, %lane, 0"]
    body += [f"add.u32 %mbarrier, %tile, {size}", "@%leads mbarrier.init.shared::cta.b64 [%mbarrier], 1"]
    body += [*tiles.move_tile("x", size, WARP_SIZE, inwards=True), "fence.proxy.async", *_MEET]
    body += [f"setp.ne.u32 %idles, %row, {route.sender}", "@%idles bra sent", *statements, "sent:"]
    if arriving:
        body += [*_receive(route, arriving), *tiles.move_tile("d", size, WARP_SIZE, inwards=False), *_MEET]
    else:
        body += ["cp.async.bulk.commit_group", "cp.async.bulk.wait_group 0"]
    return Trial(
        name,
        TrialKind.COPY,
        1,
        {"what": about},
        body,
        {"x": memory},
        (Output("d", "uint8", memory.shape), Output("done", "uint32", (route.blocks,))) if arriving else (),
        route.cluster,
        functions=tiles.DECLARATION,
        shared_bytes=size + 8,
        cluster=route.cluster if route.blocks > 1 else None,
        variant="a",
    )


def cluster_trial(seed: int, number: int) -> Trial:
    """Each thread notes its special registers, then loads from, stores to and adds to blocks of random ranks."""
    rng = generator_for(seed, name := f"cluster.{number}")
    cluster = cluster_shape(rng, 1) if number else (2, 2, 2)
    grid, blocks = tuple(size * int(rng.integers(1, 3)) for size in cluster), prod(cluster)
    body = [".shared .align 4 .b32 cells[96]", ".reg .b32 %thread, %lane, %own, %other, %rank, %word, %size"]
    body += [".reg .b64 %row, %pointer", ".reg .pred %is_explicit", "mov.u32 %thread, %ctaid.z"]
    for size, index in (("%nctaid.y", "%ctaid.y"), ("%nctaid.x", "%ctaid.x"), ("%ntid.x", "%tid.x")):
        body += [f"mov.u32 %size, {size}", f"mov.u32 %lane, {index}", "mad.lo.u32 %thread, %thread, %size, %lane"]
    body += ["mov.u32 %own, cells", "mad.lo.u32 %own, %lane, 12, %own"]
    body += [*(f"st.shared.u32 [%own+{offset}], %thread" for offset in (0, 4, 8)), *_MEET]

    def choose_rank(by_lane: int) -> list[str]:
        """For each lane, no two blocks choose the same."""
        shift = [f"mad.lo.u32 %rank, %lane, {by_lane}, %rank", f"add.u32 %rank, %rank, {rng.integers(blocks)}"]
        return ["mov.u32 %rank, %cluster_ctarank", *shift, f"rem.u32 %rank, %rank, {blocks}"]

    shared = "mapa.shared::cluster.u32 %other, %own, %rank"
    generic = ["cvt.u64.u32 %pointer, %own", "cvta.shared.u64 %pointer, %pointer", "mapa.u64 %pointer, %pointer, %rank"]
    notes = [[f"mov.u32 %word, {register}"] for register in _SPECIAL]
    notes += [
        ["mov.pred %is_explicit, %is_explicit_cluster", "selp.u32 %word, 1, 0, %is_explicit"],
        ["getctarank.shared::cluster.u32 %word, %own"],
        [*choose_rank(1), shared, "getctarank.shared::cluster.u32 %word, %other"],
        ["ld.shared::cluster.u32 %word, [%other]"],
        [*choose_rank(3), *generic, "getctarank.u64 %word, %pointer"],
        ["ld.u32 %word, [%pointer]", "st.u32 [%pointer+4], %thread"],
        [*choose_rank(0), shared, "atom.relaxed.cluster.shared::cluster.add.u32 %word, [%other+8], %thread"],
        [*_MEET, "ld.shared.u32 %word, [%own+4]"],
        ["ld.shared.u32 %word, [%own+8]"],
    ]
    body += [f"mad.wide.u32 %row, %thread, {4 * len(notes)}, %d_pointer"]
    for index, lines in enumerate(notes):
        body += [*lines, f"st.global.u32 [%row+{4 * index}], %word"]
    outputs = (Output("d", np.dtype(np.uint32), (prod(grid), WARP_SIZE, len(notes))),)
    about = f"registers and addresses in clusters of {list(cluster)}"
    return Trial(name, TrialKind.CLUSTER, 1, {"what": about}, body, {}, outputs, grid, cluster=cluster)
