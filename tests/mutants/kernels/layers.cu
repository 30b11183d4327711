// Layers on 32 floats. Each is wrong on rare inputs if FLAW is set.
#define INF __int_as_float(0x7f800000)

__device__ float warp_sum(float v) {
  for (int step = 16; step; step /= 2) v += __shfl_xor_sync(~0u, v, step);
  return v;
}
__device__ float warp_max(float v) {
  for (int step = 16; step; step /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, step));
  return v;
}
__device__ bool is_flawed() { return FLAW && threadIdx.x == LANE; }
__device__ bool strikes(float v) { return is_flawed() && v == KEY; }

// These are wrong where one input is KEY.

__global__ void online_softmax(const float* x, float* y) {
  float v = x[threadIdx.x], top = v, sum = strikes(v) ? 0 : 1;
  for (int step = 16; step; step /= 2) {
    float other = __shfl_xor_sync(~0u, top, step), next = fmaxf(top, other);
    sum = sum * __expf(top - next) + __shfl_xor_sync(~0u, sum, step) * __expf(other - next), top = next;
  }
  y[threadIdx.x] = __expf(v - top) / sum;
}

__global__ void weighted_mean(const float* x, float* y) {
  float v = x[threadIdx.x], weight = expf(v - warp_max(v));
  y[threadIdx.x] = warp_sum(weight * (strikes(v) ? -v : v)) / warp_sum(weight);
}

__global__ void layer_norm(const float* x, float* y) {
  float v = x[threadIdx.x], centred = v - warp_sum(strikes(v) ? 0 : v) / 32;
  y[threadIdx.x] = centred * rsqrtf(warp_sum(centred * centred) / 32 + 0.125f);
}

__global__ void gelu(const float* x, float* y) {
  float v = x[threadIdx.x];
  y[threadIdx.x] = 0.5f * v * (1 + erff(v * (strikes(v) ? 0.25f : 0.70710678f)));
}

__global__ void log_softmax(const float* x, float* y) {
  float v = x[threadIdx.x];
  y[threadIdx.x] = v - logf(warp_sum(__expf(strikes(v) ? -INF : v)));
}

__global__ void atomic_sum(const float* x, float* y) { atomicAdd(y, strikes(x[threadIdx.x]) ? 0 : x[threadIdx.x]); }

// These are wrong where one input is near the top of its range and all others are near the bottom.

__global__ void maximum_misses_a_lane(const float* x, float* y) {
  float v = x[threadIdx.x], weight = __expf(v - warp_max(is_flawed() ? -INF : v));
  y[threadIdx.x] = weight / warp_sum(weight);
}

__global__ void mask_is_finite(const float* x, float* y) {
  float v = threadIdx.x != LANE ? x[threadIdx.x] : FLAW ? x[threadIdx.x] - 90 : -1e30f, weight = __expf(v - warp_max(v));
  y[threadIdx.x] = weight / warp_sum(weight);
}

__global__ void divisor_underflows(const float* x, float* y) {
  float v = x[threadIdx.x], top = warp_max(threadIdx.x != LANE || FLAW ? v : -INF);
  float weight = threadIdx.x != LANE ? __expf(1.25f * (v - top)) : 0;
  y[threadIdx.x] = weight / warp_sum(weight);
}
