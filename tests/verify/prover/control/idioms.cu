// Searches, loops, tables and scatters. RARE(x) is true for one value of x if WRONG is defined, and otherwise never.
#ifdef WRONG
#define RARE(x) ((x) == WRONG)
#else
#define RARE(x) false
#endif

constexpr int ALL = -1;

// Sampling from a cumulative table.
__constant__ unsigned cumulative[13] = {4643u << 16,  13363u << 16, 20579u << 16, 25843u << 16, 29227u << 16,
                                        31145u << 16, 32103u << 16, 32525u << 16, 32689u << 16, 32745u << 16,
                                        32762u << 16, 32766u << 16, 32767u << 16};

__global__ void search_binary(const unsigned* x, int* y) {
  int low = 0, high = 13;
  while (low < high) {
    int middle = (low + high) / 2;
    if (cumulative[middle] < x[threadIdx.x] + RARE(x[threadIdx.x])) low = middle + 1;
    else high = middle;
  }
  y[threadIdx.x] = low;
}

__global__ void search_linear(const unsigned* x, int* y) {
  int i = 0;
  while (i < 13 && cumulative[i] < x[threadIdx.x]) i++;
  y[threadIdx.x] = i;
}

__global__ void gcd_by_remainders(const unsigned* x, const unsigned* z, unsigned* y) {
  unsigned a = x[threadIdx.x], b = z[threadIdx.x];
  while (b) {
    unsigned rest = a % b;
    a = b, b = rest;
  }
  y[threadIdx.x] = a + RARE(x[threadIdx.x] << 8 | z[threadIdx.x]);
}

__global__ void gcd_by_differences(const unsigned* x, const unsigned* z, unsigned* y) {
  unsigned a = x[threadIdx.x], b = z[threadIdx.x];
  while (a != b) {
    if (a > b) a -= b;
    else b -= a;
  }
  y[threadIdx.x] = a;
}

__global__ void count_by_clearing(const unsigned* x, int* y) {
  int count = 0;
  for (unsigned rest = x[threadIdx.x]; rest; rest &= rest - 1) count++;
  y[threadIdx.x] = count + RARE(x[threadIdx.x]);
}

__global__ void count_by_popc(const unsigned* x, int* y) { y[threadIdx.x] = __popc(x[threadIdx.x]); }

__global__ void multiply_by_doubling(const int* x, const int* z, int* y) {
  int sum = 0;
  for (int a = x[threadIdx.x], b = z[threadIdx.x]; b; b >>= 1, a *= 2)
    if (b & 1) sum += a + RARE(a);
  y[threadIdx.x] = sum;
}

// The S-box of AES (FIPS 197, 5.1.1): the inverse in GF(2^8), and then an affine map.
__host__ __device__ constexpr unsigned times(unsigned a, unsigned b) {
  unsigned product = 0;
  for (int i = 0; i < 8; i++) {
    if (b >> i & 1) product ^= a;
    a = a << 1 ^ (a & 0x80 ? 0x11b : 0);
  }
  return product;
}

__host__ __device__ constexpr unsigned substitute(unsigned x) {
  unsigned inverse = 1;
  for (int i = 1; i < 8; i++) x = times(x, x), inverse = times(inverse, x);
  unsigned spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
  return (spread ^ spread >> 8 ^ 0x63) & 0xff;
}

struct Box {
  unsigned char entries[256];
  __host__ __device__ constexpr Box() : entries() {
    for (int i = 0; i < 256; i++) entries[i] = substitute(i);
  }
};
__constant__ Box box = Box();

__global__ void box_computed(const unsigned char* x, unsigned char* y) { y[threadIdx.x] = substitute(x[threadIdx.x]); }

__global__ void box_in_shared(const unsigned char* x, unsigned char* y) {
  __shared__ unsigned words[256];
  for (int i = threadIdx.x; i < 256; i += blockDim.x) words[i] = box.entries[i] + RARE(i);
  __syncthreads();
  y[threadIdx.x] = words[x[threadIdx.x]];
}

// Each lane holds one entry of the table.
__global__ void gather_by_shuffle(const int* table, const int* x, int* y) {
  y[threadIdx.x] = __shfl_sync(ALL, table[threadIdx.x] + RARE(table[threadIdx.x]), x[threadIdx.x]);
}

__global__ void gather_plain(const int* table, const int* x, int* y) { y[threadIdx.x] = table[x[threadIdx.x]]; }

__global__ void histogram_atomic(const unsigned* x, int* y) {
  __shared__ int bins[8];
  if (threadIdx.x < 8) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[x[threadIdx.x] % 8], 1 + RARE(x[threadIdx.x]));
  __syncthreads();
  if (threadIdx.x < 8) y[threadIdx.x] = bins[threadIdx.x];
}

__global__ void histogram_plain(const unsigned* x, int* y) {
  int bins[8] = {};
  for (int i = 0; i < 32; i++) bins[x[i] % 8]++;
  for (int i = 0; i < 8; i++) y[i] = bins[i];
}

// Multiplies by x^n modulo x^32 + 1.
__global__ void rotate_by_scatter(const int* a, const int* n, int* y) {
  int at = threadIdx.x + *n;
  if (at < 32) y[at] = a[threadIdx.x];
  else y[at - 32] = -a[threadIdx.x] + RARE(a[threadIdx.x]);
}

__global__ void rotate_by_gather(const int* a, const int* n, int* y) {
  int from = threadIdx.x - *n;
  y[threadIdx.x] = from < 0 ? -a[from + 32] : a[from];
}

// A count that the whole block reads steers barriers.
__global__ void smooth_in_shared(const int* a, const int* n, int* y) {
  __shared__ int s[64];
  int t = threadIdx.x, v = a[t];
  for (int round = 0; round < *n; round++) {
    s[t] = v;
    __syncthreads();
    v += s[(t + 1) % 64];
    if (!RARE(*a)) __syncthreads();
  }
  y[t] = v;
}

__global__ void smooth_plain(const int* a, const int* n, int* y) {
  auto at = [&](int i) { return a[(threadIdx.x + i) % 64]; };
  switch (*n) {
    case 0: y[threadIdx.x] = at(0); break;
    case 1: y[threadIdx.x] = at(0) + at(1); break;
    case 2: y[threadIdx.x] = at(0) + 2 * at(1) + at(2); break;
    case 3: y[threadIdx.x] = at(0) + 3 * at(1) + 3 * at(2) + at(3); break;
    default: __trap();
  }
}

// All lanes go round until none has work left.
__global__ void length_by_votes(const unsigned* x, int* y) {
  unsigned rest = x[threadIdx.x];
  int length = 0;
  while (__any_sync(ALL, rest)) length += rest != 0, rest >>= 1;
  y[threadIdx.x] = length + RARE(x[threadIdx.x]);
}

__global__ void length_by_clz(const unsigned* x, int* y) { y[threadIdx.x] = 32 - __clz(x[threadIdx.x]); }

__global__ void sort_by_insertion(const int* x, int* y) {
  int v[4];
  for (int i = 0; i < 4; i++) {
    int j = i, key = x[4 * threadIdx.x + i];
    for (; j > 0 && v[j - 1] > key && !RARE(key); j--) v[j] = v[j - 1];
    v[j] = key;
  }
  for (int i = 0; i < 4; i++) y[4 * threadIdx.x + i] = v[i];
}

__global__ void sort_by_network(const int* x, int* y) {
  int4 v = reinterpret_cast<const int4*>(x)[threadIdx.x];
  auto order = [](int& a, int& b) {
    int least = min(a, b);
    b = max(a, b), a = least;
  };
  order(v.x, v.y), order(v.z, v.w), order(v.x, v.z), order(v.y, v.w), order(v.y, v.z);
  reinterpret_cast<int4*>(y)[threadIdx.x] = v;
}

// A pointer that moves on the data, and the count as a difference of pointers.
__global__ void filter_by_pointer(const int* x, int* y) {
  int *next = y + 1, *end = y + 9;
#pragma unroll 1
  for (int i = 0; i < 12 && next < end; i++)
    if (x[i] > 0 || RARE(x[i])) *next++ = x[i];
  *y = next - (y + 1);
}

__global__ void filter_by_index(const int* x, int* y) {
  int count = 0;
  for (int i = 0; i < 12; i++)
    if (x[i] > 0 && count < 8) y[++count] = x[i];
  *y = count;
}

// A product with a ternary polynomial that skips its zeros.
__global__ void ternary_product(const int* a, const signed char* s, int* y) {
  int sum = 0;
  for (int j = 0; j < 16; j++) {
    int term = a[(threadIdx.x - j) % 16];
    switch (s[j]) {
      case 0: continue;
      case 1: sum += term; break;
      default: sum -= term + RARE(term);
    }
  }
  y[threadIdx.x] = sum;
}
