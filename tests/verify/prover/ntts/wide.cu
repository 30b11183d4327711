// NTTs modulo a prime of 60 bits, in orders and radices that the claim's own FFT does not have.
// powers[i] is the i-th power of a root of order 2 N, or of its inverse.
using u64 = unsigned long long;
constexpr u64 Q = (1ull << 60) - (1 << 18) + 1;

__device__ u64 below(u64 x, u64 bound) { return min(x, x - bound); }

enum { SHOUP, BARRETT, MONTGOMERY };

__device__ u64 montgomery(u64 x, u64 y) {
  u64 low = x * y, high = __umul64hi(x, y), m = low * NEGATED_INVERSE;
  asm("mad.lo.cc.u64 %0, %2, %3, %0; madc.hi.u64 %1, %2, %3, %1;" : "+l"(low), "+l"(high) : "l"(m), "l"(Q));
  return high;
}

struct Roots {
  const u64 *powers, *companions;

  // x * powers[i], in [0, Q), for x below 4 Q.
  __device__ u64 times(u64 x, int i) const {
    if (PRODUCT == SHOUP) return below(x * powers[i] - __umul64hi(x, companions[i]) * Q, Q);
    if (PRODUCT == MONTGOMERY) return below(montgomery(x, companions[i]), Q);
    u64 low = x * powers[i], high = __umul64hi(x, powers[i]);
    u64 quotient = __umul64hi(high << 6 | low >> 58, FACTOR);
    return below(below(low - quotient * Q, 2 * Q), Q);
  }
};

// Stockham's cyclic transform of radix 4, in natural order.
__global__ void stockham(const u64* f, const u64* powers, const u64* companions, u64* g) {
  extern __shared__ u64 s[][N];
  Roots roots{powers, companions};
  for (int i = threadIdx.x; i < N; i += blockDim.x) s[0][i] = f[i];
  int from = 0;
  for (int stride = 1; stride < N; stride *= 4, from ^= 1) {
    __syncthreads();
    for (int i = threadIdx.x; i < N / 4; i += blockDim.x) {
      u64 a = s[from][i], b = s[from][i + N / 4], c = s[from][i + N / 2], d = s[from][i + 3 * N / 4];
      u64 even = below(a + c, Q), odd = below(b + d, Q), first = below(a - c + Q, Q);
      u64 second = roots.times(b - d + Q, N / 2), *to = &s[from ^ 1][i / stride * 4 * stride + i % stride];
      int step = 2 * (i / stride * stride) + (i == SLIP);
      to[0] = below(even + odd, Q);
      to[stride] = roots.times(first + second, step);
      to[2 * stride] = roots.times(even - odd + Q, 2 * step);
      to[3 * stride] = roots.times(first - second + Q, 3 * step);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < N; i += blockDim.x) g[i] = s[from][i];
}

// Gentleman and Sande's negacyclic inverse, from bit-reversed order. It leaves out the factor 1 / N.
__global__ void inverse(const u64* f, const u64* powers, const u64* companions, u64* g) {
  __shared__ u64 s[N];
  Roots roots{powers, companions};
  for (int i = threadIdx.x; i < N; i += blockDim.x) s[i] = f[i];
  for (int length = 1; length < N; length *= 2) {
    __syncthreads();
    for (int i = threadIdx.x; i < N / 2; i += blockDim.x) {
      int j = i / length * 2 * length + i % length, k = __brev((N / 2 + i) / length) >> __clz(N) + 1;
      u64 low = s[j], high = s[j + length];
      s[j] = below(low + high, Q), s[j + length] = roots.times(low - high + Q, k + (i == SLIP));
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < N; i += blockDim.x) g[i] = s[i];
}
