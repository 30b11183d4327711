// Signed Montgomery arithmetic for an odd modulus Q.
#pragma once

namespace warpproof {

template <int Q, int R_BITS>
struct Modulus {
  // The representative of x in [-(Q - 1) / 2, (Q - 1) / 2]. For tables, at compile time.
  __device__ static constexpr int centred(long long x) { return ((x + Q / 2) % Q + Q) % Q - Q / 2; }

  // x R, centred: the form in which a constant survives one reduction unchanged.
  __device__ static constexpr int scaled(long long x) { return centred(x * (1ll << R_BITS)); }

  // Q^-1 modulo R. Q is its own inverse modulo 8, and each Newton step doubles the number of right bits.
  __device__ static constexpr unsigned inverse() {
    unsigned x = Q;
    for (int step = 0; step < 4; step++) x *= 2 - Q * x;
    return x % (1ll << R_BITS);
  }

  // In: [-Q, Q - 1]. Out: the congruent value in [0, Q - 1], without a branch.
  __device__ static int canonical(int a) { return a + (a >> 31 & Q); }
};

// R = 2^16, for Q below 2^15.
template <int Q>
struct Montgomery16 : Modulus<Q, 16> {
  // In: |a| <= 2^30. Out: congruent to a / R, at most |a| / 2^16 + Q / 2 in magnitude.
  __device__ static int reduce(int a) {
    constexpr unsigned q_inverse = Modulus<Q, 16>::inverse();
    short m = a * q_inverse;
    return (a - m * Q) >> 16;
  }

  // In: |a b| <= 2^30. Out: congruent to a b / R, at most |a b| / 2^16 + Q / 2 in magnitude.
  __device__ static int multiply(int a, int b) { return reduce(a * b); }
};

// R = 2^32, in 32-bit registers.
template <int Q>
struct Montgomery32 : Modulus<Q, 32> {
  // Out: congruent to a b / R, at most |a b| / 2^32 + Q / 2 in magnitude. The low halves cancel, so none is computed.
  __device__ static int multiply(int a, int b) {
    constexpr unsigned q_inverse = Modulus<Q, 32>::inverse();
    return __mulhi(a, b) - __mulhi(q_inverse * a * b, Q);
  }

  // Out: congruent to a / R, at most (Q + 1) / 2 in magnitude.
  __device__ static int reduce(int a) { return multiply(a, 1); }

  // In: |a| < 2^62. Out: congruent to a / R, at most |a| / 2^32 + Q / 2 in magnitude.
  __device__ static int reduce_long(long long a) {
    constexpr unsigned q_inverse = Modulus<Q, 32>::inverse();
    return int(a >> 32) - __mulhi(q_inverse * unsigned(a), Q);
  }
};

}  // namespace warpproof
