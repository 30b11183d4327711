// ML-KEM's twiddle matrices, computed from their definitions at compile time.
//
// Write a polynomial as the 16 x 16 matrix F of its coefficients, row by row: row j0 and column 2 j1 + b hold
// coefficient 2 (8 j0 + j1) + b. With g(i0) = 2 BitRev4(i0) + 1, the exponent in FIPS 203's NTT splits as
//   (2 BitRev7(8 i0 + i1) + 1) (8 j0 + j1) = 8 j0 g(i0) + j1 g(i0) + 32 j1 BitRev3(i1)   (mod 256),
// which gives (ConvKyber, equation 5; ML-Cube, equations 1 and 2; o is the element-wise product)
//   NTT(F) = ((P1 F) o P2) P3   and   INTT(F) = Q3 ((F Q1) o Q2).
#pragma once
#include "limbs.cuh"
#include "montgomery.cuh"
#include "tables.cuh"

namespace warpproof::mlkem {

constexpr int Q = 3329, ZETA = 17;
using Field = Montgomery16<Q>;
#ifdef KARATSUBA
using Limbs = KaratsubaLimbs;
#else
using Limbs = TwoLimbs;
#endif

// factor * zeta^exponent * R, centred. Zeta has order 256, so the exponent may be negative.
__device__ constexpr int twiddle(int exponent, int factor = 1) { return Field::scaled(scaled_power(factor, ZETA, exponent & 255, Q)); }
__device__ constexpr int g(int row) { return 2 * bit_reverse(row, 4) + 1; }

// Even and odd coefficients never mix, so P3 and Q1 are zero where the parities differ.
__device__ constexpr int p1(int i0, int j0) { return twiddle(8 * j0 * g(i0)); }
__device__ constexpr int p2(int i0, int j) { return twiddle(j / 2 * g(i0)); }
__device__ constexpr int p3(int j, int i) { return (i - j) % 2 ? 0 : twiddle(32 * (j / 2) * bit_reverse(i / 2, 3)); }

constexpr int INVERSE_OF_128 = Q - (Q - 1) / 128;
__device__ constexpr int q1(int i, int j) { return (i - j) % 2 ? 0 : twiddle(-32 * (j / 2) * bit_reverse(i / 2, 3)); }
__device__ constexpr int q2(int i0, int j) { return twiddle(-(j / 2) * g(i0), INVERSE_OF_128); }
__device__ constexpr int q3(int j0, int i0) { return twiddle(-8 * j0 * g(i0)); }

// The pair of coefficients at this place is a remainder modulo X^2 - gamma.
__device__ constexpr int gamma(int row, int column) { return twiddle(2 * bit_reverse(8 * row + column / 2, 7) + 1); }

// A table that meets a shuffled accumulator has the summed index k permuted by P, as that operand has.
__device__ constexpr OperandTable<Limbs> P1{p1};
__device__ constexpr AccumulatorTable<short> P2{p2};
__device__ constexpr OperandTable<Limbs> P3_TRANSPOSED{[](int i, int k) { return p3(shuffled_column(k), i); }};
__device__ constexpr OperandTable<Limbs> Q1_TRANSPOSED{[](int j, int k) { return q1(shuffled_column(k), j); }};
__device__ constexpr AccumulatorTable<short> Q2_TRANSPOSED{[](int j, int i0) { return q2(i0, j); }};
__device__ constexpr OperandTable<Limbs> Q3{[](int j0, int k) { return q3(j0, shuffled_column(k)); }};
__device__ constexpr AccumulatorTable<short> GAMMAS{gamma};

}  // namespace warpproof::mlkem
