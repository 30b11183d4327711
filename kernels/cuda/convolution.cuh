// Rings without an NTT, and their products as matrix products.
//
// Extend each factor beyond its N coefficients, as its ring says. Then sum 16 i + j of the product is
//   the sum over t < TERMS of a[16 i + t - N] s[j - t + N],
// which is a matrix of rows i times a matrix of columns j: one polynomial's own 16 x 16 tiles, with no operand shared
// between instances. This is the restructuring of Hafeez et al. (figures 3 and 4) with 16 polynomials to a matrix.
//
// A case defines RING, MODULUS, and COEFFICIENT, the type of the large factor and of the result.
#pragma once

namespace warpproof {

// Modulo x^N + 1, for a power of two. The extension changes sign every N places, and the sums are the result.
template <int SIZE>
struct Negacyclic {
  static constexpr int N = SIZE, SUMS = N, TERMS = N;

  template <typename Coefficients>
  __device__ static int extended(Coefficients f, int k) { return k & N ? -f(k & N - 1) : f(k & N - 1); }

  __device__ static bool vanishes(int, int) { return false; }

  template <typename Sums>
  __device__ static int remainder(Sums sum, int i) { return sum(i); }
};

// Modulo x^N - x^(N / 2) + 1. The extension is zero, and the sums are the whole product, which is then reduced.
template <int SIZE>
struct Trinomial {
  static constexpr int N = SIZE, SUMS = 2 * N, TERMS = N + 16;

  template <typename Coefficients>
  __device__ static int extended(Coefficients f, int k) { return 0 <= k && k < N ? f(k) : 0; }

  // Whether the extension is zero at all these places.
  __device__ static bool vanishes(int first, int last) { return last < 0 || first >= N; }

  template <typename Sums>
  __device__ static int remainder(Sums sum, int i) {
    return i < N / 2 ? sum(i) - sum(i + N) - sum(i + N + N / 2) : sum(i) + sum(i + N / 2);
  }
};

using Ring = RING;
using Coefficient = COEFFICIENT;
constexpr int N = Ring::N, Q = MODULUS;

template <typename Integer>
__device__ inline int extended(const Integer* f, int k) {
  return Ring::extended([=](int i) -> int { return f[i]; }, k);
}

// In: at least -2048 Q, or anything if Q is a power of two. Out: congruent, in [0, Q - 1].
__device__ inline int residue(int x) { return (x + 2048u * Q) % Q; }

}  // namespace warpproof
