"""Mutants that break a rule of Hopper's: in pipelines of any depth, and in the pairs that test each rule."""

from math import prod

from tests.model.execution.hopper.kernels import MEET, arrive, expect, hopper_case, init, load, only, wait
from tests.model.execution.hopper.rules import RULES

from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RULE)
_TILE_BYTES, _CONSUMER_WARPS = 512, 3
_OF_ANY_PIPELINE = [
    "released before the read",
    "no wait for the release",
    "a warp is not counted",
    "no wait for the tile",
    "wait for the phase before",
    "bytes missing",
    "bytes to spare",
    "one lane releases for all",
]
_OF_A_CLUSTER = ["released to its own block", "exit without a barrier", "start without a barrier"]


def pipeline(tiles, stages, cluster, elects, bug=None, at=0, grid=None):
    """The last warp's first lane fills a ring, and the other warps read it. `bug` is planted in the tile `at`.

    Each block multicasts its share of a tile. All tiles hold the same bytes, so a stale one gives the claimed values.
    With `elects`, one lane releases a stage for its warp.
    """
    blocks, share = prod(cluster), _TILE_BYTES // prod(cluster)
    ranks = ["rank"] if bug == "released to its own block" else range(blocks)
    count = (_CONSUMER_WARPS - (bug == "a warp is not counted")) * (1 if elects else 32) * len(ranks)
    start = "".join(init(1, f"bar + {16 * s}") + init(count, f"bar2 + {16 * s}") for s in range(stages))
    start += "bar.sync 0; " if bug == "start without a barrier" else MEET
    start += f"mov.b16 h, {(1 << blocks) - 1}; mad.lo.u32 r2, rank, {share}, s; mad.wide.u32 w1, rank, {share}, a; "
    start += "mad.wide.u32 w0, tid, 4, a; ld.global.u32 r3, [w0]; and.b32 r4, tid, 31; setp.eq.u32 second, r4, 0; "
    producer = consumer = ""
    for tile in range(tiles):
        (turn, stage), here = divmod(tile, stages), bug if tile == at else None
        full, empty, offset = f"bar + {16 * stage}", f"bar2 + {16 * stage}", _TILE_BYTES * stage
        producer += "" if here == "no wait for the release" else wait(1 - turn % 2, empty)
        producer += expect(_TILE_BYTES + {"bytes missing": 16, "bytes to spare": -16}.get(here, 0), full)
        producer += load(f"r2 + {offset}", "w1", share, full, mask="h" if blocks > 1 else None)
        read = f"ld.shared.u32 r0, [my_s + {offset}]; sub.u32 r0, r0, r3; add.u32 v, v, r0; "
        release = "".join(
            f"add.u32 r1, bar2, {16 * stage}; mapa.shared::cluster.u32 r1, r1, {rank}; "
            + arrive("r1", ".shared::cluster")
            for rank in ranks
        )
        if elects:
            release = ("" if here == "one lane releases for all" else "bar.warp.sync -1; ") + only("second", release)
        consumer += (
            "" if here == "no wait for the tile" else wait((turn + (here == "wait for the phase before")) % 2, full)
        )
        consumer += release + read if here == "released before the read" else read + release
    roles = f"setp.eq.u32 p, tid, {32 * _CONSUMER_WARPS}; " + only("p", producer)
    roles += f"setp.lt.u32 p, warp, {_CONSUMER_WARPS}; " + only("p", consumer)
    return hopper_case(start + roles + ("" if bug == "exit without a barrier" else MEET), cluster, grid)


@FAMILIES.add("hopper-pipeline", 66, _OF_ANY_PIPELINE + _OF_A_CLUSTER)
def broken_pipeline(rng, bug):
    """9.7.13.15 and 9.7.9.25. The stage of the planted tile is filled again later, or was before."""
    cluster = rng.choice([(2,), (1, 2), (2, 2)] if bug in _OF_A_CLUSTER else [(1,), (1,), (2,), (1, 2), (2, 2)])
    stages, elects = rng.randint(1, 3), bug == "one lane releases for all" or rng.random() < 0.5
    tiles = stages + rng.randint(1, 3)
    at = rng.randrange(tiles - stages) + (stages if bug == "no wait for the release" else 0)
    return Mutant(pipeline(tiles, stages, cluster, elects, bug, at), pipeline(tiles, stages, cluster, elects))


@FAMILIES.add("hopper-rule", len(RULES), RULES)
def broken_rule(rng, name):
    places = {"tile_offset": 1024 * rng.randrange(4), "bar_offset": 8 * rng.randrange(8)}
    return Mutant(*(RULES[name].case(is_right, **places) for is_right in (False, True)))
