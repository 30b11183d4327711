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

}  // namespace warpproof
