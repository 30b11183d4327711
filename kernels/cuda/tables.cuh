// Constant matrices, laid out by the compiler so that each lane fetches its share with wide loads.
#pragma once
#include "fragment.cuh"

namespace warpproof {

__device__ constexpr int bit_reverse(int x, int bits) {
  int reversed = 0;
  for (int bit = 0; bit < bits; bit++) reversed = 2 * reversed + (x >> bit & 1);
  return reversed;
}

// factor * base^exponent modulo q.
__device__ constexpr int scaled_power(long long factor, long long base, int exponent, int q) {
  for (; exponent; exponent /= 2, base = base * base % q)
    if (exponent % 2) factor = factor * base % q;
  return factor;
}

// A matrix as the limbs of an A operand, and so its transpose as a B operand. Its entries must fit the limbs.
// A taller matrix is a stack of such tiles.
template <typename Limbs, int TILES = 1>
struct OperandTable {
  Limbs lanes[32 * TILES];

  template <typename Entry>
  __device__ constexpr OperandTable(Entry entry) : lanes{} {
    for (int lane = 0; lane < 32 * TILES; lane++)
      for (int slot = 0; slot < 8; slot++) {
        int x = entry(16 * (lane / 32) + operand_row(lane % 32, slot), operand_column(lane, slot));
        for (int i = 0; i < Limbs::COUNT; i++) lanes[lane].limb[i].r[slot / 4] |= (Limbs::of(x, i) & 255u) << 8 * (slot % 4);
      }
  }

  __device__ Limbs load(int tile = 0) const { return lanes[32 * tile + lane_id()]; }
};

// A matrix in the accumulator layout, for element-wise products.
template <typename Integer>
struct AccumulatorTable {
  struct alignas(16) Lane {
    Integer r[8];
  } lanes[32];

  template <typename Entry>
  __device__ constexpr AccumulatorTable(Entry entry) : lanes{} {
    for (int lane = 0; lane < 32; lane++)
      for (int slot = 0; slot < 8; slot++)
        lanes[lane].r[slot] = entry(accumulator_row(lane, slot), accumulator_column(lane, slot));
  }

  __device__ Slots load() const {
    Lane mine = lanes[lane_id()];
    return each([](Integer x) { return x; }, mine);
  }
};

}  // namespace warpproof
