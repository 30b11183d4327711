// D = A B C by the second method of ML-Cube's section 3.2.4. B C is packed into bytes, so it must lie in [-128, 127].
#include "fragment.cuh"

using namespace warpproof;

using Bytes = const signed char (*)[16];

extern "C" __global__ void right_chain(Bytes a, Bytes b, Bytes c, int (*d)[16]) {
  Slots a_times_p, b_as_left, c_as_right;
#pragma unroll
  for (int slot = 0; slot < 8; slot++) {
    int line = operand_row(lane_id(), slot), k = operand_column(lane_id(), slot);
    a_times_p.r[slot] = a[line][shuffled_column(k)];
    b_as_left.r[slot] = b[line][k];
    c_as_right.r[slot] = c[k][line];
  }
  // With the operands exchanged the product is C^T B^T. Shuffled, and read as a B operand, that is P^-1 B C.
  Slots transposed = mma(pack(c_as_right), pack(b_as_left));
  Slots abc = mma(pack(a_times_p), pack(shuffle(transposed)));
#pragma unroll
  for (int slot = 0; slot < 8; slot++) d[accumulator_row(lane_id(), slot)][accumulator_column(lane_id(), slot)] = abc.r[slot];
}
