// An NTT of 256 coefficients by butterflies. butterflies.py chooses the macros.
#include "steps.cuh"

using Word = WORD;
constexpr int DEPTH = DEGREE == 2 ? 7 : 8;

template <class Product> struct Twiddles {
  decltype(Product::prepare(0)) of[1 << DEPTH];
  constexpr Twiddles() : of{} {
    i64 root = INVERSE ? inverse(ZETA) : ZETA, w = 1;
    for (int i = 0; i < 1 << DEPTH; i++, w = w * root % Q)
      of[reversed(i, DEPTH)] = Product::prepare((w + (i == WRONG_TWIDDLE)) % Q);
  }
};
template <class Product> __constant__ constexpr Twiddles<Product> twiddles;

// Cooley and Tukey's butterfly, or Gentleman and Sande's for the inverse. OFFSET * Q keeps a difference positive.
template <class Product, class OnProduct, class OnSum, class OnDifference, int OFFSET> struct Layer {
  static __device__ void butterfly(Word& low, Word& high, int twiddle) {
    auto w = twiddles<Product>.of[twiddle];
    if (!INVERSE) high = OnProduct::of(Product::of(high, w));
    Word sum = low + high, difference = low + Word(OFFSET * Q) - high;
    low = OnSum::of(sum), high = OnDifference::of(difference);
    if (INVERSE) high = OnProduct::of(Product::of(high, w));
  }
};

template <int LENGTH> constexpr int NEXT = INVERSE ? 2 * LENGTH : LENGTH / 2;

// One butterfly to a thread.
template <int LENGTH, class This, class... Later> __device__ void in_shared_memory(Word* s) {
  int t = threadIdx.x, j = t / LENGTH * 2 * LENGTH + t % LENGTH;
  This::butterfly(s[j], s[j + LENGTH], (128 + t) / LENGTH);
  __syncthreads();
  if constexpr (sizeof...(Later) > 0) in_shared_memory<NEXT<LENGTH>, Later...>(s);
}

// x[i] is coefficient 32 i + lane. Two lanes trade halves, so that each has four whole butterflies, and trade back.
template <int LENGTH, class This, class... Later> __device__ void in_registers(Word* x) {
  int lane = threadIdx.x;
  bool is_upper = lane & LENGTH;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    if constexpr (LENGTH >= 32) {
      constexpr int STEP = LENGTH / 32;
      int i = k / STEP * 2 * STEP + k % STEP;
      This::butterfly(x[i], x[i + STEP], (4 + k) / STEP);
    } else {
      Word got = __shfl_xor_sync(~0u, is_upper ? x[k] : x[k + 4], LENGTH);
      Word low = is_upper ? got : x[k], high = is_upper ? x[k + 4] : got;
      This::butterfly(low, high, (256 + 32 * (k + 4 * is_upper) + lane) / (2 * LENGTH));
      got = __shfl_xor_sync(~0u, is_upper ? low : high, LENGTH);
      x[k] = is_upper ? got : low, x[k + 4] = is_upper ? high : got;
    }
  }
  if constexpr (sizeof...(Later) > 0) in_registers<NEXT<LENGTH>, Later...>(x);
}

extern "C" __global__ void ntt(const ELEMENT* f, ELEMENT* g) {
  constexpr int FIRST = INVERSE ? DEGREE : 128;
  int t = threadIdx.x;
  if (IN_REGISTERS) {
    Word x[8];
    for (int i = 0; i < 8; i++) x[i] = ON_INPUT::of(f[32 * i + t]);
    in_registers<FIRST, LAYERS>(x);
    for (int i = 0; i < 8; i++) g[32 * i + t] = ON_OUTPUT::of(x[i]);
  } else {
    __shared__ Word s[256];
    for (int i = t; i < 256; i += 128) s[i] = ON_INPUT::of(f[i]);
    __syncthreads();
    in_shared_memory<FIRST, LAYERS>(s);
    for (int i = t; i < 256; i += 128) g[i] = ON_OUTPUT::of(s[i]);
  }
}
