// What bounds the whole schemes: the permutation with nothing around it, and a plain copy.
#include "launch.cuh"

using namespace warpproof;
using namespace warpproof::whole;

struct Ceilings {
  const Word (*from)[2];
  Word (*to)[2];
  unsigned count;

  // Each thread gives the first 16 bytes of block PERMUTATIONS of the SHAKE128 of its 16 bytes.
  __device__ void permute(unsigned i, unsigned) const {
    Shake128<ThreadKeccak> sponge(from[i], 16);
#pragma unroll 1
    for (int done = 1; done < PERMUTATIONS; done++) sponge.permute();
    sponge.squeeze(to[i], 2);
  }

  __device__ void copy(unsigned i, unsigned) const { reinterpret_cast<uint4*>(to)[i] = reinterpret_cast<const uint4*>(from)[i]; }
};
