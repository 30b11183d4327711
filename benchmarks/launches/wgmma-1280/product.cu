// D = A B for row-major n x n matrices, with f16 factors and f32 sums. n is a multiple of 256.
// A block of two warpgroups makes 128 x 256 of D. Tensor copies fill one stage while wgmma reads the other.
using u64 = unsigned long long;
struct alignas(64) TensorMap { u64 opaque[16]; };

constexpr int ROWS = 128, COLUMNS = 256, DEPTH = 64, STAGES = 2;
constexpr int LINE = 128;  // The bytes of a swizzled row.
constexpr int A_BYTES = ROWS * LINE, BOX_BYTES = DEPTH * LINE, STAGE_BYTES = A_BYTES + COLUMNS / 64 * BOX_BYTES;

__device__ u64 descriptor(unsigned start, u64 leading) {
  return (start & 0x3ffff) >> 4 | leading >> 4 << 16 | u64(8 * LINE) >> 4 << 32 | 1ull << 62;
}

__device__ void fetch(unsigned tile, const TensorMap& map, int row, int column, unsigned full) {
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
               :: "r"(tile), "l"(&map), "r"(column), "r"(row), "r"(full) : "memory");
}

__device__ void wait(unsigned full, int parity) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(full), "r"(parity) : "memory");
}

#define FOUR(i) "+f"(sum[i]), "+f"(sum[i + 1]), "+f"(sum[i + 2]), "+f"(sum[i + 3])
#define EIGHT(i) FOUR(i), FOUR(i + 4)
#define SUMS \
  EIGHT(0), EIGHT(8), EIGHT(16), EIGHT(24), EIGHT(32), EIGHT(40), EIGHT(48), EIGHT(56), \
  EIGHT(64), EIGHT(72), EIGHT(80), EIGHT(88), EIGHT(96), EIGHT(104), EIGHT(112), EIGHT(120)

__device__ void multiply(float (&sum)[128], u64 a, u64 b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
      "}, %128, %129, 1, 1, 1, 0, 1;"
      : SUMS : "l"(a), "l"(b) : "memory");
}

extern "C" __global__ void __launch_bounds__(256)
f16_product(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b, float* d, int n) {
  extern __shared__ __align__(1024) char stages[];
  unsigned first = __cvta_generic_to_shared(stages), full = first + STAGES * STAGE_BYTES;
  int top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS, t = threadIdx.x, rounds = n / DEPTH;
  auto fill = [&](int round) {
    unsigned stage = first + round % STAGES * STAGE_BYTES, barrier = full + round % STAGES * 8;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(STAGE_BYTES) : "memory");
    fetch(stage, a, top, round * DEPTH, barrier);
    for (int i = 0; i < COLUMNS / 64; i++) fetch(stage + A_BYTES + i * BOX_BYTES, b, round * DEPTH, left + 64 * i, barrier);
  };
  if (t == 0) {
    for (int i = 0; i < STAGES; i++) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(full + 8 * i) : "memory");
    fill(0);
  }
  __syncthreads();
  float sum[128] = {};
  for (int round = 0; round < rounds; round++) {
    if (t == 0 && round + 1 < rounds) fill(round + 1);
    unsigned stage = first + round % STAGES * STAGE_BYTES;
    wait(full + round % STAGES * 8, round / STAGES % 2);
    asm volatile("wgmma.fence.sync.aligned;" : SUMS :: "memory");
    for (int k = 0; k < DEPTH; k += 16)
      multiply(sum, descriptor(stage + t / 128 * 64 * LINE + 2 * k, 16), descriptor(stage + A_BYTES + k * LINE, BOX_BYTES));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" : SUMS :: "memory");
    __syncthreads();
  }
  float* own = d + (top + t / 32 * 16 + t % 32 / 4) * n + left + t % 4 * 2;
#pragma unroll
  for (int i = 0; i < 128; i += 2)
    *reinterpret_cast<float2*>(own + i / 2 % 2 * 8 * n + i / 4 * 8) = {sum[i], sum[i + 1]};
}
