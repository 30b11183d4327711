// LAC's key generation, encryption and decryption, each instance with its own key. As in TESLAC (section 4.1), the host
// supplies the random bytes and does the error correction. The stages of an operation run in their order here.
// A codeword has WORD_BYTES bytes and is sent COPIES times, and the noise e2 is made of NOISE_PLANES planes of bits.
#include "../convolving.cuh"
#include "../packing.cuh"
#include "sampling.cuh"

namespace warpproof::whole::lac {

// The coefficients of c2.
constexpr int CARRIERS = 8 * WORD_BYTES * COPIES;

using Byte = unsigned char;

struct EncryptionKey {
  Word seed[4];
  Uniform b;
};

struct DecryptionKey {
  alignas(16) signed char s[N];
  EncryptionKey ek;
};

struct alignas(4) Ciphertext {
  Byte c1[N], c2[CARRIERS / 2];
};

// For the secret, the error and the uniform polynomial, in that order.
constexpr int SAMPLING_JOBS = 3;

struct alignas(32) Work {
  Ternary small[2];
  Uniform a;
  bool is_whole[SAMPLING_JOBS];

  __device__ int secret(unsigned k) const { return signed_field<2>(&small[0], k); }
  __device__ int error(unsigned k) const { return signed_field<2>(&small[1], k); }
  __device__ bool has_all() const { return is_whole[0] & is_whole[1] & is_whole[2]; }
};

static_assert(sizeof(Work) == WORK_BYTES);

// The host chooses how many spares there are, and comes back with more for an instance that runs out.
struct RandomBytes {
  const Places (*places)[2][2];
  const Uniform* uniform;
  const Sector* spares;
  unsigned spare_sectors;

  __device__ void sample(unsigned i, unsigned job, Work& work) const {
    Spares mine = {spares + (Word(i) * SAMPLING_JOBS + job) * spare_sectors, spare_sectors};
    if (job < 2) work.is_whole[job] = work.small[job].sample(places[i][job], mine);
    else work.is_whole[job] = work.a.sample(uniform[i], {mine});
  }
};

__device__ inline uchar4 four(const Byte* polynomial, unsigned number) { return reinterpret_cast<const uchar4*>(polynomial)[number]; }

// The largest of a polynomial's bytes, after `offset` is added to each modulo 256.
__device__ inline unsigned largest(const void* polynomial, Byte offset = 0) {
  unsigned most = 0;
#pragma unroll
  for (int first = 0; first < N / 4; first += 32) {
    uchar4 x = four(static_cast<const Byte*>(polynomial), first + lane_id());
    auto moved = [=](Byte byte) -> unsigned { return Byte(byte + offset); };
    most = max(max(most, max(moved(x.x), moved(x.y))), max(moved(x.z), moved(x.w)));
  }
  return __reduce_max_sync(ALL_LANES, most);
}

__device__ inline uchar2 with_error(const Work& work, unsigned k, int even, int odd) {
  return make_uchar2(residue(even + work.error(k)), residue(odd + work.error(k + 1)));
}

struct Keygen {
  RandomBytes random;
  const Word (*seed)[4];
  EncryptionKey* ek;
  DecryptionKey* dk;
  Status* status;
  Work* work;
  unsigned count;

  __device__ void sample_all(unsigned i, unsigned job) const { random.sample(i, job, work[i]); }

  __device__ void multiply(unsigned i, unsigned) const {
    const Work& mine = work[i];
    if (lane_id() == 0) status[i] = mine.has_all() ? DONE : TOO_FEW_BYTES;
    if (!mine.has_all()) return;
    matrix_vector<1, 1>([&](unsigned, unsigned, unsigned number) { return four(mine.a.coefficients, number); },
                        [&](unsigned, unsigned k) { return mine.secret(k); },
                        [&](unsigned, unsigned k, int even, int odd) {
                          uchar2 b = with_error(mine, k, even, odd);
                          write_piece(&ek[i].b, k, b), write_piece(&dk[i].ek.b, k, b);
                        });
#pragma unroll
    for (int first = 0; first < N; first += 128) {
      unsigned k = first + 4 * lane_id();
      write_piece(dk[i].s, k, pack_bytes(mine.secret(k), mine.secret(k + 1), mine.secret(k + 2), mine.secret(k + 3)));
    }
    if (int word = lane_id(); word < 4) ek[i].seed[word] = dk[i].ek.seed[word] = seed[i][word];
  }
};

// In `multiply`, no branch and no address may depend on the codeword, the noise, or a coefficient of r or e1.
struct Encrypt {
  RandomBytes random;
  const Byte (*noise)[NOISE_PLANES][CARRIERS / 8], (*codeword)[WORD_BYTES];
  const EncryptionKey* ek;
  Ciphertext* c;
  Status* status;
  Work* work;
  unsigned count;

  __device__ void sample_all(unsigned i, unsigned job) const { random.sample(i, job, work[i]); }

  // Coefficient k of c2, compressed. Values from 248 round to 16.
  __device__ unsigned carrier(unsigned i, unsigned k, int product) const {
    auto bit = [=](const Byte* string, unsigned at) { return string[at / 8] >> k % 8 & 1; };
    int e2 = 1;
#pragma unroll
    for (int plane = 0; plane < NOISE_PLANES; plane += 2) e2 *= bit(noise[i][plane], k) - bit(noise[i][plane + 1], k);
    return residue(product + e2 + Q / 2 * bit(codeword[i], k % (8 * WORD_BYTES))) + 8 >> 4;
  }

  __device__ void multiply(unsigned i, unsigned) const {
    const Work& mine = work[i];
    Status found = largest(&ek[i].b) >= Q ? INVALID_KEY : mine.has_all() ? DONE : TOO_FEW_BYTES;
    if (lane_id() == 0) status[i] = found;
    if (found != DONE) return;
    matrix_vector<2, 1>([&](unsigned row, unsigned, unsigned number) { return four((row ? ek[i].b : mine.a).coefficients, number); },
                        [&](unsigned, unsigned k) { return mine.secret(k); },
                        [&](unsigned row, unsigned k, int even, int odd) {
                          if (row == 0) write_piece(c[i].c1, k, with_error(mine, k, even, odd));
                          // The reference lets a fifth bit flip the lowest of the next nibble.
                          else if (k < CARRIERS) c[i].c2[k / 2] = carrier(i, k, even) ^ carrier(i, k + 1, odd) << 4;
                        });
  }
};

// It gives the codeword with its errors. No branch and no address here may depend on `dk.s`.
struct Decrypt {
  const DecryptionKey* dk;
  const Ciphertext* c;
  Byte (*codeword)[WORD_BYTES];
  Status* status;
  unsigned count;

  __device__ void multiply(unsigned i, unsigned) const {
    Status of_secret = largest(dk[i].s, 1) <= 2 ? DONE : INVALID_SECRET;
    if (lane_id() == 0) status[i] = of_secret;
    auto& v = warp_memory<folded::Run<Byte, 8>[CARRIERS / 8]>();
    // A byte of c1 from Q up needs no reduction: its representative is the same as its residue's.
    matrix_vector<1, 1>([&](unsigned, unsigned, unsigned number) { return four(c[i].c1, number); },
                        [&](unsigned, unsigned k) -> int { return dk[i].s[k]; },
                        [&](unsigned, unsigned k, int even, int odd) {
                          if (k >= CARRIERS) return;
                          int nibbles = c[i].c2[k / 2];
                          write_piece(v, k, make_uchar2(residue(16 * (nibbles % 16) - even), residue(16 * (nibbles / 16) - odd)));
                        });
    __syncwarp();
    for (unsigned byte = lane_id(); byte < WORD_BYTES; byte += 32) {
      auto first = v[byte], last = v[byte + (COPIES - 1) * WORD_BYTES];
      unsigned bits = 0;
#pragma unroll
      for (int bit = 0; bit < 8; bit++) bits |= is_one(first.r[bit], last.r[bit]) << bit;
      codeword[i][byte] = bits;
    }
  }

  // From the value that carries a bit, and that of its last copy.
  __device__ static unsigned is_one(int first, int last) {
    if constexpr (COPIES == 1) return unsigned(first - Q / 4) < 3 * Q / 4 - Q / 4;
    else return max(first, Q - 1 - first) + max(last, Q - 1 - last) < 3 * Q / 2;
  }
};

}  // namespace warpproof::whole::lac

using namespace warpproof::whole;
using lac::Decrypt, lac::Encrypt, lac::Keygen;
