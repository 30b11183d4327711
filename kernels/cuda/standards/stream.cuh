// A stream of bytes in place of a sponge's, for the samplers: their loops end on it, whatever it holds.
// FREE_BYTES of them, from number FREE_FROM on, are an input. The others are fixed, and no sampler rejects any of those.
// If STREAM_BYTES is defined, a thread that asks for more ends there, and leaves what it has sampled so far.
#pragma once
#include "../whole/keccak.cuh"

#ifndef FREE_BYTES
#define FREE_FROM 0
#define FREE_BYTES 1
#endif

namespace warpproof::whole {

struct Stream {
  const unsigned char* given;

  __device__ static void reach(unsigned at) {
#ifdef STREAM_BYTES
    if (at >= STREAM_BYTES) asm volatile("exit;" ::: "memory");
#endif
  }

  __device__ unsigned char operator()(unsigned at) const {
    reach(at);
    return at - FREE_FROM < FREE_BYTES ? given[at - FREE_FROM] : at * 37 / 5 & 0x77;
  }
};

// A Keccak whose permutation gives the next block of the stream.
template <typename Keccak, int RATE>
struct Given : Keccak {
  Stream stream;
  unsigned taken = 0;

  __device__ void permute() {
    Stream::reach(taken);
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
  __device__ Sponge(const unsigned char* given) {
    this->stream.given = given;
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
