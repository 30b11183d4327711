// The device functions of ML-DSA's verification, each in a kernel of one warp, and beside it FIPS 204's.
#include "../whole/mldsa/mldsa_verify.cu"
#include "fips204.cuh"
#include "stream.cuh"

using folded::load, folded::store;
using plain::Byte, plain::for_each;

__global__ void use_hints(const int* w, const Byte* h, int* w1) { w1[threadIdx.x] = use_hint(w[threadIdx.x], h[threadIdx.x]); }

__global__ void plain_use_hints(const int* w, const Byte* h, int* w1) { w1[threadIdx.x] = fips204::use_hint(h[threadIdx.x], w[threadIdx.x]); }

__global__ void unpack_key(const Word* string, int* t1) { store<Coefficients>(t1, unpack<Coefficients, T1_BITS>(string)); }

// Algorithm 23.
__global__ void plain_unpack_key(const Byte* string, int* t1) {
  using namespace fips204;
  for_each(256, [&](int i) { t1[i] = simple_bit_unpack(string, (1 << bitlen(q - 1) - d) - 1, i); });
}

// The hints of a malformed signature mean nothing, so both kernels leave zeros then.
__global__ void unpack_hints(const Signature* signature, Byte (*h)[N], Byte* is_well_formed) {
  HintReader reader{*signature};
  unsigned rows[ROWS];
  for (int row = 0; row < ROWS; row++) rows[row] = reader.next_row(row);
  bool ends_well = reader.ends_well();
  for (int row = 0; row < ROWS; row++) store<Coefficients>(h[row], each([&](int slot) { return rows[row] >> slot & ends_well; }, slot_numbers()));
  if (threadIdx.x == 0) *is_well_formed = ends_well;
}

__global__ void plain_unpack_hints(const Signature* signature, Byte (*h)[N], Byte* is_well_formed) {
  for (int i = 0; i < ROWS * N; i++) h[0][i] = 0;
  *is_well_formed = fips204::hint_bit_unpack(signature->hints, h);
  for (int i = 0; i < ROWS * N; i++) h[0][i] *= *is_well_formed;
}

// The challenge's own sponge absorbs the commitment and permutes, so its Keccak finds the stream in a variable.
__shared__ const Byte* given_bytes;

template <typename Keccak>
struct FromVariable : Given<Keccak, 17> {
  __device__ FromVariable() { this->stream.given = given_bytes; }
};

template <typename Keccak>
__global__ void sample_challenge(const Byte* given, signed char* c) {
  __shared__ Challenge challenge;
  Word commitment[COMMITMENT_BYTES / 8] = {};
  if (threadIdx.x == 0) given_bytes = given;
  Keccak::sync();
  challenge.sample<FromVariable<Keccak>>(commitment);
  for (int i = threadIdx.x; i < N; i += blockDim.x) c[i] = reinterpret_cast<signed char*>(challenge.coefficients)[i];
}

__global__ void plain_sample_challenge(const Byte* given, signed char* c) {
  for (int i = 0; i < N; i++) c[i] = 0;
  fips204::sample_in_ball(Stream{given}, c);
}
