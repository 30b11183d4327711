// Constant matrices, laid out by the compiler so that each lane fetches its share with one 16-byte load.
#pragma once
#include "limbs.cuh"

namespace warpproof {

// A matrix as the limbs of an A operand, and so its transpose as a B operand. Entries lie in [-8192, 8191].
struct OperandTable {
  Limbs lanes[32];

  template <typename Entry>
  __device__ constexpr OperandTable(Entry entry) : lanes{} {
    for (int lane = 0; lane < 32; lane++)
      for (int slot = 0; slot < 8; slot++) {
        int x = entry(operand_row(lane, slot), operand_column(lane, slot)), shift = 8 * (slot % 4);
        lanes[lane].low.r[slot / 4] |= (low_limb(x) & 255u) << shift;
        lanes[lane].high.r[slot / 4] |= (high_limb(x) & 255u) << shift;
      }
  }

  __device__ Limbs load() const { return lanes[lane_id()]; }
};

// A matrix of 16-bit entries in the accumulator layout, for element-wise products.
struct AccumulatorTable {
  struct alignas(16) Lane {
    short r[8];
  } lanes[32];

  template <typename Entry>
  __device__ constexpr AccumulatorTable(Entry entry) : lanes{} {
    for (int lane = 0; lane < 32; lane++)
      for (int slot = 0; slot < 8; slot++)
        lanes[lane].r[slot] = entry(accumulator_row(lane, slot), accumulator_column(lane, slot));
  }

  __device__ Slots load() const {
    Lane mine = lanes[lane_id()];
    return each([](short x) { return x; }, mine);
  }
};

}  // namespace warpproof
