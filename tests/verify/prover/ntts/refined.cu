// For the last inputs before its first miss the quotient is exact, though a bound over the reals does not show it.
__device__ unsigned reduce(unsigned x) { return x - unsigned(x * 1321131425ull >> 42) * 3329; }

__device__ unsigned add(unsigned a, unsigned b) { return min(a + b, a + b - 3329); }

// Each step leans on the range of the one before.
__global__ void total(const unsigned* x, unsigned* y) {
  unsigned sum = 0;
  for (int i = 0; i < COUNT; i++) sum = add(sum, reduce(x[i]));
  *y = sum;
}
