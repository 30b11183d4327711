// Toeplitz matrices as int8 operands, read straight from one row of bytes: the matrix is never written out.
#pragma once
#include "convolution.cuh"
#include "limbs.cuh"

namespace warpproof {

// The warp fills the words with byte(0), byte(1) and so on.
template <int WORDS, typename Byte>
__device__ inline void fill(unsigned (&words)[WORDS], Byte byte) {
  for (int at = lane_id(); at < WORDS; at += 32) words[at] = pack_bytes(byte(4 * at), byte(4 * at + 1), byte(4 * at + 2), byte(4 * at + 3));
}

// The B operand whose row t and column j is byte 15 + t - j. It reads eight words.
__device__ inline Operand toeplitz_operand(const unsigned* words) {
  unsigned first = 15 + operand_column(lane_id(), 0) - operand_row(lane_id(), 0);
  auto four_bytes = [=](unsigned word) { return __byte_perm(words[word], words[word + 1], 0x3210 + 0x1111 * (first % 4)); };
  return {{four_bytes(first / 4), four_bytes(first / 4 - 2)}};
}

// Adds A B for each limb of A.
template <typename Limbs>
struct LimbSums {
  Slots limb[Limbs::COUNT];

  __device__ void add_product(const Limbs& a, Operand b) {
#pragma unroll
    for (int i = 0; i < Limbs::COUNT; i++) limb[i] = mma(a.limb[i], b, limb[i]);
  }

  __device__ Slots total() const {
    if constexpr (Limbs::COUNT == 1) return limb[0];
    else return each([](int high, int low) { return 256 * high + low; }, limb[1], limb[0]);
  }
};

// The two factors of a ring product, for shared memory. The matrices are those of convolution.cuh. A row of the left one
// is a slice of the extended factor, and a column of the right one is a slice of the reversed factor, so each is held once.
// Byte `at` of a limb is that of coefficient at - N.
template <typename Limbs>
struct LeftFactor {
  unsigned limb[Limbs::COUNT][(Ring::SUMS + Ring::TERMS) / 4];
};

struct RightFactor {
  unsigned words[(Ring::TERMS + 16) / 4];

  template <typename Coefficients>
  __device__ void set(Coefficients s) {
    fill(words, [=](int at) { return Ring::extended(s, N + 15 - at); });
  }
};

// Adds the product of each left factor with the right one, as the sums of convolution.cuh, 256 to a tile.
template <typename Limbs, int ROWS, int TILES>
__device__ inline void add_products(LimbSums<Limbs> (&sums)[ROWS][TILES], const LeftFactor<Limbs> (&lefts)[ROWS], const RightFactor& factor) {
  // A tile's upper half is the lower half of the tile 128 places on. Terms that far apart go together, to share those loads.
  constexpr int HALF_TILE = 128, WHOLE = Ring::TERMS / HALF_TILE * HALF_TILE;
  auto add_terms = [&](int base, int phase) {
    Operand right = toeplitz_operand(factor.words + (base + phase) / 4);
#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
      int first = 256 * tile + base;
      if (Ring::vanishes(first - N, first - N + HALF_TILE - 16 + 255)) continue;
#pragma unroll
      for (int row = 0; row < ROWS; row++) {
        // Rows start 16 bytes apart, so the tile is 64 words in a row, in the very order of the lanes.
        Limbs left;
#pragma unroll
        for (int limb = 0; limb < Limbs::COUNT; limb++) {
          const unsigned* words = lefts[row].limb[limb] + phase / 4 + lane_id();
          left.limb[limb] = {{words[first / 4], words[first / 4 + 32]}};
        }
        sums[row][tile].add_product(left, right);
      }
    }
  };
#pragma unroll 1
  for (int phase = 0; phase < HALF_TILE; phase += 16) {
#pragma unroll
    for (int base = 0; base < WHOLE; base += HALF_TILE) add_terms(base, phase);
  }
#pragma unroll
  for (int phase = 0; phase < Ring::TERMS - WHOLE; phase += 16) add_terms(WHOLE, phase);
}

// For a ring too small to fill a tile: a vector, for shared memory, that multiplies a matrix of up to 16 rows at once.
// The matrix's rows are the left operand as they lie, and the right one is the vector's Toeplitz matrix.
template <int COLUMNS>
struct RightVector {
  unsigned reversed[COLUMNS][2 * N / 4];

  // s(column, k) is a coefficient.
  template <typename Coefficients>
  __device__ void set(Coefficients s) {
    for (int column = 0; column < COLUMNS; column++)
      fill(reversed[column], [=](int at) { return Ring::extended([=](int k) { return s(column, k); }, N - 1 - at); });
  }

  // four(row, column, number) is coefficient 4 number and the next three. Calls found(row, k, sum) in some lane for each result.
  template <int ROWS, typename Four, typename Found>
  __device__ void multiply(Four four, Found found) const {
    constexpr int TILES = N / 16;
    LimbSums<TwoBytes> sums[TILES] = {};
    for (int column = 0; column < COLUMNS; column++)
#pragma unroll
      for (int t = 0; t < N; t += 16) {
        auto of_row = [&](int row) { return row < ROWS ? four(row, column, t / 4 + lane_id() % 4) : ushort4{}; };
        ushort4 upper = of_row(operand_row(lane_id(), 0)), lower = of_row(operand_row(lane_id(), 4));
        TwoBytes left = split<TwoBytes>({{upper.x, upper.y, upper.z, upper.w, lower.x, lower.y, lower.z, lower.w}});
#pragma unroll
        for (int tile = 0; tile < TILES; tile++) sums[tile].add_product(left, toeplitz_operand(reversed[column] + (N - 16 - 16 * tile + t) / 4));
      }

#pragma unroll
    for (int tile = 0; tile < TILES; tile++) {
      Slots total = sums[tile].total();
#pragma unroll
      for (int slot = 0; slot < 8; slot++)
        if (int row = accumulator_row(lane_id(), slot); row < ROWS) found(row, 16 * tile + accumulator_column(lane_id(), slot), total.r[slot]);
    }
  }
};

// The limbs of a left factor in [0, Q - 1], and the value that they are taken from.
#if MODULUS < 256
using RingLimbs = OneLimb;
__device__ inline int representative(int a) { return a > Q / 2 ? a - Q : a; }
#else
using RingLimbs = TwoBytes;
__device__ inline int representative(int a) { return a; }
#endif

}  // namespace warpproof
