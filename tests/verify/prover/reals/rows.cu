// Softmax and layer norm of rows of N numbers, each in several styles. FLAW plants a bug.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define INF __int_as_float(0x7f800000)
constexpr float EPSILON = 1e-5f;

__device__ float warp_sum(float v) {
  for (int step = 16; step; step /= 2) v += __shfl_xor_sync(~0u, v, step);
  return v;
}
__device__ float warp_max(float v) {
  for (int step = 16; step; step /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, step));
  return v;
}

// Each lane keeps a running maximum, and scales its sum only where that grows.
__global__ void branching_softmax(const float* x, float* y) {
  x += blockIdx.x * N, y += blockIdx.x * N;
  float top = -INF, sum = 0;
  for (int j = threadIdx.x; j < N; j += 32) {
    if (x[j] > top) {
      sum = (FLAW ? sum : sum * expf(top - x[j])) + 1;
      top = x[j];
    } else {
      sum += expf(x[j] - top);
    }
  }
  float all = warp_max(top), share = 1 / warp_sum(sum * expf(top - all));
  for (int j = threadIdx.x; j < N; j += 32) y[j] = expf(x[j] - all) * share;
}

__global__ void softmax_by_logarithm(const float* x, float* y) {
  x += blockIdx.x * N, y += blockIdx.x * N;
  float top = -3.4e38f, sum = 0;
  for (int j = threadIdx.x; j < N; j += 32) top = x[j] > top ? x[j] : top;
  top = warp_max(top);
  for (int j = threadIdx.x; j < N; j += 32) sum += __expf(x[j] - top);
  float total = top + (FLAW ? __log2f(warp_sum(sum)) : __logf(warp_sum(sum)));
  for (int j = threadIdx.x; j < N; j += 32) y[j] = __expf(x[j] - total);
}

__global__ void plain_softmax(const float* x, float* y) {
  if (threadIdx.x) return;
  x += blockIdx.x * N, y += blockIdx.x * N;
  float sum = 0;
  for (int j = 0; j < N; j++) sum += expf(x[j]);
  for (int j = 0; j < N; j++) y[j] = expf(x[j]) / sum;
}

// The mean of the squares less the square of the mean, on pairs of halves.
__global__ void norm_by_moments(const half2* x, const __nv_bfloat16* g, half2* y) {
  x += blockIdx.x * N / 2, y += blockIdx.x * N / 2;
  float sum = 0, squares = 0;
  for (int j = threadIdx.x; j < N / 2; j += 32) {
    float2 v = __half22float2(x[j]);
    sum += v.x + v.y, squares += v.x * v.x + v.y * v.y;
  }
  float mean = warp_sum(sum) * (1.0f / N), variance = warp_sum(squares) * (1.0f / (N - FLAW)) - mean * mean;
  float scale = rsqrtf(variance + EPSILON);
  for (int j = threadIdx.x; j < N / 2; j += 32) {
    float2 v = __half22float2(x[j]);
    y[j] = __floats2half2_rn((v.x - mean) * scale * float(g[2 * j]), (v.y - mean) * scale * float(g[2 * j + 1]));
  }
}

// Welford's update in each lane, and Chan's to join the lanes.
__global__ void norm_by_updates(const half* x, const __nv_bfloat16* g, half* y) {
  x += blockIdx.x * N, y += blockIdx.x * N;
  float count = 0, mean = 0, spread = 0;
  for (int j = threadIdx.x; j < N; j += 32) {
    float v = x[j], step = v - mean;
    mean += step / ++count;
    spread += step * (FLAW ? step : v - mean);
  }
  for (int lanes = 16; lanes; lanes /= 2) {
    float others = __shfl_xor_sync(~0u, count, lanes), step = __shfl_xor_sync(~0u, mean, lanes) - mean;
    float share = count + others > 0 ? others / (count + others) : 0;
    spread += __shfl_xor_sync(~0u, spread, lanes) + step * step * count * share;
    mean += step * share, count += others;
  }
  for (int j = threadIdx.x; j < N; j += 32) y[j] = (float(x[j]) - mean) / sqrtf(spread / count + EPSILON) * float(g[j]);
}

__global__ void plain_norm(const half* x, const __nv_bfloat16* g, half* y) {
  x += blockIdx.x * N, y += blockIdx.x * N;
  float mean = 0, variance = 0;
  for (int j = 0; j < N; j++) mean += float(x[j]);
  mean /= N;
  for (int j = 0; j < N; j++) variance += (float(x[j]) - mean) * (float(x[j]) - mean);
  for (int j = threadIdx.x; j < N; j += 32) y[j] = float(g[j]) * (float(x[j]) - mean) / sqrtf(variance / N + EPSILON);
}

// Softmax of the first `length` numbers of a row, less those that `keep` leaves out.
__global__ void masked_softmax(const float* x, const int* length, const unsigned char* keep, float* y) {
  float s[(N + 31) / 32], top = -INF, sum = 0;
  for (int i = 0; i < N / 32; i++) {
    int j = 32 * i + threadIdx.x;
    s[i] = (j < *length + FLAW ? x[j] * 0.5f : -INF) + (keep[j] ? 0 : -INF);
    top = fmaxf(top, s[i]);
  }
  top = warp_max(top);
  if (top == -INF) top = 0;
  for (int i = 0; i < N / 32; i++) sum += s[i] = __expf(s[i] - top);
  sum = warp_sum(sum);
  for (int i = 0; i < N / 32; i++) y[32 * i + threadIdx.x] = s[i] / sum;
}

// The sum of the columns, to which each block adds its row.
__global__ void column_sums(const float* x, float* y, float* seen) {
  float before = atomicAdd(y + threadIdx.x, x[blockIdx.x * 32 + threadIdx.x]);
  if (FLAW) seen[blockIdx.x * 32 + threadIdx.x] = before;
}

struct Partial {
  float top, sum;
};

__device__ Partial merged(Partial a, Partial b) {
  bool a_leads = a.top > b.top;
  Partial big = a_leads ? a : b, small = a_leads ? b : a;
  return {big.top, big.sum + (FLAW ? big.sum : small.sum) * __expf(small.top - big.top)};
}

// One comparison orders each pair of partial results.
__global__ void softmax_by_swaps(const float* x, float* y) {
  x += blockIdx.x * N, y += blockIdx.x * N;
  Partial own{-3.402823466e38f, 0};
  for (int j = threadIdx.x; j < N; j += 32) own = merged(own, {x[j], 1});
  for (int step = 16; step; step /= 2)
    own = merged(own, {__shfl_xor_sync(~0u, own.top, step), __shfl_xor_sync(~0u, own.sum, step)});
  for (int j = threadIdx.x; j < N; j += 32) y[j] = __expf(x[j] - own.top) / own.sum;
}
