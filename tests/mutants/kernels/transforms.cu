// Negacyclic NTTs of N points modulo Q. SLIP plants a fault.
using u64 = unsigned long long;
enum { NONE, STRICT_COMPARISON, ASSUMED_CARRY, LOST_PRODUCT };
enum { SHOUP, MONTGOMERY };

__device__ u64 below(u64 x, bool is_strict = false) { return x >= Q + is_strict ? x - Q : x; }

// The companion is the quotient of w 2^64 by Q for Shoup's product, and the remainder for Montgomery's.
__device__ u64 times(u64 x, u64 w, u64 companion) {
  if (PRODUCT == SHOUP) return below(x * w - __umul64hi(x, companion) * Q);
  u64 low = x * companion, carry = SLIP == ASSUMED_CARRY || low != 0;
  return below(__umul64hi(x, companion) + __umul64hi(low * NEGATED_INVERSE, Q) + carry);
}

// Every value stays in [0, Q).
__global__ void canonical(const u64* f, const u64* w, const u64* companions, u64* g) {
  __shared__ u64 s[N];
  int t = threadIdx.x;
  s[t] = f[t], s[t + N / 2] = f[t + N / 2];
  for (int length = N / 2; length; length /= 2) {
    __syncthreads();
    int j = t / length * 2 * length + t % length, k = (N / 2 + t) / length;
    u64 low = s[j], x = s[j + length], high = times(x, w[k], companions[k]);
    high = SLIP == LOST_PRODUCT && length == 1 && low == Q / 3 ? 0 : high;
    s[j] = below(low + high, SLIP == STRICT_COMPARISON && length == 1), s[j + length] = below(low + Q - high);
  }
  __syncthreads();
  g[t] = s[t], g[t + N / 2] = s[t + N / 2];
}

// The inverse, times N, of f with the signs. Only the differences are reduced, so the sums must fit in a WORD.
__global__ void lazy(const int* f, const int* signs, const int* w, int* g) {
  __shared__ WORD s[N];
  int t = threadIdx.x;
  for (int i = t; i < N; i += N / 2) s[i] = f[i] * signs[i];
  for (int length = 1; length < N; length *= 2) {
    __syncthreads();
    int j = t / length * 2 * length + t % length;
    long long low = s[j], high = s[j + length], product = (low - high) * w[(N / 2 + t) / length];
    s[j] = low + high, s[j + length] = product % (int)Q;
  }
  __syncthreads();
  for (int i = t; i < N; i += N / 2) g[i] = s[i];
}
