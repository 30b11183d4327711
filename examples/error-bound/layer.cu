// y = relu(x w^T + bias), with f16 weights on Tensor Cores. x arrives in f32, and y leaves in f16.
#include <mma.h>
using namespace nvcuda;

__global__ void layer(const float* x, const half* w, const float* bias, half* y) {
  __shared__ alignas(32) half narrow[16 * 32];
  __shared__ alignas(32) float sums[16 * 16];
  for (int i = threadIdx.x; i < 16 * 32; i += 32) narrow[i] = __float2half(x[i]);
  __syncwarp();

  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0);
  for (int k = 0; k < 32; k += 16) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
    wmma::load_matrix_sync(left, narrow + k, 32);
    wmma::load_matrix_sync(right, w + k, 32);
    wmma::mma_sync(sum, left, right, sum);
  }
  wmma::store_matrix_sync(sums, sum, 16, wmma::mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < 16 * 16; i += 32) y[i] = __float2half(fmaxf(sums[i] + bias[i % 16], 0));
}
