"""`mbarrier`, by way of cuda::barrier. Each right kernel has a wrong twin."""

import numpy as np
import pytest

from warpproof.backends import Input, Output, run
from warpproof.model import Fault
from warpproof.verify import Verdict, prove

KERNEL = """
#include <cuda/barrier>
#pragma nv_diag_suppress static_var_with_dynamic_init
__global__ void reverse(const int* a, int* d) {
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
    "one phase": STORE + WAIT,
    "split": STORE + ARRIVE + "barrier.wait(static_cast<decltype(token)&&>(token));",
    "three phases": "tile[i] = 0;" + WAIT + "d[i] = tile[63 - i];" + WAIT + STORE + WAIT,
    "copy": COPY + WAIT,
}
A = np.arange(64) * 3


def reversal(cuda_case, body, count=64):
    arguments = Input("a", "int32", [64]), Output("d", "int32", [64], expect="a[::-1]")
    return cuda_case(KERNEL.replace("BODY", body), *arguments, block=64, defines={"COUNT": count})


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", RIGHT)
def test_a_barrier_orders_the_block_and_is_proved(cuda_case, name, arch):
    outputs = run(case := reversal(cuda_case, RIGHT[name]), {"a": A}, arch=arch)
    assert outputs["d"].tolist() == A[::-1].tolist()
    assert not outputs.caveats
    assert (result := prove(case, arch=arch)).verdict is Verdict.PROVED, result.message


@pytest.mark.gpu
@pytest.mark.parametrize("name", RIGHT)
def test_the_gpu_agrees(cuda_case, gpu, name):
    assert run(reversal(cuda_case, RIGHT[name]), {"a": A}, backend=gpu)["d"].tolist() == A[::-1].tolist()


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    ("body", "count", "message"),
    [
        (STORE + ARRIVE, 64, "race"),
        (WAIT + STORE, 64, "race"),
        (STORE + WAIT, 32, "race|mbarrier"),
        (STORE + POLL, 65, "deadlock"),
        ("tile[i] = 0;" + WAIT + "d[i] = tile[63 - i];" + STORE + WAIT, 64, "race"),
    ],
    ids=["no wait", "store after arriving", "count too low", "count too high", "a phase missing"],
)
def test_a_misused_barrier_faults(cuda_case, body, count, message, arch):
    with pytest.raises(Fault, match=message):
        run(reversal(cuda_case, body, count), {"a": A}, arch=arch)
