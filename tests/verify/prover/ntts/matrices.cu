// An NTT of 256 coefficients as two products of 16 x 16 matrices on Tensor Cores, with twiddles between them.
// matrices.py chooses the macros.
#include <mma.h>

#include "steps.cuh"
using namespace nvcuda;

using Word = WORD;

// How a value is cut into limbs. The top limb takes what is left, with the sign.
enum Cut { MASKED, BALANCED_BY_BIAS, BALANCED_BY_SHIFTS, FIELDS };

template <class Byte_, int WIDTH_, int COUNT_, Cut CUT> struct Limbs {
  using Byte = Byte_;
  static constexpr int WIDTH = WIDTH_, COUNT = COUNT_, HALF = 1 << WIDTH - 1;
  static constexpr int limb(int x, int index) {
    if (CUT == FIELDS) return index < COUNT - 1 ? (u32)x << 32 - WIDTH * (index + 1) >> 32 - WIDTH : x >> WIDTH * index;
    for (int i = 0;; i++) {
      int low = CUT == MASKED             ? x & 2 * HALF - 1
                : CUT == BALANCED_BY_BIAS ? (x + HALF & 2 * HALF - 1) - HALF
                                          : int((u32)x << 32 - WIDTH) >> 32 - WIDTH;
      if (i == index) return index < COUNT - 1 ? low : x;
      x = (CUT == MASKED ? x : x - low) >> WIDTH;
    }
  }
};

constexpr i64 zeta(int exponent) { return power(ZETA, INVERSE ? ORDER - exponent % ORDER : exponent); }

// The factor with which a stage takes row `from` to row `to`. One stage is over the tile's rows, one over its columns.
constexpr i64 factor(bool over_rows, int from, int to) {
  int coefficient = INVERSE ? to : from, point = INVERSE ? from : to;
  if (over_rows) return zeta(16 / DEGREE * coefficient * (2 * reversed(point, 4) + 1));
  return (coefficient - point) % DEGREE ? 0 : zeta(32 * (coefficient / DEGREE) * reversed(point / DEGREE, 5 - DEGREE));
}

// How the products of limbs are put together. With FOLDED, each limb of the data has a matrix that holds its weight.
enum Joining { HORNER, DIAGONALS, FOLDED };

template <class Data_, class Matrix_, Joining JOINING_, class Wide_, class Reduction_> struct Stage {
  using Data = Data_;
  using Matrix = Matrix_;
  using Wide = Wide_;
  using Reduction = Reduction_;
  static constexpr Joining JOINING = JOINING_;
};

template <class S, bool OVER_ROWS> struct Matrices {
  static constexpr int COPIES = S::JOINING == FOLDED ? S::Data::COUNT : 1;
  alignas(32) typename S::Matrix::Byte of[COPIES][S::Matrix::COUNT][256];
  constexpr Matrices() : of{} {
    i64 scale = S::Reduction::SCALE * (INVERSE && OVER_ROWS ? inverse(ORDER / 2) : 1) % Q;
    for (int place = 0; place < 256; place++) {
      i64 w = factor(OVER_ROWS, place % 16, place / 16) * scale % Q;
      for (int copy = 0; copy < COPIES; copy++, w = (w << S::Data::WIDTH) % Q)
        for (int j = 0; j < S::Matrix::COUNT; j++)
          of[copy][j][place] = S::Matrix::limb(IS_SIGNED<typename S::Matrix::Byte> ? centred(w) : w, j);
    }
  }
};
template <class S, bool OVER_ROWS> __device__ constexpr Matrices<S, OVER_ROWS> matrices;

using Twiddling = TWIDDLING;
struct Twiddles {
  decltype(Twiddling::prepare(0)) of[256];
  constexpr Twiddles() : of{} {
    for (int i = 0; i < 256; i++)
      of[i] = Twiddling::prepare((zeta(i % 16 / DEGREE * (2 * reversed(i / 16, 4) + 1)) + (i == WRONG_TWIDDLE)) % Q);
  }
};
__device__ constexpr Twiddles twiddles;

__device__ u32 pack(const int* x) {
  if (BY_PRMT) return __byte_perm(__byte_perm(x[0], x[1], 0x40), __byte_perm(x[2], x[3], 0x40), 0x5410);
  return (x[0] & 255) | (x[1] & 255) << 8 | (x[2] & 255) << 16 | (u32)x[3] << 24;
}

#define MMA(TYPES)                                                                                      \
  asm("mma.sync.aligned.m16n8k16.row.col.s32." TYPES ".s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" \
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                                   \
      : "r"(a[0]), "r"(a[1]), "r"(b))

template <class A, class B> __device__ void mma(int* d, const u32* a, u32 b) {
  if constexpr (IS_SIGNED<A> && IS_SIGNED<B>) MMA("s8.s8");
  else if constexpr (IS_SIGNED<A>) MMA("s8.u8");
  else if constexpr (IS_SIGNED<B>) MMA("u8.s8");
  else MMA("u8.u8");
}

// Where element [from][other] of a stage's data lies in the tile.
template <bool OVER_ROWS> __device__ int place(int from, int other) {
  return OVER_ROWS ? 16 * from + other : 16 * other + from;
}

// Adds the product of a matrix with one limb of the tile to d.
template <class S, bool OVER_ROWS, class A>
__device__ void accumulate(int* d, const A* matrix, const Word* tile, int index) {
  using B = typename S::Data::Byte;
  int lane = threadIdx.x, group = lane / 4, k = 4 * (lane % 4);
  if constexpr (BY_WMMA) {
    __shared__ alignas(32) B limbs[256];
    for (int i = lane; i < 256; i += 32) limbs[i] = S::Data::limb(tile[place<OVER_ROWS>(i % 16, i / 16)], index);
    __syncwarp();
    wmma::fragment<wmma::matrix_a, 16, 16, 16, A, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, B, wmma::col_major> b;
    wmma::fragment<wmma::accumulator, 16, 16, 16, int> sum;
    wmma::load_matrix_sync(a, matrix, 16), wmma::load_matrix_sync(b, limbs, 16), memcpy(sum.x, d, 32);
    wmma::mma_sync(sum, a, b, sum);
    memcpy(d, sum.x, 32);
    __syncwarp();
  } else {
    u32 a[2] = {*(const u32*)&matrix[16 * group + k], *(const u32*)&matrix[16 * group + 128 + k]};
    for (int half = 0; half < 2; half++) {
      int limbs[4];
      for (int i = 0; i < 4; i++) limbs[i] = S::Data::limb(tile[place<OVER_ROWS>(k + i, group + 8 * half)], index);
      mma<A, B>(d + 4 * half, a, pack(limbs));
    }
  }
}

template <class S, bool OVER_ROWS> __device__ void transform(Word* tile) {
  constexpr bool FOLDS = S::JOINING == FOLDED;
  constexpr int WIDTH = S::Matrix::WIDTH, DIAGONAL_COUNT = S::Matrix::COUNT + (FOLDS ? 0 : S::Data::COUNT - 1);
  typename S::Wide total[8] = {};
  int d[8] = {};
#pragma unroll
  for (int diagonal = DIAGONAL_COUNT - 1; diagonal >= 0; diagonal--) {
    for (int i = 0; i < 8; i++) d[i] = S::JOINING == HORNER ? d[i] * (1 << WIDTH) : 0;
#pragma unroll
    for (int limb = 0; limb < S::Data::COUNT; limb++)
      if (int j = FOLDS ? diagonal : diagonal - limb; 0 <= j && j < S::Matrix::COUNT)
        accumulate<S, OVER_ROWS>(d, matrices<S, OVER_ROWS>.of[FOLDS ? limb : 0][j], tile, limb);
    for (int i = 0; i < 8; i++)
      total[i] = S::JOINING == HORNER ? d[i] : total[i] + d[i] * (typename S::Wide(1) << WIDTH * diagonal);
  }
  __syncwarp();
  for (int i = 0; i < 8; i++) {
    int row = threadIdx.x / 4 + 8 * (i / 2 % 2), column = 2 * (threadIdx.x % 4) + i % 2 + 8 * (i / 4);
    tile[place<OVER_ROWS>(row, column)] = S::Reduction::of(total[i]);
  }
  __syncwarp();
}

extern "C" __global__ void ntt(const ELEMENT* f, ELEMENT* g) {
  __shared__ Word tile[256];
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = ON_INPUT::of(f[i]);
  __syncwarp();
  transform<FIRST_STAGE, !INVERSE>(tile);
  for (int i = threadIdx.x; i < 256; i += 32) tile[i] = ON_TWIDDLED::of(Twiddling::of(tile[i], twiddles.of[i]));
  __syncwarp();
  transform<SECOND_STAGE, INVERSE>(tile);
  for (int i = threadIdx.x; i < 256; i += 32) g[i] = ON_OUTPUT::of(tile[i]);
}
