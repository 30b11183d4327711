// The permutation and the sponge of whole/keccak.cuh, each beside FIPS 202's. FORM is ThreadKeccak or WarpKeccak.
#include "../whole/keccak.cuh"
#include "fips202.cuh"

using namespace warpproof::whole;

__global__ void permute(const Word* state, Word* permuted) {
  FORM keccak;
  keccak.each_word<25>([&](int i, Word& word) { word = state[i]; });
  keccak.permute();
  keccak.each_word<25>([&](int i, Word word) { permuted[i] = word; });
}

__global__ void plain_permute(const Word* state, Word* permuted) {
  fips202::State A = fips202::each_lane([&](int x, int y) { return state[5 * y + x]; });
  fips202::keccak_f(A);
  for (int i = 0; i < 25; i++) permuted[i] = A(i % 5, i / 5);
}

#ifdef HASH

// The message is given in each of the three ways in which the schemes give one.
__global__ void hash(const Word* message, Word* digest) {
  constexpr unsigned WORDS = MESSAGE_BYTES / 8, SPARE = MESSAGE_BYTES % 8;
  if constexpr (SPARE > 0) {
    unsigned suffix = 0;
    for (int i = 0; i < SPARE; i++) suffix |= reinterpret_cast<const fips202::Byte*>(message + WORDS)[i] << 8 * i;
    HASH<FORM>(Suffixed{message, WORDS, suffix}, MESSAGE_BYTES).squeeze(digest, DIGEST_BYTES / 8);
  } else if constexpr (HEAD_WORDS > 0) {
    HASH<FORM>(Joined{message, HEAD_WORDS, message + HEAD_WORDS}, MESSAGE_BYTES).squeeze(digest, DIGEST_BYTES / 8);
  } else {
    HASH<FORM>(message, MESSAGE_BYTES).squeeze(digest, DIGEST_BYTES / 8);
  }
}

__global__ void plain_hash(const fips202::Byte* message, fips202::Byte* digest) { fips202::PLAIN_HASH(message, MESSAGE_BYTES, digest, DIGEST_BYTES); }

#endif
