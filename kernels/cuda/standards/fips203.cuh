// ML-KEM's arithmetic and encodings as FIPS 203 states them. Every coefficient is in [0, q).
#pragma once
#include "plain.cuh"

namespace fips203 {

using namespace plain;

constexpr int q = 3329;

using Polynomial = int[256];

// 17^BitRev7(i) modulo q.
struct Zetas {
  int of[128];

  __device__ constexpr Zetas() : of{} {
    for (int exponent = 0, power = 1; exponent < 128; exponent++, power = power * 17 % q) {
      int reversed = 0;
      for (int j = 0; j < 7; j++) reversed = 2 * reversed + (exponent >> j & 1);
      of[reversed] = power;
    }
  }
};

__device__ constexpr Zetas ZETAS;

// Of a number that is not negative.
__device__ inline int mod_q(unsigned x) { return remainder(x, q); }

// Equations 4.7 and 4.8. To round is to add a half and take the floor.
__device__ inline int compress(int d, unsigned x) { return ((2 * x << d) + q) / (2 * q) % (1 << d); }
__device__ inline int decompress(int d, unsigned y) { return (2 * q * y + (1 << d)) / (2 << d); }

// Algorithms 5 and 6.
template <typename Coefficient>
__device__ inline void byte_encode(int d, Coefficient F, Byte* B) { to_fields(d, F, B); }
__device__ inline int byte_decode(int d, const Byte* B, int i) { return d < 12 ? field(d, B, i) : mod_q(field(d, B, i)); }

// Algorithm 7, by one thread, on the bytes that the XOF gives.
template <typename Squeeze, typename Coefficient>
__device__ inline void sample_ntt(Squeeze squeeze, Coefficient* a_hat) {
#pragma unroll 1
  for (int j = 0, taken = 0; j < 256; taken += 3) {
    int C[] = {squeeze(taken), squeeze(taken + 1), squeeze(taken + 2)};
    int d1 = C[0] + 256 * (C[1] % 16), d2 = C[1] / 16 + 16 * C[2];
    if (d1 < q) a_hat[j++] = d1;
    if (d2 < q && j < 256) a_hat[j++] = d2;
  }
}

// Algorithm 8, for coefficient i.
__device__ inline int sample_poly_cbd(int eta, const Byte* B, int i) {
  int x = 0, y = 0;
  for (int j = 0; j < eta; j++) x += bit(B, 2 * i * eta + j), y += bit(B, 2 * i * eta + eta + j);
  return mod_q(x - y + q);
}

// Algorithm 9. A step of the inner loop stands for one (start, j).
__device__ inline void ntt(Polynomial f) {
#pragma unroll 1
  for (unsigned len = 128; len >= 2; len /= 2)
    for_each(128, [&](unsigned step) {
      int j = step / len * 2 * len + step % len, t = mod_q(ZETAS.of[128 / len + step / len] * f[j + len]);
      f[j + len] = mod_q(f[j] - t + q), f[j] = mod_q(f[j] + t);
    });
}

// Algorithm 10.
__device__ inline void inverse_ntt(Polynomial f) {
#pragma unroll 1
  for (unsigned len = 2; len <= 128; len *= 2)
    for_each(128, [&](unsigned step) {
      int j = step / len * 2 * len + step % len, t = f[j];
      f[j] = mod_q(t + f[j + len]), f[j + len] = mod_q(ZETAS.of[256 / len - 1 - step / len] * (f[j + len] - t + q));
    });
  for_each(256, [&](int i) { f[i] = mod_q(f[i] * 3303); });
}

// Algorithms 11 and 12, added to h.
template <typename Coefficient>
__device__ inline void add_product(Polynomial h, Coefficient f_hat, const Polynomial g_hat) {
  for_each(128, [&](int i) {
    int a0 = f_hat(2 * i), a1 = f_hat(2 * i + 1), b0 = g_hat[2 * i], b1 = g_hat[2 * i + 1];
    int gamma = mod_q(ZETAS.of[i] * ZETAS.of[i] * 17);
    h[2 * i] = mod_q(h[2 * i] + a0 * b0 + a1 * mod_q(b1 * gamma));
    h[2 * i + 1] = mod_q(h[2 * i + 1] + a0 * b1 + a1 * b0);
  });
}

// Section 7.2: whether ByteEncode(ByteDecode(ek)) is ek. All threads get the answer.
__device__ inline bool passes_modulus_check(int k, const Byte* ek) {
  bool is_same = true;
  for_each(256 * k, [&](int i) { is_same &= byte_decode(12, ek, i) == field(12, ek, i); });
  return __syncthreads_and(is_same);
}

// What K-PKE takes from its hashes: the matrix, whose entries count modulo q, and the output of PRF for each N.
template <int k, int eta1>
struct Samples {
  unsigned short a_hat[k][k][256];
  Byte prf[2 * k + 1][64 * eta1];

  __device__ auto entry(int i, int j) const {
    return [=](int at) { return mod_q(a_hat[i][j][at]); };
  }
  __device__ void ntt_of_noise(int N, Polynomial f) const {
    for_each(256, [&](int i) { f[i] = sample_poly_cbd(eta1, prf[N], i); });
    ntt(f);
  }
};

// Algorithm 13, from line 8, without rho.
template <int k, int eta1>
__device__ inline void key_gen(const Samples<k, eta1>& samples, Byte* ek, Byte* dk) {
  __shared__ Polynomial s_hat[k], t_hat;
#pragma unroll 1
  for (int i = 0; i < k; i++) samples.ntt_of_noise(i, s_hat[i]);
#pragma unroll 1
  for (int i = 0; i < k; i++) {
    samples.ntt_of_noise(k + i, t_hat);
    for (int j = 0; j < k; j++) add_product(t_hat, samples.entry(i, j), s_hat[j]);
    byte_encode(12, [&](int at) { return t_hat[at]; }, ek + 384 * i);
    byte_encode(12, [&](int at) { return s_hat[i][at]; }, dk + 384 * i);
  }
}

// Algorithm 14, from line 9.
template <int du, int dv, int k, int eta1>
__device__ inline void encrypt(const Samples<k, eta1>& samples, const Byte* ek, const Byte* m, Byte* c) {
  constexpr int eta2 = 2;
  __shared__ Polynomial y_hat[k], sum;
#pragma unroll 1
  for (int i = 0; i < k; i++) samples.ntt_of_noise(i, y_hat[i]);
#pragma unroll 1
  for (int i = 0; i < k; i++) {
    for_each(256, [&](int at) { sum[at] = 0; });
    for (int j = 0; j < k; j++) add_product(sum, samples.entry(j, i), y_hat[j]);
    inverse_ntt(sum);
    for_each(256, [&](int at) { sum[at] = compress(du, mod_q(sum[at] + sample_poly_cbd(eta2, samples.prf[k + i], at))); });
    byte_encode(du, [&](int at) { return sum[at]; }, c + 32 * du * i);
  }
  for_each(256, [&](int at) { sum[at] = 0; });
  for (int j = 0; j < k; j++) add_product(sum, [&](int at) { return byte_decode(12, ek + 384 * j, at); }, y_hat[j]);
  inverse_ntt(sum);
  for_each(256, [&](int at) {
    int mu = decompress(1, byte_decode(1, m, at));
    sum[at] = compress(dv, mod_q(sum[at] + sample_poly_cbd(eta2, samples.prf[2 * k], at) + mu));
  });
  byte_encode(dv, [&](int at) { return sum[at]; }, c + 32 * du * k);
}

// Algorithm 15.
template <int du, int dv, int k>
__device__ inline void decrypt(const Byte* dk, const Byte* c, Byte* m) {
  __shared__ Polynomial u, w;
  for_each(256, [&](int at) { w[at] = 0; });
#pragma unroll 1
  for (int i = 0; i < k; i++) {
    for_each(256, [&](int at) { u[at] = decompress(du, byte_decode(du, c + 32 * du * i, at)); });
    ntt(u);
    add_product(w, [&](int at) { return byte_decode(12, dk + 384 * i, at); }, u);
  }
  inverse_ntt(w);
  for_each(256, [&](int at) { w[at] = compress(1, mod_q(decompress(dv, byte_decode(dv, c + 32 * du * k, at)) - w[at] + q)); });
  byte_encode(1, [&](int at) { return w[at]; }, m);
}

}  // namespace fips203
