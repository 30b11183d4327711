// What ML-DSA's operations share (FIPS 204, sections 4 and 7).
// The macros ROWS, COLUMNS, ETA, TAU, GAMMA1, GAMMA2, OMEGA and COMMITMENT_BYTES are its parameters.
#pragma once
#include "../../folded_rings.cuh"
#include "../rejection.cuh"

namespace warpproof::whole::mldsa {

using Ring = folded::MlDsaRing;
constexpr int Q = Ring::Q, BETA = TAU * ETA, HIGH_VALUES = (Q - 1) / (2 * GAMMA2), T0_BITS = 13, T0_MOST = 1 << T0_BITS - 1;
constexpr int T1_BITS = 10, SECRET_BITS = ETA == 2 ? 3 : 4, MASK_BITS = GAMMA1 == 1 << 17 ? 18 : 20, W1_BITS = HIGH_VALUES > 16 ? 6 : 4;

struct PublicKey {
  Word rho[4], t1[ROWS][4 * T1_BITS];
};

struct SecretKey {
  Word rho[4], key[4], tr[8], s1[COLUMNS][4 * SECRET_BITS], s2[ROWS][4 * SECRET_BITS], t0[ROWS][4 * T0_BITS];
};

struct Signature {
  Word commitment[COMMITMENT_BYTES / 8], z[COLUMNS][4 * MASK_BITS];
  unsigned char hints[OMEGA], ends[ROWS], padding[8 - (OMEGA + ROWS) % 8];
};

using HighBits = Word[ROWS][4 * W1_BITS];

// Each message starts a word of `contents`, and zeros fill its last. It is M' of algorithms 7 and 8, or else mu itself.
struct Messages {
  struct Span {
    unsigned first_word, bytes;
  };

  const Word* contents;
  const Span* spans;
  unsigned are_mu;

  template <typename Keccak>
  __device__ void write_mu(unsigned i, const Word* tr, Word* mu) const {
    const Word* message = contents + spans[i].first_word;
    if (!are_mu) return Shake256<Keccak>(Joined{tr, 8, message}, 64 + spans[i].bytes).squeeze(mu, 8);
    Keccak().template each_word<8>([&](int word, Word) { mu[word] = message[word]; });
    Keccak::sync();
  }
};

template <typename Keccak>
__device__ inline void hash_key(const PublicKey& pk, Word* tr) {
  Shake256<Keccak>(reinterpret_cast<const Word*>(&pk), sizeof pk).squeeze(tr, 8);
}

template <typename Keccak>
__device__ inline void hash_commitment(const Word* mu, const HighBits& w1, Word* commitment) {
  Shake256<Keccak>(Joined{mu, 8, w1[0]}, 64 + sizeof w1).squeeze(commitment, COMMITMENT_BYTES / 8);
}

using Residues = Below<24, 23, Q>;

// Algorithm 30, for A[row][column].
template <typename Keccak>
__device__ inline void sample_entry(const Word* rho, unsigned row, unsigned column, unsigned* entry) {
  sample(Shake128<Keccak>(Suffixed{rho, 4, column | row << 8}, 34), Residues(), entry);
}

// The two sources of the matrix. This one is filled beforehand.
struct alignas(32) StoredMatrix {
  unsigned a_hat[ROWS][COLUMNS][N];

  template <typename Keccak>
  __device__ void fill(const Word* rho, unsigned number) {
    sample_entry<Keccak>(rho, number / COLUMNS, number % COLUMNS, a_hat[number / COLUMNS][number % COLUMNS]);
  }

  __device__ void expect(unsigned row) const {
    if (row < ROWS) prefetch_by_warp(a_hat[row]);
  }

  __device__ Slots entry(unsigned row, unsigned column) const { return folded::load<Spectrum>(a_hat[row][column]); }
};

// Here the warp hashes each entry when it needs it.
struct FreshMatrix {
  const Word* rho;

  __device__ void expect(unsigned) const {}

  __device__ Slots entry(unsigned row, unsigned column) const {
    unsigned* staged = warp_memory<folded::Run<unsigned, N>>().r;
    sample_entry<WarpKeccak>(rho, row, column, staged);
    return folded::load<Spectrum>(staged);
  }
};

// The transform of a vector, which stays in registers for all the rows.
struct Vector {
  Slots v_hat[COLUMNS];

  template <typename Column>
  __device__ Vector(Column column) {
#pragma unroll
    for (int i = 0; i < COLUMNS; i++) v_hat[i] = folded::NTT<Ring>(column(i));
  }

  template <typename Matrix>
  __device__ Ring::Sums times_row(const Matrix& matrix, unsigned row) const {
    matrix.expect(row + 1);
    Ring::Sums sums = {};
#pragma unroll
    for (int i = 0; i < COLUMNS; i++) sums.add_product(matrix.entry(row, i), v_hat[i]);
    return sums;
  }
};

// The encodings hold `most` - x for x. Out: x + Q.
__device__ inline Slots decoded(int most, const Slots& fields) {
  return each([=](int field) { return Q + most - field; }, fields);
}

// Whether the encoded coefficient of z has a magnitude that no signature may have.
__device__ inline bool is_too_large(int field) { return unsigned(field - BETA - 1) >= 2 * (GAMMA1 - BETA) - 1; }

// Algorithm 36, for r in [0, Q).
struct Decomposed {
  int high, low;

  __device__ Decomposed(unsigned r) {
    int rounded = (r + GAMMA2 - 1) / (2 * GAMMA2), wraps = rounded == HIGH_VALUES;
    high = wraps ? 0 : rounded, low = r - 2 * GAMMA2 * rounded - wraps;
  }
};

struct Challenge {
  Word coefficients[N / 8], block[17];

  // Algorithm 29.
  template <typename Keccak>
  __device__ void sample(const Word* commitment) {
    Shake256<Keccak> sponge(commitment, COMMITMENT_BYTES);
    for (int first = 0; first < N / 8; first += 16) sponge.template each_word<16>([&](int i, Word) { coefficients[first + i] = 0; });
    sponge.squeeze(block, 17);
    Word signs = block[0];
    signed char* c = reinterpret_cast<signed char*>(coefficients);
#pragma unroll 1
    for (unsigned i = N - TAU, taken = 8; i < N; taken++) {
      if (taken == sizeof block) sponge.permute(), sponge.squeeze(block, 17), taken = 0;
      unsigned j = reinterpret_cast<unsigned char*>(block)[taken];
      if (j > i) continue;
      if (Keccak::is_leader()) c[i] = c[j], c[j] = 1 - 2 * (signs & 1);
      i++, signs >>= 1;
    }
    Keccak::sync();
  }

  // NTT(sign * c).
  __device__ Slots transformed(int sign) const {
    Slots c = folded::load<Coefficients>(reinterpret_cast<const signed char*>(coefficients));
    return folded::NTT<Ring>(each([=](int x) { return Q + sign * x; }, c));
  }
};

}  // namespace warpproof::whole::mldsa
