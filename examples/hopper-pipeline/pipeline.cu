// d = a b^T on Hopper. One thread of the fifth warp fills a ring of stages by tensor copies, and a warpgroup multiplies them.
// To see a race, move arrive(empty[stage]) above multiply(). To see a counterexample, give a map another swizzle.

constexpr int WARPGROUP = 128, M = 64, N = 32, K = 96, DEPTH = 32, STAGES = 2;

struct alignas(64) TensorMap { unsigned long long opaque[16]; };
struct alignas(256) Stage { signed char a[M][DEPTH], b[N][DEPTH]; };
using Barrier = unsigned long long;

__device__ unsigned shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void init(Barrier& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared(&barrier)), "r"(arrivals) : "memory");
}

__device__ void arrive(Barrier& barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared(&barrier)) : "memory");
}

__device__ void arrive_expecting(Barrier& barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared(&barrier)), "r"(bytes) : "memory");
}

__device__ void wait(Barrier& barrier, int phase) {
  asm volatile("{ .reg .pred over; again: mbarrier.try_wait.parity.shared.b64 over, [%0], %1; @!over bra again; }"
               ::"r"(shared(&barrier)), "r"(phase % 2) : "memory");
}

__device__ void copy(void* tile, const TensorMap& map, int column, Barrier& barrier) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, 0}], [%3];"
               ::"r"(shared(tile)), "l"(&map), "r"(column), "r"(shared(&barrier)) : "memory");
}

// Of a tile as the maps leave it: 8 rows take 256 bytes, and a swizzle of 32 bytes has the code 3.
__device__ unsigned long long descriptor(const void* tile) { return (shared(tile) & 0x3ffff) >> 4 | 256ull >> 4 << 32 | 3ull << 62; }

// Keeps the compiler from moving a use of the sums across the fence or the wait beside it.
__device__ void pin(int (&d)[16]) {
#pragma unroll
  for (int& sum : d) asm volatile("" : "+r"(sum)::"memory");
}

__device__ void multiply(int (&d)[16], const Stage& stage) {
  pin(d);
  asm volatile("wgmma.fence.sync.aligned;");
  asm volatile("wgmma.mma_async.sync.aligned.m64n32k32.s32.s8.s8 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15}, %16, %17, 1;"
               : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]), "+r"(d[4]), "+r"(d[5]), "+r"(d[6]), "+r"(d[7]),
                 "+r"(d[8]), "+r"(d[9]), "+r"(d[10]), "+r"(d[11]), "+r"(d[12]), "+r"(d[13]), "+r"(d[14]), "+r"(d[15])
               : "l"(descriptor(stage.a)), "l"(descriptor(stage.b)));
  asm volatile("wgmma.commit_group.sync.aligned;");
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(d);
}

__global__ void pipeline(const __grid_constant__ TensorMap a_map, const __grid_constant__ TensorMap b_map, int (*d)[N]) {
  __shared__ Stage stages[STAGES];
  __shared__ Barrier full[STAGES], empty[STAGES];
  int thread = threadIdx.x;
  if (thread == 0) {
    for (int stage = 0; stage < STAGES; stage++) init(full[stage], 1), init(empty[stage], WARPGROUP);
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();

  if (thread == WARPGROUP) {
    for (int tile = 0; tile < K / DEPTH; tile++) {
      int stage = tile % STAGES;
      if (tile >= STAGES) wait(empty[stage], tile / STAGES - 1);
      arrive_expecting(full[stage], sizeof(Stage));
      copy(stages[stage].a, a_map, tile * DEPTH, full[stage]);
      copy(stages[stage].b, b_map, tile * DEPTH, full[stage]);
    }
  } else if (thread < WARPGROUP) {
    int sums[16] = {};
    for (int tile = 0; tile < K / DEPTH; tile++) {
      int stage = tile % STAGES;
      wait(full[stage], tile / STAGES);
      multiply(sums, stages[stage]);
      arrive(empty[stage]);
    }
    // These indices are those of `warpproof layout wgmma.m64n32k32.s8 d --formula`.
#pragma unroll
    for (int i = 0; i < 16; i++) d[thread / 4 % 8 + 8 * (i / 2 % 2) + 16 * (thread / 32)][i % 2 + 2 * (thread % 4) + 8 * (i / 4)] = sums[i];
  }
}
