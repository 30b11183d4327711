// ML-Cube's memory-less arithmetic in ML-KEM's ring: one warp holds a polynomial, eight coefficients to a lane, and
// takes it through NTT, base multiplication and INTT without shared memory and without exchanges between lanes.
//
// Results are congruent modulo Q to FIPS 203's; only `store` makes them canonical. Every twiddle is at most 1664 in
// magnitude, from which the bounds below follow.
#pragma once
#include "mlkem_twiddles.cuh"

namespace warpproof::mlkem {

constexpr int N = 256;

// The coefficient matrix in the accumulator layout, which keeps each pair (2i, 2i + 1) in one lane.
struct Polynomial : Slots {};

// The coefficient matrix as a B operand, which is how the NTT takes it.
struct Columns : Slots {};

template <typename Integer>
__device__ inline Columns load_columns(const Integer* f) {
  return {each([=](int index) { return f[index]; }, right_operand_indices())};
}

__device__ inline int pair_index(int slot) { return accumulator_indices().r[slot] / 2; }

// f must be 4-byte aligned.
__device__ inline Polynomial load(const short* f) {
  Polynomial p;
#pragma unroll
  for (int slot = 0; slot < 8; slot += 2) {
    short2 pair = reinterpret_cast<const short2*>(f)[pair_index(slot)];
    p.r[slot] = pair.x, p.r[slot + 1] = pair.y;
  }
  return p;
}

// In: |p| < Q. Stores values in [0, Q - 1]. f must be 4-byte aligned.
__device__ inline void store(short* f, const Polynomial& p) {
#pragma unroll
  for (int slot = 0; slot < 8; slot += 2)
    reinterpret_cast<short2*>(f)[pair_index(slot)] = {short(Field::canonical(p.r[slot])), short(Field::canonical(p.r[slot + 1]))};
}

// Reduces a product with a table and multiplies it by the next table, element by element.
// In: at most 16 * 1664 * 8192. After the reduction: 4993. Out: 1792.
__device__ inline Slots twist(const Slots& sums, const AccumulatorTable<short>& table) {
  return each(Field::multiply, each(Field::reduce, sums), table.load());
}

// FIPS 203, algorithm 9. In: [-8192, 8191]. Out: at most 2393 in magnitude.
__device__ inline Polynomial ntt(const Columns& f) {
  Slots twisted = twist(product(P1.load(), split<Limbs>(f)), P2);
  return {each(Field::reduce, product(split<Limbs>(shuffle(twisted)), P3_TRANSPOSED.load()))};
}

// FIPS 203, algorithm 10. In: [-8192, 8191]. Out: at most 2393 in magnitude.
// The middle matrix is the right-hand factor of the last product, and a shuffled accumulator serves as B only as its
// transpose. So the first product is taken transposed, Q1^T F^T, simply by swapping its operands.
__device__ inline Polynomial intt(const Polynomial& f) {
  Slots twisted = twist(product(Q1_TRANSPOSED.load(), split<Limbs>(shuffle(f))), Q2_TRANSPOSED);
  return {each(Field::reduce, product(Q3.load(), split<Limbs>(shuffle(twisted))))};
}

// Adds a product by FIPS 203's algorithms 11 and 12, unreduced. Each sum grows by at most 2 max|a| max|b|.
__device__ inline Slots add_product(Slots sums, const Polynomial& a, const Polynomial& b) {
  Slots gammas = GAMMAS.load();
#pragma unroll
  for (int even = 0, odd = 1; even < 8; even += 2, odd += 2) {
    sums.r[even] += a.r[even] * b.r[even] + Field::multiply(a.r[odd], gammas.r[even]) * b.r[odd];
    sums.r[odd] += a.r[even] * b.r[odd] + a.r[odd] * b.r[even];
  }
  return sums;
}

// In: at most 2^30 in magnitude. Out: congruent, and at most 2123.
__device__ inline Polynomial reduced(const Slots& sums) {
  // The first reduction divides by R; the product with R^2 undoes that.
  constexpr int r_squared = Field::scaled(65536);
  return {each([](int sum) { return Field::multiply(Field::reduce(sum), r_squared); }, sums)};
}

// In: [-8192, 8191].
__device__ inline Polynomial basemul(const Polynomial& a, const Polynomial& b) { return reduced(add_product({}, a, b)); }

}  // namespace warpproof::mlkem
