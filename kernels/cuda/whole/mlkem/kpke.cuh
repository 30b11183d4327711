// K-PKE (FIPS 203, section 5), one warp to an instance. The macros K, ETA1, DU and DV are its parameters.
#pragma once
#include "../rejection.cuh"
#include "transforms.cuh"

namespace warpproof::whole::mlkem {

constexpr int ETA2 = 2;

struct EncryptionKey {
  Word t_hat[K][48], rho[4];
};

struct DecryptionKey {
  Word s_hat[K][48];
};

struct Ciphertext {
  Word u[K][4 * DU], v[4 * DV];
};

using Residues = Below<12, 12, Q>;

// Algorithm 7, for A[row][column].
template <typename Keccak>
__device__ inline void sample_entry(const Word* rho, unsigned row, unsigned column, unsigned short* entry) {
  sample(Shake128<Keccak>(Suffixed{rho, 4, column | row << 8}, 34), Residues(), entry);
}

template <typename Keccak>
__device__ inline void prf(const Word* seed, unsigned nonce, unsigned eta, Word* bits) {
  Shake256<Keccak>(Suffixed{seed, 4, nonce}, 33).squeeze(bits, 8 * eta);
}

// Algorithm 8, plus Q.
template <int ETA>
__device__ inline Slots binomial(const Word* bits) {
  return each([](int x) { return __popc(x ^ ((1 << ETA) - 1) << ETA) + Q - ETA; }, unpack<Coefficients, 2 * ETA>(bits));
}

// The two sources of the matrix and the noise. This one is filled beforehand, a thread to each polynomial.
struct alignas(32) StoredSamples {
  unsigned short a_hat[K][K][N];
  Word noise_bits[2 * K + 1][8 * ETA1];

  __device__ void fill_matrix(const Word* rho, unsigned number) {
    sample_entry<ThreadKeccak>(rho, number / K, number % K, a_hat[number / K][number % K]);
  }
  __device__ void fill_noise(const Word* seed, unsigned nonce, unsigned eta) { prf<ThreadKeccak>(seed, nonce, eta, noise_bits[nonce]); }
  __device__ void fill_key_noise(const Word* seed, unsigned nonce) { fill_noise(seed, nonce, ETA1); }
  __device__ void fill_encryption_noise(const Word* seed, unsigned nonce) { fill_noise(seed, nonce, nonce < K ? ETA1 : ETA2); }

  __device__ Slots entry(unsigned row, unsigned column) const { return folded::load<Spectrum>(a_hat[row][column]); }
  template <int ETA>
  __device__ Slots noise(unsigned nonce) const { return binomial<ETA>(noise_bits[nonce]); }
};

// Here the warp hashes each polynomial when it needs it.
struct FreshSamples {
  const Word *rho, *seed;

  __device__ Slots entry(unsigned row, unsigned column) const {
    unsigned short* staged = warp_memory<folded::Run<unsigned short, N>>().r;
    sample_entry<WarpKeccak>(rho, row, column, staged);
    return folded::load<Spectrum>(staged);
  }

  template <int ETA>
  __device__ Slots noise(unsigned nonce) const {
    Word* bits = warp_memory<Word[8 * ETA1]>();
    prf<WarpKeccak>(seed, nonce, ETA, bits);
    return binomial<ETA>(bits);
  }
};

__device__ inline Slots sum(const Slots& a, const Slots& b) {
  return each([](int x, int y) { return x + y; }, a, b);
}

// Equations 4.7 and 4.8.
template <int D>
__device__ inline Slots compress(const Slots& p) {
  return each([](unsigned x) { return folded::quotient<Ring>((x << D) + Q / 2) % (1 << D); }, folded::canonical<Ring>(p));
}

template <int D>
__device__ inline Slots decompress(const Word* string) {
  return each([](int y) { return Q * y + (1 << D - 1) >> D; }, unpack<Coefficients, D>(string));
}

// The modulus check of section 7.2.
__device__ inline bool is_reduced(const EncryptionKey& ek) {
  Slots most = {};
#pragma unroll
  for (int i = 0; i < K; i++) most = each([](int x, int y) { return max(x, y); }, most, unpack<Spectrum, 12>(ek.t_hat[i]));
  return !any([](int x) { return x >= Q; }, most);
}

// The secret is kept as its transform, which may hold anything.
__device__ inline bool is_small(const DecryptionKey&) { return true; }

// Algorithm 13, from line 3. `emit` gets the pieces of t.
template <typename Samples, typename Emit>
__device__ inline void generate(const Samples& samples, DecryptionKey& dk, Emit emit) {
  Ring::Factor s_hat[K];
#pragma unroll
  for (int i = 0; i < K; i++) {
    s_hat[i] = ntt_of_noise(samples.template noise<ETA1>(i));
    pack<Spectrum, 12>(dk.s_hat[i], s_hat[i].b);
  }
#pragma unroll 1
  for (int row = 0; row < K; row++) {
    Ring::Sums t_hat = {ntt_of_noise(samples.template noise<ETA1>(K + row))};
#pragma unroll
    for (int column = 0; column < K; column++) t_hat.add_product(samples.entry(row, column), s_hat[column]);
    pack_pieces<Spectrum, 12>(folded::canonical<Ring>(t_hat), [&](Word offset, auto piece) { emit(384 * row + offset, piece); });
  }
}

// Algorithm 14. `emit` gets the pieces of the ciphertext.
template <typename Samples, typename Emit>
__device__ inline void encrypt(const Samples& samples, const EncryptionKey& ek, const Word* m, Emit emit) {
  Ring::Factor y_hat[K];
#pragma unroll
  for (int i = 0; i < K; i++) y_hat[i] = ntt_of_noise(samples.template noise<ETA1>(i));
#pragma unroll 1
  for (int row = 0; row < K; row++) {
    Ring::Sums sums = {};
#pragma unroll
    for (int column = 0; column < K; column++) sums.add_product(samples.entry(column, row), y_hat[column]);
    Slots u = compress<DU>(sum(intt(sums), samples.template noise<ETA2>(K + row)));
    pack_pieces<Coefficients, DU>(u, [&](Word offset, auto piece) { emit(32 * DU * row + offset, piece); });
  }
  Ring::Sums sums = {};
#pragma unroll
  for (int i = 0; i < K; i++) sums.add_product(unpack<Spectrum, 12>(ek.t_hat[i]), y_hat[i]);
  Slots v = compress<DV>(sum(sum(intt(sums), samples.template noise<ETA2>(2 * K)), decompress<1>(m)));
  pack_pieces<Coefficients, DV>(v, [&](Word offset, auto piece) { emit(32 * DU * K + offset, piece); });
}

// Algorithm 15.
__device__ inline void decrypt(const DecryptionKey& dk, const Ciphertext& c, Word* m) {
  Ring::Sums sums = {};
#pragma unroll
  for (int i = 0; i < K; i++) sums.add_product(unpack<Spectrum, 12>(dk.s_hat[i]), ntt(decompress<DU>(c.u[i])));
  auto difference = [](int v, int product) { return v - product + (Ring::BOUND / Q + 1) * Q; };
  pack<Coefficients, 1>(m, compress<1>(each(difference, decompress<DV>(c.v), intt(sums))));
}

}  // namespace warpproof::whole::mlkem
