// Each block of a cluster moves one box of a tensor to the place of the other's.
#include <cuda.h>

__global__ void exchange(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to) {
    __shared__ alignas(1024) int tile[16 * 16];
    __shared__ alignas(8) unsigned long long full;
    if (threadIdx.x) return;
    unsigned barrier = __cvta_generic_to_shared(&full), box = __cvta_generic_to_shared(tile), is_over = 0;
    int row = 16 * __clusterRelativeBlockRank(), other = 16 * (__clusterSizeInBlocks() - 1) - row;
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 1024;" ::"r"(barrier));
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3];"
                 ::"r"(box), "l"(&from), "r"(row), "r"(barrier) : "memory");
    while (!is_over)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
                     : "=r"(is_over) : "r"(barrier) : "memory");
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, %1}], [%2];"
                 ::"l"(&to), "r"(other), "r"(box) : "memory");
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

__global__ void exchange(const int*, int*) {}
