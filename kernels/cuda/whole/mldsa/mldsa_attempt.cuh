// An expanded signing key, and the four steps of one pass through the loop of FIPS 204's algorithm 7.
#pragma once
#include "mldsa.cuh"

namespace warpproof::whole::mldsa {

// A coefficient of c s1 or c s2 is at most BETA < 256 in magnitude, so one product with s1 + 512 s2 gives both.
constexpr int S2_SHIFT = 9, S_HALF = 1 << S2_SHIFT - 1;

struct ExpandedKey {
  StoredMatrix matrix;
  unsigned s_hat[ROWS][N], t0_hat[ROWS][N];
  Word key[4], tr[8], is_valid;

  // All but the matrix, by one warp.
  __device__ void transform(const SecretKey& sk) {
    auto ntt = folded::NTT<Ring>.load();
    bool is_small = true;
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {
      Slots s1 = row < COLUMNS ? unpack<Coefficients, SECRET_BITS>(sk.s1[row]) : Slots{}, s2 = unpack<Coefficients, SECRET_BITS>(sk.s2[row]);
      is_small &= !any([](int x, int y) { return max(x, y) > 2 * ETA; }, s1, s2);
      Slots both = each([](int x, int y) { return x + (y << S2_SHIFT); }, s1, s2);
      folded::store<Spectrum>(s_hat[row], ntt(decoded(ETA + (ETA << S2_SHIFT), both)));
      folded::store<Spectrum>(t0_hat[row], ntt(decoded(T0_MOST, unpack<Coefficients, T0_BITS>(sk.t0[row]))));
    }
    copy_by_warp<4>(key, sk.key), copy_by_warp<8>(tr, sk.tr);
    if (lane_id() == 0) is_valid = is_small;
  }
};

struct MessageSeeds {
  Word key[4], rnd[4], mu[8], mask_seed[8];
};

// Algorithm 20, a row at a time.
struct HintWriter {
  Signature& signature;
  unsigned count = 0;

  __device__ void add_row(unsigned row, const Slots& hints) {
    // The lanes whose places come before this one's.
    unsigned t = lane_id() % 4, before = 0x11111111u * ((1 << t) - 1) | 0x11111111u << t & (1u << lane_id()) - 1;
#pragma unroll
    for (int even = 0, odd = 1; even < 8; even += 2, odd += 2) {
      unsigned evens = __ballot_sync(ALL_LANES, hints.r[even]), odds = __ballot_sync(ALL_LANES, hints.r[odd]);
      unsigned at = count + __popc(evens & before) + __popc(odds & before), index = folded::index<Coefficients>(lane_id(), even);
      if (hints.r[even] && at < OMEGA) signature.hints[at] = index;
      if (at += hints.r[even]; hints.r[odd] && at < OMEGA) signature.hints[at] = index + 1;
      count += __popc(evens) + __popc(odds);
    }
    if (lane_id() == 0) signature.ends[row] = count;
  }

  __device__ bool finish() {
    for (unsigned at = count + lane_id(); at < OMEGA; at += 32) signature.hints[at] = 0;
    if (lane_id() < sizeof signature.padding) signature.padding[lane_id()] = 0;
    return count <= OMEGA;
  }
};

// Twice the low bits of w, plus one if its high bits are not zero. That is all that the hints need of w.
__device__ inline int marked_low(Decomposed w) { return 2 * w.low + (w.high != 0); }

// `both` is c s1 + 512 c s2, with S_HALF added to each.
__device__ inline int minus_c_s2(int low, int both) { return low - 2 * ((both >> S2_SHIFT) - S_HALF); }
__device__ inline int plus_c_s1(int field, int both) { return field - ((both & 2 * S_HALF - 1) - S_HALF); }

// The tests on w0 - c s2 are those of the Dilithium specification's section 5.1, which decide as FIPS 204's do.
__device__ inline bool is_near_an_edge(int low) { return abs(low >> 1) >= GAMMA2 - BETA; }
__device__ inline bool shifts_too_far(int c_t0) { return abs(c_t0) >= GAMMA2; }
__device__ inline bool is_hinted(int low, int c_t0) { return (low >> 1) + c_t0 > GAMMA2 || (low >> 1) + c_t0 - (low & 1) < -GAMMA2; }

struct alignas(32) Attempt {
  // As `marked_low` gives it.
  int w0[ROWS][N];
  HighBits w1;
  // Its z first holds the mask y, which has the same encoding.
  Signature signature;

  // Algorithm 34.
  template <typename Keccak>
  __device__ void draw_mask(const MessageSeeds& seeds, unsigned number, unsigned column) {
    Shake256<Keccak>(Suffixed{seeds.mask_seed, 8, number * COLUMNS + column}, 66).squeeze(signature.z[column], 4 * MASK_BITS);
  }

  __device__ void commit(const ExpandedKey& key) {
    key.matrix.expect(0);
    Vector y([&](int column) { return decoded(GAMMA1, unpack<Coefficients, MASK_BITS>(signature.z[column])); });
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {
      Ring::Sums sums = y.times_row(key.matrix, row);
      Slots w = folded::canonical<Ring>(folded::intt_of_sums<Ring>(sums));
      pack<Coefficients, W1_BITS>(w1[row], each([](Decomposed x) { return x.high; }, w));
      folded::store<Spectrum>(w0[row], each(marked_low, w));
    }
  }

  template <typename Keccak>
  __device__ void draw_challenge(const MessageSeeds& seeds, Challenge& challenge) {
    hash_commitment<Keccak>(seeds.mu, w1, signature.commitment);
    challenge.sample<Keccak>(signature.commitment);
  }

  // Whether the signature is kept. It stops at the first row that fails.
  __device__ bool respond(const ExpandedKey& key, const Challenge& challenge) {
    prefetch_by_warp(key.s_hat[0]), prefetch_by_warp(w0[0]), prefetch_by_warp(signature.z[0]);
    Slots c_hat = challenge.transformed(1);
    auto times_c_plus = [&](const unsigned* f_hat, int offset) {
      Ring::Sums sums = {};
      sums.add_product(folded::load<Spectrum>(f_hat), c_hat);
      return each([=](int x) { return folded::remainder<Ring>(x + offset); }, folded::intt_of_sums<Ring>(sums));
    };
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {
      if (row + 1 < ROWS) prefetch_by_warp(key.s_hat[row + 1]), prefetch_by_warp(w0[row + 1]);
      Slots low = folded::load<Spectrum>(w0[row]), y = row < COLUMNS ? unpack<Coefficients, MASK_BITS>(signature.z[row]) : Slots{};
      Slots c_s = times_c_plus(key.s_hat[row], S_HALF + (S_HALF << S2_SHIFT));
      low = each(minus_c_s2, low, c_s);
      if (any(is_near_an_edge, low)) return false;
      folded::store<Spectrum>(w0[row], low);
      if (row >= COLUMNS) continue;
      Slots z = each(plus_c_s1, y, c_s);
      if (any(is_too_large, z)) return false;
      __syncwarp();
      pack<Coefficients, MASK_BITS>(signature.z[row], z);
    }
    HintWriter hints{signature};
#pragma unroll 1
    for (int row = 0; row < ROWS; row++) {
      Slots low = folded::load<Spectrum>(w0[row]);
      Slots c_t0 = each([](int x) { return x - Q / 2; }, times_c_plus(key.t0_hat[row], Q / 2));
      if (any(shifts_too_far, c_t0)) return false;
      hints.add_row(row, each(is_hinted, low, c_t0));
    }
    return hints.finish();
  }
};

}  // namespace warpproof::whole::mldsa
