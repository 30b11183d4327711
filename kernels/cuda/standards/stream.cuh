// A stream of bytes in place of a sponge's, for the samplers: their loops end on it, whatever it holds.
// Block number FREE_BLOCK is an input. The other blocks are fixed, and no sampler rejects any of their values.
#pragma once
#include "../whole/keccak.cuh"

#ifndef FREE_BLOCK
#define FREE_BLOCK 0
#endif

namespace warpproof::whole {

template <int RATE>
struct Stream {
  const unsigned char* block;

  __device__ unsigned char operator()(unsigned at) const { return at / (8 * RATE) == FREE_BLOCK ? block[at % (8 * RATE)] : at * 37 / 5 & 0x77; }
};

// A Keccak whose permutation gives the next block of the stream.
template <typename Keccak, int RATE>
struct Given : Keccak {
  Stream<RATE> stream;
  unsigned taken = 0;

  __device__ void permute() {
    this->template each_word<RATE>([&](int i, Word& word) {
      word = 0;
      for (int j = 0; j < 8; j++) word |= Word(stream(taken + 8 * i + j)) << 8 * j;
    });
    taken += 8 * RATE;
  }
};

// The samplers take sponges of the two real types only, so this one is told apart by a domain that no hash has.
constexpr int NO_DOMAIN = 0;

template <typename Keccak, int RATE>
struct Sponge<Keccak, RATE, NO_DOMAIN> : Given<Keccak, RATE> {
  __device__ Sponge(const Word* block) {
    this->stream.block = reinterpret_cast<const unsigned char*>(block);
    this->permute();
  }

  // The block at hand.
  __device__ void squeeze(Word* output, unsigned) {
    Keccak::sync();
    this->template each_word<RATE>([&](int i, Word word) { output[i] = word; });
    Keccak::sync();
  }
};

template <typename Keccak, int RATE> using GivenSponge = Sponge<Keccak, RATE, NO_DOMAIN>;

}  // namespace warpproof::whole
