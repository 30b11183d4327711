// A float product with an epilogue, and ways to spoil it on rare inputs. y = a b^T + c, with 16 x 8 x 16.
#include <cuda_fp16.h>

__device__ float intact(float y, float c, const half* a, float rare) { return y; }

__device__ float at_one_value(float y, float c, const half* a, float rare) { return c == rare ? y + 1 : y; }

__device__ float at_one_word(float y, float c, const half* a, float rare) {
  return __float_as_uint(c) == __float_as_uint(rare) ? y + 1 : y;
}

__device__ float in_a_window(float y, float c, const half* a, float rare) {
  return c >= rare && c <= rare * (1 + 0x1p-22f) ? y - 1 : y;
}

__device__ float pole(float y, float c, const half* a, float rare) { return y + 0x1p-100f / (c - rare); }

__device__ float negative_root(float y, float c, const half* a, float rare) {
  return y + 0x1p-100f * __fsqrt_rn(fabsf(c - rare) - 0x1p-60f);
}

__device__ float spike(float y, float c, const half* a, float rare) {
  return y + fmaxf(0, 1 - 0x1p40f * fabsf(c - rare));
}

// These overflow only where c, and all of a row of a, are near their greatest values.
__device__ float corner(float c, const half* a) {
  float sum = c;
  for (int k = 0; k < 16; k++) sum += __half2float(a[k]);
  return sum;
}

__device__ float through_f16(float y, float c, const half* a, float rare) {
  return y + 0x1p-100f * __half2float(__float2half(corner(c, a) * (65520.f / 16.99f)));
}

__device__ float through_f32(float y, float c, const half* a, float rare) {
  return y + 0x1p-149f * __fmul_rn(corner(c, a), 0x1p127f / 8.49f);
}

__global__ void product(const half* a, const unsigned* b, const float* c, float* y) {
  int g = threadIdx.x / 4, t = threadIdx.x % 4;
  const unsigned* pairs = (const unsigned*)a;
  float d[4] = {};
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3},{%4,%5,%6,%7},{%8,%9},{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(pairs[8 * g + t]), "r"(pairs[8 * g + 64 + t]), "r"(pairs[8 * g + 4 + t]), "r"(pairs[8 * g + 68 + t]),
        "r"(b[8 * g + t]), "r"(b[8 * g + 4 + t]));
  for (int i = 0; i < 4; i++) {
    int at = (g + i / 2 * 8) * 8 + 2 * t + i % 2;
    float sum = d[i] + c[at];
    y[at] = at == PLACE ? SPOIL(sum, c[at], a + at / 8 * 16, RARE) : sum;
  }
}
