// ML-DSA's transforms on `count` polynomials of 256 coefficients, one warp to each.
// Blocks are one-dimensional and made of whole warps. In: [-2^30, 2^30]. Out: [0, 8380416].
#include "mldsa_ring.cuh"

using namespace warpproof;
using namespace warpproof::mldsa;

__device__ inline Slots load(const int* f, const Slots& indices) {
  return each([=](int index) { return small(f[index]); }, indices);
}

__device__ inline void store(int* f, const Slots& p) {
  Slots indices = accumulator_indices();
#pragma unroll
  for (int slot = 0; slot < 8; slot++) f[indices.r[slot]] = Field::canonical(small(p.r[slot]));
}

extern "C" __global__ void mldsa_ntt(const int (*f)[N], int (*f_hat)[N], unsigned count) {
  if (unsigned i = warp_index(); i < count) store(f_hat[i], ntt(load(f[i], right_operand_indices())));
}

extern "C" __global__ void mldsa_intt(const int (*f_hat)[N], int (*f)[N], unsigned count) {
  if (unsigned i = warp_index(); i < count) store(f[i], intt(load(f_hat[i], accumulator_indices())));
}
