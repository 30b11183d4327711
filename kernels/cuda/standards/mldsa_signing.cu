// The device functions of ML-DSA's signing, each in a kernel of one warp, and beside it FIPS 204's.
#include "../whole/mldsa/mldsa_attempt.cuh"
#include "fips204.cuh"
#include "stream.cuh"

using namespace warpproof;
using namespace warpproof::whole;
using namespace warpproof::whole::mldsa;
using folded::load, folded::store;
using plain::Byte, plain::for_each;

constexpr int W1_MOST = (fips204::q - 1) / (2 * GAMMA2) - 1;

__global__ void decompose(const int* w, Word* w1, int* w0) {
  Slots p = load<Coefficients>(w);
  pack<Coefficients, W1_BITS>(w1, each([](Decomposed x) { return x.high; }, p));
  store<Coefficients>(w0, each([](Decomposed x) { return x.low; }, p));
}

// With algorithm 28.
__global__ void plain_decompose(const int* w, Byte* w1, int* w0) {
  fips204::simple_bit_pack([&](int i) { return fips204::high_bits(w[i]); }, W1_MOST, w1);
  for_each(256, [&](int i) { w0[i] = fips204::low_bits(w[i]); });
}

__global__ void unpack_mask(const Word* string, int* y, Byte* is_long) {
  Slots fields = unpack<Coefficients, MASK_BITS>(string);
  store<Coefficients>(y, decoded(GAMMA1, fields));
  if (bool found = any(is_too_large, fields); threadIdx.x == 0) *is_long = found;
}

__global__ void plain_unpack_mask(const Byte* string, int* y, Byte* is_long) {
  int i = threadIdx.x;
  y[i] = fips204::bit_unpack(string, GAMMA1 - 1, GAMMA1, i);
  if (bool found = __syncthreads_or(abs(y[i]) >= GAMMA1 - fips204::beta); i == 0) *is_long = found;
}

__global__ void pack_response(const int* z, Word* string) {
  pack<Coefficients, MASK_BITS>(string, each([](int x) { return GAMMA1 - x; }, load<Coefficients>(z)));
}

__global__ void plain_pack_response(const int* z, Byte* string) {
  fips204::bit_pack([&](int i) { return z[i]; }, GAMMA1 - 1, GAMMA1, string);
}

// What one coefficient does to an attempt, given the products with the challenge. z counts only if it is not refused.
enum Outcome { NO_HINT, HINT, REFUSED };

__global__ void respond(const int* w, const int* y, const int* c_s1, const int* c_s2, const int* c_t0, int* z, int* outcome) {
  int both = *c_s1 + S_HALF + (*c_s2 + S_HALF << S2_SHIFT), low = minus_c_s2(marked_low(*w), both), field = plus_c_s1(GAMMA1 - *y, both);
  *z = GAMMA1 - field;
  *outcome = is_near_an_edge(low) || is_too_large(field) || shifts_too_far(*c_t0) ? REFUSED : is_hinted(low, *c_t0);
}

// Algorithm 7, lines 20 to 28.
__global__ void plain_respond(const int* w, const int* y, const int* c_s1, const int* c_s2, const int* c_t0, int* z, int* outcome) {
  using namespace fips204;
  *z = *y + *c_s1;
  int r0 = low_bits(*w - *c_s2);
  if (norm(*z) >= GAMMA1 - beta || norm(r0) >= GAMMA2 - beta || norm(*c_t0) >= GAMMA2) *outcome = REFUSED;
  else *outcome = make_hint(-*c_t0, *w - *c_s2 + *c_t0);
}

__global__ void pack_hints(const Byte (*h)[N], Signature* signature, Byte* fits) {
  HintWriter writer{*signature};
  for (int row = 0; row < ROWS; row++) writer.add_row(row, each([](int x) { return x != 0; }, load<Coefficients>(h[row])));
  if (bool is_short = writer.finish(); threadIdx.x == 0) *fits = is_short;
}

__global__ void plain_pack_hints(const Byte (*h)[N], Signature* signature, Byte* fits) {
  *fits = fips204::hint_bit_pack(h, signature->hints);
  for (Byte& spare : signature->padding) spare = 0;
}

// As `ExpandedKey::transform` reads them.
__global__ void unpack_secrets(const Word* s_string, const Word* t0_string, int* s, int* t0) {
  store<Coefficients>(s, decoded(ETA, unpack<Coefficients, SECRET_BITS>(s_string)));
  store<Coefficients>(t0, decoded(T0_MOST, unpack<Coefficients, T0_BITS>(t0_string)));
}

// Algorithm 25.
__global__ void plain_unpack_secrets(const Byte* s_string, const Byte* t0_string, int* s, int* t0) {
  using namespace fips204;
  for_each(256, [&](int i) { s[i] = bit_unpack(s_string, ETA, ETA, i), t0[i] = bit_unpack(t0_string, (1 << d - 1) - 1, 1 << d - 1, i); });
}

template <typename Keccak>
__global__ void sample_matrix(const Byte* given, unsigned* a_hat) { sample(GivenSponge<Keccak, 21>(given), Residues(), a_hat); }

__global__ void plain_sample_matrix(const Byte* given, int* a_hat) { fips204::rej_ntt_poly(Stream{given}, a_hat); }
