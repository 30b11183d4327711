// D = A B C on 16 x 16 int8 matrices, one block of 32 threads to each product. A B never leaves the registers
// (ML-Cube, section 3.2.4, first method). It is packed into bytes on the way, so it must lie in [-128, 127].
#include "fragment.cuh"

using namespace warpproof;

template <typename Entry>
__device__ Operand operand(Entry entry) {
  Slots slots;
#pragma unroll
  for (int slot = 0; slot < 8; slot++) slots.r[slot] = entry(operand_row(lane_id(), slot), operand_column(lane_id(), slot));
  return pack(slots);
}

using Bytes = const signed char (*)[16][16];

extern "C" __global__ void chain(Bytes a, Bytes b, Bytes c, int (*d)[16][16]) {
  int n = blockIdx.x;
  Slots ab = mma(operand([=](int i, int k) { return a[n][i][k]; }), operand([=](int j, int k) { return b[n][k][j]; }));
  // The shuffle turns A B into A B P, so C is loaded with its rows in the same order.
  Slots abc = mma(pack(shuffle(ab)), operand([=](int j, int k) { return c[n][shuffled_column(k)][j]; }));
#pragma unroll
  for (int slot = 0; slot < 8; slot++) d[n][accumulator_row(lane_id(), slot)][accumulator_column(lane_id(), slot)] = abc.r[slot];
}
