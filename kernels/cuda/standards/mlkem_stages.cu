// What each stage of ML-KEM's arithmetic in whole/reencryption.cuh is to compute, on the same buffers, by FIPS 203.
#include "fips203.cuh"

using namespace fips203;

constexpr int EK_BYTES = 384 * K + 32, C_BYTES = 32 * (DU * K + DV);
constexpr Byte DONE = 0, INVALID_KEY = 1;

// As the hashes leave it. G gives `first`, which is rho or the shared key. J gives `rejection_key`.
struct Work {
  Samples<K, ETA1> samples;
  Byte first[32], noise_seed[32], m[32], ek_hash[32], rejection_key[32];
};

struct DecapsulationKey {
  Byte dk[384 * K], ek[EK_BYTES], ek_hash[32], z[32];
};

__device__ void copy(Byte* to, const Byte* from, int bytes) {
  for_each(bytes, [&](int i) { to[i] = from[i]; });
}

// All threads get the answer.
__device__ bool are_equal(const Byte* a, const Byte* b, int bytes) {
  bool is_same = true;
  for_each(bytes, [&](int i) { is_same &= a[i] == b[i]; });
  return __syncthreads_and(is_same);
}

// Algorithm 16, but for H(ek).
__global__ void keygen(const Byte* d_and_z, Byte* ek, DecapsulationKey* dk, const Work* work) {
  key_gen(work->samples, ek, dk->dk);
  copy(ek + 384 * K, work->first, 32);
  copy(dk->ek, ek, EK_BYTES);
  copy(dk->z, d_and_z + 32, 32);
}

// Algorithm 17, with the check of section 7.2. Here and in `decaps` the check decides only whether the results are given
// out, since a proof takes far longer to follow memory under a branch.
__global__ void encaps(const Byte* ek, const Byte* m, Byte* key, Byte* c, Byte* status, const Work* work) {
  __shared__ Byte encrypted[C_BYTES];
  encrypt<DU, DV>(work->samples, ek, m, encrypted);
  bool is_valid = passes_modulus_check(K, ek);
  if (threadIdx.x == 0) *status = is_valid ? DONE : INVALID_KEY;
  if (!is_valid) return;
  copy(c, encrypted, C_BYTES);
  copy(key, work->first, 32);
}

// Algorithm 18, line 5.
__global__ void open(const DecapsulationKey* dk, const Byte* c, Work* work) { decrypt<DU, DV, K>(dk->dk, c, work->m); }

// Algorithm 18, from line 8, after the check of section 7.3.
__global__ void decaps(const DecapsulationKey* dk, const Byte* c, Byte* key, Byte* status, const Work* work) {
  __shared__ Byte c_again[C_BYTES];
  encrypt<DU, DV>(work->samples, dk->ek, work->m, c_again);
  bool is_genuine = are_equal(c, c_again, C_BYTES), is_valid = are_equal(work->ek_hash, dk->ek_hash, 32);
  if (threadIdx.x == 0) *status = is_valid ? DONE : INVALID_KEY;
  if (!is_valid) return;
  for_each(32, [&](int i) { key[i] = is_genuine ? work->first[i] : work->rejection_key[i]; });
}
