// The rings of ML-KEM and ML-DSA by the transform of folded.cuh. The exponents split as in mlkem_twiddles.cuh and
// mldsa_ring.cuh. All values are unsigned, and only congruent to the standards' until they are made `canonical`.
#pragma once
#include "folded.cuh"

namespace warpproof::folded {

__device__ constexpr int row_exponent(int i0) { return 2 * bit_reverse(i0, 4) + 1; }

struct MlKemRing {
  using Stored = unsigned short;
  static constexpr int Q = 3329, ZETA = 17, ORDER = 256, INVERSE_OF_SIZE = Q - (Q - 1) / 128, SUMS_DIVISOR = 1;
  static constexpr int LIMBS = 2, LIMB_BITS = 6, BASE = 1 << LIMB_BITS, BOUND = 1 << 26, Q_BITS = 12;

  // Of zeta, in the three matrices. Even and odd coefficients never mix, which `joins` says.
  __device__ static constexpr int outer(int i0, int j0) { return 8 * j0 * row_exponent(i0); }
  __device__ static constexpr int between(int i0, int j1) { return j1 / 2 * row_exponent(i0); }
  __device__ static constexpr int inner(int i1, int j1) { return 32 * (j1 / 2) * bit_reverse(i1 / 2, 3); }
  __device__ static constexpr bool joins(int i1, int j1) { return i1 % 2 == j1 % 2; }

  // A limb's sum is at most 64 * 255 * 32 < 2^19 in magnitude. So twiddles of 11 bits and a sign need no reduction.
  __device__ static constexpr int companion(int twiddle) { return Modulus<Q, 32>::centred(BASE * twiddle); }
  __device__ static constexpr int twist_entry(int twiddle) { return Modulus<Q, 32>::centred(twiddle); }
  __device__ static unsigned twisted(const Quad (&sums)[LIMBS], int i, unsigned twiddle, unsigned companion) {
    return sums[0].r[i] * twiddle + sums[1].r[i] * companion + (1u << 31) / Q * Q;
  }
  __device__ static unsigned joined(const Quad (&sums)[LIMBS], int i) { return sums[0].r[i] + sums[1].r[i] * BASE + BOUND / 2 / Q * Q; }

  // A transform that is ready to be multiplied by many others.
  struct Factor {
    Slots b;
    unsigned gamma_b[4];

    Factor() = default;
    __device__ Factor(const Slots& f_hat);
  };

  // FIPS 203, algorithms 11 and 12. There is room for 78 products of an `a` in [0, 4095].
  struct Sums : Slots {
    __device__ void add_product(const Slots& a, const Factor& f) {
#pragma unroll
      for (int even = 0, odd = 1; even < 8; even += 2, odd += 2) {
        r[even] += a.r[even] * f.b.r[even] + a.r[odd] * f.gamma_b[even / 2];
        r[odd] += a.r[even] * f.b.r[odd] + a.r[odd] * f.b.r[even];
      }
    }
    __device__ Slots reduced() const { return *this; }
  };
};

struct MlDsaRing {
  using Stored = unsigned;
  static constexpr int Q = 8380417, ZETA = 1753, ORDER = 512, INVERSE_OF_SIZE = Q - (Q - 1) / 256, SUMS_DIVISOR = (1ll << 32) % Q;
  static constexpr int LIMBS = 3, LIMB_BITS = 8, BASE = 1 << LIMB_BITS, BOUND = 1 << 28, Q_BITS = 23;

  __device__ static constexpr int outer(int i0, int j0) { return 16 * j0 * row_exponent(i0); }
  __device__ static constexpr int between(int i0, int j1) { return j1 * row_exponent(i0); }
  __device__ static constexpr int inner(int i1, int j1) { return 32 * j1 * bit_reverse(i1, 4); }
  __device__ static constexpr bool joins(int, int) { return true; }

  // The whole sum has 37 bits. Q is close to 2^23, so a shift finds its quotient to within 8, and 32 bits hold the rest.
  __device__ static unsigned joined(const Quad (&sums)[LIMBS], int i) {
    int high = sums[1].r[i] + sums[2].r[i] * BASE;
    return sums[0].r[i] + unsigned(high) * BASE - unsigned((high >> 15) - 9) * Q;
  }

  // Shoup's multiplication. Out: below 2 Q.
  __device__ static constexpr unsigned companion(long long twiddle) { return (twiddle << 32) / Q; }
  __device__ static constexpr int twist_entry(int twiddle) { return twiddle; }
  __device__ static unsigned twisted(const Quad (&sums)[LIMBS], int i, unsigned twiddle, unsigned companion) {
    unsigned x = joined(sums, i);
    return x * twiddle - __umulhi(x, companion) * Q;
  }

  using Factor = Slots;

  // There is room for 63 products of values below BOUND.
  struct Sums {
    unsigned long long r[8];

    __device__ void add_product(const Slots& a, const Factor& b) {
#pragma unroll
      for (int slot = 0; slot < 8; slot++) r[slot] += (unsigned long long)unsigned(a.r[slot]) * unsigned(b.r[slot]);
    }
    // Montgomery's reduction, which divides by SUMS_DIVISOR.
    __device__ Slots reduced() const {
      return each([](long long sum) { return Montgomery32<Q>::reduce_long(sum) + Q; }, *this);
    }
  };
};

template <typename Ring>
__device__ constexpr int zeta_to(int exponent, long long factor = 1) {
  return scaled_power(factor % Ring::Q, Ring::ZETA, exponent & Ring::ORDER - 1, Ring::Q);
}

template <typename Ring>
struct Forward : TransformTable<Ring, Coefficients, Spectrum> {
  __device__ constexpr Forward()
      : Forward::TransformTable([](int i0, int j0) { return zeta_to<Ring>(Ring::outer(i0, j0)); },
                                [](int i0, int j1) { return Ring::twist_entry(zeta_to<Ring>(Ring::between(i0, j1))); },
                                [](int j1, int i1) { return zeta_to<Ring>(Ring::inner(i1, j1), Ring::joins(i1, j1)); }) {}
};

template <typename Ring, long long FACTOR>
struct Inverse : TransformTable<Ring, Spectrum, Coefficients> {
  __device__ constexpr Inverse()
      : Inverse::TransformTable([](int j1, int i1) { return zeta_to<Ring>(-Ring::inner(i1, j1), Ring::joins(i1, j1)); },
                                [](int j1, int i0) { return Ring::twist_entry(zeta_to<Ring>(-Ring::between(i0, j1))); },
                                [](int i0, int j0) { return zeta_to<Ring>(-Ring::outer(i0, j0), FACTOR * Ring::INVERSE_OF_SIZE); }) {}
};

template <typename Ring>
__device__ constexpr Forward<Ring> NTT;

template <typename Ring, int FACTOR = 1>
__device__ constexpr Inverse<Ring, FACTOR> INTT;

template <typename Ring>
__device__ inline Slots intt_of_sums(const typename Ring::Sums& sums) { return INTT<Ring, Ring::SUMS_DIVISOR>(sums.reduced()); }

// x / Q for x below 2^31, by a product whose time does not depend on x.
template <typename Ring>
__device__ inline unsigned quotient(unsigned x) {
  return __umulhi(x, (1ull << 31 + Ring::Q_BITS) / Ring::Q + 1) >> Ring::Q_BITS - 1;
}

template <typename Ring>
__device__ inline unsigned remainder(unsigned x) { return x - quotient<Ring>(x) * Ring::Q; }

// In: [0, 2^31).
template <typename Ring>
__device__ inline Slots canonical(const Slots& p) { return each(remainder<Ring>, p); }

// The pair of coefficients at each place of ML-KEM's transform is a remainder modulo X^2 - gamma.
struct Gammas {
  Quad lanes[32];

  __device__ constexpr Gammas() : lanes{} {
    for (int lane = 0; lane < 32; lane++)
      for (int pair = 0; pair < 4; pair++) lanes[lane].r[pair] = zeta_to<MlKemRing>(2 * bit_reverse(index<Spectrum>(lane, 2 * pair) / 2, 7) + 1);
  }
};

__device__ constexpr Gammas GAMMAS;

__device__ inline MlKemRing::Factor::Factor(const Slots& f_hat) : b(canonical<MlKemRing>(f_hat)) {
  Quad gammas = GAMMAS.lanes[lane_id()];
#pragma unroll
  for (int pair = 0; pair < 4; pair++) gamma_b[pair] = remainder<MlKemRing>(b.r[2 * pair + 1] * gammas.r[pair]);
}

}  // namespace warpproof::folded
