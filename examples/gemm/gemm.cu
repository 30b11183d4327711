// C = A B^T on int8 matrices, twice: on Tensor Cores through shared memory, and plainly.
constexpr int M = 32, N = 16, K = 64;
constexpr int PADDED = K + 16;  // The rows of a tile then start in different banks.

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// Two warps, each with 16 rows of C.
__global__ void fast(const signed char (*a)[K], const signed char (*b)[K], int (*c)[N]) {
  __shared__ alignas(16) signed char rows[M + N][PADDED];
  for (int piece = threadIdx.x; piece < (M + N) * K / 16; piece += blockDim.x) {
    int row = piece / (K / 16), k = piece % (K / 16) * 16;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(&rows[row][k])),
                 "l"(row < M ? &a[row][k] : &b[row - M][k]));
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();

  int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16;
  for (int left = 0; left < N; left += 8) {
    int sum[4] = {};
    for (int k = 0; k < K; k += 32) {
      unsigned x[4], y[2];
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                   : "r"(shared_address(&rows[top + lane % 16][k + lane / 16 * 16])));
      asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0,%1}, [%2];"
                   : "=r"(y[0]), "=r"(y[1])
                   : "r"(shared_address(&rows[M + left + lane % 8][k + lane / 8 % 2 * 16])));
      asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                   : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])
                   : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    }
    for (int i = 0; i < 4; i++) c[top + lane / 4 + i / 2 * 8][left + lane % 4 * 2 + i % 2] = sum[i];
  }
}

// One thread to each element.
__global__ void plain(const signed char (*a)[K], const signed char (*b)[K], int (*c)[N]) {
  int sum = 0;
  for (int k = 0; k < K; k++) sum += a[threadIdx.y][k] * b[threadIdx.x][k];
  c[threadIdx.y][threadIdx.x] = sum;
}
