// Arithmetic modulo an odd number of several limbs, in the styles of zero-knowledge libraries.
//
// Macros: N limbs of BITS bits; MODULUS lists the limbs, least first; INVERSE is -1 / modulus, modulo 2^BITS; MU lists
// the limbs of floor(2^(2 N BITS) / modulus); FOLD is 2^(N BITS) modulo it, if that is small.
// CHOSEN names the operation that the kernel applies, and FLAW the mistake that is planted in it.
typedef unsigned u32;
typedef unsigned long long u64;
#if BITS <= 32
typedef u32 limb;
typedef u64 twice;
#else
typedef u64 limb;
typedef unsigned __int128 twice;
#endif
constexpr limb MASK = limb(~0ull >> (64 - BITS));
__constant__ const limb P[N] = {MODULUS};
#define EACH(i, from, to) _Pragma("unroll") for (int i = from; i < to; i++)
#define OPERATION(name) __device__ __forceinline__ void name(const limb* a, const limb* b, limb* y)

enum Flaw { NONE, LOST_TOP, LOST_RIPPLE, LOST_BORROW, KEEPS_MODULUS, TOP_LIMB_ONLY };

// Returns the borrow, which it finds by comparing.
__device__ __forceinline__ limb subtract(limb* d, const limb* x, const limb* y) {
  limb borrow = 0;
  EACH(j, 0, N) {
    limb partial = x[j] - y[j], next = x[j] < y[j];
    if (FLAW != LOST_BORROW) next |= partial < borrow;
    d[j] = (partial - borrow) & MASK, borrow = next;
  }
  return borrow;
}

// Each of the three corrections takes top * 2^(N BITS) + t, below twice the modulus, to its remainder.
__device__ __forceinline__ void correct_by_select(limb* y, const limb* t, limb top) {
  limb less[N];
  bool is_small = subtract(less, t, P) > top;
  EACH(j, 0, N) y[j] = is_small ? t[j] : less[j];
}

__device__ __forceinline__ void add_modulus(limb* y, const limb* t, limb mask) {
  twice sum = 0;
  EACH(j, 0, N) sum += twice(t[j]) + (P[j] & mask), y[j] = sum & MASK, sum >>= BITS;
}

__device__ __forceinline__ void correct_by_mask(limb* y, const limb* t, limb top) {
  limb less[N];
  add_modulus(y, less, top - subtract(less, t, P));
}

__device__ __forceinline__ void correct_by_comparing(limb* y, const limb* t, limb top) {
  bool is_large = FLAW != KEEPS_MODULUS;
  EACH(j, (FLAW == TOP_LIMB_ONLY ? N - 1 : 0), N) is_large = (t[j] > P[j]) | ((t[j] == P[j]) & is_large);
  limb less[N], mask = -limb(is_large | (top != 0));
  subtract(less, t, P);
  EACH(j, 0, N) y[j] = (less[j] & mask) | (t[j] & ~mask);
}

// t += x * factor, over n limbs. Returns the limb that is left over.
__device__ __forceinline__ limb add_row(limb* t, const limb* x, limb factor, int n = N) {
  twice sum = 0;
  EACH(j, 0, n) sum += twice(x[j]) * factor + t[j], t[j] = sum & MASK, sum >>= BITS;
  return sum;
}

// Montgomery's product with the reduction interleaved (CIOS).
OPERATION(interleaved) {
  limb t[N + 2] = {};
  EACH(i, 0, N) {
    twice sum = twice(add_row(t, a, b[i])) + t[N];
    t[N] = sum & MASK, t[N + 1] = FLAW == LOST_TOP ? 0 : sum >> BITS;
    sum = twice(add_row(t, P, t[0] * limb(INVERSE) & MASK)) + t[N];
    EACH(j, 1, N) t[j - 1] = t[j];
    t[N - 1] = sum & MASK, t[N] = t[N + 1] + limb(sum >> BITS);
  }
  correct_by_select(y, t, t[N]);
}

__device__ __forceinline__ void multiply(limb* t, const limb* a, const limb* b) {
  EACH(j, 0, N) t[j] = 0;
  EACH(i, 0, N) t[i + N] = add_row(t + i, a, b[i]);
}

// Each row's carry ripples to the top. Returns what lies above t[2 N - 1].
__device__ __forceinline__ limb reduce(limb* t) {
  limb top = 0;
  EACH(i, 0, N) {
    twice sum = add_row(t + i, P, t[i] * limb(INVERSE) & MASK);
    EACH(j, i + N, 2 * N) {
      sum += t[j], t[j] = sum & MASK, sum >>= BITS;
      if (FLAW == LOST_RIPPLE && j == i + N + 1 && j < 2 * N - 1) sum = 0;
    }
    top += sum;
  }
  return top;
}

// The whole product first (SOS).
OPERATION(separated) {
  limb t[2 * N];
  multiply(t, a, b);
  correct_by_mask(y, t + N, reduce(t));
}

// Of a alone. The products off the diagonal are computed once, and doubled by a shift.
OPERATION(square) {
  limb t[2 * N] = {};
  EACH(i, 0, N - 1) t[i + N] = add_row(t + 2 * i + 1, a + i + 1, a[i], N - 1 - i);
  EACH(j, 1, 2 * N) t[2 * N - j] = (t[2 * N - j] << 1 | t[2 * N - j - 1] >> (BITS - 1)) & MASK;
  twice sum = 0;
  EACH(i, 0, N) {
    sum += twice(a[i]) * a[i] + t[2 * i], t[2 * i] = sum & MASK, sum >>= BITS;
    sum += t[2 * i + 1], t[2 * i + 1] = sum & MASK, sum >>= BITS;
  }
  correct_by_select(y, t + N, reduce(t));
}

OPERATION(add) {
  limb t[N];
  twice sum = 0;
  EACH(j, 0, N) sum += twice(a[j]) + b[j], t[j] = sum & MASK, sum >>= BITS;
  correct_by_comparing(y, t, FLAW == LOST_TOP ? 0 : sum);
}

OPERATION(sub) {
  limb t[N];
  add_modulus(y, t, -subtract(t, a, b));
}

// All 2 N limbs, for one thread.
OPERATION(whole_product) {
  limb t[2 * N];
  multiply(t, a, b);
  EACH(j, 0, 2 * N) y[j] = t[j];
}

// Barrett's reduction, as in algorithm 14.42 of the Handbook of Applied Cryptography. It needs two bits to spare.
OPERATION(barrett) {
  const limb mu[N + 1] = {MU};
  limb x[2 * N], estimate[2 * N + 2] = {}, multiple[N] = {}, rest[N], once[N];
  multiply(x, a, b);
  EACH(i, 0, N + 1) estimate[i + N + 1] = add_row(estimate + i, mu, x[N - 1 + i], N + 1);
  EACH(i, 0, N) add_row(multiple + i, P, estimate[N + 1 + i], N - i);
  subtract(rest, x, multiple);
  correct_by_select(once, rest, 0);
  correct_by_select(y, once, 0);
}

#if BITS == 32 || BITS == 64
__device__ __forceinline__ u32 high(u32 x, u32 y) { return __umulhi(x, y); }
__device__ __forceinline__ u64 high(u64 x, u64 y) { return __umul64hi(x, y); }

// A column's sum in three limbs, with each carry found by comparing.
struct Column {
  limb low = 0, middle = 0, top = 0;
  __device__ __forceinline__ void add(limb x, limb y) {
    limb lower = x * y, upper = high(x, y);
    low += lower;
    if (FLAW == LOST_RIPPLE) {
      middle += upper, top += middle < upper, middle += low < lower;
    } else {
      upper += low < lower, middle += upper, top += middle < upper;
    }
  }
  __device__ __forceinline__ limb shift() {
    limb done = low;
    low = middle, middle = top, top = 0;
    return done;
  }
};

// Column by column (FIPS).
OPERATION(by_columns) {
  Column sum;
  limb m[N], t[N];
  EACH(k, 0, N) {
    EACH(j, 0, k) sum.add(a[j], b[k - j]), sum.add(m[j], P[k - j]);
    sum.add(a[k], b[0]);
    sum.add(m[k] = sum.low * limb(INVERSE), P[0]);
    sum.shift();
  }
  EACH(k, N, 2 * N) {
    EACH(j, k - N + 1, N) sum.add(a[j], b[k - j]), sum.add(m[j], P[k - j]);
    t[k - N] = sum.shift();
  }
  correct_by_comparing(y, t, sum.low);
}

#if BITS == 32
#define R "r"
#define TYPE ".u32 "
#else
#define R "l"
#define TYPE ".u64 "
#endif
#define MAD(op, t, x, y) asm volatile(op TYPE "%0, %1, %2, %0;" : "+" R(t) : R(x), R(y))
#define ADD(op, t, x) asm volatile(op TYPE "%0, %0, %1;" : "+" R(t) : R(limb(x)))

// t += x * factor over N + 2 limbs, in one chain of carries for the low halves and one for the high ones.
__device__ __forceinline__ void chain_row(limb* t, const limb* x, limb factor) {
  MAD("mad.lo.cc", t[0], x[0], factor);
  EACH(j, 1, N) MAD("madc.lo.cc", t[j], x[j], factor);
  ADD("addc.cc", t[N], 0);
  if (FLAW != LOST_RIPPLE) ADD("addc", t[N + 1], 0);
  MAD("mad.hi.cc", t[1], x[0], factor);
  EACH(j, 1, N) MAD("madc.hi.cc", t[j + 1], x[j], factor);
  ADD("addc", t[N + 1], 0);
}

OPERATION(chained) {
  limb t[N + 2] = {}, less[N + 1];
  EACH(i, 0, N) {
    chain_row(t, a, b[i]);
    chain_row(t, P, t[0] * limb(INVERSE));
    EACH(j, 0, N + 1) t[j] = t[j + 1];
    t[N + 1] = 0;
  }
  EACH(j, 0, N + 1) less[j] = t[j];
  ADD("sub.cc", less[0], P[0]);
  EACH(j, 1, N) ADD("subc.cc", less[j], P[j]);
  ADD("subc", less[N], 0);
  EACH(j, 0, N) y[j] = less[N] ? t[j] : less[j];
}
#endif

// a b^2, with two factors of Montgomery's.
OPERATION(twice_over) {
  limb once[N];
  interleaved(a, b, once);
  interleaved(once, b, y);
}

// a b + a - b, with the first term in Montgomery's form.
OPERATION(fused) {
  limb product[N], sum[N];
  separated(a, b, product);
  add(product, a, sum);
  sub(sum, b, y);
}

// With branches: it compares from the top limb down, and stops at the first that differs.
OPERATION(branching) {
  limb t[2 * N];
  multiply(t, a, b);
  int order = reduce(t);
  for (int j = N - 1; j >= 0 && !order; j--) order = t[N + j] > P[j] ? 1 : t[N + j] < P[j] ? -1 : 0;
  if (FLAW == KEEPS_MODULUS ? order > 0 : order >= 0) subtract(t + N, t + N, P);
  EACH(j, 0, N) y[j] = t[N + j];
}

// For a modulus just below a power of two: FOLD is 2^(N BITS) modulo it. The result fills all limbs.
OPERATION(folded) {
  limb t[2 * N];
  multiply(t, a, b);
  twice sum = twice(add_row(t, t + N, FOLD)) * FOLD;
  EACH(j, 0, N) sum += t[j], y[j] = sum & MASK, sum >>= BITS;
  if (FLAW != LOST_TOP) y[0] += limb(sum) * FOLD;
}

// The same with room in each limb, so that columns are summed before any carry. The second limb may be 2^BITS or so.
OPERATION(unsaturated) {
  twice column[N] = {};
  EACH(i, 0, N) EACH(j, 0, N) column[(i + j) % N] += twice(a[i]) * (i + j < N ? b[j] : b[j] * FOLD);
  EACH(j, 0, N - 1) column[j + 1] += limb(column[j] >> BITS), y[j] = column[j] & MASK;
  y[N - 1] = column[N - 1] & MASK;
  y[0] += limb(column[N - 1] >> BITS) * FOLD;
  y[1] += y[0] >> BITS, y[0] &= MASK;
}

__global__ void apply(const limb* a, const limb* b, limb* y) {
  int first = N * (blockIdx.x * blockDim.x + threadIdx.x);
  CHOSEN(a + first, b + first, y + first);
}
