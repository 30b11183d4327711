// ML-DSA's sampling, rounding and encodings as FIPS 204 states them. The macros are the parameters, as in whole/mldsa/mldsa.cuh.
#pragma once
#include "plain.cuh"

namespace fips204 {

using namespace plain;

constexpr int q = 8380417, d = 13, beta = TAU * ETA;

__device__ constexpr int bitlen(int x) { return x ? 1 + bitlen(x / 2) : 0; }

// Of a number that is at least -q.
__device__ inline int mod_q(int x) { return remainder(unsigned(x + q), q); }

// m mod± alpha, for m that is not negative: in (-alpha / 2, alpha / 2].
__device__ inline int centred(unsigned m, int alpha) {
  int r = remainder(m, alpha);
  return r > alpha / 2 ? r - alpha : r;
}

// The infinity norm of one coefficient.
__device__ inline int norm(int x) { return abs(centred(mod_q(x), q)); }

// Algorithms 14 and 15. Each says whether it has a value.
__device__ inline bool coeff_from_three_bytes(int b0, int b1, int b2, int& z) {
  z = 65536 * (b2 > 127 ? b2 - 128 : b2) + 256 * b1 + b0;
  return z < q;
}

__device__ inline bool coeff_from_half_byte(unsigned b, int& z) {
  z = ETA == 2 ? 2 - remainder(b, 5) : 4 - b;
  return b < (ETA == 2 ? 15 : 9);
}

// Algorithms 16 to 19.
template <typename Coefficient>
__device__ inline void simple_bit_pack(Coefficient w, int b, Byte* z) { to_fields(bitlen(b), w, z); }

template <typename Coefficient>
__device__ inline void bit_pack(Coefficient w, int a, int b, Byte* z) {
  to_fields(bitlen(a + b), [&](int i) { return b - w(i); }, z);
}

__device__ inline int simple_bit_unpack(const Byte* v, int b, int i) { return field(bitlen(b), v, i); }
__device__ inline int bit_unpack(const Byte* v, int a, int b, int i) { return b - field(bitlen(a + b), v, i); }

// Algorithm 20, by one thread. It says whether there are at most omega hints, as algorithm 7 asks first.
__device__ inline bool hint_bit_pack(const Byte (*h)[256], Byte* y) {
  int index = 0;
  for (int i = 0; i < OMEGA; i++) y[i] = 0;
#pragma unroll 1
  for (int i = 0; i < ROWS; i++) {
#pragma unroll 1
    for (int j = 0; j < 256; j++) {
      if (h[i][j] != 0 && index < OMEGA) y[index] = j;
      index += h[i][j] != 0;
    }
    y[OMEGA + i] = index;
  }
  return index <= OMEGA;
}

// Algorithm 21, by one thread, into zeros. It says whether y is well formed.
__device__ inline bool hint_bit_unpack(const Byte* y, Byte (*h)[256]) {
  int index = 0;
#pragma unroll 1
  for (int i = 0; i < ROWS; i++) {
    if (y[OMEGA + i] < index || y[OMEGA + i] > OMEGA) return false;
#pragma unroll 1
    for (int first = index; index < y[OMEGA + i]; index++) {
      if (index > first && y[index - 1] >= y[index]) return false;
      h[i][y[index]] = 1;
    }
  }
#pragma unroll 1
  for (int i = index; i < OMEGA; i++)
    if (y[i] != 0) return false;
  return true;
}

// Algorithms 29 to 31, each by one thread, on the bytes that its hash gives. The first writes into zeros.
template <typename Squeeze>
__device__ inline void sample_in_ball(Squeeze squeeze, signed char* c) {
#pragma unroll 1
  for (int i = 256 - TAU, taken = 8; i < 256; i++) {
    int j = squeeze(taken++), sign = i + TAU - 256;
    while (j > i) j = squeeze(taken++);
    c[i] = c[j];
    c[j] = squeeze(sign / 8) >> sign % 8 & 1 ? -1 : 1;
  }
}

template <typename Squeeze>
__device__ inline void rej_ntt_poly(Squeeze squeeze, int* a_hat) {
#pragma unroll 1
  for (int j = 0, taken = 0, z; j < 256; taken += 3)
    if (coeff_from_three_bytes(squeeze(taken), squeeze(taken + 1), squeeze(taken + 2), z)) a_hat[j++] = z;
}

template <typename Squeeze>
__device__ inline void rej_bounded_poly(Squeeze squeeze, int* a) {
#pragma unroll 1
  for (int j = 0, taken = 0, z; j < 256; taken++) {
    if (coeff_from_half_byte(squeeze(taken) % 16, z)) a[j++] = z;
    if (coeff_from_half_byte(squeeze(taken) / 16, z) && j < 256) a[j++] = z;
  }
}

struct Parts {
  int r1, r0;
};

// Algorithms 35 to 40.
__device__ inline Parts power2round(int r) {
  int r_plus = mod_q(r), r0 = centred(r_plus, 1 << d);
  return {(r_plus - r0) >> d, r0};
}

__device__ inline Parts decompose(int r) {
  int r_plus = mod_q(r), r0 = centred(r_plus, 2 * GAMMA2);
  if (r_plus - r0 == q - 1) return {0, r0 - 1};
  return {int(unsigned(r_plus - r0) / (2 * GAMMA2)), r0};
}

__device__ inline int high_bits(int r) { return decompose(r).r1; }
__device__ inline int low_bits(int r) { return decompose(r).r0; }
__device__ inline bool make_hint(int z, int r) { return high_bits(r) != high_bits(mod_q(r) + z); }

__device__ inline int use_hint(bool h, int r) {
  constexpr int m = (q - 1) / (2 * GAMMA2);
  auto [r1, r0] = decompose(r);
  return !h ? r1 : remainder(unsigned(r0 > 0 ? r1 + 1 : r1 - 1 + m), m);
}

}  // namespace fips204
