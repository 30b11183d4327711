// What ML-DSA gives to its hashes, each in a kernel of one warp, and beside it FIPS 204's, by one thread.
#include "../whole/mldsa/mldsa_attempt.cuh"
#include "../whole/mldsa/mldsa_keygen.cu"
#include "fips202.cuh"
#include "fips204.cuh"

using plain::Byte, plain::for_each;

// H(head || tail).
template <int HEAD, int TAIL>
__device__ void H(const Byte* head, const Byte* tail, Byte* digest, int length) {
  Byte message[HEAD + TAIL];
#pragma unroll 1
  for (int i = 0; i < HEAD + TAIL; i++) message[i] = i < HEAD ? head[i] : tail[i - HEAD];
  fips202::shake256(message, HEAD + TAIL, digest, length);
}

__global__ void of_seed(const Word (*xi)[4], Seeds* digest) { Keygen{xi}.derive_seeds<WarpKeccak>(0, *digest); }

// Algorithm 6, line 1.
__global__ void plain_of_seed(const Byte* xi, Byte* digest) {
  Byte sizes[] = {ROWS, COLUMNS};
  H<32, 2>(xi, sizes, digest, 128);
}

// The message is laid out as the host does it.
__global__ void of_message(const Word* tr, const Byte* message, Word* digest) {
  __shared__ Word contents[MESSAGE_BYTES / 8 + 1];
  for_each(sizeof contents, [&](int i) { reinterpret_cast<Byte*>(contents)[i] = i < MESSAGE_BYTES ? message[i] : 0; });
  Messages::Span span = {0, MESSAGE_BYTES};
  Messages{contents, &span, false}.write_mu<WarpKeccak>(0, tr, digest);
}

// Algorithm 7, line 6.
__global__ void plain_of_message(const Byte* tr, const Byte* message, Byte* digest) { H<64, MESSAGE_BYTES>(tr, message, digest, 64); }

// For the last column, in any attempt.
__global__ void of_mask(const Word* seed, const Byte* number, Word* digest) {
  __shared__ MessageSeeds seeds;
  __shared__ Attempt attempt;
  for_each(8, [&](int i) { seeds.mask_seed[i] = seed[i]; });
  attempt.draw_mask<WarpKeccak>(seeds, *number, COLUMNS - 1);
  for_each(4 * MASK_BITS, [&](int i) { digest[i] = attempt.signature.z[COLUMNS - 1][i]; });
}

// Algorithm 34, lines 3 and 4. Each attempt adds the number of columns to kappa.
__global__ void plain_of_mask(const Byte* seed, const Byte* number, Byte* digest) {
  int kappa = *number * COLUMNS, r = COLUMNS - 1;
  Byte counter[] = {Byte((kappa + r) % 256), Byte((kappa + r) / 256)};
  H<64, 2>(seed, counter, digest, 32 * (1 + fips204::bitlen(GAMMA1 - 1)));
}

__global__ void of_commitment(const Word* mu, const HighBits* w1, Word* digest) { hash_commitment<WarpKeccak>(mu, *w1, digest); }

// Algorithm 7, line 15.
__global__ void plain_of_commitment(const Byte* mu, const Byte* w1, Byte* digest) {
  using namespace fips204;
  H<64, 32 * ROWS * bitlen((q - 1) / (2 * GAMMA2) - 1)>(mu, w1, digest, COMMITMENT_BYTES);
}
