// Floating-point kernels in several styles, for proofs of error bounds.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>
using namespace nvcuda::wmma;

#ifndef K
#define K 64
#endif
#ifndef IN
#define IN half
#endif
#ifndef PLAIN
#define PLAIN half
#endif
#ifndef SUM
#define SUM float
#endif

// y = a b^T, 16 x 16.
__global__ void tiles(const IN* a, const IN* b, SUM* y) {
  fragment<matrix_a, 16, 16, 16, IN, row_major> left;
  fragment<matrix_b, 16, 16, 16, IN, col_major> right;
  fragment<accumulator, 16, 16, 16, SUM> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < K; k += 16) {
    load_matrix_sync(left, a + k, K);
    load_matrix_sync(right, b + k, K);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(y, sum, 16, mem_row_major);
}

__global__ void plain(const PLAIN* a, const PLAIN* b, float* y) {
  for (int i = threadIdx.x; i < 256; i += 32) {
    float sum = 0;
    for (int k = 0; k < K; k++) sum += (float)a[i / 16 * K + k] * (float)b[i % 16 * K + k];
    y[i] = sum;
  }
}

#if K <= 512
// y = relu(a b^T / 10 + bias), from f32 by way of bf16, into f16. Both factors must fit in shared memory.
__global__ void layer(const float* a, const float* b, const float* bias, half* y) {
  __shared__ __align__(32) __nv_bfloat16 sa[16 * K], sb[16 * K];
  __shared__ __align__(32) float sums[256];
  for (int i = threadIdx.x; i < 16 * K; i += 32) {
    sa[i] = __float2bfloat16(a[i]);
    sb[i] = __float2bfloat16(b[i]);
  }
  __syncwarp();
  fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> left;
  fragment<matrix_b, 16, 16, 16, __nv_bfloat16, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < K; k += 16) {
    load_matrix_sync(left, sa + k, K);
    load_matrix_sync(right, sb + k, K);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(sums, sum, 16, mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) {
    float x = sums[i] * 0.1f + bias[i % 16];
    y[i] = __float2half(x > 0 ? x : 0);
  }
}
#endif

// y = a b^T for f32, with each factor split into two tf32 numbers. With PARTS = 1 the low ones are left out.
#ifndef PARTS
#define PARTS 3
#endif
__global__ void split(const float* a, const float* b, float* y) {
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> a_high, a_low;
  fragment<matrix_b, 16, 16, 8, precision::tf32, col_major> b_high, b_low;
  fragment<accumulator, 16, 16, 8, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < K; k += 8) {
    load_matrix_sync(a_low, a + k, K);
    load_matrix_sync(b_low, b + k, K);
    for (int i = 0; i < 4; i++) {
      a_low.x[i] -= a_high.x[i] = __float_to_tf32(a_low.x[i]);
      b_low.x[i] -= b_high.x[i] = __float_to_tf32(b_low.x[i]);
    }
    if (PARTS > 1) mma_sync(sum, a_low, b_high, sum);
    if (PARTS > 2) mma_sync(sum, a_high, b_low, sum);
    mma_sync(sum, a_high, b_high, sum);
  }
  store_matrix_sync(y, sum, 16, mem_row_major);
}

// y = scale * (a b^T) for int8.
__global__ void dequantised(const signed char* a, const signed char* b, const float* scale, float* y) {
  __shared__ __align__(32) int sums[256];
  fragment<matrix_a, 16, 16, 16, signed char, row_major> left;
  fragment<matrix_b, 16, 16, 16, signed char, col_major> right;
  fragment<accumulator, 16, 16, 16, int> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < K; k += 16) {
    load_matrix_sync(left, a + k, K);
    load_matrix_sync(right, b + k, K);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(sums, sum, 16, mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < 256; i += 32) y[i] = sums[i] * scale[i % 16];
}

__device__ float warp_sum(float x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

__global__ void softmax(const float* x, float* y) {
  float own = x[threadIdx.x], top = own;
  for (int step = 16; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  float weight = __expf(own - top);
  y[threadIdx.x] = weight / warp_sum(weight);
}

__global__ void rms_norm(const float* x, float* y) {
  float own = x[threadIdx.x];
  y[threadIdx.x] = own * rsqrtf(warp_sum(own * own) / 32 + 0.1f);
}

__global__ void leaky(const float* x, float* y) {
  if (x[threadIdx.x] < 0)
    y[threadIdx.x] = 0.01f * x[threadIdx.x];
  else
    y[threadIdx.x] = x[threadIdx.x];
}

__global__ void sigmoid(const float* x, float* y) { y[threadIdx.x] = 1 / (1 + expf(-x[threadIdx.x])); }

// Only the first 20 scores count.
__global__ void masked_softmax(const float* x, float* y) {
  float own = threadIdx.x < 20 ? x[threadIdx.x] * 0.125f : -__int_as_float(0x7f800000), top = own;
  for (int step = 16; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  float weight = expf(own - top);
  y[threadIdx.x] = weight * (1 / warp_sum(weight));
}

__global__ void unshifted_softmax(const float* x, float* y) {
  float weight = expf(x[threadIdx.x]);
  y[threadIdx.x] = weight / warp_sum(weight);
}

// One query, and 8 keys that pass in two tiles with a running maximum. Each lane has one column of v.
__global__ void attention(const float* q, const float* k, const float* v, float* y) {
  float top = -__int_as_float(0x7f800000), total = 0, sum = 0;
  for (int tile = 0; tile < 8; tile += 4) {
    float scores[4] = {}, next = top;
    for (int j = 0; j < 4; j++) {
      for (int d = 0; d < 4; d++) scores[j] += q[d] * k[4 * (tile + j) + d];
      next = fmaxf(next, scores[j] /= 2);
    }
    float fade = __expf(top - next);
    total *= fade, sum *= fade, top = next;
    for (int j = 0; j < 4; j++) {
      float weight = __expf(scores[j] - top);
      total += weight, sum += weight * v[32 * (tile + j) + threadIdx.x];
    }
  }
  y[threadIdx.x] = sum / total;
}

__global__ void atomic_sum(const float* x, float* y) { atomicAdd(y, x[32 * blockIdx.x + threadIdx.x]); }

// Each lane keeps a running maximum and a sum over 96 scores, and the lanes are then merged.
__global__ void online_softmax(const float* x, float* y) {
  float top = -3.402823466e38f, sum = 0;
  auto merge = [&](float other_top, float other_sum) {
    float next = fmaxf(top, other_top);
    sum = sum * __expf(top - next) + other_sum * __expf(other_top - next), top = next;
  };
  for (int j = threadIdx.x; j < 96; j += 32) merge(x[j], 1);
  for (int step = 16; step; step /= 2) merge(__shfl_xor_sync(~0u, top, step), __shfl_xor_sync(~0u, sum, step));
  for (int j = threadIdx.x; j < 96; j += 32) y[j] = __expf(x[j] - top) / sum;
}

__global__ void log_softmax(const float* x, float* y) {
  float own = threadIdx.x < 20 ? x[threadIdx.x] : -1e30f, top = own;
  for (int step = 16; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  y[threadIdx.x] = x[threadIdx.x] - top - logf(warp_sum(__expf(own - top)));
}

__global__ void layer_norm(const float* x, float* y) {
  float centred = x[threadIdx.x] - warp_sum(x[threadIdx.x]) / 32;
  y[threadIdx.x] = centred * rsqrtf(warp_sum(centred * centred) / 32 + 1e-5f) + 0.5f;
}

__global__ void gelu(const float* x, float* y) {
  float v = x[threadIdx.x];
  y[threadIdx.x] = 0.5f * v * (1 + erff(v * 0.70710678f));
}

__global__ void elu(const float* x, float* y) {
  float v = x[threadIdx.x] * 0.3f;
  y[threadIdx.x] = v > 0 ? v : __expf(v) - 1;
}

__global__ void quantised(const float* x, float* y) {
  y[threadIdx.x] = max(-127, min(127, __float2int_rn(x[threadIdx.x] * 100))) / 100.0f;
}

// Two int4 weights with a bias of 8 become f16 by a mask, as the numbers 1024 + w.
__global__ void packed_weights(const unsigned* w, const int* keep, const half2* x, half2* y) {
  unsigned pair;
  asm("lop3.b32 %0, %1, 0x000f000f, 0x64006400, 0xea;" : "=r"(pair) : "r"(w[threadIdx.x] >> 4));
  half2 weights = __hsub2(reinterpret_cast<half2&>(pair), __float2half2_rn(1032));
  y[threadIdx.x] = keep[threadIdx.x] > 2 ? __hmul2(weights, x[threadIdx.x]) : __float2half2_rn(0);
}

// y = gelu(a b^T), by the formula with tanh.
__global__ void activated_tiles(const half* a, const half* b, float* y) {
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < K; k += 16) {
    load_matrix_sync(left, a + k, K);
    load_matrix_sync(right, b + k, K);
    mma_sync(sum, left, right, sum);
  }
  for (float& v : sum.x) v = 0.5f * v * (1 + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
  store_matrix_sync(y, sum, 16, mem_row_major);
}
