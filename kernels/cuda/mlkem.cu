// ML-KEM's ring operations on `count` polynomials of 256 coefficients, one warp to each.
// Blocks are one-dimensional and made of whole warps. In: [-8192, 8191]. Out: [0, 3328].
#include "mlkem_ring.cuh"

using namespace warpproof;
using namespace warpproof::mlkem;

extern "C" __global__ void mlkem_ntt(const short (*f)[N], short (*f_hat)[N], unsigned count) {
  if (unsigned i = warp_index(); i < count) store(f_hat[i], ntt(load_columns(f[i])));
}

extern "C" __global__ void mlkem_intt(const short (*f_hat)[N], short (*f)[N], unsigned count) {
  if (unsigned i = warp_index(); i < count) store(f[i], intt(load(f_hat[i])));
}

extern "C" __global__ void mlkem_basemul(const short (*a_hat)[N], const short (*b_hat)[N], short (*c_hat)[N], unsigned count) {
  if (unsigned i = warp_index(); i < count) store(c_hat[i], basemul(load(a_hat[i]), load(b_hat[i])));
}

// ML-PolyMul: the whole product modulo X^256 + 1, in registers from the loads to the store.
extern "C" __global__ void mlkem_polymul(const short (*a)[N], const short (*b)[N], short (*c)[N], unsigned count) {
  if (unsigned i = warp_index(); i < count) store(c[i], intt(basemul(ntt(load_columns(a[i])), ntt(load_columns(b[i])))));
}
