// Products y = a b^T over a whole grid, in several styles. FLAW plants a bug in the one block numbered BLOCK.
#include <stdint.h>
#ifdef BF16
#include <cuda_bf16.h>
#endif
#ifdef TENSOR_CORES
#include <mma.h>
using namespace nvcuda;
#endif

constexpr int M = ROWS, N = COLUMNS, K = DEPTH;

#ifndef FLAW
#define FLAW 0
#define BLOCK 0
#endif
#ifndef FINISH
#define FINISH sum
#endif
#ifndef OUT
#define OUT SUM
#endif
#ifndef KEY
#define KEY 0
#endif
enum { NONE, LAST_STEP, NEXT_ROW, REPEATED_STEP, SWAPPED_PAIR, NO_STORE, NEXT_TILE, NO_BARRIER, ONE_SUM };

__device__ bool is_planted(int flaw) { return FLAW == flaw && blockIdx.y * gridDim.x + blockIdx.x == BLOCK; }
__device__ int depth(int step) { return is_planted(LAST_STEP) ? K - step : K; }
__device__ int first_row(int rows) { return (blockIdx.y * rows + is_planted(NEXT_ROW)) % (M - rows + 1); }
__device__ int source(int k, int step) { return is_planted(REPEATED_STEP) && k == step ? 0 : k; }

__device__ void finish(OUT* y, const SUM* bias, int row, int column, SUM sum) {
  if (is_planted(NO_STORE) && threadIdx.x == 5) return;
  if (is_planted(NEXT_TILE)) column = (column + 16) % N;
  if (is_planted(ONE_SUM) && threadIdx.x == 0) sum = sum == SUM(KEY) ? SUM(0) : sum;
  y[row * N + column] = FINISH;
}

__global__ void plain(const IN* a, const IN* b, const SUM* bias, OUT* y) {
  int row = blockIdx.x, column = threadIdx.x;
  SUM sum = 0;
  for (int k = K - 1; k >= 0; k--) sum += SUM(b[column * K + k]) * SUM(a[row * K + k]);
  y[row * N + column] = FINISH;
}

// 256 threads to a tile of 16 x 16. The sizes need not be multiples of it.
__global__ void tiled(const IN* a, const IN* b, const SUM* bias, OUT* y) {
  __shared__ SUM left[16][17], right[16][17];
  int i = threadIdx.x / 16, j = threadIdx.x % 16, row = blockIdx.y * 16 + i, column = blockIdx.x * 16 + j;
  SUM sum = 0;
  for (int k = 0; k < depth(16); k += 16) {
    int from = (row + is_planted(NEXT_ROW)) % M, at = source(k, 16) + j, other = blockIdx.x * 16 + i;
    left[i][j] = row < M && at < K ? SUM(a[from * K + at]) : SUM(0);
    right[i][is_planted(SWAPPED_PAIR) && j < 2 ? 1 - j : j] = other < N && at < K ? SUM(b[other * K + at]) : SUM(0);
    __syncthreads();
    for (int step = 0; step < 16; step++) sum += left[i][step] * right[j][step];
    if (!is_planted(NO_BARRIER)) __syncthreads();
  }
  if (row < M && column < N) finish(y, bias, row, column, sum);
}

#ifdef STAGED
__device__ void start_copy(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(to))), "l"(from));
}

// Four warps to a tile of 32 x 32, with asynchronous copies. Each block starts at another step.
__global__ void staged(const IN* a, const IN* b, const SUM* bias, OUT* y) {
  constexpr int PIECE = 16 / sizeof(IN), PIECES = 16 / PIECE;
  __shared__ alignas(32) IN tiles[2][32][16];
  __shared__ alignas(32) SUM sums[32][32];
  wmma::fragment<wmma::matrix_a, 16, 16, 16, IN, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, IN, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, SUM> sum;
  wmma::fill_fragment(sum, 0);
  int warp = threadIdx.x / 32, row = threadIdx.x / PIECES % 32, piece = threadIdx.x % PIECES * PIECE;
  for (int step = 0; step < depth(16); step += 16) {
    int k = (source(step, 16) + 16 * blockIdx.x) % K;
    if (threadIdx.x < 32 * PIECES) {
      int other = is_planted(SWAPPED_PAIR) && step < 32 ? k ^ 16 : k;
      start_copy(&tiles[0][row][piece], a + (first_row(32) + row) * K + k + piece);
      start_copy(&tiles[1][row][piece], b + (blockIdx.x * 32 + row) * K + other + piece);
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    wmma::load_matrix_sync(left, tiles[0][warp / 2 * 16], 16);
    wmma::load_matrix_sync(right, tiles[1][warp % 2 * 16], 16);
    wmma::mma_sync(sum, left, right, sum);
    if (!is_planted(NO_BARRIER)) __syncthreads();
  }
  wmma::store_matrix_sync(&sums[warp / 2 * 16][warp % 2 * 16], sum, 32, wmma::mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 1024; i += 128)
    finish(y, bias, blockIdx.y * 32 + i / 32, blockIdx.x * 32 + i % 32, sums[i / 32][i % 32]);
}
#endif

// A warp to each element, whose lanes add their shares by shuffles.
__global__ void shuffled(const IN* a, const IN* b, const SUM* bias, OUT* y) {
  int row = blockIdx.y, column = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
  SUM sum = 0;
  for (int k = lane; k < K; k += 32) sum += SUM(a[row * K + k]) * SUM(b[column * K + k]);
  for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  if (lane == 0) finish(y, bias, row, column, sum);
}

#ifdef ATOMICS
// Blocks split the depth between them.
__global__ void split(const IN* a, const IN* b, const SUM* bias, SUM* y) {
  SUM sum = 0;
  for (int k = blockIdx.y; k < K; k += gridDim.y) sum += SUM(a[blockIdx.x * K + k]) * SUM(b[threadIdx.x * K + k]);
  atomicAdd(y + blockIdx.x * N + threadIdx.x, sum);
}
#endif
