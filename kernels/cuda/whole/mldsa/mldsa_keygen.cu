// FIPS 204, algorithm 6. `fused` is the fused path, and the stages after it are the staged path.
#include "mldsa.cuh"

using namespace warpproof;
using namespace warpproof::whole;
using namespace warpproof::whole::mldsa;

struct Seeds {
  Word rho[4], secret_seed[8], key[4];
};

struct alignas(16) Nibbles {
  using Kept = Below<4, 4, 16 / (2 * ETA + 1) * (2 * ETA + 1)>;

  unsigned char of[N];

  // Algorithm 31.
  template <typename Keccak>
  __device__ void fill(const Seeds& seeds, unsigned nonce) {
    sample(Shake256<Keccak>(Suffixed{seeds.secret_seed, 8, nonce}, 66), Kept(), of);
  }

  // Writes the polynomial's encoding, and gives the polynomial plus Q.
  __device__ Slots encode(Word* string) const {
    Slots fields = each([](int x) { return ETA == 2 ? x - (x * 13 >> 6) * 5 : x; }, folded::load<Coefficients>(of));
    pack<Coefficients, SECRET_BITS>(string, fields);
    return decoded(ETA, fields);
  }
};

// Algorithm 35, for t in [0, Q), as the fields of the two encodings.
__device__ inline int t1_field(int t) { return t + T0_MOST - 1 >> T0_BITS; }
__device__ inline int t0_field(int t) { return T0_MOST - t & 2 * T0_MOST - 1; }

struct Work {
  StoredMatrix matrix;
  Nibbles secrets[COLUMNS + ROWS];
  Seeds seeds;
};

static_assert(sizeof(Work) == WORK_BYTES);

struct Keygen {
  const Word (*xi)[4];
  PublicKey* pk;
  SecretKey* sk;
  Work* work;
  unsigned count;

  template <typename Keccak>
  __device__ void derive_seeds(unsigned i, Seeds& seeds) const {
    Shake256<Keccak>(Suffixed{xi[i], 4, ROWS | COLUMNS << 8}, 34).squeeze(reinterpret_cast<Word*>(&seeds), sizeof seeds / 8);
  }

  template <typename Matrix, typename Secrets>
  __device__ void write_keys(unsigned i, const Matrix& matrix, Secrets secret, const Seeds& seeds) const {
    Vector s1([&](int column) { return secret(column)->encode(sk[i].s1[column]); });
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {
      Ring::Sums sums = s1.times_row(matrix, row);
      Slots s2 = secret(COLUMNS + row)->encode(sk[i].s2[row]);
      Slots t = each([](int x, int e) { return folded::remainder<Ring>(x + e); }, folded::intt_of_sums<Ring>(sums), s2);
      pack<Coefficients, T1_BITS>(pk[i].t1[row], each(t1_field, t));
      pack<Coefficients, T0_BITS>(sk[i].t0[row], each(t0_field, t));
    }
    if (int word = lane_id(); word < 4) pk[i].rho[word] = sk[i].rho[word] = seeds.rho[word], sk[i].key[word] = seeds.key[word];
  }

  __device__ void fused(unsigned i, unsigned) const {
    Seeds& seeds = warp_memory<Seeds>();
    Nibbles* nibbles = &warp_memory<Nibbles>();
    derive_seeds<WarpKeccak>(i, seeds);
    write_keys(i, FreshMatrix{seeds.rho}, [&](int nonce) { return nibbles->fill<WarpKeccak>(seeds, nonce), nibbles; }, seeds);
    __syncwarp();
    hash_key<WarpKeccak>(pk[i], sk[i].tr);
  }

  __device__ void expand_seed(unsigned i, unsigned) const { derive_seeds<ThreadKeccak>(i, work[i].seeds); }

  __device__ void sample_all(unsigned i, unsigned job) const {
    if (job < ROWS * COLUMNS) work[i].matrix.fill<ThreadKeccak>(work[i].seeds.rho, job);
    else work[i].secrets[job - ROWS * COLUMNS].fill<ThreadKeccak>(work[i].seeds, job - ROWS * COLUMNS);
  }

  __device__ void multiply(unsigned i, unsigned) const {
    write_keys(i, work[i].matrix, [&](int nonce) { return work[i].secrets + nonce; }, work[i].seeds);
  }

  __device__ void hash_pk(unsigned i, unsigned) const { hash_key<ThreadKeccak>(pk[i], sk[i].tr); }
};
