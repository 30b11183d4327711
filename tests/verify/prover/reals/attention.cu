// Causal attention for N queries and keys of D numbers. FLAW plants a bug.
#include <cuda_fp16.h>
#define INF __int_as_float(0x7f800000)

__device__ void multiply(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
__device__ unsigned pair(half2 h) { return reinterpret_cast<unsigned&>(h); }
__device__ unsigned pair(const half* p) { return *reinterpret_cast<const unsigned*>(p); }

// A warp takes 16 queries through tiles of 16 keys on Tensor Cores, in powers of 2, and divides once at the end.
__global__ void on_tensor_cores(const half* q, const half* k, const half* v, float* o) {
  int row = blockIdx.x * 16 + threadIdx.x / 4, column = threadIdx.x % 4 * 2;
  const float scale = 1 / sqrtf(D) * 1.4426950408889634f;
  float top[2] = {-INF, -INF}, sum[2] = {}, out[D / 8][4] = {};
  for (int key = 0; key <= blockIdx.x * 16; key += 16) {
    float s[2][4] = {};
    for (int d = column; d < D; d += 16) {
      const half* at = q + row * D + d;
      unsigned a[4] = {pair(at), pair(at + 8 * D), pair(at + 8), pair(at + 8 * D + 8)};
      for (int n = 0; n < 2; n++) {
        at = k + (key + 8 * n + threadIdx.x / 4) * D + d;
        multiply(s[n], a, pair(at), pair(at + 8));
      }
    }
    unsigned p[4];
    for (int h = 0; h < 2; h++) {
      float next = top[h];
      for (int i = 0; i < 4; i++) {
        float& score = s[i / 2][2 * h + i % 2];
        if (key + i / 2 * 8 + column + i % 2 > row + 8 * h + (FLAW == 1)) score = -INF;
        next = fmaxf(next, score);
      }
      for (int lanes = 1; lanes < 4; lanes *= 2) next = fmaxf(next, __shfl_xor_sync(~0u, next, lanes));
      float base = next == -INF ? 0 : next * scale, shrink = exp2f(top[h] * scale - base);
      top[h] = next, sum[h] *= shrink;
      for (int n = 0; n < D / 8 - (FLAW == 2); n++) out[n][2 * h] *= shrink, out[n][2 * h + 1] *= shrink;
      for (int n = 0; n < 2; n++) {
        float low = exp2f(s[n][2 * h] * scale - base), high = exp2f(s[n][2 * h + 1] * scale - base);
        sum[h] += low + high, p[2 * n + h] = pair(__floats2half2_rn(low, high));
      }
    }
    for (int n = 0; n < D / 8; n++) {
      const half* at = v + (key + column) * D + 8 * n + threadIdx.x / 4;
      multiply(out[n], p, pair(half2(at[0], at[D])), pair(half2(at[8 * D], at[9 * D])));
    }
  }
  for (int h = 0; h < 2; h++) {
    for (int lanes = 1; lanes < 4; lanes *= 2) sum[h] += __shfl_xor_sync(~0u, sum[h], lanes);
    float share = sum[h] == 0 || sum[h] != sum[h] ? 1 : 1 / sum[h];
    for (int i = 0; i < D / 4; i++) o[(row + 8 * h) * D + i / 2 * 8 + column + i % 2] = out[i / 2][2 * h + i % 2] * share;
  }
}

// A thread takes one query through tiles of 8 keys in shared memory, and divides after each tile.
__global__ void dividing_each_tile(const half* q, const half* k, const half* v, float* o) {
  __shared__ float keys[8 * D], values[8 * D];
  int row = blockIdx.x * 16 + threadIdx.x;
  float top = -INF, sum = 0, out[D] = {};
  for (int key = 0; key < N; key += 8) {
    for (int i = threadIdx.x; i < 8 * D; i += 16) keys[i] = k[key * D + i], values[i] = v[key * D + i];
    __syncthreads();
    float s[8] = {}, next = top, added = 0;
    for (int j = 0; j < 8; j++) {
      for (int d = 0; d < D; d++) s[j] += float(q[row * D + d]) * keys[j * D + d];
      s[j] = s[j] * rsqrtf(D) + (key + j + (FLAW == 1) <= row ? 0 : -INF);
      next = fmaxf(next, s[j]);
    }
    for (int j = 0; j < 8; j++) added += s[j] = __expf(s[j] - next);
    float kept = sum * __expf(top - next);
    for (int d = 0; d < D; d++) {
      float weighted = 0;
      for (int j = 0; j < 8; j++) weighted += s[j] * values[j * D + d];
      out[d] = (out[d] * (FLAW == 2 ? sum : kept) + weighted) / (kept + added);
    }
    top = next, sum = kept + added;
    __syncthreads();
  }
  for (int d = 0; d < D; d++) o[row * D + d] = out[d];
}

__global__ void plain(const half* q, const half* k, const half* v, float* o) {
  int row = blockIdx.x, d = threadIdx.x;
  float sum = 0, out = 0;
  for (int j = 0; j <= row; j++) {
    float score = 0;
    for (int i = 0; i < D; i++) score += float(q[row * D + i]) * float(k[j * D + i]);
    float weight = expf(score / sqrtf(D));
    sum += weight, out += weight * float(v[j * D + d]);
  }
  o[row * D + d] = out / sum;
}
