// Takes elements out of registers and puts them in. `warpproof shuffle` copies the paragraphs that a shuffle needs, so
// each stands alone and none needs a header. A register's first element is in its low bits.

template <int Bits>
__device__ inline unsigned field(unsigned r, int i) { return r >> (Bits * i) & ((1u << Bits) - 1); }

template <int Bits>
__device__ inline int signed_field(unsigned r, int i) { return int(r << (32 - Bits * (i + 1))) >> (32 - Bits); }

__device__ inline float from_f16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

__device__ inline float from_bf16(unsigned bits) { return __uint_as_float(bits << 16); }

__device__ inline float from_tf32(unsigned bits) { return __uint_as_float(bits & 0xffffe000); }

__device__ inline float from_e4m3(unsigned short bits) {
  float x;
  asm("{.reg .b32 p; .reg .b16 l, h; cvt.rn.f16x2.e4m3x2 p, %1; mov.b32 {l, h}, p; cvt.f32.f16 %0, l;}"
      : "=f"(x) : "h"(bits));
  return x;
}

__device__ inline float from_e5m2(unsigned short bits) {
  float x;
  asm("{.reg .b16 h; shl.b16 h, %1, 8; cvt.f32.f16 %0, h;}" : "=f"(x) : "h"(bits));
  return x;
}

// Keeps the low bits of each value.
template <int Bits, typename... Values>
__device__ inline unsigned pack(Values... values) {
  unsigned r = 0, shift = 0;
  ((r |= (values & ((1u << Bits) - 1)) << shift, shift += Bits), ...);
  return r;
}

// Keeps the low byte of each value.
__device__ inline unsigned pack_bytes(int x0, int x1, int x2, int x3) {
  return __byte_perm(__byte_perm(x0, x1, 0x40), __byte_perm(x2, x3, 0x40), 0x5410);
}

__device__ inline unsigned pack_f16(float x0, float x1) {
  unsigned r;
  asm("{.reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h};}"
      : "=r"(r) : "f"(x0), "f"(x1));
  return r;
}

__device__ inline unsigned pack_bf16(float x0, float x1) {
  unsigned r;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(r) : "f"(x0), "f"(x1));
  return r;
}

__device__ inline unsigned pack_tf32(float x) {
  unsigned r;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(r) : "f"(x));
  return r;
}

__device__ inline unsigned pack_e4m3(float x0, float x1, float x2, float x3) {
  unsigned short low, high;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(low) : "f"(x0), "f"(x1));
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(high) : "f"(x2), "f"(x3));
  return low | unsigned(high) << 16;
}

__device__ inline unsigned pack_e5m2(float x0, float x1, float x2, float x3) {
  unsigned short low, high;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(low) : "f"(x0), "f"(x1));
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(high) : "f"(x2), "f"(x3));
  return low | unsigned(high) << 16;
}
