"""The rules of docs/rules.md, each as a kernel that breaks it and a twin that differs only by the repair.

Every right twin copies a to d, in 64 threads.
"""

from pathlib import Path
from typing import NamedTuple

from warpproof.backends import Input, Output, Table
from warpproof.model import FaultKind
from warpproof.model.execution.code.program import Scope
from warpproof.model.execution.machine import Machine
from warpproof.model.execution.memory.accesses import Memory
from warpproof.model.execution.races import history
from warpproof.model.execution.races.ordering import Ordering
from warpproof.model.execution.synchronisation.async_copies import AsyncCopies
from warpproof.model.execution.synchronisation.barriers import Barriers
from warpproof.model.execution.synchronisation.mbarriers import Mbarriers
from warpproof.model.execution.synchronisation.phases import Phases
from warpproof.model.execution.synchronisation.uniformity import Uniformity
from warpproof.model.instructions import transfer

KERNEL = """#include "rules.cuh"
__global__ void kernel(const int* a, int* d, int* t) {
    __shared__ alignas(32) int cells[256];
    __shared__ Token bars[2];
    int i = blockIdx.x * blockDim.x + threadIdx.x, warp = i / 32, lane = i %% 32, x = a[i];
    %s
    d[i] = x;
}"""
RACE, UNDEFINED, UNWRITTEN = FaultKind.RACE, FaultKind.UNDEFINED, FaultKind.UNWRITTEN
NOT_PROMISED = None


class Rule(NamedTuple):
    """The first of `fillings` takes the place of `$` in the wrong kernel, and the second in the right one."""

    kind: FaultKind | None
    body: str
    fillings: tuple[str, str]
    message: str
    switch: tuple[object, str, object]
    """An attribute, and what to set it to so that the rule is not checked."""
    grid: int = 1
    arch: str | None = None
    is_provable: bool = True
    """Of the right twin. Signals through memory never are, nor polls whose failures leave a trace."""

    def case(self, cuda_case, is_right):
        wrong, right = self.fillings
        source = KERNEL % self.body.replace("$", right if is_right else wrong)
        arguments = [Input("a", "int32", [64], (-99, 99)), Output("d", "int32", [64], expect="a")]
        arguments.append(Table("t", "int32", [256], 0))
        launch = {"grid": self.grid, "block": 64 // self.grid, "include": [Path(__file__).parent]}
        return cuda_case(source, *arguments, arch=self.arch, **launch)


def off(owner, name):
    return owner, name, lambda *_: None


def without_step_field(name, value):
    """Each access is made as if its step had this value."""
    access = Memory._access

    def altered(self, *arguments):
        setattr(self.chunk.step, name, value)
        return access(self, *arguments)

    return Memory, "_access", altered


def as_fence(method):
    """A strong access releases or acquires through every location."""
    hand_over = Ordering.hand_over

    def altered(self, published, offsets, threads, signal, now):
        if method == "release" and signal.releases:
            self.release(threads, signal.scope, now)
        hand_over(self, published, offsets, threads, signal, now)
        if method == "acquire" and signal.acquires:
            self.acquire(threads, signal.scope)

    return Ordering, "hand_over", altered


def with_signal(**changes):
    hand_over = Ordering.hand_over
    return Ordering, "hand_over", lambda *given: hand_over(*given[:4], given[4]._replace(**changes), given[5])


def with_mode(**changes):
    mode = Memory._mode
    return Memory, "_mode", lambda *given: mode(*given)._replace(**changes) if mode(*given).is_strong else mode(*given)


def message(send, receive):
    """Thread 0 hands x to thread 32 and back, through t[64]."""
    return f"if (i == 0) {{ t[64] = 5; {send}; }} if (i == 32) {{ {receive}; x += t[64] - 5; }}"


SYNC = "__syncthreads();"
SET_UP = f"if (i == 0) {{ init(bars, 64); init(bars + 1, 64); }} {SYNC} "
SIGNAL = {"grid": 2, "is_provable": False}
SPECIFIED = (Machine, "unspecified", lambda _self, _where, value, *_: value)
NO_MBARRIER_FAULTS = off(Mbarriers, "_refuse")
LDMATRIX = 'int y; PTX("ldmatrix.sync.aligned.m8n8.x1%s.b16 {%%0}, [%%1];", "=r"(y) : %s); x += y;'
WMMA_LOAD = (
    'PTX("{ .reg .b32 r; wmma.load.c.sync.aligned.row.m8n8k32.s32 {r, %%0}, [%%1], %s; }", "=r"(lane) : "l"(%s));'
)

# fmt: off
RULES = {
    "non-coherent load after a write": Rule(
        RACE, f'LOAD("global.nc", a); t[i] = x; {SYNC} x = LOAD("global$", t + i);', (".nc", ""), "non-coherent",
        without_step_field("is_noncoherent", False)),
    "write after a non-coherent load": Rule(
        RACE, 'x += __ldg(t + $); t[i] = x;', ("i", "i + 64"), "non-coherent",
        without_step_field("is_noncoherent", False)),
    "ldu of written bytes": Rule(
        RACE, f'if (i == 0) t[0] = 0; {SYNC} int y; PTX("ldu.global.b32 %0, [%1];", "=r"(y) : "l"(t + $)); x += y;',
        ("0", "1"), "non-coherent", without_step_field("is_noncoherent", False)),
    "bytes that a load does not use": Rule(
        FaultKind.OUT_OF_BOUNDS,
        '__shared__ alignas(16) int three[3]; if (i < 3) three[i] = 0; __syncthreads(); int y; '
        r'''PTX("{ .reg .b32 r<3>; .pragma \"used_bytes_mask $\"; ld.shared.v4.b32 {r0, r1, %0, r2}, [%1]; }", '''
        '"=r"(y) : "r"(in_shared(three))); x += y;', ("0x1fff", "0xfff"), "byte 12 of three",
        (transfer, "_load_used_bytes", lambda machine, *_: machine.domain.unwritten(32, 4)[None])),
    "ldu of several addresses": Rule(
        UNDEFINED, 'int y; PTX("ldu.global.b32 %0, [%1];", "=r"(y) : "l"(t + $)); x += y;', ("lane", "warp"),
        "address is the same", off(Uniformity, "check")),
    "destination of a copy in flight": Rule(
        RACE, f"copy(cells + i, t + i); $ {SYNC} cells[63 - i] = x; {SYNC} x = cells[63 - i];", ("", "wait_all();"),
        "may yet write", off(AsyncCopies, "check_write")),
    "source of a copy in flight": Rule(
        RACE, 'copy(cells + i, t + i); $ STORE("weak", t + i, 1); STORE("weak", t + i, 0); wait_all(); x += cells[i];',
        ("", "wait_all();"), "may yet read", off(AsyncCopies, "check_write")),
    "two copies to one place": Rule(
        RACE, "copy(cells + i, t + i); $ copy(cells + i, a + i); wait_all(); x = cells[i];", ("", "wait_all();"),
        "may yet write", off(AsyncCopies, "check_write")),
    "source size of a copy": Rule(
        UNDEFINED, 'PTX("cp.async.ca.shared.global [%0], [%1], 4, %2;", '
        ': "r"(in_shared(cells + i)), "l"(hidden($ ? t : nullptr)), "r"(t[0] + $)); wait_all(); x += cells[i];',
        ("8", "0"), "reads more than it copies", off(Machine, "report")),
    "own copy before the mbarrier's wait": Rule(
        RACE, SET_UP + "copy(cells + i, a + i); arrive_after_copies(bars); $ x = cells[i];", ("", "wait(bars, 0);"),
        "no wait between", off(history.History, "record_copy")),
    "own copy that only others waited for": Rule(
        RACE, SET_UP + "copy(cells + i, a + i); arrive_after_copies(bars); if (warp) wait(bars, 0); else { $ } "
        "x = cells[i];", ("", "wait_all();"), "no wait between", off(history.History, "record_copy")),
    "a store beside a tracked copy": Rule(
        RACE, SET_UP + "cells[i] = 0; arrive_after_copies(bars); arrive(bars + 1); wait(bars + $, 0); "
        "x += cells[63 - i];", ("0", "1"), "no barrier",
        (AsyncCopies, "completion", lambda self, threads, time: self.ordering.clock_at(
            self.ordering.snapshot(time + 1), threads))),
    "scope of an atomic": Rule(
        RACE, "$(t, 1);", ("atomicAdd_block", "atomicAdd"), "scope is its block",
        with_mode(scope=Scope.DEVICE), grid=2),
    "scope of one of two atomics": Rule(
        RACE, "if (warp) atomicAdd(t, 1); else atomicAdd_block(t + $, 1);", ("0", "1"), "scope is its block",
        with_mode(scope=Scope.DEVICE), grid=2),
    "scope of a flag": Rule(
        RACE, message('__threadfence(); STORE("relaxed.$", t, 1)', 'AWAIT("acquire.gpu", t, 1)'), ("cta", "gpu"),
        "scope is its block", with_mode(scope=Scope.DEVICE), **SIGNAL),
    "scope of the reader's fence": Rule(
        RACE, message('STORE("release.gpu", t, 1)', 'AWAIT("relaxed.gpu", t, 1); $()'),
        ("__threadfence_block", "__threadfence"), "no fenced signal",
        (Ordering, "acquire", lambda self, threads, _=None, real=Ordering.acquire: real(self, threads)), **SIGNAL),
    "strong accesses of different sizes": Rule(
        RACE, 'if (i == 0) STORE("relaxed.gpu", t, 1); if (i == 32) PTX("st.relaxed.gpu.$ [%0], 1;", : "l"(t));',
        ("b8", "b32"), "different sizes", with_mode(element_bytes=0), **SIGNAL),
    "release through another location": Rule(
        RACE, message('STORE("release.gpu", t + $, 2); STORE("relaxed.gpu", t, 1)', 'AWAIT("acquire.gpu", t, 1)'),
        ("8", "0"), "no fenced signal", as_fence("release"), **SIGNAL),
    "acquire through another location": Rule(
        RACE, message('STORE("release.gpu", t, 1)', 'AWAIT("relaxed.gpu", t, 1); LOAD("acquire.gpu", t + $)'),
        ("8", "0"), "no fenced signal", as_fence("acquire"), **SIGNAL),
    "a store that ends a release sequence": Rule(
        RACE, 'if (i == 0) { t[64] = 5; STORE("release.gpu", t, 1); } '
        'if (i == 1) { AWAIT("relaxed.gpu", t, 1); $; STORE("relaxed.gpu", t + 1, 1); } '
        'if (i == 32) { AWAIT("relaxed.gpu", t + 1, 1); AWAIT("acquire.gpu", t, 2); x += t[64] - 5; }',
        ('STORE("relaxed.gpu", t, 2)', "atomicAdd(t, 1)"), "no fenced signal", with_signal(is_atomic=True), **SIGNAL),
    "a write after one that was not observed": Rule(
        RACE, message("__threadfence(); atomicAdd(t, 1); atomicAdd(t + 1, 1)", 'AWAIT("acquire.gpu", t, 1); t[$] = 0'),
        ("1", "0"), "no fenced signal", (history.History, "_observed", lambda _s, _r, g, *_: g * 0 + (1 << 30)),
        **SIGNAL),
    "a write by a thread that exits": Rule(
        RACE, f"cells[i] = 0; $ if (warp) {{ d[i] = x; return; }} {SYNC} x += cells[32 + i];", ("", SYNC),
        "exited with no barrier", off(Ordering, "exit")),
    "atomics by threads that exit": Rule(
        RACE, f"if (i == 0) *cells = 0; {SYNC} if ($) atomicAnd(cells, 1); if (i % 2) {{ d[i] = x; return; }} {SYNC} "
        "x += *cells;", ("true", "i % 2 == 0"), "exited with no barrier", off(Ordering, "exit")),
    "mbarrier set up twice": Rule(
        UNDEFINED, "if (i == 0) { init(bars, 1); $ init(bars, 1); }", ("", "invalidate(bars);"), "set up again",
        NO_MBARRIER_FAULTS),
    "mbarrier used after its end": Rule(
        UNDEFINED, "if (i == 0) { init(bars, 1); $ arrive(bars); }", ("invalidate(bars);", ""), "not initialised",
        off(Mbarriers, "invalidate")),
    "mbarrier's bytes reused": Rule(
        UNDEFINED, "if (i == 0) { init(bars, 1); $ *(volatile Token*)bars = 0; }", ("", "invalidate(bars);"),
        "touches a valid mbarrier", off(Mbarriers, "check_access")),
    "mbarrier's bytes read": Rule(
        UNWRITTEN, "if (i == 0) { init(bars, 1); invalidate(bars); $ x += *(volatile Token*)bars; }",
        ("", "*bars = 0;"), "nothing wrote", off(Machine, "require")),
    "mbarrier ended while in use": Rule(
        RACE, SET_UP + "arrive(bars); wait(bars, 0); $ if (i == 0) invalidate(bars);", ("", SYNC), "no barrier",
        off(Mbarriers, "invalidate")),
    "arrival that must not complete": Rule(
        UNDEFINED, "if (i == 0) { init(bars, $); arrive_without_completing(bars); }", ("1", "2"), ".noComplete",
        NO_MBARRIER_FAULTS),
    "arrival count": Rule(
        UNDEFINED, "if (i == 0) { init(bars, 2); arrive(bars, t[0] + $); }", ("0", "2"), "count of 0",
        NO_MBARRIER_FAULTS),
    "phase that nobody waited for": Rule(
        UNDEFINED, "if (i == 0) { init(bars, 1); arrive(bars); $ arrive(bars); }", ("", "wait(bars, 0);"),
        "before any wait", NO_MBARRIER_FAULTS),
    "stale token": Rule(
        UNDEFINED, "if (i == 0) { init(bars, 1); Token old = arrive(bars); wait(bars, 0); Token last = arrive(bars); "
        "wait_for_token(bars, $); }", ("old", "last"), "not of its present or last phase", NO_MBARRIER_FAULTS),
    "token of another mbarrier": Rule(
        UNDEFINED, SET_UP + "Token first = arrive(bars); arrive(bars + 1); wait_for_token(bars + $, first);",
        ("1", "0"), "not of its present or last phase", NO_MBARRIER_FAULTS),
    "bits of a token": Rule(
        UNWRITTEN, SET_UP + "x += int(arrive(bars)) & $;", ("1", "0"), "nothing wrote", off(Machine, "require")),
    "arrival in either phase": Rule(
        NOT_PROMISED, f"if (i == 0) init(bars, 1); {SYNC} if (i == 0) {{ arrive(bars); wait(bars, 0); }} $ "
        'if (warp) RUN("bar.sync 1, 32;"); if (i == 32) { while (LOAD("volatile", t) == 7) {} arrive(bars); }',
        ("", SYNC), "the phase that", (Phases, "_follow_one_of", lambda *_: True)),
    "wait that is not repeated": Rule(
        NOT_PROMISED, SET_UP + "arrive(bars); $ (!is_over(bars, 0)) t[i] = 1;", ("if", "while"),
        "may depend on the order", off(Machine, "depends_on_schedule"), is_provable=False),
    "lanes at two aligned barriers": Rule(
        UNDEFINED, 'if (lane < 16) RUN("barrier.sync$ 0; // one"); else RUN("barrier.sync$ 0; // another");',
        (".aligned", ""), "same aligned barrier", off(Barriers, "_check_lanes")),
    "warps at two aligned barriers": Rule(
        NOT_PROMISED, 'if (warp) RUN("barrier.sync$ 0; // one"); else RUN("barrier.sync$ 0; // another");',
        (".aligned", ""), "must be one instruction", off(Barriers, "_check_warps")),
    "lanes with two counts": Rule(
        UNDEFINED, 'PTX("barrier.sync 1, %0;", : "r"(lane < 16 ? 64 : $));', ("32", "64"), "agree on a barrier's count",
        off(Barriers, "_check_lanes")),
    "a late warp at a counted barrier": Rule(
        NOT_PROMISED,
        'if (warp) RUN("bar.sync 2, 32;"); else RUN("bar.sync 1, 32;"); $ if (warp) RUN("bar.sync 1, 32;");',
        ("", SYNC), "which warps meet at barrier 1", off(Barriers, "_check_round")),
    "a count that includes a warp that exited": Rule(
        NOT_PROMISED, 'if (warp) { d[i] = x; return; } RUN("bar.sync 1, $;");', ("64", "32"), "have exited",
        off(Machine, "not_promised")),
    "a warp that arrives twice": Rule(
        NOT_PROMISED, 'if (warp == 0) RUN("bar.arrive 1, 64;"); if (warp == $) RUN("bar.sync 1, 64;");' + SYNC,
        ("0", "1"), "again before", off(Machine, "not_promised")),
    "bra.uni": Rule(
        UNDEFINED, 'PTX("{ .reg .pred p; setp.eq.s32 p, %0, 0; @p bra.uni L; pmevent 1; L: }", : "r"($));',
        ("lane", "warp"), "guard is the same", off(Uniformity, "check")),
    "bra.uni in parts of a warp": Rule(
        NOT_PROMISED, 'if (lane < 16) __syncwarp(0xffff); '
        'PTX("{ .reg .pred p; setp.lt.s32 p, %0, 16; @p bra.uni L; pmevent 1; L: }", : "r"($));',
        ("lane", "warp"), "together agree", off(Uniformity, "check")),
    "atomic in local memory": Rule(
        UNDEFINED, 'int own[2] = {}; PTX("red.add.s32 [%0], 1;", : "l"(hidden($)));', ("own", "t"),
        "needs global or shared memory", without_step_field("spaces", ())),
    "vector atomic in shared memory": Rule(
        UNDEFINED, 'cells[2 * i] = cells[2 * i + 1] = 0; '
        'PTX("red.add.v2.f32 [%0], {%1, %1};", : "l"(hidden($ + 2 * i)), "f"(0.f));', ("cells", "t"),
        "needs global memory", without_step_field("spaces", ())),
    "strong load in local memory": Rule(
        UNDEFINED, 'int own[2] = {}; x += LOAD("relaxed.gpu", hidden($));', ("own", "t"),
        "needs global or shared memory", without_step_field("spaces", ())),
    "ldmatrix in global memory": Rule(
        UNDEFINED, f"cells[i] = 0; {SYNC}" + LDMATRIX % ("", '"l"(hidden($ + 4 * lane))'), ("t", "cells"),
        "needs shared memory", without_step_field("spaces", ())),
    "WMMA in local memory": Rule(
        UNDEFINED, "alignas(32) int own[64] = {};" + WMMA_LOAD % (8, "hidden($)") + "x += lane;", ("own", "t"),
        "needs global or shared memory", without_step_field("spaces", ())),
    "conversion from another space": Rule(
        UNDEFINED, 'int own[2] = {}; cells[i] = 0; int y; '
        'PTX("ld.shared.b32 %0, [%1];", "=r"(y) : "r"(in_shared(hidden($)))); x += y;', ("own", "cells + i"),
        "not into shared memory", SPECIFIED),
    "conversion to global memory": Rule(
        UNDEFINED, 'cells[i] = 0; int* p; PTX("cvta.to.global.u64 %0, %1; cvta.global.u64 %0, %0;", '
        '"=l"(p) : "l"(hidden($ + i))); x += *p;', ("cells", "t"), "not into global memory", SPECIFIED),
    "short WMMA stride": Rule(
        UNDEFINED, WMMA_LOAD % ("$", "t") + "x += lane;", ("4", "8"), "at least the 8 elements",
        off(Machine, "report")),
    "ldmatrix on sm_75": Rule(
        FaultKind.OUT_OF_BOUNDS, f"cells[i] = 0; {SYNC}" + LDMATRIX % (".shared", '"r"(in_shared(cells) + 16 * $)'),
        ("(lane < 8 ? lane : 999)", "(lane % 8)"), "all 32 lanes", off(Memory, "check_bounds"), arch="sm_75"),
    "division by zero": Rule(
        UNDEFINED, "int q = quotient(0, lane); x += lane + $ ? q : 0;", ("1", "0"), "division by zero", SPECIFIED),
    "remainder by zero": Rule(
        UNDEFINED, 'int r; PTX("rem.u32 %0, 0, %1;", "=r"(r) : "r"(lane)); x += r * (t[0] + $);', ("1", "0"),
        "division by zero", SPECIFIED),
    "base of fns": Rule(
        UNDEFINED, "x += __fns(0, lane + $, 1) + 1;", ("1", "0"), "base above 31", SPECIFIED),
}
# fmt: on
