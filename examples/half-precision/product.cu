// Sixteen products a[i] * s modulo x^32 + 1, with the integers carried in half precision. SUM is the accumulator's type.
#include <mma.h>
using namespace nvcuda;

constexpr int N = 32;

__global__ void multiply(const half (*a)[N], const signed char* s, SUM (*c)[N]) {
  __shared__ alignas(32) half rotations[N][N];  // Row i is x^i s.
  for (int i = 0, j = threadIdx.x; i < N; i++) rotations[i][j] = j < i ? -s[N + j - i] : s[j - i];
  __syncwarp();

  for (int left = 0; left < N; left += 16) {
    wmma::fragment<wmma::accumulator, 16, 16, 16, SUM> sum;
    wmma::fill_fragment(sum, 0);
    for (int k = 0; k < N; k += 16) {
      wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x;
      wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> y;
      wmma::load_matrix_sync(x, &a[0][k], N);
      wmma::load_matrix_sync(y, &rotations[k][left], N);
      wmma::mma_sync(sum, x, y, sum);
    }
    wmma::store_matrix_sync(&c[0][left], sum, N, wmma::mem_row_major);
  }
}
