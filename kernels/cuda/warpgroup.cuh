// Hopper's warpgroup product on bytes, with A in registers and B in shared memory. It needs sm_90a.
#pragma once

namespace warpproof {

constexpr int WARPGROUP = 128;

// Of an unswizzled matrix whose groups of 8 rows lie `stride` bytes apart, and whose 16-byte pieces of a row `leading`.
__device__ inline unsigned long long descriptor(const void* start, unsigned long long leading, unsigned long long stride) {
  return (__cvta_generic_to_shared(start) & 0x3ffff) >> 4 | leading >> 4 << 16 | stride >> 4 << 32;
}

// A thread calls this between its stores to shared memory and the barrier after which a product reads them.
__device__ inline void publish_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Keeps the compiler from moving a use of these registers across the fence or the wait beside it.
template <typename Word, int COUNT>
__device__ inline void pin(Word (&registers)[COUNT]) {
#pragma unroll
  for (Word& each : registers) asm volatile("" : "+r"(each)::"memory");
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void finish_products() {
  asm volatile("wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned 0;" ::: "memory");
}

#define EIGHT(d, at) "+r"(d[at]), "+r"(d[at + 1]), "+r"(d[at + 2]), "+r"(d[at + 3]), "+r"(d[at + 4]), "+r"(d[at + 5]), "+r"(d[at + 6]), "+r"(d[at + 7])

// Starts d += A B, for a signed A of 64 x 32 and an unsigned B of 32 columns.
__device__ inline void start_product(int (&d)[16], const unsigned (&a)[4], unsigned long long b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n32k32.s32.s8.u8 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15}, {%16,%17,%18,%19}, %20, 1;"
      : EIGHT(d, 0), EIGHT(d, 8)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

// The same, for 64 columns.
__device__ inline void start_product(int (&d)[32], const unsigned (&a)[4], unsigned long long b) {
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.u8 "
      "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, "
      "{%32,%33,%34,%35}, %36, 1;"
      : EIGHT(d, 0), EIGHT(d, 8), EIGHT(d, 16), EIGHT(d, 24)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

#undef EIGHT

}  // namespace warpproof
