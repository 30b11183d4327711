"""Hopper's rules in docs/rules.md, each as a kernel that breaks it and a twin that differs only by the repair."""

import numpy as np

from tests.model.execution.hopper.kernels import (
    COMMIT,
    COMMIT_BULK,
    DEADLOCK,
    FENCE,
    FINISH,
    GET,
    MARKED,
    MEET,
    MISALIGNED,
    OPERANDS,
    OUT_OF_BOUNDS,
    PROXY,
    PUT,
    RACE,
    RESULT,
    SIGNALS,
    SYNC,
    UNDEFINED,
    UNPROVED,
    WAIT_BULK,
    ZEROS,
    Rule,
    arrive,
    describe,
    expect,
    init,
    load,
    load_box,
    off,
    only,
    product,
    store,
    wait,
)
from tests.model.execution.rules import SPECIFIED, with_mode
from warpproof.model import FaultKind
from warpproof.model.execution import machine
from warpproof.model.execution.code.program import Scope
from warpproof.model.execution.code.waits import Waits
from warpproof.model.execution.in_flight import tensor_maps
from warpproof.model.execution.in_flight.bulk_copies import BulkCopies
from warpproof.model.execution.in_flight.footprints import Footprints
from warpproof.model.execution.in_flight.groups import Groups
from warpproof.model.execution.in_flight.proxies import Proxies
from warpproof.model.execution.in_flight.registers import ProductRegisters
from warpproof.model.execution.in_flight.tensor_maps import TensorMaps
from warpproof.model.execution.in_flight.warpgroups import Warpgroups
from warpproof.model.execution.machine import Machine
from warpproof.model.execution.memory.accesses import Memory
from warpproof.model.execution.races.vector_clocks import VectorClock
from warpproof.model.execution.scheduler import Scheduler
from warpproof.model.execution.synchronisation.clusters import Clusters
from warpproof.model.execution.synchronisation.mbarriers import Mbarriers
from warpproof.model.execution.synchronisation.phases import Phases
from warpproof.model.instructions.hopper import bulk_copies, sparse
from warpproof.model.layouts.tensor_maps import TensorMap
from warpproof.verify.prover.trusted.words.descriptors import DescribedWords


def altered(owner, name, change):
    """The method gets the arguments that `change` makes of its own."""
    real = getattr(owner, name)
    return owner, name, lambda self, *given, **named: real(self, *change(*given, **named))


def commits_first(self, threads, groups_left, real=Groups.wait):
    self.commit(threads)
    return real(self, threads, groups_left)


def polling(failure):
    """Every thread arrives, and then polls with the parity in r1."""
    loop = f"AGAIN: mbarrier.try_wait.parity.shared.b64 done, [bar], r1; @done bra OVER; {failure} bra AGAIN; OVER: "
    return init(128) + SYNC + arrive() + "mov.u32 r0, 0; mov.u32 r1, 0; " + loop


def own_map(rows=4, columns=32, release="gpu", acquire=True):
    """The first warp makes a map like the case's in shared memory, and publishes it at our_t."""
    fields = [("rank", "1"), ("box_dim", f"0, {columns}"), ("box_dim", "1, 4"), ("global_dim", "0, 32")]
    fields += [("global_dim", f"1, {rows}"), ("element_stride", "0, 1"), ("element_stride", "1, 1"), ("elemtype", "3")]
    fields += [("interleave_layout", "0"), ("swizzle_mode", "0"), ("fill_mode", "0")]
    replace = "tensormap.replace.tile.{}.shared::cta.b1024.b{} [s + 1024], {}; ".format
    made = replace("global_address", 64, "our_a") + replace("global_stride", 64, "0, 128")
    made += "".join(replace(name, 32, value) for name, value in fields)
    publish = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release"
    steps = "st.shared.u32 [my_s + 1024], 0; bar.warp.sync -1; " + only("first", made) + "bar.warp.sync -1; "
    steps += f"{publish}.{release}.sync.aligned [our_t], [s + 1024], 128; " + (ACQUIRE if acquire else "")
    return "cvta.global.u64 map, our_t; setp.eq.u32 p, warp, 0; " + only("p", steps)


def fetched(copy, size=512):
    return ONE + only("first", expect(size) + copy) + wait()


ACQUIRE = "fence.proxy.tensormap::generic.acquire.gpu [map], 128; "
ONE = init(1) + PROXY + SYNC
ONE_EACH = init(1) + PROXY + MEET
STAGED = PUT + PROXY + SYNC
STORED = only("first", store() + COMMIT_BULK + WAIT_BULK)
TILE = ZEROS + PROXY + SYNC
STARTED = TILE + describe() + OPERANDS + FENCE + product()
MULTIPLIED = OPERANDS + FENCE + product() + COMMIT + FINISH + RESULT
BY_OWN_MAP = fetched(load_box(corner="0, 0")) + GET
NEIGHBOUR = "xor.b32 r0, tid, 32; mad.lo.u32 r0, r0, 4, s; ld.shared.u32 r0, [r0]; "
FAR_PUT, FAR_GET = "st.shared::cluster.u32 [far_my_s], v; ", "ld.shared::cluster.u32 r0, [far_my_s]; "
FAR_ARRIVE = arrive("far_bar", ".release.cluster.shared::cluster")
NEAR, WIDE = ".acquire.cta.shared", ".acquire.cluster.shared"
PAIR = ({"cluster": (2,)},) * 2

ENDS_ALIKE = (Waits, "_end_alike", lambda *_: True)
ANY_POLL_BLOCKS = (Waits, "_retries", lambda _self, first: {first})
NO_FOOTPRINTS = off(Footprints, "_record")
ALL_FENCED = (Proxies, "unfenced", lambda *_: np.zeros(0, int))
FENCES_ALL_SPACES = altered(Proxies, "fence_async", lambda _space, threads: (None, threads))
NEVER_WEAK = (VectorClock, "weakened", lambda self: self)
EXACT_BYTES = altered(Mbarriers, "_expect", lambda key, state, _size, threads: (key, state, 512, threads))
WAITS_FOR_ALL = altered(Groups, "wait", lambda threads, _left: (threads, 0))
NO_REGISTER_FAULTS = off(ProductRegisters, "_refuse")
NOT_MARKED = off(Machine, "not_promised")
NO_BOX_FAULTS = off(TensorMaps, "_check")
ANY_MAP = (tensor_maps, "decoded", lambda _: TensorMap("s32", (32, 4), (128,), (32, 4), (1, 1)))

# fmt: off
WAITS = {
    "poll that counts its failures": Rule(
        UNPROVED, polling("add.u32 $, $, 1;"), ("v", "r0"), "the answer of", ENDS_ALIKE),
    "poll that gives up": Rule(
        UNPROVED, polling("add.u32 r0, r0, 1; setp.eq.u32 p, r0, 999; @p $;"), ("ret", "nanosleep.u32 9"),
        "the answer of", ANY_POLL_BLOCKS),
    "poll that stores": Rule(
        UNPROVED, polling("$"), ("st.global.u32 [my_t], 1;", ""),
        "the answer of", ANY_POLL_BLOCKS),
    "poll that changes its question": Rule(
        UNPROVED, polling("add.u32 $, $, 1; setp.eq.u32 done, tid, 0;"), ("r1", "r0"),
        "the answer of", (Waits, "_question", lambda *_: 0)),
    "poll that branches on data": Rule(
        UNPROVED, polling("setp.eq.u32 p, $, 7; @p bra AGAIN; nanosleep.u32 9;"), ("v", "tid"), "the answer of",
        off(Waits, "_uses_data")),
    "token from no arrival": Rule(
        UNPROVED, init(128) + SYNC + "mbarrier.arrive.shared.b64 w0, [bar]; $ "
        "AGAIN: mbarrier.test_wait.shared.b64 done, [bar], w0; @!done bra AGAIN;", ("mov.b64 w0, 0x100000000;", ""),
        "from no arrival", NOT_MARKED),
    "wait that may come too late": Rule(
        MARKED, ONE + only("first", arrive()) + wait() + "$" + only("first", arrive()), ("", SYNC),
        "every wait sees the last phase", off(Phases, "_check_waits")),
    "wait that may come too soon": Rule(
        MARKED, ONE + only("first", arrive() + wait(0) + arrive() + wait(1)) + "$" + wait(1), ("", SYNC),
        "which phase of this parity", (Phases, "_follow_one_of", lambda *_: True)),
    "expectation that may come last": Rule(
        MARKED, ONE + "@second mbarrier.expect_tx.shared.b64 [bar], 512; $" + only("first", arrive() + load()) + wait()
        + GET, ("", SYNC), "before the last arrival", off(Phases, "check_forerunners")),
    "noComplete that may come last": Rule(
        MARKED, init(2) + SYNC + "@second mbarrier.arrive.noComplete.shared.b64 w0, [bar], 1; $"
        + only("first", arrive()), ("", SYNC), "before the last arrival", off(Phases, "check_forerunners")),
    "too many bytes expected": Rule(
        DEADLOCK, fetched(load(), "$") + GET, ("1024", "512"), "expects 1,024 bytes and gets 512", EXACT_BYTES),
    "too few bytes expected": Rule(
        DEADLOCK, fetched(load(), "$") + GET, ("256", "512"), "expects 256 bytes and gets 512", EXACT_BYTES),
    "bytes of a second copy not expected": Rule(
        UNDEFINED, fetched(load(size=256) + load("s + 256", "our_a + 256", 256), "$") + GET, ("256", "512"),
        "too few bytes", EXACT_BYTES),
    "wait for the phase before": Rule(
        RACE, fetched(load()) + SYNC + "$" + wait(1), (
            only("first", load()) + wait(0) + GET + only("first", expect()),
            only("first", load() + expect()) + wait(1) + GET), "no wait between", NO_FOOTPRINTS),
    "relaxed wait": Rule(
        RACE, ONE + only("first", expect() + load()) + wait(0, "bar", ".relaxed.cta.shared") + "$" + GET,
        ("", "fence.acq_rel.cta; "), "no wait between", NEVER_WEAK),
    "relaxed arrival": Rule(
        RACE, init(128) + SYNC + PUT + "$" + arrive("bar", ".relaxed.cta.shared") + wait() + NEIGHBOUR,
        ("", "fence.acq_rel.cta; "), "no barrier between",
        altered(Mbarriers, "arrive", lambda *given: (*given[:5], given[5]._replace(releases=True)))),
    "store before a copy": Rule(
        RACE, ONE + "@first st.shared.u32 [s + 1024], 0; " + only("$", expect()) + only("first", load()) + wait()
        + "ld.shared.u32 r0, [s + 1024];", ("second", "first"), "no barrier between", NEVER_WEAK),
}

COPIES = {
    "bulk copy read before its wait": Rule(
        RACE, ONE + only("first", expect() + load()) + "$" + GET + wait(), (SYNC, wait()), "no wait between",
        NO_FOOTPRINTS),
    "two bulk copies to one place": Rule(
        RACE, fetched(load() + load("s + $"), 1024) + GET, ("0", "512"), "no wait between", NO_FOOTPRINTS),
    "stage released before it is read": Rule(
        RACE, init(128, "bar2") + fetched(load()) + "$" + only("first", wait(0, "bar2") + expect() + load()) + wait(1),
        (arrive("bar2") + GET, GET + arrive("bar2")), "no barrier between", NO_FOOTPRINTS),
    "source of a bulk store": Rule(
        RACE, STAGED + only("first", store() + COMMIT_BULK + "$") + SYNC + ZEROS + WAIT_BULK,
        ("", "cp.async.bulk.wait_group.read 0; "), "no wait between", NO_FOOTPRINTS),
    "wait for a bulk store's reads alone": Rule(
        RACE, STAGED + only("first", store() + COMMIT_BULK + "cp.async.bulk.wait_group$ 0; ") + SYNC
        + "ld.global.u32 v, [my_t];", (".read", ""), "no wait between",
        altered(BulkCopies, "wait", lambda threads, left, _only_reads: (threads, left, False))),
    "bulk store that is not committed": Rule(
        RACE, STAGED + only("first", store() + "$" + WAIT_BULK) + SYNC + ZEROS, ("", COMMIT_BULK), "no wait between",
        (Groups, "wait", commits_first)),
    "one bulk group too few": Rule(
        RACE, STAGED + only("first", store() + COMMIT_BULK + "$ cp.async.bulk.wait_group 1; ") + SYNC + ZEROS,
        ("", COMMIT_BULK), "no wait between", WAITS_FOR_ALL),
    "bulk store without a proxy fence": Rule(
        RACE, PUT + "$" + SYNC + STORED, ("", PROXY), "no fence.proxy.async", ALL_FENCED),
    "proxy fence before the write": Rule(
        RACE, "$" + SYNC + STORED, (PROXY + PUT, PUT + PROXY), "no fence.proxy.async", ALL_FENCED),
    "one thread's proxy fence before the barrier": Rule(
        RACE, PUT + "$" + STORED, (f"@first {PROXY}{SYNC}", f"{SYNC}@first {PROXY}"), "no fence.proxy.async",
        ALL_FENCED),
    "proxy fence that the copy does not follow": Rule(
        RACE, PUT + SYNC + f"@second {PROXY}$" + STORED, ("", SYNC), "no fence.proxy.async", ALL_FENCED),
    "proxy fence for global memory": Rule(
        RACE, PUT + "fence.proxy.async.$; " + SYNC + STORED, ("global", "shared::cta"), "no fence.proxy.async",
        FENCES_ALL_SPACES),
    "proxy fence for shared memory": Rule(
        RACE, "st.global.u32 [my_t], v; fence.proxy.async.$; " + init(1) + SYNC
        + only("first", expect() + load(source="our_t")) + wait() + GET, ("shared::cta", "global"),
        "no fence.proxy.async", FENCES_ALL_SPACES),
    "size of a bulk copy": Rule(
        UNDEFINED, "add.u32 r0, block, $; " + fetched(load(size="r0"), "r0"), ("24", "32"), "multiple of 16",
        off(bulk_copies, "_check_sizes")),
    "alignment of a bulk copy": Rule(
        MISALIGNED, fetched(load("s + $")), ("8", "16"), "16-byte alignment", off(Memory, "_check_place")),
    "bulk copy beyond its variable": Rule(
        OUT_OF_BOUNDS, "mov.u32 r0, tile; " + fetched(load("r0 + $")), ("7696", "7680"), "byte 8192 of tile",
        off(Memory, "store")),
    "bulk copy onto an mbarrier": Rule(
        UNDEFINED, "@first mbarrier.init.shared.b64 [s + $], 1; " + fetched(load()), ("504", "512"),
        "touches a valid mbarrier", off(Mbarriers, "check_access")),
    "exit with a copy in flight": Rule(
        MARKED, STAGED + only("first", store() + COMMIT_BULK + "$"), ("", WAIT_BULK), "exits with no wait",
        off(Clusters, "leave")),
    "reductions in either order": Rule(
        MARKED, STAGED + "or.pred p, first, second; " + only("p", "cp.reduce.async.bulk.global.shared::cta.bulk_group"
        ".$.u32 [our_t], [s], 512; " + COMMIT_BULK + WAIT_BULK), ("inc", "add"), "leaves in memory",
        off(Footprints, "_check_turns")),
}

MAPS = {
    "dimensions of a box": Rule(
        UNDEFINED, fetched("$") + GET, (load_box(corner="0"), load_box()), "has 1 dimensions", NO_BOX_FAULTS),
    "alignment of a box": Rule(
        MISALIGNED, fetched(load_box("s + $")), ("64", "128"), "128-byte alignment", NO_BOX_FAULTS),
    "corner of a box": Rule(
        MISALIGNED, fetched(load_box(corner="$, row")), ("1", "4"), "multiple of 16 bytes in its row",
        altered(TensorMaps, "boxes", lambda maps, corners, *rest: (maps, corners & -4, *rest))),
    "box stored before its tensor": Rule(
        UNDEFINED, STAGED + only("first", "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [map, {$, row}], [s]; "
        + COMMIT_BULK + WAIT_BULK), ("-32", "32"), "not start before it", off(bulk_copies, "_check_corners")),
    "swizzle of a tile that may lie anywhere": Rule(
        UNPROVED, fetched(load_box()), ("", ""), "depends on where tile lies", off(Memory, "check_tile"),
        ({"swizzle": 128, "alignment": 128}, {"swizzle": 128})),
    "map of more than its buffer": Rule(
        OUT_OF_BOUNDS, own_map(rows="$") + fetched(load_box(corner="0, 4")), ("4096", "4"), "of a (", ANY_MAP),
    "map with a bad field": Rule(
        UNDEFINED, own_map(columns="$") + BY_OWN_MAP, ("30", "32"), "no multiple of 16", ANY_MAP),
    "bytes that are no map": Rule(
        UNDEFINED, "$" + fetched(load_box(corner="32, 0")), ("cvta.global.u64 map, our_t; ", ""), "made neither",
        ANY_MAP),
    "map in shared memory": Rule(
        UNDEFINED, own_map() + "$" + BY_OWN_MAP,
        ("cvt.u64.u32 map, s; cvta.shared.u64 map, map; add.u64 map, map, 1024; ", ""),
        "is in shared memory", off(TensorMaps, "_check_space")),
    "map that is not acquired": Rule(
        RACE, own_map(acquire=False) + SYNC + "$" + BY_OWN_MAP, ("", ACQUIRE), "one that acquires", ALL_FENCED),
    "map that is not released": Rule(
        RACE, own_map() + SYNC
        + only("first", "tensormap.replace.tile.global_address.global.b1024.b64 [our_t], our_a; $"
        + ACQUIRE) + BY_OWN_MAP, ("", "fence.proxy.tensormap::generic.release.gpu; "), "that releases", ALL_FENCED),
    "map released to its block alone": Rule(
        MARKED, own_map(release="$") + BY_OWN_MAP, ("cta", "gpu"), "other blocks of its cluster",
        off(TensorMaps, "_check_scope"), PAIR),
    "bytes of a map": Rule(
        MARKED, own_map() + SYNC + "ld.global.u32 r0, [our_t + $];", ("64", "128"), "opaque",
        off(machine, "check_map_access")),
}

PRODUCTS = {
    "wgmma without its fence": Rule(
        RACE, TILE + describe() + OPERANDS + "$" + product() + COMMIT + FINISH + RESULT, ("", FENCE), "no wgmma.fence",
        off(Machine, "report")),
    "register written after the fence": Rule(
        RACE, TILE + describe() + OPERANDS + FENCE + "add.u32 f0, f0, 1; $" + product() + COMMIT + FINISH + RESULT,
        ("", FENCE), "no wgmma.fence after the last access", off(ProductRegisters, "access")),
    "accumulator read before the wait": Rule(
        RACE, STARTED + COMMIT + "$", (RESULT + FINISH, FINISH + RESULT), "reads c0", NO_REGISTER_FAULTS),
    "accumulator read through a mov": Rule(
        RACE, STARTED + COMMIT + "mov.b32 r0, c0; mov.b32 r1, r0; $ add.u32 v, r1, 0; " + FINISH, ("", FINISH),
        "reads r1", off(ProductRegisters, "move")),
    "accumulator read under a guard": Rule(
        RACE, STARTED + COMMIT + "setp.eq.u32 p, v, 7; $ @p mov.b32 v, c0; " + FINISH, ("", FINISH), "reads c0",
        NO_REGISTER_FAULTS),
    "accumulator replaced by a mov": Rule(
        RACE, STARTED + COMMIT + "$ mov.b32 c1, 0; " + FINISH + RESULT, ("", FINISH), "writes c1", NO_REGISTER_FAULTS),
    "A written before the wait": Rule(
        RACE, STARTED + COMMIT + "$ add.u32 f0, v, 1; " + FINISH + RESULT, ("", FINISH), "in the A of",
        NO_REGISTER_FAULTS),
    "A replaced by a mov": Rule(
        MARKED, STARTED + COMMIT + "$ mov.b32 f0, 0; " + FINISH + RESULT, ("", FINISH), "in the A of",
        off(ProductRegisters, "move")),
    "accumulator of two shapes": Rule(
        RACE, STARTED + "$" + COMMIT + FINISH + RESULT, (product(16), product()),
        "accumulates in c0", (ProductRegisters, "_has_same_shape", lambda _self, positions: positions >= 0)),
    "wgmma that is not committed": Rule(
        RACE, STARTED + "$" + FINISH + RESULT, ("", COMMIT), "before a wait", (Groups, "wait", commits_first)),
    "one wgmma group too few": Rule(
        RACE, STARTED + COMMIT + "$ wgmma.wait_group.sync.aligned 1; " + RESULT, ("", COMMIT), "before a wait",
        WAITS_FOR_ALL),
    "wgmma without a proxy fence": Rule(
        RACE, ZEROS + "$" + SYNC + describe() + MULTIPLIED, ("", PROXY), "no fence.proxy.async", ALL_FENCED),
    "wgmma without a barrier": Rule(
        RACE, ZEROS + PROXY + "$" + describe() + MULTIPLIED, ("bar.warp.sync -1; ", SYNC), "for its whole warpgroup",
        NO_FOOTPRINTS),
    "B written before the wait": Rule(
        RACE, STARTED + COMMIT + "$" + SYNC + PUT + FINISH + RESULT, ("", FINISH), "no wait between", NO_FOOTPRINTS),
    "stage released before its product ends": Rule(
        RACE, init(128, "bar2") + fetched(load(source="our_t")) + describe() + OPERANDS + FENCE + product() + COMMIT
        + "$" + arrive("bar2") + only("first", wait(0, "bar2") + expect() + load()) + wait(1) + FINISH + RESULT,
        ("", FINISH), "no wait between", NO_FOOTPRINTS),
    "descriptor that leaves its variable": Rule(
        OUT_OF_BOUNDS, TILE + "$" + MULTIPLIED, (describe(leading=8192), describe()), "reaches byte",
        altered(Warpgroups, "_located", lambda name, word, *rest: (name, word & ~(0x3FFF << 16), *rest))),
    "descriptor of no variable": Rule(
        OUT_OF_BOUNDS, TILE + "add.u32 r0, s, $; " + describe("r0") + MULTIPLIED, ("65536", "0"),
        "starts in no shared variable",
        altered(Warpgroups, "_located", lambda name, word, *rest: (name, word - 4096, *rest))),
    "descriptor that drops bits of its address": Rule(
        UNPROVED, TILE + describe(mask="$") + MULTIPLIED, ("0xffff", "0x3ffff"), "the descriptor of B depends on",
        (DescribedWords, "_check_descriptor", lambda *_: True)),
    "descriptors that differ": Rule(
        UNDEFINED, TILE + "and.b32 r0, $, 1; mad.lo.u32 r0, r0, 256, s; " + describe("r0") + MULTIPLIED,
        ("warp", "block"),
        "differs within the warpgroup", off(Machine, "report")),
    "wgmma in part of a warpgroup": Rule(
        FaultKind.MISSING_LANES, "setp.lt.u32 p, warp, $; " + only("p", FENCE), ("3", "4"), "rest of its warpgroup",
        (Scheduler, "_may_pass", lambda _self, _step, threads: threads >= 0)),
    "sparse metadata": Rule(
        UNDEFINED, OPERANDS
        + "mov.b32 r0, 0; mov.b32 r1, $; mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
        "{c0, c1, c2, c3}, {f0, f1}, {r0, r0}, {c0, c1, c2, c3}, r1, 0; " + RESULT, ("0x44444441", "0x44444444"),
        "names no two places", off(sparse, "_check_choices")),
    "setmaxnreg the wrong way": Rule(
        UNDEFINED, f"setmaxnreg.dec.sync.aligned.u32 40; {SYNC} setmaxnreg.dec.sync.aligned.u32 $;", ("48", "32"),
        "cannot go from 40", off(Warpgroups, "set_registers")),
}

CLUSTERS = {
    "block that has not started": Rule(
        RACE, "$" + FAR_PUT + MEET, ("", MEET), "need not have started", off(Clusters, "reach"), PAIR),
    "block that exits while it is read": Rule(
        RACE, PUT + MEET + FAR_GET + "$", ("", MEET), "the block exits", off(Clusters, "leave"), PAIR),
    "block that exits while it is written": Rule(
        RACE, init(128) + MEET + FAR_PUT + "$" + wait(0, "bar", WIDE),
        (arrive("far_bar", ".shared::cluster"), FAR_ARRIVE),
        "the block exits", NEVER_WEAK, PAIR),
    "block's barrier for a cluster's": Rule(
        RACE, MEET + PUT + "$" + FAR_GET + MEET, (SYNC, MEET), "no barrier of the cluster", off(Machine, "pass_by"),
        PAIR),
    "relaxed barrier of a cluster": Rule(
        RACE, PUT + "$ barrier.cluster.arrive.relaxed; barrier.cluster.wait; " + FAR_GET + MEET,
        ("fence.acq_rel.cta;", "fence.acq_rel.cluster;"), "no barrier of the cluster",
        altered(Clusters, "arrive", lambda threads, _releases: (threads, True)), PAIR),
    "second arrival at a cluster's barrier": Rule(
        UNDEFINED, "barrier.cluster.arrive; $" + MEET, ("", "barrier.cluster.wait; "), "has not waited",
        off(Clusters, "arrive"), PAIR),
    "wait at a cluster's barrier without an arrival": Rule(
        DEADLOCK, "setp.ne.u32 p, warp, $; @p barrier.cluster.arrive; barrier.cluster.wait;", ("3", "4"),
        "cannot arrive", (Clusters, "may_leave", lambda _self, threads: threads >= 0), PAIR),
    "rank that the cluster lacks": Rule(
        UNDEFINED, PUT + MEET + "add.u32 r0, rank, $; mapa.shared::cluster.u32 far_my_s, my_s, r0; " + FAR_GET + MEET,
        ("1", "0"), "a cluster of 2 blocks lacks", SPECIFIED, PAIR),
    "other block's address in shared::cta": Rule(
        UNDEFINED, PUT + MEET + "ld.shared::$.u32 r0, [far_my_s]; " + MEET, ("cta", "cluster"), "only its own block's",
        off(Memory, "_check_remote"), PAIR),
    "wait for another block's mbarrier": Rule(
        UNDEFINED, ONE_EACH + wait(1, "$") + MEET, ("far_bar", "bar"), "an mbarrier of its own block",
        altered(Memory, "owners", lambda space, addresses, threads: (space, addresses & 0xFFFFFF, threads)), PAIR),
    "scope of an arrival at another block": Rule(
        RACE, init(128) + MEET + FAR_PUT + arrive("far_bar", ".release.$.shared::cluster") + wait(0, "bar", WIDE)
        + "ld.shared.u32 r0, [my_s]; " + MEET, ("cta", "cluster"), "no barrier of the cluster", NEVER_WEAK, PAIR),
    "scope of a wait for another block": Rule(
        RACE, init(128) + MEET + FAR_PUT + FAR_ARRIVE + wait(0, "bar", "$") + "ld.shared.u32 r0, [my_s]; " + MEET,
        (NEAR, WIDE), "no barrier of the cluster", NEVER_WEAK, PAIR),
    "scope of an atomic in a cluster": Rule(
        RACE, "red.relaxed.$.global.add.u32 [t], 1;", ("cta", "cluster"), "scope is its block",
        with_mode(scope=Scope.DEVICE), PAIR),
    "scope of an atomic between clusters": Rule(
        RACE, "red.relaxed.$.global.add.u32 [t], 1;", ("cluster", "gpu"), "scope is its cluster",
        with_mode(scope=Scope.DEVICE), ({"cluster": (2,), "grid": (4,)},) * 2),
    "mbarrier that another block may not see set up": Rule(
        RACE, init(128) + "$ barrier.cluster.arrive.relaxed; barrier.cluster.wait; " + FAR_ARRIVE
        + wait(0, "bar", WIDE),
        (SYNC, "fence.mbarrier_init.release.cluster;"), "no barrier of the cluster",
        altered(Clusters, "arrive", lambda threads, _releases: (threads, True)), PAIR),
    "mask of a multicast": Rule(
        UNDEFINED, ONE_EACH + "mov.b16 h, $; "
        + only("first", expect(1024) + "mad.lo.u32 r0, rank, 512, s; " + load("r0", mask="h"))
        + wait() + MEET, ("7", "3"), "has the mask 0b111", off(BulkCopies, "_check_masks"), PAIR),
    "mbarrier in another block than the copy": Rule(
        UNDEFINED, ONE_EACH + only("first", expect() + load("far_s", bar="$")) + wait() + MEET, ("bar", "far_bar"),
        "block that is written", off(BulkCopies, "_check_blocks"), PAIR),
    "source in another block": Rule(
        UNDEFINED, PUT + ONE_EACH + only("first", expect() + load("far_s + 512", "$", 512, "far_bar", "shared::cta"))
        + wait() + MEET, ("far_s", "s"), "the source of", off(Memory, "_check_remote"), PAIR),
    "bulk copy within a block": Rule(
        MARKED, PUT + ONE_EACH + only("first", expect() + load("$s + 512", "s", 512, "$bar", "shared::cta")) + wait()
        + MEET,
        ("", "far_"), "must go to another block's", NOT_MARKED, PAIR),
    "proxy fence for its own block alone": Rule(
        RACE, MEET + FAR_PUT + "fence.proxy.async.shared::$; " + MEET + STORED, ("cta", "cluster"),
        "no fence.proxy.async", FENCES_ALL_SPACES, PAIR),
    "st.async read before its wait": Rule(
        RACE, ONE_EACH + only("first", expect()) + f"st.async.shared::cluster{SIGNALS}.u32 [far_my_s], v, [far_bar]; $"
        + "ld.shared.u32 r0, [my_s]; " + wait(0, "bar", WIDE), (MEET, wait(0, "bar", WIDE)), "no wait between",
        NO_FOOTPRINTS, PAIR),
    "st.async without a cluster": Rule(
        UNDEFINED, ONE_EACH + only("first", expect()) + f"st.async.shared::cluster{SIGNALS}.u32 [my_s], v, [bar]; "
        + wait() + GET, ("", ""), "a cluster of several blocks", off(BulkCopies, "_check_cluster"), ({}, PAIR[1])),
}
# fmt: on

RULES = WAITS | COPIES | MAPS | PRODUCTS | CLUSTERS
