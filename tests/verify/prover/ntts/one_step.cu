// One step of steps.cuh between two additions, as it stands in a butterfly. Each thread has its own constant.
#include "steps.cuh"

using Word = WORD;

#ifdef PRODUCT
struct Table {
  decltype(PRODUCT::prepare(0)) of[THREADS];
  constexpr Table() : of{} {
    for (int i = 0; i < THREADS; i++) of[i] = PRODUCT::prepare(power(ZETA, 37 * i));
  }
};
__constant__ constexpr Table table;
__device__ Word step(Word a) { return PRODUCT::of(a, table.of[threadIdx.x]); }
#else
__device__ Word step(Word a) { return REDUCTION::of(a); }
#endif

extern "C" __global__ void one_step(const Word* x, const Word* y, const Word* z, Word* d) {
  int t = threadIdx.x;
  d[t] = z[t] + step(x[t] + y[t]);
}
