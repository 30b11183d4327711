// A negacyclic NTT of 4,096 coefficients modulo a prime of 60 bits, as in homomorphic encryption.
using u64 = unsigned long long;
constexpr int N = 4096;
constexpr u64 Q = (1ull << 60) - (1 << 18) + 1;

// Shoup's product, in [0, 2 Q) for any x. The companion of w is floor(w 2^64 / Q).
__device__ u64 times(u64 x, u64 w, u64 companion) { return x * w - __umul64hi(x, companion) * Q; }

__device__ u64 below(u64 x, u64 bound) { return x >= bound ? x - bound : x; }

__global__ void ntt(const u64* f, const u64* w, const u64* companions, u64* f_hat) {
  __shared__ u64 s[N];
  for (int i = threadIdx.x; i < N; i += blockDim.x) s[i] = f[i];
  // Harvey's butterflies keep every value in [0, 4 Q).
  for (int length = N / 2; length; length /= 2) {
    __syncthreads();
    for (int i = threadIdx.x; i < N / 2; i += blockDim.x) {
      int j = i / length * 2 * length + i % length, k = (N / 2 + i) / length;
      u64 low = below(s[j], 2 * Q), high = times(s[j + length], w[k], companions[k]);
      s[j] = low + high, s[j + length] = low - high + 2 * Q;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < N; i += blockDim.x) f_hat[i] = below(below(s[i], 2 * Q), Q);
}
