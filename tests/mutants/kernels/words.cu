// Products modulo a number Q of one 64-bit word. INVERSE is 1 / Q modulo 2^64.
// CHOSEN names the operation that the kernel applies, and FLAW = 1 plants a mistake in some.
typedef unsigned long long u64;
typedef unsigned __int128 u128;
#define OPERATION(name, type) __device__ __forceinline__ type name(type a, type b)

// Q = 2^64 - 2^32 + 1, for which 2^64 = 2^32 - 1 and 2^96 = -1. The borrow comes once in 2^32.
OPERATION(goldilocks, u64) {
  const u64 epsilon = 0xffffffffull;
  u64 low = a * b, high = __umul64hi(a, b), difference = low - (high >> 32);
  if (!FLAW) difference -= low < high >> 32 ? epsilon : 0;
  u64 middle = (high & epsilon) * epsilon, sum = difference + middle;
  sum += sum < middle ? epsilon : 0;
  return sum >= Q ? sum - Q : sum;
}

// The low words are equal, and are never subtracted.
OPERATION(montgomery_difference, u64) {
  u64 high = __umul64hi(a, b), taken = __umul64hi(a * b * INVERSE, Q);
  return high - taken + (high < taken ? Q : 0);
}

// The low words add up to 2^64, unless both are zero.
OPERATION(montgomery_sum, u64) {
  u64 low = a * b, sum = __umul64hi(a, b) + __umul64hi(low * -u64(INVERSE), Q) + (FLAW || low != 0);
  return min(sum, sum - Q);
}

// For a and b of either sign, with a result in (-Q, Q).
OPERATION(montgomery_signed, long long) {
  long long m = u64(a) * u64(b) * INVERSE;
  return __mul64hi(a, b) - __mul64hi(m, Q);
}

// Q has WIDTH bits, and MU is floor(2^(2 WIDTH) / Q). The estimate may be short by two.
OPERATION(barrett, u64) {
  u128 x = u128(a) * b;
  u64 estimate = u128(u64(x >> (WIDTH - 1))) * MU >> (WIDTH + 1), rest = u64(x) - estimate * Q;
  rest -= rest >= Q ? Q : 0;
  return rest - (rest >= Q ? Q : 0);
}

// Q = 2^WIDTH - 1.
OPERATION(mersenne, u64) {
  u128 x = u128(a) * b;
  u64 sum = (u64(x) & Q) + u64(x >> WIDTH);
  sum = (sum & Q) + (sum >> WIDTH);
  return !FLAW && sum == Q ? 0 : sum;
}

__device__ __forceinline__ double centred(double a, double b, double high, double quotient) {
  double low = fma(a, b, -high);
  return __dadd_rn(fma(-quotient, double(Q), high), FLAW && low == 12345 ? 0 : low);
}

// The first product rounds, and an fma recovers what it lost. The result is in [0, Q).
OPERATION(double_floor, double) {
  double high = __dmul_rn(a, b), rest = centred(a, b, high, floor(__dmul_rn(high, 1.0 / Q)));
  rest = rest < 0 ? __dadd_rn(rest, Q) : rest;
  return rest >= Q ? __dadd_rn(rest, -double(Q)) : rest;
}

// The same with a division, and a result in (-Q, Q).
OPERATION(double_division, double) {
  double high = __dmul_rn(a, b);
  return centred(a, b, high, rint(high / Q));
}

// Adding 1.5 * 2^52 rounds the quotient to an integer. The result is in (-Q, Q).
OPERATION(double_magic, double) {
  const double magic = 6755399441055744.0;
  double high = __dmul_rn(a, b);
  return centred(a, b, high, __dadd_rn(fma(high, 1.0 / Q, magic), -magic));
}

// Only the quotient is found in f64. The result is in [0, Q).
OPERATION(double_quotient, u64) {
  u64 quotient = __dmul_rn(__dmul_rn(double(a), double(b)), 1.0 / Q);
  long long rest = a * b - quotient * Q;
  rest += rest < 0 ? Q : 0;
  return (FLAW ? rest > (long long)Q : rest >= (long long)Q) ? rest - Q : rest;
}

using word = decltype(CHOSEN(0, 0));

__global__ void apply(const word* a, const word* b, word* y) { y[threadIdx.x] = CHOSEN(a[threadIdx.x], b[threadIdx.x]); }
