// Keccak-f[1600] in the ways that libraries write it. Each kernel is one permutation of ROUNDS rounds, from x to y.
using u64 = unsigned long long;

struct Constants {
  u64 round[24];
  int offset[25];

  __device__ constexpr Constants() : round{}, offset{} {
    for (unsigned t = 0, r = 1; t < 7 * 24; t++, r = r << 1 ^ (r >> 7) * 0x171) round[t / 7] |= u64(r & 1) << (1 << t % 7) - 1;
    for (int t = 0, at = 1; t < 24; t++, at = at / 5 + (2 * (at % 5) + 3 * (at / 5)) % 5 * 5) offset[at] = (t + 1) * (t + 2) / 2 % 64;
  }
};

__device__ constexpr Constants CONSTANTS;

__device__ constexpr int moved(int at) { return at / 5 + (2 * (at % 5) + 3 * (at / 5)) % 5 * 5; }
__device__ constexpr int along(int at, int steps) { return at / 5 * 5 + (at + steps) % 5; }
__device__ u64 rotate(u64 v, int n) { return n ? v << n | v >> 64 - n : v; }
__device__ unsigned rotate(unsigned v, int n) { return __funnelshift_l(v, v, n); }

__global__ void lanes(const u64* x, u64* y) {
  u64 a[25], b[25];
  for (int i = 0; i < 25; i++) a[i] = x[i];
#pragma unroll 1
  for (int round = 0; round < ROUNDS; round++) {
    u64 c[5] = {};
    for (int i = 0; i < 25; i++) c[i % 5] ^= a[i];
    for (int i = 0; i < 25; i++) b[moved(i)] = rotate(a[i] ^ (c[(i + 4) % 5] ^ rotate(c[(i + 1) % 5], 1)), CONSTANTS.offset[i]);
    for (int i = 0; i < 25; i++) a[i] = b[i] ^ ~b[along(i, 1)] & b[along(i, 2)];
    a[0] ^= CONSTANTS.round[round];
  }
  for (int i = 0; i < 25; i++) y[i] = a[i];
}

// Pairs of 32-bit words: the low and the high half, or the even and the odd bits.
template <bool INTERLEAVED>
struct Pair {
  unsigned first, second;

  __device__ static unsigned even_bits(u64 v) {
    v &= 0x5555555555555555;
    v = (v | v >> 1) & 0x3333333333333333, v = (v | v >> 2) & 0x0f0f0f0f0f0f0f0f, v = (v | v >> 4) & 0x00ff00ff00ff00ff;
    v = (v | v >> 8) & 0x0000ffff0000ffff;
    return v | v >> 16;
  }
  __device__ static Pair of(u64 v) { return INTERLEAVED ? Pair{even_bits(v), even_bits(v >> 1)} : Pair{unsigned(v), unsigned(v >> 32)}; }

  // The perfect shuffle, by exchanges of fields.
  __device__ u64 joined() const {
    u64 v = u64(second) << 32 | first, masks[] = {0xffff0000, 0xff000000ff00, 0xf000f000f000f0, 0xc0c0c0c0c0c0c0c, 0x2222222222222222};
    for (int step = 0; INTERLEAVED && step < 5; step++) {
      u64 t = (v ^ v >> (16 >> step)) & masks[step];
      v ^= t ^ t << (16 >> step);
    }
    return v;
  }
  __device__ Pair rotated(int n) const {
    if (INTERLEAVED) return n % 2 ? Pair{rotate(second, n / 2 + 1), rotate(first, n / 2)} : Pair{rotate(first, n / 2), rotate(second, n / 2)};
    unsigned low = n < 32 ? first : second, high = n < 32 ? second : first;
    return {__funnelshift_l(high, low, n), __funnelshift_l(low, high, n)};
  }
  __device__ Pair operator^(Pair other) const { return {first ^ other.first, second ^ other.second}; }
};

// Here chi is a choice, and theta adds the columns from the last row up.
template <bool INTERLEAVED>
__global__ void pairs(const u64* x, u64* y) {
  using P = Pair<INTERLEAVED>;
  P a[25], b[25], c[5];
  for (int i = 0; i < 25; i++) a[i] = P::of(x[i]);
#pragma unroll 1
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < 5; i++) c[i] = (a[i + 20] ^ a[i + 5]) ^ (a[i + 15] ^ (a[i] ^ a[i + 10]));
    for (int i = 0; i < 25; i++) b[moved(i)] = ((a[i] ^ c[(i + 1) % 5].rotated(1)) ^ c[(i + 4) % 5]).rotated(CONSTANTS.offset[i]);
    auto chi = [](unsigned own, unsigned next, unsigned after) { return next & own | ~next & (own ^ after); };
    for (int i = 0; i < 25; i++) {
      P own = b[i], next = b[along(i, 1)], after = b[along(i, 2)];
      a[i] = {chi(own.first, next.first, after.first), chi(own.second, next.second, after.second)};
    }
    a[0] = a[0] ^ P::of(CONSTANTS.round[round]);
  }
  for (int i = 0; i < 25; i++) y[i] = a[i].joined();
}

// A lane of the warp to each word. Each word adds up both of its neighbouring columns for itself.
__global__ void across_a_warp(const u64* x, u64* y) {
  int t = threadIdx.x % 25, source = (t % 5 + 3 * (t / 5)) % 5 + 5 * (t % 5);
  u64 a = x[t];
#pragma unroll 1
  for (int round = 0; round < ROUNDS; round++) {
    u64 mixed = a;
    for (int row = 0; row < 25; row += 5) mixed ^= __shfl_sync(~0u, a, (t + 4) % 5 + row) ^ rotate(__shfl_sync(~0u, a, (t + 1) % 5 + row), 1);
    a = __shfl_sync(~0u, rotate(mixed, CONSTANTS.offset[t]), source);
    a ^= ~__shfl_sync(~0u, a, along(t, 1)) & __shfl_sync(~0u, a, along(t, 2)) ^ (t ? 0 : CONSTANTS.round[round]);
  }
  if (threadIdx.x < 25) y[t] = a;
}

// As FIPS 202 has it: a byte to each bit, here with a thread to each of the 64 slices.
__global__ void bit_by_bit(const u64* x, unsigned char* y) {
  __shared__ unsigned char a[25][64], b[25][64], c[5][64];
  int z = threadIdx.x;
  for (int i = 0; i < 25; i++) a[i][z] = x[i] >> z & 1;
#pragma unroll 1
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < 5; i++) c[i][z] = a[i][z] ^ a[i + 5][z] ^ a[i + 10][z] ^ a[i + 15][z] ^ a[i + 20][z];
    __syncthreads();
    for (int i = 0; i < 25; i++) b[moved(i)][(z + CONSTANTS.offset[i]) % 64] = a[i][z] ^ c[(i + 4) % 5][z] ^ c[(i + 1) % 5][(z + 63) % 64];
    __syncthreads();
    for (int i = 0; i < 25; i++) a[i][z] = b[i][z] ^ (b[along(i, 1)][z] ^ 1) * b[along(i, 2)][z];
    a[0][z] ^= CONSTANTS.round[round] >> z & 1;
  }
  __syncthreads();
  for (int at = z; at < 200; at += 64) {
    unsigned byte = 0;
    for (int j = 0; j < 8; j++) byte += a[at / 8][at % 8 * 8 + j] << j;
    y[at] = byte;
  }
}
