// A ring product on Hopper's wgmma. A block is one warpgroup, and takes instances in turn.
// In: a in [0, Q - 1], s in [-1, 1]. The ring is negacyclic, N is 512 or 1024, and Q is below 256.
//
// With both factors extended as in convolution.cuh, and r[t] = s[N - 1 - t],
//   c[16 i + j] = -(the sum over t < N of r[t - j - 1] a[16 i + t]).
// Column i of B is `a` from byte 16 i on. The rows of a core matrix lie 16 bytes apart too, so a descriptor whose core
// matrices overlap reads all of B from `a` as it is. That leaves 16 values of j for the 64 rows of A, so the terms are cut
// into four quarters. Row (j, p) takes quarter p, and its column i belongs to c[16 i + j - p N / 4].
//
// Lane 16 h + 4 g + q of warp w has j = w + 4 g, with quarters 2 h and 2 h + 1 in its two rows. So a warp reads whole words
// from one shifted copy of r, and the quarters are added within a thread and by one shuffle.
//
// With MMA_SYNC defined, each warp computes its 16 rows by mma.sync, and nothing else changes. That shows what wgmma gains.
#include "convolution.cuh"
#include "fragment.cuh"
#include "warpgroup.cuh"

using namespace warpproof;

constexpr int WORDS = N / 4, QUARTER = WORDS / 4, STEPS = QUARTER / 8, SUMS = N / 32;
// Lanes 16 apart work on different halves of r and of c. So many words between the halves keep them in different banks.
constexpr int R_GAP = 8, C_GAP = 4;
constexpr int A_WORDS = WORDS + QUARTER, R_WORDS = WORDS + R_GAP + 3;

struct alignas(128) Staging {
  unsigned a[A_WORDS];
  // Word e of copy w is s[4 e + 4 + w] and the three coefficients below it, in falling order.
  unsigned r[4][R_WORDS];
  unsigned c[WORDS + C_GAP];
};

// Calls f(turn, at) for this thread's share of the places below COUNT.
template <int COUNT, typename F>
__device__ inline void share(F f) {
#pragma unroll
  for (int turn = 0; turn * WARPGROUP < COUNT; turn++)
    if (unsigned at = turn * WARPGROUP + threadIdx.x % WARPGROUP; at < COUNT) f(turn, at);
}

// Word `at` of an extended factor, from its word at % WORDS. Minus x is written as zero - x.
__device__ inline unsigned extended_word(unsigned word, unsigned at, int zero) {
  return at < WORDS ? word : pack_bytes(zero - word, zero - (word >> 8), zero - (word >> 16), zero - (word >> 24));
}

// A thread's share of an instance. All of it is loaded before any is staged, so that the loads overlap.
struct Factors {
  unsigned a[A_WORDS / WARPGROUP + 1], s[R_WORDS / WARPGROUP + 1][2];

  __device__ static unsigned without_gap(unsigned at) { return at < WORDS / 2 + R_GAP ? at : at - R_GAP; }

  __device__ void load(const unsigned* a_words, const unsigned* s_words) {
    share<A_WORDS>([&](int turn, unsigned at) { a[turn] = a_words[at % WORDS]; });
    share<R_WORDS>([&](int turn, unsigned at) {
      for (int next = 0; next < 2; next++) s[turn][next] = s_words[(without_gap(at) + next) % WORDS];
    });
  }

  __device__ void stage(Staging& staged) const {
    share<A_WORDS>([&](int turn, unsigned at) { staged.a[at] = extended_word(a[turn], at, Q); });
    share<R_WORDS>([&](int turn, unsigned at) {
      unsigned low = extended_word(s[turn][0], without_gap(at), 0), high = extended_word(s[turn][1], without_gap(at) + 1, 0);
#pragma unroll
      for (int w = 0; w < 4; w++) staged.r[w][at] = __byte_perm(low, high, 0x1234 + 0x1111 * w);
    });
  }
};

#ifndef MMA_SYNC
constexpr bool ON_WGMMA = true;

__device__ inline void add_products(int (&sums)[SUMS], unsigned (&left)[STEPS][4], const unsigned* a) {
#pragma unroll
  for (auto& registers : left) pin(registers);
  pin(sums);
  begin_products();
#pragma unroll
  for (int step = 0; step < STEPS; step++) start_product(sums, left[step], descriptor(a, 16, 128) + 2 * step);
  finish_products();
  pin(sums);
}
#else
constexpr bool ON_WGMMA = false;

__device__ inline void add_products(int (&sums)[SUMS], unsigned (&left)[STEPS][4], const unsigned* a) {
#pragma unroll
  for (int step = 0; step < STEPS; step++)
#pragma unroll
    for (int tile = 0; tile < SUMS / 4; tile++) {
      int* d = sums + 4 * tile;
      const unsigned* b = a + lane_id() + 32 * tile + 8 * step;
      asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
          : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
          : "r"(left[step][0]), "r"(left[step][1]), "r"(left[step][2]), "r"(left[step][3]), "r"(b[0]), "r"(b[4]));
    }
}
#endif

// From the staged factors to staged.c.
__device__ inline void multiply(Staging& staged) {
  int w = threadIdx.x / 32, h = lane_id() / 16, g = lane_id() / 4 % 4, q = lane_id() % 4;
  const unsigned* window = staged.r[w] + (h ? WORDS / 2 : WORDS + R_GAP) - 1 + g - q;
  unsigned left[STEPS][4];
  int sums[SUMS] = {};
#pragma unroll
  for (int step = 0; step < STEPS; step++)
#pragma unroll
    for (int i = 0; i < 4; i++) left[step][i] = window[-8 * step - 4 * (i / 2) - QUARTER * (i % 2)];
  add_products(sums, left, staged.a);

  // Sums 4 tile and the next are columns 8 tile + 2 q and the next in the first row. The two after them are in the second.
  auto both_rows = [&](int slot) {
    int other = slot + 2 + SUMS / 4;
    return sums[slot] + (other < SUMS ? sums[other] : -sums[other - SUMS]);
  };
  auto* c = reinterpret_cast<Coefficient*>(staged.c + h * (WORDS / 2 + C_GAP)) + 32 * q + 4 * g + w;
#pragma unroll
  for (int tile = 0; tile < SUMS / 8; tile++)
#pragma unroll
    for (int next = 0; next < 2; next++) {
      int slot = 4 * tile + next, received = __shfl_xor_sync(~0u, both_rows(slot + SUMS / 2), 16);
      c[128 * tile + 16 * next] = residue((2 * h - 1) * both_rows(slot) - received);
    }
}

extern "C" __global__ void __launch_bounds__(WARPGROUP)
    toeplitz_wgmma(const unsigned (*a)[WORDS], const unsigned (*s)[WORDS], unsigned (*c)[WORDS], unsigned count) {
  __shared__ Staging staged;
  Factors factors = {};
  for (unsigned i = blockIdx.x; i < count; i += gridDim.x) {
    factors.load(a[i], s[i]);
    factors.stage(staged);
    if (ON_WGMMA) publish_stores();
    __syncthreads();
    multiply(staged);
    __syncthreads();
    share<WORDS>([&](int, unsigned at) { c[i][at] = staged.c[at < WORDS / 2 ? at : at + C_GAP]; });
  }
}
