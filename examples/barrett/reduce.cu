// x modulo 3329, by multiplying with 2^42 / 3329, rounded up.
__global__ void reduce(const unsigned* x, int* y) {
  unsigned value = x[threadIdx.x], quotient = value * 1321131425ull >> 42;
  y[threadIdx.x] = value - quotient * 3329;
}
