// ML-Cube's memory-less NTT and INTT in ML-DSA's ring: one warp holds a polynomial, eight coefficients to a lane.
//
// The coefficients form a 16 x 16 matrix F, row by row. With g(i0) = 2 BitRev4(i0) + 1, the exponent in FIPS 204's
// NTT splits as
//   (2 BitRev8(16 i0 + i1) + 1) (16 j0 + j1) = 16 j0 g(i0) + j1 g(i0) + 32 j1 BitRev4(i1)   (mod 512),
// so that NTT(F) = ((P1 F) o P2) P3 and INTT(F) = Q3 ((F Q1) o Q2), as for ML-KEM.
#pragma once
#include "limbs.cuh"
#include "montgomery.cuh"
#include "tables.cuh"

namespace warpproof::mldsa {

constexpr int N = 256, Q = 8380417, ZETA = 1753, INVERSE_OF_256 = Q - (Q - 1) / 256;
using Field = Montgomery32<Q>;
using Limbs = ThreeLimbs;

// factor * zeta^exponent * R, centred. Zeta has order 512, so the exponent may be negative.
__device__ constexpr int twiddle(int exponent, int factor = 1) { return Field::scaled(scaled_power(factor, ZETA, exponent & 511, Q)); }
__device__ constexpr int g(int row) { return 2 * bit_reverse(row, 4) + 1; }

// A table that meets a shuffled accumulator has the summed index k permuted by P, as that operand has.
__device__ constexpr OperandTable<Limbs> P1{[](int i0, int j0) { return twiddle(16 * j0 * g(i0)); }};
__device__ constexpr AccumulatorTable<int> P2{[](int i0, int j1) { return twiddle(j1 * g(i0)); }};
__device__ constexpr OperandTable<Limbs> P3_TRANSPOSED{[](int i1, int k) { return twiddle(32 * shuffled_column(k) * bit_reverse(i1, 4)); }};
__device__ constexpr OperandTable<Limbs> Q1_TRANSPOSED{[](int j1, int k) { return twiddle(-32 * j1 * bit_reverse(shuffled_column(k), 4)); }};
__device__ constexpr AccumulatorTable<int> Q2_TRANSPOSED{[](int j1, int i0) { return twiddle(-j1 * g(i0), INVERSE_OF_256); }};
__device__ constexpr OperandTable<Limbs> Q3{[](int j0, int k) { return twiddle(-16 * j0 * g(shuffled_column(k))); }};

// In: below 2^31 - 2^22. Out: congruent, and at most 6291200 in magnitude, which three limbs hold.
__device__ inline int small(int a) { return a - ((a + (1 << 22)) >> 23) * Q; }

__device__ inline Slots load(const int* f, const Slots& indices) {
  return each([=](int index) { return small(f[index]); }, indices);
}

__device__ inline void store(int* f, const Slots& p) {
  Slots indices = accumulator_indices();
#pragma unroll
  for (int slot = 0; slot < 8; slot++) f[indices.r[slot]] = Field::canonical(small(p.r[slot]));
}

// Out: congruent to the product over R, and below 9 * 2^20 in magnitude.
__device__ inline Slots reduce(const WideSlots& sums) {
  return each([](int high, int low) { return Field::multiply(high, 1 << 28) + Field::reduce(low); }, sums.high, sums.low);
}

// Reduces a product with a table and multiplies it by the next table, element by element. Out: below 2^22 + 2^13.
__device__ inline Limbs twist(const WideSlots& sums, const AccumulatorTable<int>& table) {
  return split<Limbs>(shuffle(each(Field::multiply, reduce(sums), table.load())));
}

// FIPS 204, algorithm 41. In: F as a B operand, `small`. Out: in the accumulator layout, as from `reduce`.
__device__ inline Slots ntt(const Slots& f) {
  return reduce(product(twist(product(P1.load(), split<Limbs>(f)), P2), P3_TRANSPOSED.load()));
}

// FIPS 204, algorithm 42. In: in the accumulator layout, `small`. Out: in that layout, as from `reduce`.
__device__ inline Slots intt(const Slots& f) {
  return reduce(product(Q3.load(), twist(product(Q1_TRANSPOSED.load(), split<Limbs>(shuffle(f))), Q2_TRANSPOSED)));
}

// Element-wise products, summed in 64 bits so that a whole row of a matrix needs one reduction.
struct LongSums {
  long long r[8];

  __device__ void add_product(const Slots& a, const Slots& b) {
#pragma unroll
    for (int slot = 0; slot < 8; slot++) r[slot] += (long long)a.r[slot] * b.r[slot];
  }

  // In: below 2^60 in magnitude. Out: congruent, and `small`.
  __device__ Slots reduced() const {
    // The first reduction divides by R; the product with R^2 undoes that.
    constexpr int r_squared = Field::scaled(Field::scaled(1));
    return each([](long long sum) { return Field::multiply(Field::reduce_long(sum), r_squared); }, *this);
  }
};

// FIPS 204, algorithm 45. Out: `small`.
__device__ inline Slots pointwise(const Slots& a, const Slots& b) {
  LongSums sums = {};
  sums.add_product(a, b);
  return sums.reduced();
}

}  // namespace warpproof::mldsa
