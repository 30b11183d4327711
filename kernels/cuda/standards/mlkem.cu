// The device functions of whole/mlkem, each in a kernel of one warp, and beside it FIPS 203's in a kernel of one block.
#include "../whole/mlkem/kpke.cuh"
#include "fips202.cuh"
#include "fips203.cuh"
#include "stream.cuh"

using namespace warpproof;
using namespace warpproof::whole;
using folded::load, folded::store;
using plain::Byte, plain::for_each;

template <int ETA>
__global__ void binomial(const Word* bits, int* f) { store<Coefficients>(f, mlkem::binomial<ETA>(bits)); }

template <int ETA>
__global__ void plain_binomial(const Byte* bits, int* f) {
  for_each(256, [&](int i) { f[i] = fips203::sample_poly_cbd(ETA, bits, i); });
}

template <int D>
__global__ void compress(const int* f, Word* string) { pack<Coefficients, D>(string, mlkem::compress<D>(load<Coefficients>(f))); }

template <int D>
__global__ void plain_compress(const int* f, Byte* string) {
  fips203::byte_encode(D, [&](int i) { return fips203::compress(D, fips203::mod_q(f[i])); }, string);
}

template <int D>
__global__ void decompress(const Word* string, int* f) { store<Coefficients>(f, mlkem::decompress<D>(string)); }

template <int D>
__global__ void plain_decompress(const Byte* string, int* f) {
  for_each(256, [&](int i) { f[i] = fips203::decompress(D, fips203::byte_decode(D, string, i)); });
}

__global__ void encode(const int* f, Word* string) { pack<Spectrum, 12>(string, load<Spectrum>(f)); }

__global__ void plain_encode(const int* f, Byte* string) {
  fips203::byte_encode(12, [&](int i) { return f[i]; }, string);
}

__global__ void decode(const Word* string, int* f) { store<Spectrum>(f, unpack<Spectrum, 12>(string)); }

__global__ void plain_decode(const Byte* string, int* f) {
  for_each(256, [&](int i) { f[i] = fips203::byte_decode(12, string, i); });
}

__global__ void check_key(const mlkem::EncryptionKey* ek, Byte* is_valid) {
  bool is_reduced = mlkem::is_reduced(*ek);
  if (threadIdx.x == 0) *is_valid = is_reduced;
}

__global__ void plain_check_key(const Byte* ek, Byte* is_valid) {
  bool passes = fips203::passes_modulus_check(K, ek);
  if (threadIdx.x == 0) *is_valid = passes;
}

template <typename Keccak>
__global__ void sample_ntt(const Byte* given, unsigned short* a_hat) { sample(GivenSponge<Keccak, 21>(given), mlkem::Residues(), a_hat); }

__global__ void plain_sample_ntt(const Byte* given, unsigned short* a_hat) { fips203::sample_ntt(Stream{given}, a_hat); }

template <typename Keccak>
__global__ void prf(const Word* seed, const Byte* nonce, Word* bits) { mlkem::prf<Keccak>(seed, *nonce, ETA1, bits); }

// Equation 4.3.
__global__ void plain_prf(const Byte* seed, const Byte* nonce, Byte* bits) {
  Byte message[33];
  for (int i = 0; i < 33; i++) message[i] = i < 32 ? seed[i] : *nonce;
  fips202::shake256(message, 33, bits, 64 * ETA1);
}
