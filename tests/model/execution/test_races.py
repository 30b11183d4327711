"""The race check against the definition of a race, on seeded random programs of accesses and barriers."""

from itertools import combinations

import numpy as np
import pytest

from warpproof.backends import Scratch, run
from warpproof.model import Fault, FaultKind

THREADS = 128
CAST = [0, 1, 2, 9, 32, 33, 64, 96]
"""The only threads that access memory."""
HEADER = """.version 8.0
.target sm_80
.address_size 64
.visible .entry kernel(.param .u64 unused) {
  .reg .b32 %t, %x, %bit, %warp; .reg .pred %p;
  .shared .align 4 .b8 cells[8];
  mov.u32 %t, %tid.x; shr.u32 %warp, %t, 5;
"""


class Program:
    """PTX, and beside it a full vector clock for every thread."""

    def __init__(self):
        self.lines = []
        self.clocks = np.eye(THREADS, dtype=int)
        self.accesses = []

    def access(self, threads, operation, offset, size):
        self.lines += ["setp.ne.u32 %p, %t, %t;", *(f"setp.eq.or.u32 %p, %t, {t}, %p;" for t in threads)]
        # No two writes store the same value in any byte, since such writes do not race.
        value = f"mad.lo.u32 %x, {len(self.accesses) + 1}, 0x01010101, 0;"
        ptx = {"ld": "ld.shared.u%d %%x, [cells + %d];", "st": "st.shared.u%d [cells + %d], %%x;"}
        self.lines += [value, "@%p " + ptx.get(operation, "red.shared.add.u%d [cells + %d], 0;") % (8 * size, offset)]
        self.accesses += [(t, self.clocks[t].copy(), operation, set(range(offset, offset + size))) for t in threads]

    def meet(self, arriving, waiting):
        self.clocks[waiting] = self.clocks[arriving].max(axis=0)
        self.clocks[arriving, arriving] += 1

    def warp_barrier(self, warp, lanes):
        mask, threads = sum(1 << lane for lane in lanes), [32 * warp + lane for lane in lanes]
        self.lines += [f"mov.u32 %bit, %lanemask_eq; and.b32 %bit, %bit, {mask}; setp.ne.u32 %p, %bit, 0;"]
        self.lines += [f"setp.eq.and.u32 %p, %warp, {warp}, %p; @%p bar.warp.sync {mask};"]
        self.meet(threads, threads)

    def named_barrier(self, number, warps, waiting):
        for warp in warps:
            kind = "sync" if warp in waiting else "arrive"
            self.lines += [f"setp.eq.u32 %p, %warp, {warp}; @%p bar.{kind} {number}, {32 * len(warps)};"]
        self.meet(*([32 * warp + lane for warp in group for lane in range(32)] for group in (warps, waiting)))

    def has_race(self):
        return any(
            first != second
            and ours & theirs
            and {one, other} not in ({"ld"}, {"red"})
            and later[first] < earlier[first]
            for (first, earlier, one, ours), (second, later, other, theirs) in combinations(self.accesses, 2)
        )


def random_program(generator, has_named_barriers):
    program, numbers = Program(), iter(range(1, 16))

    def some(items, most):
        return generator.choice(items, generator.integers(1, most + 1), replace=False).tolist()

    cast = some(CAST, 4) + some(CAST[:3], 2)
    for _ in range(generator.integers(2, 6)):
        operation = generator.choice(["ld", "ld", "st", "red"])
        size = 4 if operation == "red" else int(generator.choice([1, 2, 4]))
        threads = sorted(set(some(cast, 1 if operation == "st" else 2)))
        program.access(threads, operation, size * int(generator.integers(4 // size)), size)
        for choice in generator.random(generator.integers(4)):
            if choice < 0.15:
                program.lines.append("bar.sync 0;")
                program.meet(*[list(range(THREADS))] * 2)
            elif choice < 0.55 and has_named_barriers:
                warps = some(range(4), 3)
                program.named_barrier(next(numbers), warps, some(warps, len(warps)))
            else:
                lanes = range(32) if choice > 0.9 else set(some([0, 1, 2, 9], 3) + some([0, 1, 2], 1))
                program.warp_barrier(int(generator.random() < 0.2), list(lanes))
    return program


@pytest.mark.parametrize("has_named_barriers", [False, True])
@pytest.mark.parametrize("count", [80, pytest.param(250, marks=pytest.mark.slow)])
def test_a_race_is_reported_exactly_when_there_is_one(cuda_case, has_named_barriers, count):
    verdicts = []
    for seed in range(count):
        program = random_program(np.random.default_rng(seed), has_named_barriers)
        source = HEADER + "\n".join(program.lines) + "\nret;\n}"
        try:
            run(cuda_case(source, Scratch("unused", "uint8", (1,)), grid=2, block=THREADS))
            verdicts.append(False)
        except Fault as fault:
            verdicts.append(fault.kind is FaultKind.RACE or str(fault))
        assert verdicts[-1] == program.has_race(), f"seed {seed}\n{source}"
    assert count / 4 < sum(verdicts) < 3 * count / 4
