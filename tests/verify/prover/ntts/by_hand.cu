// NTTs that share no code with the generated ones, and are laid out differently.
using u32 = unsigned;

// ML-KEM. A word holds two neighbouring coefficients, which take the same twiddles and are added together.
namespace paired {
constexpr u32 Q = 3329, BOTH = 0x10001;

// In [0, 2 Q), for x below 2^16.
__device__ u32 times(u32 x, u32 w) { return x * w - (x * ((w << 16) / Q) >> 16) * Q; }

__device__ u32 canonical(u32 x) { return x - __umulhi(x, 1290168) * Q; }

// Each layer adds 2 Q to the bound, so no half reaches 2^16.
__global__ void ntt(const u32* f, const unsigned short* zetas, u32* g) {
  __shared__ u32 s[128];
  int t = threadIdx.x, root = 1;
  s[t] = f[t], s[t + 64] = f[t + 64];
  for (int shift = 6; shift >= 0; shift--, root *= 2) {
    __syncthreads();
    int j = t + (t >> shift << shift), k = j + (1 << shift);
    u32 w = zetas[root + (t >> shift)], product = times(s[k] & 0xffff, w) | times(s[k] >> 16, w) << 16;
    s[k] = s[j] + 2 * Q * BOTH - product;
    s[j] += product;
  }
  __syncthreads();
  for (int i = t; i < 128; i += 64) g[i] = canonical(s[i] & 0xffff) | canonical(s[i] >> 16) << 16;
}
}  // namespace paired

// A field of 31 bits as a class, by recursion on the frequencies. The twiddles are powers that the kernel works out.
namespace recursive {
struct Field {
  static constexpr u32 P = 15 * (1u << 27) + 1, NEGATED_INVERSE = P - 2;
  u32 value;

  static __device__ Field settled(u32 x) { return {min(x, x - P)}; }
  __device__ Field operator+(Field other) const { return settled(value + other.value); }
  __device__ Field operator-(Field other) const {
    u32 difference = value - other.value;
    return {difference > P ? difference + P : difference};
  }
  // With the factor 2^-32.
  __device__ Field operator*(Field other) const {
    u32 low = value * other.value, high = __umulhi(value, other.value), m = low * NEGATED_INVERSE;
    asm("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.u32 %1, %2, %3, %1;" : "+r"(low), "+r"(high) : "r"(m), "r"(P));
    return settled(high);
  }
};

__device__ Field power(Field base, int exponent) {
  Field result{(1ull << 32) % Field::P};
  for (; exponent; exponent /= 2, base = base * base)
    if (exponent % 2) result = result * base;
  return result;
}

template <int N> __device__ void transform(Field* x, Field root, int t) {
  if constexpr (N > 1) {
    Field a = x[t], b = x[t + N / 2];
    x[t] = a + b, x[t + N / 2] = (a - b) * power(root, t);
    __syncthreads();
    if constexpr (N > 2) transform<N / 2>(t < N / 4 ? x : x + N / 2, root * root, t % (N / 4));
  }
}

// In place. The root is given times 2^32.
__global__ void ntt(Field* f, Field root) { transform<256>(f, root, threadIdx.x); }
}  // namespace recursive
