"""Each kind of fault, as a kernel that has it and a twin that differs only by the repair."""

from typing import NamedTuple

import numpy as np
import pytest

from warpproof.backends import Input, Output, Scratch, run
from warpproof.model import Fault, FaultKind

KERNEL = """#include <mma.h>
using namespace nvcuda::wmma;
__global__ void kernel(const int* a, int* d, int* scratch) {
    __shared__ __align__(32) int cells[512];
    int i = threadIdx.x, x = 0; unsigned here = __cvta_generic_to_shared(cells + i);
%s
}"""
FIRST_LINE = 6
COPY = 'asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "r"(here), "l"(a + i) : "memory");'
WAIT = 'asm volatile("cp.async.wait_all;" ::: "memory");'
COMMIT = 'asm volatile("cp.async.commit_group;" ::: "memory");'
ACCUMULATOR = "fragment<accumulator, 16, 16, 16, int> f; fill_fragment(f, i);"
TILE = 'asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(x) : "r"(here + $) : "memory");'
PRODUCT = (
    'asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%1}, {%1}, {%0, %1};" : "+r"(x), "+r"(i));'
)


class Twins(NamedTuple):
    """The first of `fillings` takes the place of `$` in the broken kernel, and the second in the repaired one."""

    kind: FaultKind
    lines: list[str]
    fillings: tuple[str, str]
    line: int
    thread: str
    detail: str
    block: int = 64
    grid: int = 1


OUT_OF_BOUNDS, MISALIGNED = FaultKind.OUT_OF_BOUNDS, FaultKind.MISALIGNED
RACE, UNWRITTEN = FaultKind.RACE, FaultKind.UNWRITTEN
SYNC = "__syncthreads();"
# fmt: off
TWINS = {
    "global overrun": Twins(
        OUT_OF_BOUNDS, ["d[i] = a[i + $];"], ("1", "0"), 0, "warp 1 lane 31", "4-byte read at byte 256 of a"),
    "global underrun": Twins(
        OUT_OF_BOUNDS, ["d[i - $] = 1;"], ("2", "0"), 0, "warp 0 lane 0", "4-byte write at byte -8 of d"),
    "shared overrun": Twins(
        OUT_OF_BOUNDS, ["cells[i * $] = i;", SYNC, "d[i] = cells[a[0] & 8];"], ("9", "8"), 0, "warp 1 lane 25",
        "byte 2052 of cells"),
    "local overrun": Twins(
        OUT_OF_BOUNDS, ["int own[5] = {1, 2, 3, 4, i};", "d[i] = own[a[i] % $];"], ("6", "5"), 1, "warp 0 lane 5",
        "read at byte 20"),
    "null pointer": Twins(
        OUT_OF_BOUNDS, ["d[i] = *(a[i] == 7 ? $ : a);"], ("(int*)(long long)a[0]", "a + 1"), 0, "warp 0 lane 7",
        "address 0x0, which is in no buffer"),
    "fragment overrun": Twins(
        OUT_OF_BOUNDS, [ACCUMULATOR, "store_matrix_sync(d, f, $, mem_row_major);"], ("20", "16"), 1, "lane 20",
        "byte 1040 of d", block=32),
    "vector": Twins(
        MISALIGNED, ["d[i] = ((const int2*)(a + $))[i % 8].x * ((const int2*)(a + $))[i % 8].y;"], ("1", "2"), 0,
        "warp 0 lane 0", "byte 4 of a needs 8-byte alignment"),
    "WMMA stride": Twins(
        MISALIGNED, [ACCUMULATOR, "store_matrix_sync(cells, f, $, mem_row_major);", SYNC, "d[i] = cells[i % 16];"],
        ("17", "20"), 1, "lane 0", "68 bytes; the matrix starts at byte 0 of cells", block=32),
    "WMMA pointer": Twins(
        MISALIGNED, [ACCUMULATOR, "store_matrix_sync(cells + $, f, 16, mem_row_major);", SYNC, "d[i] = cells[8 + i];"],
        ("4", "8"), 1, "lane 0", "32-byte aligned, and it points at byte 16 of cells", block=32),
    "ldmatrix row": Twins(
        MISALIGNED, ["cells[i] = cells[i + 32] = i;", SYNC, TILE, "d[i] = x;"], ("4 * i", "12 * i"), 2, "lane 1",
        "byte 8 of cells", block=32),
    "read before the barrier": Twins(
        RACE, ["cells[i] = a[i];", "$", "d[i] = cells[63 - i];"], ("__syncwarp();", SYNC), 2, "warp 0 lane 0",
        "reads byte 252 of cells, which warp 1 lane 31 wrote at kernel.cu:6"),
    "write before the barrier": Twins(
        RACE, ["cells[i] = a[i];", SYNC, "x = cells[63 - i];", "$", "cells[i] = x;", SYNC, "d[i] = cells[i ^ 1];"],
        ("", SYNC), 4, "warp 0 lane 0", "writes byte 0 of cells, which warp 1 lane 31 read at kernel.cu:8"),
    "within a warp": Twins(
        RACE, ["volatile int* v = cells; v[i] = a[i];", "$", "d[i] = v[i ^ 1];"], ("", "__syncwarp();"), 2,
        "warp 0 lane 0", "byte 4 of cells"),
    "between blocks": Twins(
        RACE, ["d[i + $] = blockIdx.x;"], ("0", "64 * blockIdx.x"), 0, "block 0 warp 0 lane 0",
        "byte 0 of d, where block 1 warp 0 lane 0 writes another value", grid=2),
    "between distant blocks": Twins(
        RACE, ["if (blockIdx.x == 0) d[i] = 1;", "if (blockIdx.x == 999) d[64 + i] = d[$];"], ("i", "128"), 1,
        "block 999 warp 0 lane 0", "which block 0 warp 0 lane 0 wrote at kernel.cu:6", grid=1000),
    "two values": Twins(
        RACE, ["if (i == 3) cells[0] = a[7];", "__syncwarp();", "if (i == 40) cells[0] = a[$];", SYNC,
               "d[i] = *cells;"],
        ("8", "7"), 2, "warp 1 lane 8", "which warp 0 lane 3 wrote"),
    "a word and its byte": Twins(
        RACE, ["d[i] = 1;", "((volatile char*)d)[$] = 2;"], ("i", "4 * i + 1"), 1, "warp 1 lane 0", "byte 32 of d"),
    "no cp.async wait": Twins(
        RACE, [COPY, "$", SYNC, "d[i] = cells[i];"], (COMMIT, WAIT), 3, "warp 0 lane 0",
        "reads byte 0 of cells (2048 bytes long), before the wait for the cp.async at kernel.cu:6"),
    "one group too few": Twins(
        RACE, [COPY, COMMIT + COMMIT, 'asm volatile("cp.async.wait_group $;" ::: "memory");', "d[i] = cells[i];"],
        ("2", "1"), 3, "warp 0 lane 0", "before the wait"),
    "cp.async wait without a barrier": Twins(
        RACE, [COPY, SYNC, WAIT, "$", "d[i] = cells[63 - i];"], ("", SYNC), 4, "warp 0 lane 0", "byte 252 of cells"),
    "write under a cp.async": Twins(
        RACE, [COPY, "$", "cells[i] = 1;", WAIT, "d[i] = cells[i];"], ("", WAIT), 2, "warp 0 lane 0",
        "byte 0 of cells"),
    "unwritten output": Twins(
        UNWRITTEN, ["if (i < $) cells[i] = i;", SYNC, "d[i] = cells[63 - i] + 1;"], ("60", "64"), 2, "warp 0 lane 0",
        "byte 0 of d"),
    "unwritten bits": Twins(
        UNWRITTEN, ["((char*)scratch)[4 * i] = 1;", SYNC, "d[i] = scratch[i] & $;"], ("511", "255"), 2,
        "warp 0 lane 0", "byte 0 of d"),
    "unwritten address": Twins(
        UNWRITTEN, ["scratch[$] = 1;", SYNC, "d[i] = a[scratch[i] & 7];"], ("i & 31", "i"), 2, "warp 1 lane 0",
        "the address"),
    "unwritten branch": Twins(
        UNWRITTEN, ["scratch[$] = 1;", SYNC, "if (scratch[i]) d[i] = 1;"], ("i & 31", "i"), 2, "warp 1 lane 0",
        "the branch"),
    "shuffle from an absent lane": Twins(
        UNWRITTEN, ["if (i < 8) d[i] = __shfl_sync(255, i, $);"], ("8", "7"), 0, "warp 0 lane 0", "byte 0 of d"),
    "different barriers": Twins(
        FaultKind.DEADLOCK, ['if (i < 32) asm volatile("bar.sync 0;");', 'else asm volatile("bar.sync $;");'],
        ("1", "0"), 0, "warp 0 lane 0", "warp 1 lane 0 waits at kernel.cu:7"),
    "endless wait": Twins(
        FaultKind.DEADLOCK, ["volatile int* flag = d;", "if (i == 0) while (!*flag);", "$ if (i == 32) *flag = 1;"],
        (SYNC, ""), 1, "warp 0 lane 0", "no thread can make"),
    "product in half a warp": Twins(
        FaultKind.MISSING_LANES, ["if (i < $)", PRODUCT, "d[threadIdx.x] = x;"], ("48", "32"), 1, "warp 1 lane 0",
        "waits for the other lanes"),
    "shuffle that waits for a barrier": Twins(
        FaultKind.MISSING_LANES, ["if (i < 16) x = __shfl_sync($, i, 0);", SYNC, "d[i] = x;"], ("~0u", "65535"), 0,
        "warp 0 lane 0", "warp 0 lane 16 waits at kernel.cu:7"),
    "lane outside its mask": Twins(
        FaultKind.MISSING_LANES, ["if (i < 9) d[i] = __ballot_sync($, a[i]);"], ("255", "511"), 0, "warp 0 lane 8",
        "not in its own mask"),
    "division by zero": Twins(FaultKind.UNDEFINED, ["d[i] = 7 / (a[i] - $);"], ("3", "64"), 0, "warp 0 lane 3", "zero"),
    "trap": Twins(FaultKind.UNDEFINED, ["if (a[i] == $) __trap();"], ("35", "64"), 0, "warp 1 lane 3", "trap"),
}
# fmt: on


@pytest.mark.parametrize("name", TWINS)
def test_the_broken_kernel_faults_and_its_twin_does_not(cuda_case, name):
    twins, inputs = TWINS[name], {"a": np.arange(64)}
    arguments = Input("a", "int32", (64,)), Output("d", "int32", (256,)), Scratch("scratch", "int32", (64,))
    broken, repaired = (
        cuda_case(KERNEL % "\n".join(twins.lines).replace("$", filling), *arguments, block=twins.block, grid=twins.grid)
        for filling in twins.fillings
    )
    run(repaired, inputs)
    with pytest.raises(Fault) as raised:
        run(broken, inputs)
    fault = raised.value
    expected = twins.kind, f"kernel.cu:{FIRST_LINE + twins.line}", twins.thread
    assert (fault.kind, fault.place.split()[0], fault.thread) == expected, str(fault)
    assert twins.detail in fault.detail


@pytest.mark.slow
def test_of_the_outside_cases_only_the_faulty_ones_fault(shared):
    faults = {}
    for file in (shared / "cases").rglob("case.toml"):
        try:
            run(file)
        except Fault as fault:
            faults[file.parent] = fault.kind
    assert faults.keys() == set((shared / "cases/claims/fault").iterdir())
    assert faults[shared / "cases/claims/fault/exchange-race"] is RACE
    assert faults[shared / "cases/claims/fault/odd-stride"] is MISALIGNED
