// Kernels over many rows or elements that are no matrix products.
#include <stdint.h>

__global__ void reduce(const int16_t* x, int16_t* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, value = x[i];
  y[i] = value - ((FACTOR * value + (1 << 25)) >> 26) * 3329;
}

__global__ void total(const uint8_t* x, int* y) {
  __shared__ int sums[128];
  const uint8_t* own = x + (blockIdx.x * 128 + threadIdx.x) * 2;
  sums[threadIdx.x] = own[0] + own[1];
  for (int half = 64; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(y, sums[0]);
}

__global__ void rms_norm(const float* x, float* y) {
  const float* row = x + blockIdx.x * 96;
  float squares = 0;
  for (int i = threadIdx.x; i < 96; i += 32) squares += row[i] * row[i];
  for (int distance = 16; distance; distance /= 2) squares += __shfl_xor_sync(~0u, squares, distance);
  float scale = rsqrtf(squares / 96 + EPSILON);
  for (int i = threadIdx.x; i < 96; i += 32) y[blockIdx.x * 96 + i] = row[i] * scale;
}

__global__ void smooth(const int* x, int* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int tap = 0; tap < 7; tap++) sum += (tap + 1) * x[i + tap];
  y[i] = sum;
}

__global__ void transpose(const uint32_t* x, uint32_t* y) {
  uint32_t a = x[blockIdx.x * 64 + threadIdx.x], b = x[blockIdx.x * 64 + 32 + threadIdx.x];
  y[blockIdx.x * 64 + 2 * threadIdx.x] = __byte_perm(a, b, 0x5140);
  y[blockIdx.x * 64 + 2 * threadIdx.x + 1] = __byte_perm(a, b, SELECTOR);
}

__global__ void last_column(const int8_t* x, int* y) {
  y[blockIdx.x * 128 + threadIdx.x] = x[INDEX(blockIdx.x * 128 + threadIdx.x) * 65536 + 65535];
}

__global__ void rare(const uint32_t* x, uint32_t* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i] + (i == 9000 && x[i] == 0x12345678);
}
