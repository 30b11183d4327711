// The device functions of ML-DSA's key generation, each in a kernel of one warp, and beside it FIPS 204's.
#include "../whole/mldsa/mldsa_keygen.cu"
#include "fips204.cuh"
#include "stream.cuh"

using plain::Byte, plain::for_each;

// Of a half byte that was not rejected.
__device__ int coefficient(Byte half_byte) {
  int z;
  fips204::coeff_from_half_byte(half_byte, z);
  return z;
}

__global__ void encode_secret(const Nibbles* nibbles, Word* string, int* s) { folded::store<Coefficients>(s, nibbles->encode(string)); }

__global__ void plain_encode_secret(const Byte* nibbles, Byte* string, int* s) {
  for_each(256, [&](int i) { s[i] = coefficient(nibbles[i]); });
  fips204::bit_pack([&](int i) { return s[i]; }, ETA, ETA, string);
}

// The half bytes that are kept, as the coefficients that they stand for.
template <typename Keccak>
__global__ void sample_secret(const Byte* given, int* s) {
  __shared__ Nibbles nibbles;
  sample(GivenSponge<Keccak, 17>(given), Nibbles::Kept(), nibbles.of);
  for (int i = threadIdx.x; i < N; i += blockDim.x) s[i] = coefficient(nibbles.of[i]);
}

__global__ void plain_sample_secret(const Byte* given, int* s) { fips204::rej_bounded_poly(Stream{given}, s); }

__global__ void round_key(const int* t, int* t1, int* t0) { *t1 = t1_field(*t), *t0 = T0_MOST - t0_field(*t); }

__global__ void plain_round_key(const int* t, int* t1, int* t0) { *t1 = fips204::power2round(*t).r1, *t0 = fips204::power2round(*t).r0; }

__global__ void pack_key(const int* t1, const int* t0, Word* t1_string, Word* t0_string) {
  pack<Coefficients, T1_BITS>(t1_string, folded::load<Coefficients>(t1));
  pack<Coefficients, T0_BITS>(t0_string, each([](int x) { return T0_MOST - x; }, folded::load<Coefficients>(t0)));
}

// As in algorithms 22 and 24.
__global__ void plain_pack_key(const int* t1, const int* t0, Byte* t1_string, Byte* t0_string) {
  using namespace fips204;
  simple_bit_pack([&](int i) { return t1[i]; }, (1 << bitlen(q - 1) - d) - 1, t1_string);
  bit_pack([&](int i) { return t0[i]; }, (1 << d - 1) - 1, 1 << d - 1, t0_string);
}
