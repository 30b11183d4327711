// The steps of modular arithmetic, each as some author writes it. steps.py has the range of each one's result.
//
// A reduction has `of(a)`, and of(a) * SCALE is congruent to a. A product has `prepare(w)`, which makes a table's
// entry, and `of(a, entry)`, which is congruent to a * w.
#pragma once

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

constexpr int Q = MODULUS, ZETA = Q == 3329 ? 17 : 1753, DEGREE = Q == 3329 ? 2 : 1, Q_BITS = Q == 3329 ? 12 : 23;
constexpr int ORDER = 512 / DEGREE;

constexpr i64 power(i64 base, int exponent) {
  i64 result = 1;
  for (base = (base % Q + Q) % Q; exponent; exponent /= 2, base = base * base % Q)
    if (exponent % 2) result = result * base % Q;
  return result;
}
constexpr i64 inverse(i64 x) { return power(x, Q - 2); }
constexpr i64 centred(i64 x) { return x > Q / 2 ? x - Q : x; }
constexpr int reversed(int x, int bits) { return bits ? x % 2 << bits - 1 | reversed(x / 2, bits - 1) : 0; }

// Newton's iteration, modulo 2^64.
constexpr u64 inverse_of_q(u64 x = Q, int steps = 5) { return steps ? inverse_of_q(x * (2 - Q * x), steps - 1) : x; }
constexpr u64 Q_INVERSE = inverse_of_q();

template <class T> constexpr int BITS = 8 * sizeof(T);
template <class T> constexpr bool IS_SIGNED = T(-1) < 0;

__device__ inline i16 high_product(i16 a, i16 b) { return a * b >> 16; }
__device__ inline u16 high_product(u16 a, u16 b) { return (u32)a * b >> 16; }
__device__ inline i32 high_product(i32 a, i32 b) { return __mulhi(a, b); }
__device__ inline u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
__device__ inline i64 high_product(i64 a, i64 b) { return __mul64hi(a, b); }
__device__ inline u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }

// The low half, with no signed overflow.
template <class T> __device__ T low_product(T a, u64 b) { return BITS<T> < 64 ? T((u32)a * (u32)b) : T(a * b); }

struct Unscaled {
  static constexpr i64 SCALE = 1;
};
template <class Half> struct Scaled {
  static constexpr i64 SCALE = power(2, BITS<Half>);
};

struct Keep : Unscaled {
  template <class T> static __device__ T of(T a) { return a; }
};

template <class First, class Second> struct Then {
  static constexpr i64 SCALE = First::SCALE * Second::SCALE % Q;
  template <class T> static __device__ auto of(T a) { return Second::of(First::of(a)); }
};

template <class T, i64 MULTIPLE> struct Raise : Unscaled {
  static __device__ T of(T a) { return a + T(MULTIPLE * Q); }
};

// Montgomery's reduction.

template <class Wide, class Half> struct SignedMontgomery : Scaled<Half> {
  static __device__ Half of(Wide a) { return (a - (Wide)low_product<Half>(a, Q_INVERSE) * Q) >> BITS<Half>; }
};

// Wide may be Half itself, and then the high half is only a sign.
template <class Wide, class Half> struct MontgomeryByHalves : Scaled<Half> {
  static __device__ Half of(Wide a) {
    Half high = a >> (BITS<Wide> == BITS<Half> ? BITS<Half> - 1 : BITS<Half>);
    return high - high_product(low_product<Half>(a, Q_INVERSE), (Half)Q);
  }
};

template <class Wide, int SHIFT> struct UnsignedMontgomery {
  static constexpr i64 SCALE = power(2, SHIFT);
  static __device__ u32 of(Wide a) {
    Wide m = a * Wide(-Q_INVERSE) & (Wide(1) << SHIFT) - 1;
    return (a + m * Q) >> SHIFT;
  }
};

// The low halves add up to zero, with a carry unless both are zero.
template <class Wide, class Half> struct MontgomeryWithCarry : Scaled<Half> {
  static __device__ Half of(Wide a) {
    Half low = a, high = a >> BITS<Half>;
    return high + high_product(low_product(low, -Q_INVERSE), (Half)Q) + (low != 0);
  }
};

template <class Wide, class Half> struct MontgomeryWithBorrow : Scaled<Half> {
  static __device__ Half of(Wide a) {
    Half high = a >> BITS<Half>, taken = high_product(low_product<Half>(a, Q_INVERSE), (Half)Q);
    return high < taken ? high - taken + Q : high - taken;
  }
};

// Barrett's reduction.

template <class T, class Wide, int SHIFT, bool ROUNDS> struct Barrett : Unscaled {
  static __device__ T of(T a) {
    constexpr Wide FACTOR = ((1ull << SHIFT) + (ROUNDS ? Q / 2 : 0)) / Q, HALF = Wide(ROUNDS) << SHIFT - 1;
    return a - low_product<T>((a * FACTOR + HALF) >> SHIFT, Q);
  }
};

template <class T> struct BarrettByHighHalf : Unscaled {
  static __device__ T of(T a) { return a - low_product(high_product(a, T((~0ull >> 64 - BITS<T>) / Q)), Q); }
};

template <class Wide> struct BarrettWithTwoShifts : Unscaled {
  static __device__ u32 of(Wide a) {
    u32 quotient = (a >> Q_BITS - 1) * Wide((1ull << 2 * Q_BITS) / Q) >> Q_BITS + 1;
    return (u32)a - quotient * Q;
  }
};

template <class T> struct Remainder : Unscaled {
  static __device__ T of(T a) { return a % Q; }
};

// By the shape of the prime: 8380417 = 2^23 - 2^13 + 1, and 3329 = 13 * 2^8 + 1.

template <class T> struct NearestPower : Unscaled {
  static __device__ T of(T a) { return a - ((a + (1 << Q_BITS - 1)) >> Q_BITS) * Q; }
};

template <class T> struct Fold : Unscaled {
  static __device__ T of(T a) { return (a & (1 << Q_BITS) - 1) + (a >> Q_BITS) * ((1 << Q_BITS) - Q); }
};

template <class T> struct KRed {
  static constexpr int SHIFT = Q == 3329 ? 8 : 13, K = Q >> SHIFT;
  static constexpr i64 SCALE = inverse(K);
  static __device__ T of(T a) { return K * (a & (1 << SHIFT) - 1) - (a >> SHIFT); }
};

// Corrections. Each subtracts MULTIPLE * Q if the result is not negative, or adds it to what is negative.

enum Manner { SELECT, BRANCH, SIGN_MASK, COMPARISON_MASK, TIMES_COMPARISON, MINIMUM, BLEND, XOR_BLEND };

// All ones if the top bit is set.
template <class T> __device__ T spread(T a) { return IS_SIGNED<T> ? a >> BITS<T> - 1 : 0 - (a >> BITS<T> - 1); }

template <class T> __device__ T unsigned_minimum(T a, T b) {
  if (BITS<T> == 16) return min((u32)(u16)a, (u32)(u16)b);
  return BITS<T> == 32 ? min((u32)a, (u32)b) : min((u64)a, (u64)b);
}

template <class T, Manner MANNER, i64 MULTIPLE, int SLIP = 0> struct Subtract : Unscaled {
  static __device__ T of(T a) {
    constexpr T M = MULTIPLE * Q;
    T less = a - M, mask = spread<T>(less - SLIP);
    bool is_large = a >= M + SLIP;
    if (MANNER == SELECT) return is_large ? less : a;
    if (MANNER == SIGN_MASK) return less + (mask & M);
    if (MANNER == COMPARISON_MASK) return a - (M & -(T)is_large);
    if (MANNER == TIMES_COMPARISON) return a - is_large * M;
    if (MANNER == MINIMUM) return unsigned_minimum<T>(a - SLIP, less - SLIP) + SLIP;
    if (MANNER == BLEND) return (mask & a) | (~mask & less);
    if (MANNER == XOR_BLEND) return less ^ (mask & (a ^ less));
    if (is_large) a -= M;
    return a;
  }
};

template <class T, Manner MANNER, i64 MULTIPLE, int SLIP = 0> struct Add : Unscaled {
  static __device__ T of(T a) {
    constexpr T M = MULTIPLE * Q;
    T more = a + M, mask = spread<T>(a - SLIP);
    bool is_negative = a < SLIP;
    if (MANNER == SELECT) return is_negative ? more : a;
    if (MANNER == SIGN_MASK) return a + (mask & M);
    if (MANNER == COMPARISON_MASK) return a + (M & -(T)is_negative);
    if (MANNER == TIMES_COMPARISON) return a + is_negative * M;
    if (MANNER == MINIMUM) return unsigned_minimum<T>(a - SLIP, more - SLIP) + SLIP;
    if (MANNER == BLEND) return (mask & more) | (~mask & a);
    if (MANNER == XOR_BLEND) return a ^ (mask & (a ^ more));
    if (is_negative) a += M;
    return a;
  }
};

// A planted fault, on one value alone.
template <i64 VALUE> struct Stumble : Unscaled {
  template <class T> static __device__ T of(T a) { return a == VALUE ? a + 1 : a; }
};

// Products with a constant.

template <class T> struct Pair {
  T w, companion;
};

template <class Wide, class Reduction> struct Reduced {
  static constexpr i32 prepare(i64 w) {
    return IS_SIGNED<Wide> ? centred(w * Reduction::SCALE % Q) : w * Reduction::SCALE % Q;
  }
  static __device__ auto of(Wide a, i32 w) { return Reduction::of(a * (Wide)(IS_SIGNED<Wide> ? (i64)w : (u32)w)); }
};

template <class T> struct PreparedMontgomery {
  static constexpr Pair<T> prepare(i64 w) {
    w = centred(w * Scaled<T>::SCALE % Q);
    return {T(w), T(w * Q_INVERSE)};
  }
  static __device__ T of(T a, Pair<T> w) {
    return high_product(a, w.w) - high_product(low_product(a, w.companion), (T)Q);
  }
};

template <class T> struct Shoup {
  static constexpr Pair<T> prepare(i64 w) {
    w = IS_SIGNED<T> ? centred(w) : w;
    // floor(w 2^BITS / Q) is (w 2^BITS - its remainder) / Q, which is exact and so can be done modulo 2^BITS.
    return {T(w), T(-((w + Q) * Scaled<T>::SCALE % Q) * Q_INVERSE)};
  }
  static __device__ T of(T a, Pair<T> w) {
    return (u64)low_product(a, w.w) - (u64)low_product(high_product(a, w.companion), Q);
  }
};

template <class Wide, class Half> struct Plantard {
  static constexpr int HALF = BITS<Half>, MARGIN = IS_SIGNED<Wide> ? 1 << HALF - Q_BITS - 1 : 1;
  static constexpr Wide prepare(i64 w) {
    w = (Q - w) * power(2, 2 * HALF) % Q;
    return (IS_SIGNED<Wide> ? centred(w) : w) * Q_INVERSE;
  }
  static __device__ Half of(Wide a, Wide w) { return ((low_product(a, w) >> HALF) + MARGIN) * Q >> HALF; }
};

// A product as a reduction.
template <class Product, int FACTOR = 1> struct Times : Unscaled {
  template <class T> static __device__ auto of(T a) {
    constexpr auto entry = Product::prepare(FACTOR);
    return Product::of(a, entry);
  }
};
