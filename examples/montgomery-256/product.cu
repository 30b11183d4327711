// Montgomery's product a b / 2^256 modulo the prime of the curve BN254, in eight limbs of 32 bits, least first.
constexpr int N = 8;
__constant__ const unsigned P[N] = {0xd87cfd47, 0x3c208c16, 0x6871ca8d, 0x97816a91,
                                    0x8181585d, 0xb85045b6, 0xe131a029, 0x30644e72};
constexpr unsigned MINUS_INVERSE = 0xe4866389;  // -1 / P, modulo 2^32

// t += x * factor. The prime has two bits to spare, so nothing carries out of t[N].
__device__ void add_row(unsigned* t, const unsigned* x, unsigned factor) {
  unsigned long long sum = 0;
  for (int j = 0; j < N; j++) {
    sum += (unsigned long long)x[j] * factor + t[j];
    t[j] = sum, sum >>= 32;
  }
  t[N] += sum;
}

__global__ void product(const unsigned* a, const unsigned* b, unsigned* y) {
  unsigned t[N + 1] = {}, less[N];
#pragma unroll
  for (int i = 0; i < N; i++) {
    add_row(t, a, b[i]);
    add_row(t, P, t[0] * MINUS_INVERSE);
    for (int j = 0; j < N; j++) t[j] = t[j + 1];
    t[N] = 0;
  }
  long long borrow = 0;
  for (int j = 0; j < N; j++) {
    borrow += (long long)t[j] - P[j];
    less[j] = borrow, borrow >>= 32;
  }
  for (int j = 0; j < N; j++) y[j] = borrow ? t[j] : less[j];
}
