"""`mbarrier`, by way of cuda::barrier. Each right kernel has a wrong twin."""

import numpy as np
import pytest

from warpproof.backends import Case, Input, Output, run
from warpproof.model import Fault
from warpproof.verify import Verdict, prove

HEADER = """
#include <cuda/barrier>
#pragma nv_diag_suppress static_var_with_dynamic_init"""
KERNEL = """
extern "C" __global__ void NAME(const int* a, int* d) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ int tile[64];
  int i = threadIdx.x;
  if (i == 0) init(&barrier, COUNT);
  __syncthreads();
  BODY
  d[i] = tile[63 - i];
}"""
STORE = "tile[i] = a[i];"
WAIT = "barrier.arrive_and_wait();"
COPY = "cuda::memcpy_async(tile + i, a + i, cuda::aligned_size_t<4>(4), barrier);"
ARRIVE = "auto token = barrier.arrive();"
POLL = """asm volatile("{ .reg .b64 t; .reg .pred p; mbarrier.arrive.shared.b64 t, [%0]; "
    "L: mbarrier.test_wait.shared.b64 p, [%0], t; @!p bra L; }"
    :: "r"((unsigned)__cvta_generic_to_shared(&barrier)) : "memory");"""
RIGHT = {
    "polled": STORE + POLL,
    "one_phase": STORE + WAIT,
    "split": STORE + ARRIVE + "barrier.wait(static_cast<decltype(token)&&>(token));",
    "three_phases": "tile[i] = 0;" + WAIT + "d[i] = tile[63 - i];" + WAIT + STORE + WAIT,
    "copy": COPY + WAIT,
}
WRONG = {
    "no_wait": (STORE + ARRIVE, 64, "race"),
    "store_after_arriving": (WAIT + STORE, 64, "race"),
    "count_too_low": (STORE + WAIT, 32, "race|mbarrier"),
    "count_too_high": (STORE + POLL, 65, "deadlock"),
    "a_phase_missing": ("tile[i] = 0;" + WAIT + "d[i] = tile[63 - i];" + STORE + WAIT, 64, "race"),
}
A = np.arange(64) * 3


@pytest.fixture(scope="module")
def reversal(tmp_path_factory):
    """All kernels are in one file, since the header takes seconds to compile."""
    bodies = {name: (body, 64) for name, body in RIGHT.items()} | {name: row[:2] for name, row in WRONG.items()}
    kernels = (
        KERNEL.replace("NAME", name).replace("BODY", body).replace("COUNT", str(count))
        for name, (body, count) in bodies.items()
    )
    (file := tmp_path_factory.mktemp("barriers") / "kernels.cu").write_text(HEADER + "".join(kernels))
    arguments = Input("a", "int32", [64]), Output("d", "int32", [64], expect="a[::-1]")
    return lambda name: Case(file, arguments, kernel=name, block=64)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", RIGHT)
def test_a_barrier_orders_the_block_and_is_proved(reversal, name, arch):
    outputs = run(case := reversal(name), {"a": A}, arch=arch)
    assert outputs["d"].tolist() == A[::-1].tolist()
    assert not outputs.caveats
    assert (result := prove(case, arch=arch)).verdict is Verdict.PROVED, result.message


@pytest.mark.gpu
@pytest.mark.parametrize("name", RIGHT)
def test_the_gpu_agrees(reversal, gpu, name):
    assert run(reversal(name), {"a": A}, backend=gpu)["d"].tolist() == A[::-1].tolist()


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", WRONG)
def test_a_misused_barrier_faults(reversal, name, arch):
    with pytest.raises(Fault, match=WRONG[name][2]):
        run(reversal(name), {"a": A}, arch=arch)
