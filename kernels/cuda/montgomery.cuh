// Signed Montgomery arithmetic with R = 2^16, for an odd modulus Q below 2^15.
#pragma once

namespace warpproof {

template <int Q>
struct Montgomery16 {
  // The representative of x in [-(Q - 1) / 2, (Q - 1) / 2]. For tables, at compile time.
  __device__ static constexpr int centred(long long x) { return ((x + Q / 2) % Q + Q) % Q - Q / 2; }

  // x R, centred: the form in which a constant survives one reduction unchanged.
  __device__ static constexpr int scaled(long long x) { return centred(x * 65536); }

  // Q^-1 modulo 2^16. Q is its own inverse modulo 8, and each Newton step doubles the number of right bits.
  __device__ static constexpr unsigned inverse() {
    unsigned x = Q;
    for (int step = 0; step < 3; step++) x *= 2 - Q * x;
    return x % 65536;
  }

  // In: |a| <= 2^30. Out: congruent to a / R, at most |a| / 2^16 + Q / 2 in magnitude.
  __device__ static int reduce(int a) {
    constexpr unsigned q_inverse = inverse();
    short m = a * q_inverse;
    return (a - m * Q) >> 16;
  }

  // In: |a b| <= 2^30. Out: congruent to a b / R, at most |a b| / 2^16 + Q / 2 in magnitude.
  __device__ static int multiply(int a, int b) { return reduce(a * b); }

  // In: [-Q, Q - 1]. Out: the congruent value in [0, Q - 1], without a branch.
  __device__ static int canonical(int a) { return a + (a >> 31 & Q); }
};

}  // namespace warpproof
