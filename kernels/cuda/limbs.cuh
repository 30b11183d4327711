// Matrices of wider integers on int8 Tensor Cores, as limbs, lowest first (ML-Cube, sections 4.3.1 and 4.3.2).
#pragma once
#include "fragment.cuh"

namespace warpproof {

// x = 64 high + low, for x in [-8192, 8191]. Low lies in [0, 63].
struct alignas(16) TwoLimbs {
  static constexpr int COUNT = 2;
  Operand limb[COUNT];

  __device__ static constexpr int of(int x, int i) { return i ? x >> 6 : x & 63; }
};

// Three signed bytes, for x in [-8421504, 8355711]. That leaves out the top of [0, q) for ML-DSA, so centre x first.
struct ThreeLimbs {
  static constexpr int COUNT = 3;
  Operand limb[COUNT];

  // Only the low byte of the result counts. Adding 128 carries one upward wherever a lower byte is negative.
  __device__ static constexpr int of(int x, int i) { return i ? of((x + 128) >> 8, i - 1) : x; }
};

template <typename Limbs>
__device__ inline Limbs split(const Slots& x) {
  Limbs limbs;
#pragma unroll
  for (int i = 0; i < Limbs::COUNT; i++) limbs.limb[i] = pack(each([=](int value) { return Limbs::of(value, i); }, x));
  return limbs;
}

// The sum of the products of limbs i and j with i + j = degree.
template <typename Limbs>
__device__ inline Slots partial_product(const Limbs& a, const Limbs& b, int degree) {
  Slots sum = {};
#pragma unroll
  for (int i = 0; i < Limbs::COUNT; i++)
    if (i <= degree && degree - i < Limbs::COUNT) sum = mma(a.limb[i], b.limb[degree - i], sum);
  return sum;
}

// The exact product A B from four int8 products. Out: at most 16 max|A| max|B| <= 2^30 in magnitude.
__device__ inline Slots product(const TwoLimbs& a, const TwoLimbs& b) {
  auto part = [&](int degree) { return partial_product(a, b, degree); };
  return each([](int high, int middle, int low) { return (high * 64 + middle) * 64 + low; }, part(2), part(1), part(0));
}

// The exact product A B = 2^28 high + low from nine int8 products, in 32-bit registers.
struct WideSlots {
  Slots high, low;
};

// Out: |high| < 2^23 and |low| < 2^30. The shifts are arithmetic: the paper's masks would lose a negative sum's sign.
__device__ inline WideSlots product(const ThreeLimbs& a, const ThreeLimbs& b) {
  auto part = [&](int degree) { return partial_product(a, b, degree); };
  Slots third = part(3), second = part(2);
  auto high = [](int p4, int p3, int p2) { return p4 * 16 + (p3 >> 4) + (p2 >> 12); };
  auto low = [](int p3, int p2, int p1, int p0) { return ((p3 & 15) << 24) + ((p2 & 4095) << 16) + p1 * 256 + p0; };
  return {each(high, part(4), third, second), each(low, third, second, part(1), part(0))};
}

}  // namespace warpproof
