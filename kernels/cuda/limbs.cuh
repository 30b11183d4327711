// Matrices of 14-bit integers on int8 Tensor Cores, as two limbs: x = 64 high + low (ML-Cube, section 4.3.1).
#pragma once
#include "fragment.cuh"

namespace warpproof {

constexpr int LIMB_BITS = 6;

struct alignas(16) Limbs {
  Operand low, high;
};

__device__ constexpr int low_limb(int x) { return x & ((1 << LIMB_BITS) - 1); }
__device__ constexpr int high_limb(int x) { return x >> LIMB_BITS; }

// In: [-8192, 8191]. Out: low in [0, 63], high in [-128, 127].
__device__ inline Limbs split(const Slots& x) { return {pack(each(low_limb, x)), pack(each(high_limb, x))}; }

// The exact product A B from four int8 products. Out: at most 16 max|A| max|B| <= 2^30 in magnitude.
__device__ inline Slots product(const Limbs& a, const Limbs& b) {
  Slots high = mma(a.high, b.high), middle = mma(a.high, b.low, mma(a.low, b.high)), low = mma(a.low, b.low);
  constexpr int base = 1 << LIMB_BITS;
  return each([](int h, int m, int l) { return (h * base + m) * base + l; }, high, middle, low);
}

}  // namespace warpproof
