// Synthetic int8 fragments: 16 x 16 matrices that live in a warp's registers and never pass through wmma.load.
// The method is ML-Cube's (section 3.2), which builds on ConvKyber (section 4.3).
#pragma once

namespace warpproof {

// One lane's eight elements of a matrix, each in a register of its own. Which eight depends on the layout below.
struct Slots {
  int r[8];
};

// One lane's eight signed bytes of an A operand. As a B operand, the same registers hold the transpose.
struct alignas(8) Operand {
  unsigned r[2];
};

__device__ inline int lane_id() { return threadIdx.x % 32; }
__device__ inline unsigned warp_index() { return blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32; }

// The layouts of wmma.mma.m16n16k16.s8. NVIDIA leaves them unspecified; warpproof's are recorded on hardware.
__device__ constexpr int operand_row(int lane, int slot) { return lane / 4 + 8 * (slot / 4); }
__device__ constexpr int operand_column(int lane, int slot) { return 4 * (lane % 4) + slot % 4; }
__device__ constexpr int accumulator_row(int lane, int slot) { return lane / 4 + 8 * (slot / 2 % 2); }
__device__ constexpr int accumulator_column(int lane, int slot) { return 2 * (lane % 4) + slot % 2 + 8 * (slot / 4); }

// RegShuf: (r2, r3) and (r4, r5) change places. An accumulator R then has the layout of the A operand R P, and so
// of the B operand (R P)^T. It costs nothing: the compiler only renames registers.
__device__ inline Slots shuffle(const Slots& a) { return {{a.r[0], a.r[1], a.r[4], a.r[5], a.r[2], a.r[3], a.r[6], a.r[7]}}; }

// P: column k of the shuffled operand is this column of the accumulator. In order: 0 1 8 9 2 3 10 11 4 5 12 13 6 7 14 15.
__device__ constexpr int shuffled_column(int k) { return 2 * (k / 4) + k % 2 + 8 * (k / 2 % 2); }

__device__ inline unsigned pack_bytes(int a, int b, int c, int d) {
  return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410);
}

// Keeps the low byte of each slot, so each must lie in [-128, 127].
__device__ inline Operand pack(const Slots& a) {
  return {{pack_bytes(a.r[0], a.r[1], a.r[2], a.r[3]), pack_bytes(a.r[4], a.r[5], a.r[6], a.r[7])}};
}

// A B + C, in the accumulator layout. All 32 lanes must call it together.
__device__ inline Slots mma(Operand a, Operand b, Slots c = {}) {
  asm volatile(
      "wmma.mma.sync.aligned.row.col.m16n16k16.s32.s8.s8.s32 "
      "{%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%0,%1,%2,%3,%4,%5,%6,%7};"
      : "+r"(c.r[0]), "+r"(c.r[1]), "+r"(c.r[2]), "+r"(c.r[3]), "+r"(c.r[4]), "+r"(c.r[5]), "+r"(c.r[6]), "+r"(c.r[7])
      : "r"(a.r[0]), "r"(a.r[1]), "r"(b.r[0]), "r"(b.r[1]));
  return c;
}

// Applies f to the matching slots of its arguments.
template <typename F, typename... Arguments>
__device__ inline Slots each(F f, const Arguments&... arguments) {
  Slots result;
#pragma unroll
  for (int slot = 0; slot < 8; slot++) result.r[slot] = f(arguments.r[slot]...);
  return result;
}

__device__ constexpr Slots slot_numbers() { return {{0, 1, 2, 3, 4, 5, 6, 7}}; }

// Where this lane's elements lie in a matrix that is stored row by row.
__device__ inline Slots accumulator_indices() {
  return each([](int slot) { return 16 * accumulator_row(lane_id(), slot) + accumulator_column(lane_id(), slot); }, slot_numbers());
}

__device__ inline Slots left_operand_indices() {
  return each([](int slot) { return 16 * operand_row(lane_id(), slot) + operand_column(lane_id(), slot); }, slot_numbers());
}

__device__ inline Slots right_operand_indices() {
  return each([](int slot) { return 16 * operand_column(lane_id(), slot) + operand_row(lane_id(), slot); }, slot_numbers());
}

}  // namespace warpproof
