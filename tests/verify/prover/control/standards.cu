// Algorithms of FIPS 203 and 204, once with the standard's branches (plain) and once as fast code has them.
// RARE(x) is true for one value of x if WRONG is defined, and otherwise never.
#ifdef WRONG
#define RARE(x) ((x) == WRONG)
#else
#define RARE(x) false
#endif

constexpr int KEM_Q = 3329, DSA_Q = 8380417, GAMMA2 = (DSA_Q - 1) / 32, ALPHA = 2 * GAMMA2, ALL = -1;

// FIPS 203, Algorithm 7, on BYTES bytes of the stream and for COUNT coefficients.
__global__ void sample_plain(const unsigned char* c, short* a) {
  int j = 0;
  for (int i = 0; i < BYTES && j < COUNT; i += 3) {
    int d1 = c[i] + 256 * (c[i + 1] % 16), d2 = c[i + 1] / 16 + 16 * c[i + 2];
    if (d1 < KEM_Q) a[j++] = d1;
    if (d2 < KEM_Q && j < COUNT) a[j++] = d2;
  }
}

__device__ unsigned candidate(const unsigned char* c, int number) {
  return (c[3 * number / 2] | c[3 * number / 2 + 1] << 8) >> number % 2 * 4 & 0xfff;
}

__global__ void sample_by_ballot(const unsigned char* c, short* a) {
  constexpr int CANDIDATES = BYTES / 3 * 2;
  unsigned held = 0;
  for (int first = 0; first < CANDIDATES; first += 32) {
    int number = first + threadIdx.x;
    unsigned d = candidate(c, min(number, CANDIDATES - 1));
    bool is_kept = number < CANDIDATES && d < KEM_Q;
    unsigned kept = __ballot_sync(ALL, is_kept), at = held + __popc(kept & (1u << threadIdx.x) - 1);
    if (is_kept && at < COUNT) a[at] = d + RARE(kept);
    held += __popc(kept);
  }
}

// Each lane has three bytes, and a scan by shuffles finds its place.
__global__ void sample_by_scan(const unsigned char* c, short* a) {
  int held = 0, lane = threadIdx.x;
  for (int first = 0; first < BYTES / 3; first += 32) {
    int triple = min(first + lane, BYTES / 3 - 1);
    int d1 = candidate(c, 2 * triple), d2 = candidate(c, 2 * triple + 1);
    int keeps1 = triple == first + lane && d1 < KEM_Q, keeps2 = triple == first + lane && d2 < KEM_Q;
    int sum = keeps1 + keeps2;
    for (int step = 1; step < 32; step *= 2) {
      int below = __shfl_up_sync(ALL, sum, step);
      if (lane >= step) sum += below;
    }
    int at = held + sum - keeps1 - keeps2;
    if (keeps1 && at < COUNT) a[at] = d1;
    if (keeps2 && at + keeps1 < COUNT) a[at + keeps1] = d2 + RARE(d1 << 12 | d2);
    held += __shfl_sync(ALL, sum, 31);
  }
}

// Every candidate is stored, and the next one overwrites it if it is rejected.
__global__ void sample_without_branches(const unsigned char* c, short* a) {
  short staged[BYTES / 3 * 2 + 1];
  int held = 0;
  for (int number = 0; number < BYTES / 3 * 2; number++) {
    int d = candidate(c, number);
    staged[held] = d;
    held += d < KEM_Q + RARE(d << 12 | candidate(c, 0));
  }
  for (int j = 0; j < COUNT; j++)
    if (j < held) a[j] = staged[j];
}

// FIPS 204, Algorithm 36.
__device__ void decompose(int r, int& r1, int& r0) {
  r0 = r % ALPHA;
  if (r0 > ALPHA / 2) r0 -= ALPHA;
  if (r - r0 == DSA_Q - 1) {
    r1 = 0;
    r0 = r0 - 1;
  } else {
    r1 = (r - r0) / ALPHA;
  }
}

__device__ void decompose_by_masks(int r, int& r1, int& r0) {
  r1 = ((r + 127 >> 7) * 1025 + (1 << 21) >> 22) & 15;
  r0 = r - r1 * ALPHA + RARE(r);
  r0 -= (DSA_Q - 1) / 2 - r0 >> 31 & DSA_Q;
}

__global__ void decompose_plain(const int* r, int* y) { decompose(r[threadIdx.x], y[2 * threadIdx.x], y[2 * threadIdx.x + 1]); }

__global__ void decompose_fast(const int* r, int* y) {
  int r1, r0;
  decompose_by_masks(r[threadIdx.x], r1, r0);
  y[2 * threadIdx.x] = r1, y[2 * threadIdx.x + 1] = r0;
}

// Algorithm 39.
__global__ void make_hint_plain(const int* r, const int* z, int* h) {
  int t = threadIdx.x, r1, v1, low, sum = r[t] + z[t];
  if (sum < 0) sum += DSA_Q;
  if (sum >= DSA_Q) sum -= DSA_Q;
  decompose(r[t], r1, low);
  decompose(sum, v1, low);
  if (r1 != v1) h[t] = 1;
  else h[t] = 0;
}

__global__ void make_hint_fast(const int* r, const int* z, int* h) {
  int t = threadIdx.x, r1, v1, low, sum = (r[t] + z[t] + DSA_Q) % DSA_Q;
  decompose_by_masks(r[t], r1, low);
  decompose_by_masks(sum, v1, low);
  h[t] = r1 != v1 || RARE(r[t]);
}

// Algorithm 40.
__device__ __noinline__ int use_hint(int h, int r) {
  int r1, r0;
  decompose(r, r1, r0);
  if (h == 1 && r0 > 0) return (r1 + 1) % 16;
  if (h == 1 && r0 <= 0) return (r1 + 15) % 16;
  return r1;
}

__global__ void use_hint_plain(const int* r, const int* h, int* y) { y[threadIdx.x] = use_hint(h[threadIdx.x], r[threadIdx.x]); }

__global__ void use_hint_fast(const int* r, const int* h, int* y) {
  int t = threadIdx.x, r1, r0;
  decompose_by_masks(r[t], r1, r0);
  y[t] = r1 + h[t] * (r0 > 0 ? 1 : -1) + RARE(r[t]) & 15;
}

// Algorithms 15 and 31, for eta = 2.
__device__ bool coefficient_from_half_byte(int b, int& coefficient) {
  if (b >= 15) return false;
  coefficient = 2 - b % 5;
  return true;
}

__global__ void bounded_plain(const unsigned char* z, int* a) {
  int j = 0, coefficient;
  for (int i = 0; i < BYTES && j < COUNT; i++) {
    if (coefficient_from_half_byte(z[i] % 16, coefficient)) a[j++] = coefficient;
    if (coefficient_from_half_byte(z[i] / 16, coefficient) && j < COUNT) a[j++] = coefficient;
  }
}

__global__ void bounded_fast(const unsigned char* z, int* a) {
  __shared__ signed char staged[COUNT];
  unsigned held = 0, lane = threadIdx.x;
  for (int first = 0; first < 2 * BYTES && held < COUNT; first += 32) {
    unsigned number = first + lane, b = number < 2 * BYTES ? z[number / 2] >> number % 2 * 4 & 15 : 15;
    unsigned kept = __ballot_sync(ALL, b != 15), at = held + __popc(kept << 1 << 31 - lane);
    if (b != 15 && at < COUNT) staged[at] = 2 - (b - (205 * b >> 10) * 5) + RARE(kept);
    held += __popc(kept);
  }
  __syncwarp();
  for (unsigned j = lane; j < COUNT; j += 32)
    if (j < held) a[j] = staged[j];
}

// Whether COUNT coefficients are all below a bound in magnitude.
constexpr int BOUND = (1 << 19) - 196;

__global__ void norm_plain(const int* z, int* ok) {
  for (int i = 0; i < COUNT; i++) {
    int size = z[i] < 0 ? -z[i] : z[i];
    if (size >= BOUND) {
      *ok = 0;
      return;
    }
  }
  *ok = 1;
}

__global__ void norm_by_votes(const int* z, int* ok) {
  bool is_large = false;
  for (int i = threadIdx.x; i < COUNT && !__any_sync(ALL, is_large); i += 32) is_large = z[i] + BOUND - 1u >= 2 * BOUND - 1 || RARE(z[i]);
  is_large = __any_sync(ALL, is_large);
  if (threadIdx.x == 0) *ok = !is_large;
}

__global__ void norm_by_flag(const int* z, int* ok) {
  if (threadIdx.x == 0) *ok = 1;
  __syncthreads();
  for (int i = threadIdx.x; i < COUNT; i += blockDim.x)
    if (abs(z[i]) >= BOUND || RARE(z[i])) *ok = 0;
}
