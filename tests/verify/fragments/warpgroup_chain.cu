// d = (a b) c on wgmma, with a b kept in registers. The test puts before this: the shuffle, as `pasted`; the index
// formulas of a, b, c and d; the two products, FIRST and SECOND; and the sizes.

template <typename Element, int Rows, int Columns, typename Byte, typename Entry>
__device__ void store(char* tile, Byte byte, Entry entry) {
  for (int at = threadIdx.x; at < Rows * Columns; at += 128)
    *reinterpret_cast<Element*>(tile + byte(at / Columns, at % Columns)) = entry(at / Columns, at % Columns);
}

__device__ unsigned long long at(const void* tile) { return (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4; }

#define FENCE asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define WAIT asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory")

__device__ void pin(int& x) { asm volatile("" : "+r"(x)::"memory"); }
__device__ void pin(unsigned& x) { asm volatile("" : "+r"(x)::"memory"); }
__device__ void pin(float& x) { asm volatile("" : "+f"(x)::"memory"); }

template <typename T, int Count>
__device__ void pin(T (&all)[Count]) {
#pragma unroll
  for (T& each : all) pin(each);
}

extern "C" __global__ void kernel(const A_BITS (*a)[K1], const A_BITS (*b)[ACROSS * N1], const C_BITS (*c)[N2], D_TYPE (*d)[N2]) {
  __shared__ alignas(1024) char b_tiles[ACROSS][B_BYTES], c_tiles[STEPS][C_BYTES];
  int thread = threadIdx.x;
  for (int t = 0; t < ACROSS; t++)
    store<A_BITS, K1, N1>(b_tiles[t], [](int k, int n) { return first::b_byte(first::b_offset(k, n)); },
                          [=](int k, int n) { return b[k][t * N1 + n]; });
  for (int s = 0; s < STEPS; s++)
    store<C_BITS, K2, N2>(c_tiles[s], [](int k, int n) { return second::b_byte(second::b_offset(k, n)); },
                          [=](int k, int n) { return c[pasted::inner(s * K2 + k)][n]; });
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();

  constexpr int PER = 4 / sizeof(A_BITS);
  unsigned left[4] = {}, next[STEPS][4];
#pragma unroll
  for (int i = 0; i < 4 * PER; i++) left[i / PER] |= unsigned(a[a_row(thread, i)][a_col(thread, i)]) << 32 / PER * (i % PER);
  R_TYPE r[ACROSS][R_REGISTERS] = {};
  pin(left), pin(r);
  FENCE;
#pragma unroll
  for (int t = 0; t < ACROSS; t++) FIRST(r[t], left, B_DESCRIPTOR + at(b_tiles[t]));
  WAIT;
  pin(r);

  pasted::shuffle(HELD, NEXT);
  D_TYPE sums[N2 / 2] = {};
  pin(next), pin(sums);
  FENCE;
#pragma unroll
  for (int s = 0; s < STEPS; s++) SECOND(sums, next[s], C_DESCRIPTOR + at(c_tiles[s]));
  WAIT;
  pin(sums);
#pragma unroll
  for (int i = 0; i < N2 / 2; i++) d[pasted::outer(d_row(thread, i))][d_col(thread, i)] = sums[i];
}
