// Keccak-f[1600] (FIPS 202) with one state to a thread or one to a warp, and the sponge over either.
#pragma once
#include "../fragment.cuh"

namespace warpproof::whole {

using Word = unsigned long long;
constexpr unsigned ALL_LANES = ~0u;

struct RoundConstants {
  Word of[24];

  // Algorithms 5 and 6.
  __device__ constexpr RoundConstants() : of{} {
    for (unsigned t = 0, r = 1; t < 7 * 24; t++, r = r << 1 ^ (r >> 7) * 0x171) of[t / 7] |= Word(r & 1) << (1 << t % 7) - 1;
  }
};

__constant__ constexpr RoundConstants ROUND_CONSTANTS;

// Algorithm 2, for the word at x + 5 y.
__device__ constexpr int rho_offset(int at) {
  for (int t = 0, here = 1; t < 24; t++, here = here / 5 + (2 * (here % 5) + 3 * (here / 5)) % 5 * 5)
    if (here == at) return (t + 1) * (t + 2) / 2 % 64;
  return 0;
}

// Algorithm 3: the word that arrives at (x, y).
__device__ constexpr int pi_source(int x, int y) { return (x + 3 * y) % 5 + 5 * (x % 5); }

struct Halves {
  unsigned low, high;

  __device__ static Halves of(Word w) { return {unsigned(w), unsigned(w >> 32)}; }
  __device__ Word joined() const { return Word(high) << 32 | low; }
  __device__ Halves from_lane(int lane) const { return {__shfl_sync(ALL_LANES, low, lane), __shfl_sync(ALL_LANES, high, lane)}; }

  __device__ Halves rotated(unsigned bits) const {
    unsigned a = bits < 32 ? low : high, b = bits < 32 ? high : low;
    return {__funnelshift_l(b, a, bits), __funnelshift_l(a, b, bits)};
  }
};

// Written out, since the compiler would share subexpressions that a three-input instruction gets for nothing.
template <int TABLE>
__device__ inline Halves logic(Halves a, Halves b, Halves c) {
  asm("lop3.b32 %0, %0, %1, %2, %3;" : "+r"(a.low) : "r"(b.low), "r"(c.low), "n"(TABLE));
  asm("lop3.b32 %0, %0, %1, %2, %3;" : "+r"(a.high) : "r"(b.high), "r"(c.high), "n"(TABLE));
  return a;
}

constexpr int PARITY = 0xF0 ^ 0xCC ^ 0xAA, CHI = 0xF0 ^ (~0xCC & 0xAA), XOR_MASKED = 0xF0 ^ (0xCC & 0xAA);

template <int VALUE>
struct Constant {
  static constexpr int value = VALUE;
};

template <int COUNT, typename F>
__device__ inline void for_constants(F f) {
  if constexpr (COUNT > 0) for_constants<COUNT - 1>(f), f(Constant<COUNT - 1>());
}

// 180 instructions a round. Rotations by multiplication would use an idle unit, but are slower on an H100.
struct ThreadKeccak {
  Word state[25] = {};

  __device__ static bool is_leader() { return true; }
  __device__ static void sync() {}

  template <int COUNT, typename F>
  __device__ void each_word(F f) {
#pragma unroll
    for (int i = 0; i < COUNT; i++) f(i, state[i]);
  }

  __device__ void permute() {
    Halves a[25];
    each_word<25>([&](int i, Word w) { a[i] = Halves::of(w); });
#pragma unroll 2
    for (int round = 0; round < 24; round++) {
      Halves parities[5], turned[5], b[25];
#pragma unroll
      for (int x = 0; x < 5; x++) {
        parities[x] = logic<PARITY>(logic<PARITY>(a[x], a[x + 5], a[x + 10]), a[x + 15], a[x + 20]);
        turned[x] = parities[x].rotated(1);
      }
      for_constants<25>([&](auto at) {
        constexpr int source = pi_source(at.value % 5, at.value / 5), offset = rho_offset(source);
        Halves mixed = logic<PARITY>(a[source], parities[(source + 4) % 5], turned[(source + 1) % 5]);
        b[at.value] = offset ? mixed.rotated(offset) : mixed;
      });
#pragma unroll
      for (int i = 0; i < 25; i++) a[i] = logic<CHI>(b[i], b[i / 5 * 5 + (i + 1) % 5], b[i / 5 * 5 + (i + 2) % 5]);
      a[0] = Halves::of(a[0].joined() ^ ROUND_CONSTANTS.of[round]);
    }
    each_word<25>([&](int i, Word& w) { w = a[i].joined(); });
  }
};

// For each lane of a warp-wide state, the lanes that it reads in a round. The last seven lanes are idle.
struct Routes {
  struct alignas(16) Route {
    int column[4], left, right, row[3], offset;
  } lanes[32];

  __device__ constexpr Routes() : lanes{} {
    for (int i = 0; i < 25; i++) {
      int x = i % 5, y = i / 5;
      lanes[i] = {{(i + 5) % 25, (i + 10) % 25, (i + 15) % 25, (i + 20) % 25}, (x + 4) % 5, (x + 1) % 5,
                  {pi_source(x, y), pi_source(x + 1, y), pi_source(x + 2, y)}, rho_offset(i)};
    }
  }
};

__device__ constexpr Routes ROUTES;

// Lane x + 5 y holds one word, and a round has 18 shuffles, in three steps (ML-Cube, section 5.1.1).
struct WarpKeccak {
  Word state = 0;

  __device__ static bool is_leader() { return lane_id() == 0; }
  __device__ static void sync() { __syncwarp(); }

  template <int COUNT, typename F>
  __device__ void each_word(F f) {
    if (lane_id() < COUNT) f(lane_id(), state);
  }

  __device__ void permute() {
    Routes::Route route = ROUTES.lanes[lane_id()];
    Halves a = Halves::of(state), first_lane = Halves::of(-Word(is_leader()));
#pragma unroll 4
    for (int round = 0; round < 24; round++) {
      auto below = [&](int rows) { return a.from_lane(route.column[rows - 1]); };
      Halves parity = logic<PARITY>(logic<PARITY>(a, below(1), below(2)), below(3), below(4));
      a = logic<PARITY>(a, parity.from_lane(route.left), parity.from_lane(route.right).rotated(1)).rotated(route.offset);
      a = logic<CHI>(a.from_lane(route.row[0]), a.from_lane(route.row[1]), a.from_lane(route.row[2]));
      a = logic<XOR_MASKED>(a, Halves::of(ROUND_CONSTANTS.of[round]), first_lane);
    }
    state = a.joined();
  }
};

// The words of one string, then those of another.
struct Joined {
  const Word* head;
  unsigned head_words;
  const Word* tail;

  __device__ Word operator[](unsigned i) const { return *(i < head_words ? head + i : tail + (i - head_words)); }
};

// The words of a string, then a few bytes.
struct Suffixed {
  const Word* head;
  unsigned head_words;
  unsigned suffix;

  __device__ Word operator[](unsigned i) const { return i < head_words ? head[i] : suffix; }
};

// RATE is in words. With a warp-wide state, all lanes call everything together, and may read the output at once.
template <typename Keccak, int RATE, int DOMAIN>
struct Sponge : Keccak {
  // The rest of a last, partial word must be zero.
  template <typename Words>
  __device__ Sponge(const Words& input, unsigned bytes) {
    unsigned last_block = bytes / (8 * RATE) * RATE;
#pragma unroll 1
    for (unsigned first = 0; first < last_block; first += RATE) {
      this->template each_word<RATE>([&](int i, Word& w) { w ^= input[first + i]; });
      this->permute();
    }
    this->template each_word<RATE>([&](int i, Word& w) {
      if (8 * (last_block + i) < bytes) w ^= input[last_block + i];
      w ^= (last_block + i == bytes / 8 ? Word(DOMAIN) << bytes % 8 * 8 : 0) ^ Word(i == RATE - 1) << 63;
    });
    this->permute();
  }

  // Gives the block at hand and as many more as it takes.
  __device__ void squeeze(Word* output, unsigned words) {
    Keccak::sync();
#pragma unroll 1
    for (unsigned first = 0;; this->permute()) {
      this->template each_word<RATE>([&](int i, Word w) {
        if (first + i < words) output[first + i] = w;
      });
      if ((first += RATE) >= words) break;
    }
    Keccak::sync();
  }
};

template <typename Keccak> using Sha3_256 = Sponge<Keccak, 17, 0x06>;
template <typename Keccak> using Sha3_512 = Sponge<Keccak, 9, 0x06>;
template <typename Keccak> using Shake128 = Sponge<Keccak, 21, 0x1F>;
template <typename Keccak> using Shake256 = Sponge<Keccak, 17, 0x1F>;

}  // namespace warpproof::whole
