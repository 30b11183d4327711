// One ML-KEM NTT in many styles. REDUCTION, LIMB_BITS, PACKING and PRODUCT choose among them.
#include <mma.h>
using namespace nvcuda;

enum { MONTGOMERY_16, MONTGOMERY_32, BARRETT, BARRETT_64 };
enum { SHIFTS, PRMT };
enum { WMMA, MMA_SYNC };
constexpr int Q = 3329, R = REDUCTION == MONTGOMERY_16 ? 2285 : REDUCTION == MONTGOMERY_32 ? 1353 : 1;

struct Powers {
  short of[256];
  constexpr Powers() : of{} {
    for (int i = 0, power = R; i < 256; i++, power = power * 17 % Q) of[i] = power > Q / 2 ? power - Q : power;
  }
};
__constant__ constexpr Powers powers;
__device__ int zeta(int exponent) { return powers.of[exponent % 256]; }
__device__ int reversed(int x, int bits) { return __brev(x) >> (32 - bits); }

__device__ int reduce(int a) {
  if (REDUCTION == MONTGOMERY_16) return (a - (short)(a * 62209u) * Q) >> 16;
  if (REDUCTION == MONTGOMERY_32) return (a - (long long)(int)(a * 1806234369u) * Q) >> 32;
  if (REDUCTION == BARRETT) return a - __mulhi(a, 1290167) * Q;
  return a - (int)((a * 20642679ll + (1ll << 35)) >> 36) * Q;
}

__device__ unsigned pack(const int* x) {
  if (PACKING == PRMT) return __byte_perm(__byte_perm(x[0], x[1], 0x40), __byte_perm(x[2], x[3], 0x40), 0x5410);
  return (x[0] & 255) | (x[1] & 255) << 8 | (x[2] & 255) << 16 | (unsigned)x[3] << 24;
}

struct Bytes {
  unsigned r[2];
};

__device__ Bytes limb(const int* x, bool is_high) {
  int limbs[8];
  for (int i = 0; i < 8; i++) {
    int low = LIMB_BITS == 8 ? (signed char)x[i] : x[i] & 63;
    limbs[i] = is_high ? (x[i] - low) >> LIMB_BITS : low;
  }
  return {{pack(limbs), pack(limbs + 4)}};
}

__device__ void accumulate(int* d, Bytes a, Bytes b) {
  if (PRODUCT == MMA_SYNC) {
    for (int half = 0; half < 2; half++)
      asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+r"(d[4 * half]), "+r"(d[4 * half + 1]), "+r"(d[4 * half + 2]), "+r"(d[4 * half + 3])
          : "r"(a.r[0]), "r"(a.r[1]), "r"(b.r[half]));
    return;
  }
  wmma::fragment<wmma::matrix_a, 16, 16, 16, signed char, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, signed char, wmma::col_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, int> sum;
  memcpy(left.x, a.r, 8), memcpy(right.x, b.r, 8), memcpy(sum.x, d, 32);
  wmma::mma_sync(sum, left, right, sum);
  memcpy(d, sum.x, 32);
}

// Horner's rule in the accumulator.
__device__ void multiply(int* d, const int* a, const int* b) {
  for (int i = 0; i < 8; i++) d[i] = 0;
  accumulate(d, limb(a, true), limb(b, true));
  for (int i = 0; i < 8; i++) d[i] <<= LIMB_BITS;
  accumulate(d, limb(a, true), limb(b, false));
  accumulate(d, limb(a, false), limb(b, true));
  for (int i = 0; i < 8; i++) d[i] <<= LIMB_BITS;
  accumulate(d, limb(a, false), limb(b, false));
  for (int i = 0; i < 8; i++) d[i] = reduce(d[i]);
}

extern "C" __global__ void ntt(const short* f, short* f_hat) {
  int group = threadIdx.x / 4, member = threadIdx.x % 4, a[8], b[8], d[8];
  for (int i = 0; i < 8; i++) {
    int row = group + 8 * (i / 4), k = 4 * member + i % 4;
    a[i] = zeta(8 * k * (2 * reversed(row, 4) + 1));
    b[i] = f[16 * k + row];
  }
  multiply(d, a, b);
  for (int i = 0; i < 8; i++) {
    int row = group + 8 * (i / 4), column = 2 * member + i % 2 + 8 * (i / 2 % 2);
    a[i] = reduce(d[i % 2 + 2 * (i / 4) + 4 * (i / 2 % 2)] * zeta(column / 2 * (2 * reversed(row, 4) + 1)));
    b[i] = (row - column) % 2 ? 0 : zeta(32 * (column / 2) * reversed(row / 2, 3));
  }
  multiply(d, a, b);
  for (int i = 0; i < 8; i++) {
    int x = d[i] < 0 ? d[i] + Q : d[i];
    f_hat[16 * (group + 8 * (i / 2 % 2)) + 2 * member + i % 2 + 8 * (i / 4)] = x >= Q ? x - Q : x;
  }
}
