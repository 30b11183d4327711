// Matrices of wider integers on int8 Tensor Cores, as limbs, lowest first (ML-Cube, sections 4.3.1 and 4.3.2).
#pragma once
#include "fragment.cuh"

namespace warpproof {

// A value that fits a signed byte as it is.
struct OneLimb {
  static constexpr int COUNT = 1;
  Operand limb[COUNT];

  __device__ static constexpr int of(int x, int) { return x; }
};

// x = 64 high + low, for x in [-8192, 8191]. Low lies in [0, 63].
struct alignas(16) TwoLimbs {
  static constexpr int COUNT = 2;
  Operand limb[COUNT];

  __device__ static constexpr int of(int x, int i) { return i ? x >> 6 : x & 63; }
};

// Those two limbs and their sum, which fits a signed byte for x in [-4096, 4095] (ConvKyber, figure 7).
struct KaratsubaLimbs {
  static constexpr int COUNT = 3;
  Operand limb[COUNT];

  __device__ static constexpr int of(int x, int i) { return i == 2 ? TwoLimbs::of(x, 0) + TwoLimbs::of(x, 1) : TwoLimbs::of(x, i); }
};

// Three signed bytes, for x in [-8421504, 8355711]. That leaves out the top of [0, q) for ML-DSA, so centre x first.
struct ThreeLimbs {
  static constexpr int COUNT = 3;
  Operand limb[COUNT];

  // Only the low byte of the result counts. Adding 128 carries one upward wherever a lower byte is negative.
  __device__ static constexpr int of(int x, int i) { return i ? of((x + 128) >> 8, i - 1) : x; }
};

// Two signed bytes that give any x modulo 2^16, which is enough where the modulus is a power of two.
struct TwoBytes {
  static constexpr int COUNT = 2;
  Operand limb[COUNT];

  __device__ static constexpr int of(int x, int i) { return ThreeLimbs::of(x, i); }
};

template <typename Limbs>
__device__ inline Limbs split(const Slots& x) {
  Limbs limbs;
#pragma unroll
  for (int i = 0; i < Limbs::COUNT; i++) limbs.limb[i] = pack(each([=](int value) { return Limbs::of(value, i); }, x));
  return limbs;
}

// Adds the products of limbs i and j with i + j = degree.
template <typename Limbs>
__device__ inline Slots partial_product(const Limbs& a, const Limbs& b, int degree, Slots sum = {}) {
#pragma unroll
  for (int i = 0; i < Limbs::COUNT; i++)
    if (i <= degree && degree - i < Limbs::COUNT) sum = mma(a.limb[i], b.limb[degree - i], sum);
  return sum;
}

__device__ inline Slots in_base_64(const Slots& high, const Slots& middle, const Slots& low) {
  return each([](int h, int m, int l) { return (h * 64 + m) * 64 + l; }, high, middle, low);
}

// The exact product A B from four int8 products. Out: at most 16 max|A| max|B| <= 2^30 in magnitude.
__device__ inline Slots product(const TwoLimbs& a, const TwoLimbs& b) {
  auto part = [&](int degree) { return partial_product(a, b, degree); };
  return in_base_64(part(2), part(1), part(0));
}

// The same from three.
__device__ inline Slots product(const KaratsubaLimbs& a, const KaratsubaLimbs& b) {
  Slots low = mma(a.limb[0], b.limb[0]), high = mma(a.limb[1], b.limb[1]);
  return in_base_64(high, mma(a.limb[2], b.limb[2], each([](int h, int l) { return -h - l; }, high, low)), low);
}

// The same from two, where B needs one limb only.
template <typename Limbs>
__device__ inline Slots product(const Limbs& a, const OneLimb& b) {
  return in_base_64({}, mma(a.limb[1], b.limb[0]), mma(a.limb[0], b.limb[0]));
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
