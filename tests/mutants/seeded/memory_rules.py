"""Each breaks one rule of PTX on memory. Sections are those of the PTX ISA 9.1."""

from ..cases import buffer, output, ptx_case
from ..families import Families, Kind, Mutant

FAMILIES = Families(Kind.RULE)


def _pair(make, wrong, right):
    return Mutant(make(wrong), make(right))


_WRITES = (
    "st.global.u32 [a0], v;",
    "st.volatile.global.u32 [a0], v;",
    "st.relaxed.gpu.global.u32 [a0], v;",
    "st.global.u8 [a0], v;",
    "atom.global.exch.b32 r0, [a0], v;",
    "red.global.add.u32 [a0], v;",
)


@FAMILIES.add("non-coherent-load", 40, ["own store", "other thread's store", "variable", "ldu"])
def non_coherent_load(rng, variant):
    """9.7.9.9 and 9.7.9.10: the launch must not write what these read, however well that is ordered."""
    write, threads = rng.choice(_WRITES), rng.choice([32, 64])
    load = rng.choice(["ld.global.nc", "ld.global.ca.nc", "ld.global.cg.nc", "ld.global.nc.L1::no_allocate"])
    read = rng.choice([".u32 v, [a1];", ".u8 v, [a1];", ".u16 v, [a1];"])
    order, before = rng.choice(["", "membar.gl;", "bar.sync 0;"]), ""
    place = "mov.u64 a0, my_t; mov.u64 a1, my_t;"
    if variant == "other thread's store":
        other = f"xor.b32 r0, tid, {rng.randrange(1, threads)};"
        place += f" {other} mad.wide.u32 a0, r0, 4, t; mad.wide.u32 a2, r0, 4, x; ld.global.u32 v, [a2];"
        order = "bar.sync 0;"
    elif variant == "variable":
        before = ".global .align 4 .b32 cells[64] = {0};"
        place = "mov.u64 a0, cells; mad.wide.u32 a0, tid, 4, a0; mov.u64 a1, a0;"
    elif variant == "ldu":
        load, threads = "ldu.global", 1
    return _pair(lambda ld: ptx_case(place, write, order, ld + read, before=before, block=threads), load, "ld.global")


_COPY = "cp.async.{cache}.shared.global [r0], [a0], {size};"
_COMMIT, _WAIT_ALL = "cp.async.commit_group;", "cp.async.wait_all;"
_READ = "ld.shared.u32 v, [r0];"
_OTHER_THREADS = "bar.sync 0; xor.b32 r0, tid, {other}; mad.lo.u32 r0, r0, 16, s0;"
# What stands before and after the wait that the mutant lacks. The copy takes v from t to shared memory.
_IN_FLIGHT = {
    "overwritten": (f"{_COPY} {_COMMIT}", f"st.shared.u32 [r0], v; {_READ}"),
    "overwritten by another thread": (_COPY, f"{_OTHER_THREADS} st.shared.u32 [r0], v; {_READ}"),
    "read": (f"st.shared.u32 [r0], v; {_COPY} {_COMMIT}", f"{_READ} {_WAIT_ALL}"),
    "wait before commit": (f"{_COPY} cp.async.wait_group 0; {_COMMIT}", _READ),
    "last group left out": (f"{_COMMIT} {_COPY} {_COMMIT} cp.async.wait_group 1;", _READ),
    "source changed and restored": (_COPY, f"st.global.u32 [a0], 555; st.global.u32 [a0], v; {_WAIT_ALL} {_READ}"),
    "source changed, never waited": (_COPY, "st.global.u32 [a0], 555;"),
    "two copies to one place": (_COPY, f"cp.async.ca.shared.global [r0], [my_x], 4; {_WAIT_ALL} {_READ}"),
}


@FAMILIES.add("copy-in-flight", 54, _IN_FLIGHT)
def copy_in_flight(rng, variant):
    """9.7.9.25: until a wait covers a copy, nothing is ordered with it."""
    cache, size = rng.choice([("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)])
    threads = rng.choice([32, 64, 96])
    keys = {"cache": cache, "size": size, "other": rng.randrange(1, 32)}
    start = "mad.lo.u32 r0, tid, 16, s0; mad.wide.u32 a0, tid, 16, t; st.global.u32 [a0], v;"
    ahead, after = (code.format(**keys) for code in _IN_FLIGHT[variant])
    return _pair(lambda wait: ptx_case(start, ahead, wait, after, block=threads), "", _WAIT_ALL)


@FAMILIES.add("scope-of-an-atomic", 32, ["atom", "red"])
def scope_of_an_atomic(rng, opcode):
    """8.7: two strong accesses race unless the scope of each includes the other's thread."""
    blocks, threads = rng.choice([2, 3, 8]), rng.choice([1, 4])
    narrow, wide = rng.choice(["cta", "cluster"]), rng.choice(["gpu", "sys"])
    result = "r0, " if opcode == "atom" else ""
    operation, guard = rng.choice(["add.u32", "add.s32"]), rng.choice(["0", "1", "every"])

    def case(scope):
        add = f"{opcode}.relaxed.{{}}.global.{operation} {result}[t], v;".format
        body = add(scope) if guard == "every" else f"setp.eq.u32 p, block, {guard}; @p {add(scope)} @!p {add(wide)}"
        return ptx_case(body, grid=blocks, block=threads).with_argument("t", **output("int32", 1, expect="sum(x)"))

    return _pair(case, narrow, wide)


def _signal(publish, receive, threads):
    """Block 0 hands each v to block 1, which adds it and takes it off again. Each pair has its flag at a0."""
    return ptx_case(
        f"""
        mad.wide.u32 a0, tid, 4, t; mad.wide.u32 a1, tid, 4, x; setp.eq.u32 p, block, 1; @p bra RECEIVE;
        st.global.u32 [a0 + 1024], v;
        {publish}
        bra DONE;
        RECEIVE:
        {receive}
        ld.global.u32 r1, [a0 + 1024]; ld.global.u32 r2, [a1]; add.s32 v, v, r1; sub.s32 v, v, r2;
        DONE:
        """,
        grid=2,
        block=threads,
    )


def _spin(load):
    return f"{load} setp.eq.u32 q, r0, 0; @q bra RECEIVE;"


_RELEASES = (
    "st.release.{}.global.u32 [a0], 1;",
    "red.release.{}.global.add.u32 [a0], 1;",
    "atom.acq_rel.{}.global.exch.b32 r0, [a0], 1;",
    "fence.acq_rel.{}; st.relaxed.gpu.global.u32 [a0], 1;",
    "fence.sc.gpu; st.relaxed.{}.global.u32 [a0], 1;",
)
_ACQUIRES = (
    _spin("ld.acquire.{}.global.u32 r0, [a0];"),
    _spin("atom.acquire.{}.global.or.b32 r0, [a0], 0;"),
    _spin("ld.relaxed.gpu.global.u32 r0, [a0];") + " fence.acq_rel.{};",
    _spin("ld.relaxed.{}.global.u32 r0, [a0];") + " fence.sc.gpu;",
)


@FAMILIES.add("scope-of-a-signal", 24, ["writer", "reader"], provable=False)
def scope_of_a_signal(rng, side):
    """8.8 and 8.9.4: every step of a release and an acquire must have the other thread in its scope."""
    release, acquire, threads = rng.choice(_RELEASES), rng.choice(_ACQUIRES), rng.choice([1, 32])

    def case(scope):
        scopes = (scope, "gpu") if side == "writer" else ("gpu", scope)
        return _signal(release.format(scopes[0]), acquire.format(scopes[1]), threads)

    return _pair(case, rng.choice(["cta", "cluster"]), "gpu")


@FAMILIES.add("signal-by-location", 24, ["release", "acquire"], provable=False)
def signal_by_location(rng, side):
    """8.8: an access with .release or .acquire, unlike a fence, works only through its own location."""
    threads, scope = rng.choice([1, 32]), rng.choice(["gpu", "sys"])
    release, acquire = rng.choice(_RELEASES).format(scope), rng.choice(_ACQUIRES).format(scope)
    releasing, acquiring = rng.choice(_RELEASES[:3]).format(scope), rng.choice(["ld", "atom"])

    def case(offset):
        if side == "release":
            flag = "red.relaxed.gpu.global.or.b32 [a0], 1;"
            return _signal(f"{releasing.replace('[a0]', f'[a0 + {offset}]')} {flag}", acquire, threads)
        access = f"ld.acquire.{scope}.global.u32 r3, [a0 + {offset}];"
        if acquiring == "atom":
            access = f"atom.acquire.{scope}.global.add.u32 r3, [a0 + {offset}], 0;"
        return _signal(release, f"{_spin('ld.relaxed.gpu.global.u32 r0, [a0];')} {access}", threads)

    return _pair(case, rng.choice([128, 2048]), 0)


_INIT, _INVAL = "mbarrier.init.shared.b64 [r0], {count};", "mbarrier.inval.shared.b64 [r0];"
_ARRIVE = "mbarrier.arrive.shared.b64 a0, [r0];"
_COMPLETE = "mbarrier.arrive.shared.b64 a0, [r0], {count};"
_NO_COMPLETE = "mbarrier.arrive.noComplete.shared.b64 a0, [r0]"
_WAIT = f"{_COMPLETE} WAIT: mbarrier.test_wait.shared.b64 p, [r0], a0; @!p bra WAIT;"
_TRACKED = "cp.async.ca.shared.global [my_s + 2048], [my_x], 4; cp.async.mbarrier.arrive.shared.b64 [r0];"
_COPIED = "ld.shared.u32 v, [my_s + 2048];"
_CLEAR = "st.shared.u64 [r0], 0;"
_ADD_ITS_WORD = "ld.shared.u32 r1, [r0]; add.s32 v, v, r1;"
# The mutant's use of an mbarrier at r0, and the twin's. Its count is at least 2.
_LIVES = {
    "initialised twice": (f"{_INIT} {_INIT}", f"{_INIT} {_INVAL} {_INIT}"),
    "invalidated twice": (f"{_INIT} {_INVAL} {_INVAL}", f"{_INIT} {_INVAL}"),
    "bytes read": (f"{_INIT} {_ADD_ITS_WORD}", f"{_INIT} {_INVAL} {_CLEAR} {_ADD_ITS_WORD}"),
    "bytes read after inval": (f"{_INIT} {_INVAL} {_ADD_ITS_WORD}", f"{_INIT} {_INVAL}"),
}
_USES = {
    "initialised twice": (f"{_INIT} {_INIT} {_WAIT}", f"{_INIT} {_INVAL} {_INIT} {_WAIT}"),
    "overwritten": (f"{_INIT} {_CLEAR} {_WAIT}", f"{_CLEAR} {_INIT} {_WAIT}"),
    "never initialised": (f"{_CLEAR} {_ARRIVE}", f"{_INIT} {_ARRIVE}"),
    "after inval": (f"{_INIT} {_INVAL} {_WAIT}", f"{_INIT} {_WAIT} {_INVAL}"),
    "bits of the token": (f"{_INIT} {_ARRIVE} cvt.u32.u64 r1, a0; add.s32 v, v, r1;", f"{_INIT} {_ARRIVE}"),
    "noComplete completes": (f"{_INIT} {_NO_COMPLETE}, {{count}};", f"{_INIT} {_NO_COMPLETE}, 1;"),
    "no wait between phases": (f"{_INIT} {_COMPLETE} {_ARRIVE}", f"{_INIT} {_WAIT} {_ARRIVE}"),
    "copy read before the wait": (f"{_INIT} {_TRACKED} {_COPIED} {_WAIT}", f"{_INIT} {_TRACKED} {_WAIT} {_COPIED}"),
}


def _life(rng, uses):
    """9.7.13.15. Each thread has an mbarrier of its own."""
    start = f"mad.lo.u32 r0, tid, 8, s0; add.u32 r0, r0, {8 * rng.randrange(4)};"
    count, threads = rng.choice([2, 3, 32]), rng.choice([1, 32])
    return Mutant(*(ptx_case(start, use.format(count=count), block=threads) for use in uses))


@FAMILIES.add("life-of-an-mbarrier", 24, _LIVES)
def life_of_an_mbarrier(rng, variant):
    return _life(rng, _LIVES[variant])


@FAMILIES.add("use-of-an-mbarrier", 21, _USES)
def use_of_an_mbarrier(rng, variant):
    return _life(rng, _USES[variant])


_STRONG = (
    "st.u32 [a0], 0; atom.add.u32 r0, [a0], v; ld.u32 v, [a0];",
    "st.u32 [a0], 0; red.add.u32 [a0], v; ld.u32 v, [a0];",
    "st.u32 [a0], 0; red.or.b32 [a0], v; ld.u32 v, [a0];",
    "st.u32 [a0], v; atom.exch.b32 v, [a0], 0;",
    "st.u32 [a0], v; atom.max.s32 v, [a0], 0;",
    "st.u32 [a0], 0; atom.cas.b32 r0, [a0], 0, v; ld.u32 v, [a0];",
    "cvt.u64.u32 a1, v; st.u64 [a0], 0; red.add.u64 [a0], a1; ld.u32 v, [a0];",
    "st.u32 [a0], v; ld.relaxed.gpu.u32 v, [a0];",
    "st.u32 [a0], v; ld.acquire.cta.u32 v, [a0];",
    "st.release.gpu.u32 [a0], v; ld.u32 v, [a0];",
)


@FAMILIES.add("space-of-an-atomic", 32, ["local", "local in one lane", "local", "vector in shared"])
def space_of_an_atomic(rng, variant):
    """9.7.13.5 and 9.7.13.6: a generic address must be global or shared, and for a vector global."""
    threads, access = rng.choice([1, 32, 64]), rng.choice(_STRONG)
    shared = "cvta.shared.u64 a0, s; mad.wide.u32 a0, tid, 8, a0;"
    in_global = "cvta.global.u64 a0, t; mad.wide.u32 a0, tid, 8, a0;"
    right, wrong = rng.choice([shared, in_global]), "cvta.local.u64 a0, own;"
    if variant == "local in one lane":
        wrong = f"{right} setp.eq.u32 p, tid, {rng.randrange(threads)}; @p {wrong}"
    elif variant == "vector in shared":
        result = rng.choice(["red.add.v2.f32", "atom.add.v2.f32 {r2, r3},"])
        access = f"st.u64 [a0], 0; mov.b32 r0, 0f3F800000; {result} [a0], {{r0, r0}};"
        right, wrong = in_global, shared
    return _pair(lambda place: ptx_case(".local .align 8 .b32 own[2];", place, access, block=threads), wrong, right)


@FAMILIES.add("space-of-a-matrix", 10, ["ldmatrix", "stmatrix"])
def space_of_a_matrix(rng, opcode):
    """9.7.14.5.15 and 9.7.14.5.16: a generic address must be in shared memory."""
    count, transposed = rng.choice([1, 2, 4]), rng.choice(["", ".trans"])
    registers = "{" + ", ".join(f"r{i}" if opcode == "ldmatrix" else "v" for i in range(count)) + "}"
    operands = f"{registers}, [a0]" if opcode == "ldmatrix" else f"[a0], {registers}"
    rows = "mad.wide.u32 a0, tid, 16, a0; st.v4.u32 [a0], {v, v, v, v}; bar.sync 0;"
    access = f"{opcode}.sync.aligned.m8n8.x{count}{transposed}.b16 {operands};"
    return _pair(lambda base: ptx_case(base, rows, access), "cvta.global.u64 a0, t;", "cvta.shared.u64 a0, s;")


_FRAGMENT = "{" + ", ".join(f"r{i}" for i in range(8)) + "}"


@FAMILIES.add("wmma-stride", 36, ["accumulator", "operand", "store"])
def wmma_stride(rng, variant):
    """9.7.14.4.2: a stride below the length of a row, or column, is undefined. These are multiples of 16 bytes."""
    rows, columns = rng.choice([(16, 16), (32, 8), (8, 32)])
    layout, kind = rng.choice(["row", "col"]), rng.choice(["s32", "f32"])
    shape, stride = f"m{rows}n{columns}k16", rng.choice(["r15", "{}"])
    if variant == "operand":
        operand, kind = rng.choice("ab"), "f16"
        rows, columns = (rows, 16) if operand == "a" else (16, columns)
    length, lines = (columns, rows) if layout == "row" else (rows, columns)
    qualifiers = f"sync.aligned.{layout}.{shape}.global.{kind}"

    def case(distance):
        start, operand_stride = f"mov.u32 r15, {distance};", stride.format(distance)
        if variant == "operand":
            return ptx_case(start, f"wmma.load.{operand}.{qualifiers} {_FRAGMENT}, [t], {operand_stride};")
        if variant == "store":
            fill = " ".join(f"mov.b32 r{i}, 0;" for i in range(8))
            return ptx_case(start, fill, f"wmma.store.d.{qualifiers} [t], {_FRAGMENT}, {operand_stride};")
        load = f"wmma.load.c.{qualifiers} {_FRAGMENT}, [x], {operand_stride};"
        case = ptx_case(start, load, f"wmma.store.d.{qualifiers} [t], {_FRAGMENT}; mov.u32 v, 0;")
        pieces = ", ".join(f"x[{line * distance}:{line * distance + length}]" for line in range(lines))
        dtype = "int32" if kind == "s32" else "float32"
        case = case.with_argument("x", **buffer(dtype, 256)).with_argument("y", expect="0")
        return case.with_argument("t", **output(dtype, 256, expect=f"concatenate([{pieces}])"))

    return _pair(case, rng.randrange(0, length, 8 if kind == "f16" else 4), length)


@FAMILIES.add("ldmatrix-on-sm75", 24, ["far away", "just past the end", "unwritten"])
def ldmatrix_on_sm75(rng, variant):
    """9.7.14.5.15: on sm_75 every lane needs a valid address, also one whose row is not loaded."""
    count = rng.choice([1, 2])
    lanes = f"setp.{rng.choice(['eq', 'ge'])}.u32 p, tid, {rng.randrange(8 * count, 32)};"
    spoil = {"far away": "add.u32 r3, r3, 0x100000;", "just past the end": "add.u32 r3, s0, 4096;"}
    spoil = "@p " + spoil.get(variant, "mov.u32 r3, r9;")
    start = "st.shared.u32 [my_s], v; st.shared.u32 [my_s + 128], v; bar.sync 0; and.b32 r3, tid, 15;"
    load = f"ldmatrix.sync.aligned.m8n8.x{count}.shared.b16 {'{v}' if count == 1 else '{r0, v}'}, [r3];"

    def case(arch, change):
        return ptx_case(start, "mad.lo.u32 r3, r3, 16, s0;", lanes, change, load, target="sm_75", arch=arch)

    return Mutant(case("sm_75", spoil), rng.choice([case("sm_75", ""), case("sm_80", spoil)]))
