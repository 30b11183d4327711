// LAC's polynomials from random bytes, one thread to each.
// As in the reference, branches and addresses depend on the bytes. WEIGHT is the number of a secret's nonzero coefficients.
#pragma once
#include "../../convolution.cuh"
#include "../launch.cuh"

namespace warpproof::whole::lac {

constexpr int N = Ring::N;

// What a thread fetches at once. Its neighbours are in other strings, so less would waste part of a sector of memory.
struct alignas(16) Sector {
  unsigned words[8];
};

struct Spares {
  const Sector* sectors;
  unsigned count;
};

// The bytes of the spares in turn. Most polynomials need only the first 16, so a warp seldom waits for a later load.
struct SpareBytes {
  Spares spares;
  uint4 held = quad(0);
  unsigned taken = 0;

  __device__ uint4 quad(unsigned number) const { return reinterpret_cast<const uint4*>(spares.sectors)[number]; }
  __device__ bool is_spent() const { return taken == spares.count * sizeof(Sector); }

  // With any bits above it.
  __device__ unsigned next() {
    if (taken && taken % 16 == 0) held = quad(taken / 16);
    unsigned first = held.x;
    held = {__funnelshift_r(held.x, held.y, 8), __funnelshift_r(held.y, held.z, 8), __funnelshift_r(held.z, held.w, 8), held.w >> 8};
    taken++;
    return first;
  }
};

struct alignas(16) Uniform {
  unsigned char coefficients[N];

  // Each byte that is not below Q gives way to the next spare that is. False if the spares run out.
  __device__ bool sample(const Uniform& bytes, SpareBytes spares) {
    bool is_whole = true;
    auto mended = [&](unsigned word) {
      // The top bit of each such byte: it is set, and adding 256 - Q to the other seven carries into it.
      constexpr unsigned ONES = 0x01010101;
#pragma unroll 1
      while (unsigned too_large = ((word & 0x7F * ONES) + (256 - Q) * ONES) & word & 0x80 * ONES) {
        is_whole = !spares.is_spent();
        if (!is_whole) break;
        unsigned shift = __ffs(too_large) - 8;
        word ^= ((word >> shift ^ spares.next()) & 255) << shift;
      }
      return word;
    };
#pragma unroll 1
    for (int number = 0; number < N / sizeof(Sector); number++) {
      Sector sector = reinterpret_cast<const Sector*>(bytes.coefficients)[number];
#pragma unroll
      for (unsigned& word : sector.words) word = mended(word);
      reinterpret_cast<Sector*>(coefficients)[number] = sector;
    }
    return is_whole;
  }
};

// The places of half of a secret's nonzero coefficients, in 16 bits each.
using Places = Sector[WEIGHT / sizeof(Sector)];

// Two bits to a coefficient, in two's complement.
struct alignas(16) Ternary {
  unsigned words[N / 16];

  // The first half of the places get 1 and the rest -1. One that is taken gives way to the next spare that is free.
  // False if the spares run out.
  //
  // A value is refused only if it is among those taken. So after p places, those taken are the union of these places with
  // the shortest start of the spares that brings it to p members, in whatever order the union is made. Each half is
  // therefore added at once, and the spares are read from their start, so that the threads of a warp load together.
  __device__ bool sample(const Places (&halves)[2], Spares spares) {
    // A thread's words are all in one bank.
    __shared__ unsigned of_threads[N / 16][BLOCK_THREADS];
    auto word = [](unsigned number) -> unsigned& { return of_threads[number][threadIdx.x]; };
    unsigned missing = 0;
    auto take = [&](Sector sector) {
#pragma unroll
      for (int i = 0; i < 16; i++) {
        unsigned place = (sector.words[i / 2] >> i % 2 * 16) % N, bit = missing ? 1u << 2 * (place % 16) : 0;
        unsigned old = word(place / 16);
        word(place / 16) = old | bit;
        missing -= (bit & ~old) != 0;
      }
    };
    constexpr unsigned LOW_BITS = 0x55555555;
#pragma unroll
    for (int number = 0; number < N / 16; number++) word(number) = 0;
#pragma unroll 1
    for (const Places& places : halves) {
      missing += WEIGHT / 2;
#pragma unroll 1
      for (const Sector& sector : places) take(sector);
#pragma unroll 1
      for (unsigned number = 0; missing && number < spares.count; number++) take(spares.sectors[number]);
      if (missing) return false;
      // The sign of each one taken flips: twice for the first half, and once for the second.
#pragma unroll
      for (int number = 0; number < N / 16; number++) word(number) ^= (word(number) & LOW_BITS) << 1;
    }
#pragma unroll
    for (int first = 0; first < N / 16; first += 4)
      *reinterpret_cast<uint4*>(words + first) = {word(first), word(first + 1), word(first + 2), word(first + 3)};
    return true;
  }
};

}  // namespace warpproof::whole::lac
