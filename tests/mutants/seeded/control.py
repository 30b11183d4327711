"""Kernels in which a trigger steers a branch, a look-up or a scatter the wrong way. Their twins have the same trigger.

In each body, <<a|b>> is a in the mutant and b in its twin. One in three stands in the reference kernel.
"""

import re
from dataclasses import replace

from ..cases import buffer, entry, ptx_case
from ..families import Families, Kind, Mutant
from ..triggers import DISTANCES, trigger

FAMILIES = Families(Kind.RARE)
_CHOICE = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)
_TABLE = ".const .align 4 .u32 table[8] = {0, 1, 2, 3, 4, 5, 6, 7};\n"
_NEIGHBOUR = "xor.b32 r1, my_s, 4; ld.shared.u32 r1, [r1];"
_ONE_LANE = "and.pred p, rare, first;"
_LEAVE = "@<<p|rare>> st.global.u32 [my_y], v; @<<p|rare>> ret;"
_SECRET = "ld.global.u32 r2, [t + <<0|4>>];"
"""The first word of t is secret in a body that has this."""

_BRANCHES = {
    "arm": "@!rare bra DONE; add.s32 v, v, 1; <<|sub.s32 v, v, 1;>> DONE:",
    "nested arms": """
        and.b32 r0, v, 4; setp.eq.u32 p, r0, 0; @p bra CLEAR;
        sub.s32 v, v, 50; @!rare bra SET; add.s32 v, v, <<49|50>>; bra DONE;
        SET: add.s32 v, v, 50; bra DONE;
        CLEAR: @!rare bra DONE; or.b32 v, v, <<4|0>>;
        DONE:""",
    "early return": "@!rare bra ON; <<|st.global.u32 [my_y], v;>> ret; ON:",
    "one more round": """
        and.b32 r0, v, 3; sub.s32 v, v, r0; selp.u32 r1, <<1|0>>, 0, rare; add.u32 r0, r0, r1;
        HEAD: setp.eq.u32 p, r0, 0; @p bra DONE; add.s32 v, v, 1; sub.u32 r0, r0, 1; bra HEAD;
        DONE:""",
    "break": """
        mov.u32 r0, 4; sub.s32 v, v, 4;
        HEAD: add.s32 v, v, 1; sub.u32 r0, r0, 1; @rare bra OUT; setp.ne.u32 p, r0, 0; @p bra HEAD;
        OUT: <<|add.s32 v, v, r0;>>""",
    "table of branches": """
        and.b32 r0, v, 1; selp.u32 r0, <<2|1>>, r0, rare;
        TARGETS: .branchtargets EVEN, ODD;
        brx.idx r0, TARGETS;
        EVEN: add.s32 v, v, 0;
        ODD:""",
    "trap in the last round": """
        selp.u32 r0, <<3|2>>, 1, rare; mov.u32 r1, 0;
        HEAD: add.u32 r1, r1, 1; setp.eq.u32 p, r1, 3; @p trap; setp.lt.u32 p, r1, r0; @p bra HEAD;""",
    "register unwritten on one arm": """
        @rare bra SKIP; mov.u32 r0, 0; bra DONE;
        SKIP: <<|mov.u32 r0, 0;>>
        DONE: add.s32 v, v, r0;""",
    "memory unwritten on one arm": """
        @!rare st.shared.u32 [my_s], v; @rare st.shared.<<u16|u32>> [my_s], v; ld.shared.u32 v, [my_s];""",
    "unwritten bits steer": """
        @rare bra SKIP; mov.u32 r0, 1;
        SKIP: setp.eq.u32 p, r0, 1; <<|or.pred p, p, rare;>> @p bra DONE; add.s32 v, v, 0;
        DONE:""",
    # Two unwritten words are one term, so as a guard p is never set. That says nothing of the select.
    "two unwritten words differ": """
        <<|mov.u32 r4, 1; mov.u32 r5, 1;>> setp.lt.u32 p, r4, 5; setp.lt.u32 q, r5, 5; xor.pred p, p, q;
        setp.lt.s32 q, v, 0; and.pred q, q, p; @q bra NEXT;
        NEXT: selp.b32 r0, 777, v, p;
        st.shared.u32 [my_s], v; @rare st.shared.u32 [my_s], r0; ld.shared.u32 v, [my_s];""",
    "secret steers": f"{_SECRET} @!rare bra DONE; setp.eq.u32 p, r2, 0; @p bra DONE; add.s32 v, v, 0; DONE:",
}

_MEETINGS = {
    "no barrier in the arm": f"@!rare bra DONE; st.shared.u32 [my_s], v; <<|bar.sync 0;>> {_NEIGHBOUR} DONE:",
    "no barrier after the arm": f"@rare st.shared.u32 [my_s], v; <<|bar.sync 0;>> {_NEIGHBOUR}",
    "barrier on the other arm": f"""
        @rare st.shared.u32 [my_s], v; @<<!rare|rare>> bar.sync 0; @!rare bra DONE; {_NEIGHBOUR} DONE:""",
    "barrier of other lanes": f"""
        @!rare bra DONE; st.shared.u32 [my_s], v; add.u32 r0, tid, 1; bar.warp.sync <<r0|3>>; {_NEIGHBOUR} DONE:""",
    "lane misses a barrier": f"{_ONE_LANE} @<<p|rare>> bra SKIP; bar.sync 0; SKIP: bar.sync 0;",
    "warp misses a barrier": "setp.eq.and.u32 p, warp, 0, rare; @<<p|rare>> bra SKIP; bar.sync 1; SKIP: bar.sync 0;",
    "writer leaves": f"""
        st.shared.u32 [my_s], v; <<|bar.sync 0;>> {_ONE_LANE} @p st.global.u32 [my_y], v; @p ret;
        bar.sync 0; {_NEIGHBOUR}""",
    "lane misses a shuffle": f"""
        {_ONE_LANE} @<<p|rare>> bra SKIP; shfl.sync.idx.b32 v, v, tid, 31, 3; SKIP: bar.sync 0;""",
    "shuffle from a lane that left": f"""
        {_ONE_LANE} {_LEAVE} mov.u32 r0, 0; shfl.sync.idx.b32 r0, r0, 0, 31, 3; add.s32 v, v, r0;""",
    "vote without a lane": f"""
        {_ONE_LANE} {_LEAVE} vote.sync.ballot.b32 r0, first, 3; add.s32 v, v, r0; sub.s32 v, v, 1;""",
    "count without a thread": f"""
        {_ONE_LANE} {_LEAVE} bar.red.popc.u32 r0, 0, first; add.s32 v, v, r0; sub.s32 v, v, 1;""",
    "lane misses a product": f"""
        {_ONE_LANE} mov.u32 r2, 0; @<<p|rare>> bra SKIP;
        mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {{v, r1}}, {{r2}}, {{r2}}, {{v, v}};
        SKIP:""",
    "promise of a uniform branch": f"{_ONE_LANE} @<<p|rare>> bra.uni DONE; add.s32 v, v, 0; DONE:",
    "lockstep parted": f"""
        @!rare bra DONE; @first bra READ; st.shared.u32 [my_s], v; bra DONE;
        READ: <<{_NEIGHBOUR}|>>
        DONE: <<|{_NEIGHBOUR}>>""",
}


def _looked_up(space, base, index):
    """Takes the low three bits of v through a table of the numbers 0 to 7. `index` may change their offset in r0."""
    return f"""
        and.b32 r0, v, 7; sub.s32 v, v, r0; shl.b32 r0, r0, 2; {index}
        mov.u64 a0, {base}; cvt.s64.s32 a1, r0; add.u64 a0, a0, a1; ld.{space}.u32 r0, [a0]; add.s32 v, v, r0;"""


_SHARED_TABLE = "".join(f"@first st.shared.u32 [s + {4 * i}], {i}; " for i in range(8)) + "bar.sync 0;"
_LOCAL_TABLE = ".local .align 4 .u32 own[8];" + "".join(f" st.local.u32 [own + {4 * i}], {i};" for i in range(8))
_LOOK_UPS = {
    "past the end": _looked_up("const", "table", "selp.u32 r0, <<32|r0>>, r0, rare;"),
    "before the start": _looked_up("const", "table", "selp.u32 r0, <<-4|r0>>, r0, rare;"),
    "next entry": _SHARED_TABLE + _looked_up("shared", "s", "@rare xor.b32 r0, r0, <<4|0>>;"),
    "unwritten entry": _SHARED_TABLE + _looked_up("shared", "s", "@rare add.u32 r0, r0, <<32|0>>;"),
    "local entry changed": _LOCAL_TABLE
    + " and.b32 r0, v, 7; xor.b32 r0, r0, <<0|1>>; mov.u64 a0, own; mad.wide.u32 a0, r0, 4, a0;"
    + " @rare st.local.u32 [a0], 9;"
    + _looked_up("local", "own", ""),
    "misaligned": "selp.u32 r0, <<2|4>>, 0, rare; add.u32 r0, r0, my_s; ld.shared.u32 r1, [r0];",
    "four gigabytes away": "selp.u64 a0, <<0x100000000|4>>, 0, rare; add.u64 a0, a0, t; ld.global.u32 r0, [a0];",
    "null": "selp.b64 a0, <<0|my_t>>, my_x, rare; ld.u32 r0, [a0];",
    "other object": """
        st.shared.u32 [my_s], <<777|v>>; mov.u64 a0, s; mad.wide.u32 a0, tid, 4, a0; cvta.shared.u64 a0, a0;
        selp.b64 a0, a0, my_x, rare; ld.u32 v, [a0];""",
    "other lane": """
        add.s32 v, v, tid; selp.u32 r0, 1, 0, rare; xor.b32 r0, r0, tid;
        shfl.sync.idx.b32 r1, tid, r0, 31, 3; <<|shfl.sync.idx.b32 r1, r1, r0, 31, 3;>> sub.s32 v, v, r1;""",
    "entry being written": """
        st.shared.u32 [my_s], v; selp.u32 r0, <<4|64>>, 0, rare; add.u32 r0, r0, my_s; ld.shared.u32 r1, [r0];""",
    "entry being copied": """
        st.shared.u32 [my_s], v; cp.async.ca.shared.global [my_s + 64], [my_x], 4; <<|cp.async.wait_all;>>
        selp.u32 r0, 64, 0, rare; add.u32 r0, r0, my_s; ld.shared.u32 v, [r0]; cp.async.wait_all;""",
    "secret index": f"""
        {_SECRET} and.b32 r2, r2, 4; selp.u32 r0, r2, 0, rare; add.u32 r0, r0, s0; ld.shared.u32 r1, [r0];""",
}

_SWAPPED = "xor.b32 r0, tid, 1; selp.u32 r0, <<0|r0>>, tid, rare; mad.lo.u32 r0, r0, 4, s0;"
"""The address of a word for each thread. In the mutant they can all be one."""
_SCATTERS = {
    "collision": f"{_SWAPPED} st.shared.u32 [r0], tid;",
    "collision of blocks": "selp.u32 r0, <<tid|id>>, id, rare; mad.wide.u32 a0, r0, 4, t; st.global.u32 [a0], id;",
    "collision in one byte": """
        st.shared.u32 [my_s], v; selp.u32 r0, <<4|3>>, 2, rare; add.u32 r0, r0, my_s; st.shared.u8 [r0], 255;""",
    "values differ": """
        ld.global.u32 r0, [x]; and.b32 r0, r0, 12; add.u32 r0, r0, s0;
        selp.u32 r1, <<tid|8>>, 7, rare; st.shared.u32 [r0], r1;""",
    "past the end": "selp.u32 r0, <<4092|4088>>, 4032, rare; add.u32 r0, r0, my_s; st.shared.u32 [r0], v;",
    "misaligned vector": """
        mad.lo.u32 r0, tid, 16, s0; @rare add.u32 r0, r0, <<4|8>>; st.shared.v2.u32 [r0], {v, v};""",
    "constant memory": """
        cvta.const.u64 a0, table; selp.b64 a0, <<a0|my_y>>, my_t, rare; st.u32 [a0], 0;""",
    "stores out of order": """
        selp.u32 r0, 0, 64, rare; add.u32 r0, r0, my_s; and.b32 r1, v, 64; shl.b32 r1, r1, 1; add.u32 r0, r0, r1;
        add.u32 r1, r1, my_s; <<|st.shared.u32 [r0], 777;>> st.shared.u32 [r1], v; <<st.shared.u32 [r0], 777;|>>
        ld.shared.u32 v, [r1];""",
    "result of an atomic": f"""
        st.shared.u32 [my_s], 0; bar.sync 0; {_SWAPPED} atom.shared.add.u32 r1, [r0], 1; add.s32 v, v, r1;""",
    "store among atomics": """
        @first st.shared.u32 [s], 0; bar.sync 0; @!rare bra DONE;
        red.shared.add.u32 [s], v; @first <<st.shared|red.shared.add>>.u32 [s], 1;
        DONE:""",
    "atomics of blocks": "@rare red.<<cta|gpu>>.global.add.u32 [t], 1;",
    "source of a copy": """
        cp.async.ca.shared.global [my_s], [my_t], 4; @rare st.global.u32 [my_t + <<0|64>>], 1; cp.async.wait_all;""",
    "under a non-coherent load": "ld.global.nc.u32 r0, [my_t]; @rare st.global.u32 [my_t + <<0|64>>], 1;",
}

_SETTINGS = {
    "warp misses a barrier": {"block": 33},
    "lane misses a product": {"block": 32},
    "lockstep parted": {"lockstep": True},
    "collision of blocks": {"grid": 2},
    "atomics of blocks": {"grid": 2},
}


def _mutant(rng, variant, body):
    settings, has_secret = {"block": 2, "grid": 1} | _SETTINGS.get(variant, {}), _SECRET in body
    is_in_reference = rng.random() < 1 / 3 and not has_secret and "lockstep" not in settings
    x = buffer("int32", settings["block"] * settings["grid"], range=(0, 2**31 - 1))
    planted = trigger(rng, "x_", x, rng.choice(list(DISTANCES)))

    def case(side):
        pieces = planted.code, _CHOICE.sub(lambda choice: choice[side], body)
        if is_in_reference:
            before, reference = _TABLE + entry("plain", *pieces), {"kernel": "plain", **settings}
            case = ptx_case(before=before, reference=reference, **settings).with_argument("y", expect="reference(y)")
        else:
            case = ptx_case(*pieces, before=_TABLE, **settings)
        t = buffer("int32", 2, range=(0, 200), secret=[(0, 3)]) if has_secret else buffer("int32", 32, data=0)
        return replace(case, arguments=case.arguments | {"x": x, "t": t})

    return Mutant(case(1), case(2), {"x": planted.values, "t": [77, 78]}, planted.odds)


def _add(name, bodies, each):
    FAMILIES.add(name, each * len(bodies), bodies)(lambda rng, variant: _mutant(rng, variant, bodies[variant]))


_add("branch-on-data", _BRANCHES, 4)
_add("meeting-under-a-branch", _MEETINGS, 4)
_add("look-up", _LOOK_UPS, 4)
_add("scatter", _SCATTERS, 4)
