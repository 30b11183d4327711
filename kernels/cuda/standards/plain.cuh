// What the plain versions of FIPS 203 and 204 share. One block runs them, and their arrays are in shared memory.
#pragma once

namespace plain {

using Byte = unsigned char;

// A loop whose steps do not depend on each other. The threads share them out, which only makes its emulation quicker.
template <typename Step>
__device__ inline void for_each(int count, Step step) {
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += blockDim.x) step(i);
  __syncthreads();
}

// The instruction itself. For the operator, the compiler would put in products and shifts of the kind that is on trial.
__device__ inline unsigned remainder(unsigned x, unsigned divisor) {
  asm("rem.u32 %0, %0, %1;" : "+r"(x) : "r"(divisor));
  return x;
}

// Bit i of a string of bytes.
__device__ inline int bit(const Byte* B, int i) { return B[i / 8] >> i % 8 & 1; }

// The string of 256 fields of d bits each, lowest bit first, of which field i holds value(i).
template <typename Value>
__device__ inline void to_fields(int d, Value value, Byte* B) {
  for_each(32 * d, [&](int byte) {
    int sum = 0;
    for (int j = 0; j < 8; j++) sum += (value((8 * byte + j) / d) >> (8 * byte + j) % d & 1) << j;
    B[byte] = sum;
  });
}

__device__ inline int field(int d, const Byte* B, int i) {
  int sum = 0;
  for (int j = 0; j < d; j++) sum += bit(B, i * d + j) << j;
  return sum;
}

}  // namespace plain
