// Code about bits, each kernel beside a plain one. FLAW plants a mistake if it is 1. A, B and KEY are drawn from a seed.
typedef unsigned Word;

// The compiler would put the steps of both versions in one order.
__device__ __forceinline__ Word kept(Word x) {
  asm volatile("" : "+r"(x));
  return x;
}

__device__ __forceinline__ Word rotated(Word x, int n) { return x << n | x >> 32 - n; }
__device__ __forceinline__ Word turned(Word x, int n) { return kept(__funnelshift_l(x, x, n)); }

// Six rounds on three words, with Keccak's chi. The flaw is met in round LATE, if `a` is KEY there.
#ifdef LATE
template <bool IS_TUNED>
__device__ __forceinline__ void rounds(const Word* x, Word* y) {
  Word a = x[0], b = x[1], c = x[2];
#pragma unroll
  for (int round = 0; round < 6; round++) {
    Word mixed = IS_TUNED ? kept(a ^ c) ^ kept(b & c) : a ^ ~b & c;
    if (IS_TUNED && FLAW && round == LATE) mixed ^= Word(a == KEY) << B;
    a = IS_TUNED ? turned(b, A) ^ turned(mixed, A) : rotated(b ^ mixed, A), b = rotated(c, B), c = mixed;
  }
  y[0] = a, y[1] = b, y[2] = c;
}

__global__ void mixed(const Word* x, Word* y) { rounds<true>(x, y); }
__global__ void plain_mixed(const Word* x, Word* y) { rounds<false>(x, y); }
#endif

// The distance from KEY. With the flaw, one of 32 has no room.
__global__ void distance(const Word* x, Word* y) {
  Word v = *x ^ KEY;
  v -= kept(v >> 1 & 0x55555555);
  v = (v & 0x33333333) + (v >> 2 & 0x33333333);
  *y = (v + (v >> 4) & 0x0f0f0f0f) * 0x01010101 >> 24 & (FLAW ? 31 : 63);
}

__global__ void plain_distance(const Word* x, Word* y) { *y = __popc(*x ^ KEY); }

// Its parity, by folding. With the flaw, the word that is negated to get its sign is taken never to be the least.
__global__ void parity(const Word* x, Word* y) {
  Word v = *x ^ KEY, w = v;
  for (int n = 16; n; n /= 2) w ^= kept(w << n);
  *y = (FLAW ? w & (kept(-v) ^ v) : w) >> 31;
}

__global__ void plain_parity(const Word* x, Word* y) { *y = __popc(*x ^ KEY) & 1; }

// Whether the two halves of x differ. The flaw leaves out one bit.
__global__ void differ(const Word* x, Word* y) {
  Word differences = 0;
  for (int i = 0; i < 8; i++) differences |= kept(x[i] ^ x[8 + i]) & ~(Word(FLAW && i == A % 8) << B);
  *y = differences != 0;
}

__global__ void plain_differ(const unsigned char* x, Word* y) {
  bool is_same = true;
  for (int i = 0; i < 32; i++) is_same &= x[i] == x[32 + i];
  *y = !is_same;
}

// Whether one of 64 words is at least KEY, by a warp.
__global__ void norm(const Word* x, Word* y) {
  Word most = max(x[threadIdx.x], x[32 + threadIdx.x]);
  Word found = __any_sync(~0u, most >= KEY + (FLAW && threadIdx.x == A));
  if (threadIdx.x == 0) *y = found;
}

__global__ void plain_norm(const Word* x, Word* y) {
  bool found = false;
  for (int i = 0; i < 64; i++) found |= x[i] >= KEY;
  *y = found;
}

// Two sums modulo KEY, which has 31 bits, of which the top A bits are packed. With the flaw, KEY itself is not reduced.
__global__ void packed(const Word* x, Word* y) {
  Word fields[2];
  for (int i = 0; i < 2; i++) {
    Word sum = x[2 * i] + x[2 * i + 1];
    fields[i] = kept(sum - (sum >= KEY + (FLAW && i == B % 2) ? KEY : 0)) >> 31 - A;
  }
  *y = fields[0] | fields[1] << A;
}
