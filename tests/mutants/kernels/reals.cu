// Each is wrong over the reals if FLAW is set, but only where one input is KEY.
__device__ float warp_sum(float v) {
  for (int step = 16; step; step /= 2) v += __shfl_xor_sync(~0u, v, step);
  return v;
}
__device__ bool strikes(float v) { return FLAW && threadIdx.x == LANE && v == KEY; }

__global__ void softmax(const float* x, float* y) {
  float v = x[threadIdx.x], top = v;
  for (int step = 16; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  float weight = __expf(v - top);
  y[threadIdx.x] = weight / warp_sum(strikes(v) ? 2 * weight : weight);
}

__global__ void norm(const float* x, float* y) {
  float v = x[threadIdx.x];
  y[threadIdx.x] = v * rsqrtf(warp_sum(strikes(v) ? 0 : v * v) / 32 + 0.25f);
}

__global__ void threshold(const float* x, float* y) {
  float v = x[threadIdx.x];
  y[threadIdx.x] = (FLAW && threadIdx.x == LANE ? v >= KEY : v > KEY) ? v : 0;
}
