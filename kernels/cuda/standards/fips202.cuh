// SHA-3 and SHAKE as FIPS 202 states them, by one thread. A lane of the state is a word, whose bit z is A[x, y, z].
#pragma once

namespace fips202 {

using Lane = unsigned long long;
using Byte = unsigned char;

struct State {
  Lane of[5][5];

  __device__ Lane& operator()(int x, int y) { return of[y % 5][x % 5]; }
};

// Bit z of the result is bit z - n of the lane.
__device__ inline Lane rotated(Lane lane, int n) { return n % 64 ? lane << n % 64 | lane >> 64 - n % 64 : lane; }

template <typename F>
__device__ inline State each_lane(F f) {
  State A;
#pragma unroll
  for (int i = 0; i < 25; i++) A(i % 5, i / 5) = f(i % 5, i / 5);
  return A;
}

// Algorithms 1 to 4.
__device__ inline State theta(State A) {
  auto C = [&](int x) { return A(x, 0) ^ A(x, 1) ^ A(x, 2) ^ A(x, 3) ^ A(x, 4); };
  return each_lane([&](int x, int y) { return A(x, y) ^ (C(x + 4) ^ rotated(C(x + 1), 1)); });
}

__device__ inline State rho(State A) {
#pragma unroll
  for (int t = 0, x = 1, y = 0; t < 24; t++) {
    A(x, y) = rotated(A(x, y), (t + 1) * (t + 2) / 2);
    int next = (2 * x + 3 * y) % 5;
    x = y, y = next;
  }
  return A;
}

__device__ inline State pi(State A) {
  return each_lane([&](int x, int y) { return A(x + 3 * y, x); });
}

__device__ inline State chi(State A) {
  return each_lane([&](int x, int y) { return A(x, y) ^ (~A(x + 1, y) & A(x + 2, y)); });
}

// Algorithm 5. Bit i of R is R[i].
__device__ constexpr Lane rc(int t) {
  unsigned R = 1;
  for (int i = 1; i <= t % 255; i++) {
    R <<= 1;
    R ^= (R >> 8) * (1 << 0 | 1 << 4 | 1 << 5 | 1 << 6);
    R &= 255;
  }
  return R & 1;
}

// Algorithm 6.
struct RoundConstants {
  Lane of[24];

  __device__ constexpr RoundConstants() : of{} {
    for (int round = 0; round < 24; round++)
      for (int j = 0; j <= 6; j++) of[round] |= rc(j + 7 * round) << (1 << j) - 1;
  }
};

__device__ constexpr RoundConstants RC;

// Algorithm 7.
__device__ __noinline__ void keccak_f(State& A) {
#pragma unroll 1
  for (int round = 0; round < 24; round++) {
    A = chi(pi(rho(theta(A))));
    A(0, 0) ^= RC.of[round];
  }
}

// Algorithms 8 and 9, in bytes. `suffix` has the bits that follow the message, and then the padding's first one.
__device__ inline void sponge(int rate, Byte suffix, const Byte* message, int length, Byte* output, int output_length) {
  State S = {};
  auto lane = [&](int byte) -> Lane& { return S.of[byte % rate / 40][byte % rate / 8 % 5]; };
  int padded_length = (length / rate + 1) * rate;
#pragma unroll 1
  for (int i = 0; i < padded_length; i += 8) {
    Lane P = 0;
    for (int j = i; j < i + 8; j++) P |= Lane((j < length ? message[j] : j == length ? suffix : 0) | (j == padded_length - 1) << 7) << j % 8 * 8;
    lane(i) ^= P;
    if ((i + 8) % rate == 0) keccak_f(S);
  }
#pragma unroll 1
  for (int i = 0; i < output_length; i++) {
    if (i && i % rate == 0) keccak_f(S);
    output[i] = lane(i) >> i % 8 * 8;
  }
}

// Section 6. The last argument of a SHA-3 function is its own length.
__device__ inline void sha3_256(const Byte* message, int length, Byte* output, int) { sponge(136, 0b110, message, length, output, 32); }
__device__ inline void sha3_512(const Byte* message, int length, Byte* output, int) { sponge(72, 0b110, message, length, output, 64); }
__device__ inline void shake128(const Byte* message, int length, Byte* output, int d) { sponge(168, 0b11111, message, length, output, d); }
__device__ inline void shake256(const Byte* message, int length, Byte* output, int d) { sponge(136, 0b11111, message, length, output, d); }

}  // namespace fips202
