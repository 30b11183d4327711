// A three-phase NTT whose tables absorb the weights of the limbs, so that data is never split and seldom reduced.
//
// An operand register of an int8 product holds four steps of the summed index. Here those are the four bytes of one
// unsigned coefficient x, and the table beside them holds t, 2^8 t, 2^16 t and 2^24 t modulo Q. Their sum of products
// is congruent to x t for any x of 32 bits. Only the table has limbs, and each limb has one accumulator.
#pragma once
#include "fragment.cuh"
#include "montgomery.cuh"
#include "tables.cuh"

namespace warpproof::folded {

constexpr int N = 256;

// A layout says which eight coefficients of the 16 x 16 matrix a lane holds. With lane = 4 g + t, they have two values
// (h) of one index, which g chooses, and four values (s) of the other, which t chooses and a transform sums over first.
// In a lane's slots they are in rising order, in runs of RUN. The runs of the 32 lanes lie side by side, by `place`.
struct Coefficients {
  static constexpr int RUN = 2;
  __device__ static constexpr int across(int g, int h) { return 2 * g + h; }
  __device__ static constexpr int along(int t, int s) { return t + 4 * s; }
  __device__ static constexpr int slot(int h, int s) { return 2 * s + h; }
  __device__ static constexpr unsigned place(unsigned lane) { return lane % 4 * 8 + lane / 4; }
  __device__ static constexpr unsigned lane_at(unsigned place) { return place % 8 * 4 + place / 8; }
};

struct Spectrum {
  static constexpr int RUN = 4;
  __device__ static constexpr int across(int g, int h) { return g + 8 * h; }
  __device__ static constexpr int along(int t, int s) { return 4 * t + s; }
  __device__ static constexpr int slot(int h, int s) { return 4 * h + s; }
  __device__ static constexpr unsigned place(unsigned lane) { return lane; }
  __device__ static constexpr unsigned lane_at(unsigned place) { return place; }
};

template <typename Layout>
__device__ constexpr unsigned index(unsigned lane, unsigned slot) {
  return (slot / Layout::RUN * 32 + Layout::place(lane)) * Layout::RUN + slot % Layout::RUN;
}

template <typename Integer, int COUNT>
struct alignas(COUNT * sizeof(Integer)) Run {
  Integer r[COUNT];
};

// f must be aligned to a run.
template <typename Layout, typename Integer>
__device__ inline Slots load(const Integer* f) {
  Slots p;
#pragma unroll
  for (int first = 0; first < 8; first += Layout::RUN) {
    auto run = *reinterpret_cast<const Run<Integer, Layout::RUN>*>(f + index<Layout>(lane_id(), first));
#pragma unroll
    for (int i = 0; i < Layout::RUN; i++) p.r[first + i] = run.r[i];
  }
  return p;
}

template <typename Layout, typename Integer>
__device__ inline void store(Integer* f, const Slots& p) {
#pragma unroll
  for (int first = 0; first < 8; first += Layout::RUN) {
    Run<Integer, Layout::RUN> run;
#pragma unroll
    for (int i = 0; i < Layout::RUN; i++) run.r[i] = p.r[first + i];
    *reinterpret_cast<Run<Integer, Layout::RUN>*>(f + index<Layout>(lane_id(), first)) = run;
  }
}

using Quad = Run<unsigned, 4>;

__device__ inline void add_table_times_data(Quad& sums, const Quad& a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums.r[0]), "+r"(sums.r[1]), "+r"(sums.r[2]), "+r"(sums.r[3])
      : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "r"(b0), "r"(b1));
}

__device__ inline void add_data_times_table(Quad& sums, const Quad& a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums.r[0]), "+r"(sums.r[1]), "+r"(sums.r[2]), "+r"(sums.r[3])
      : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "r"(b0), "r"(b1));
}

// One lane's share of the three matrices, in the order in which the products take their registers.
template <typename Ring, typename From, typename To>
struct Transform {
  Quad first[Ring::LIMBS][2], twists[2][2], second[Ring::LIMBS][2];

  // In: any 32 bits, unsigned. Out: congruent, in [0, Ring::BOUND). All 32 lanes must call it together.
  __device__ Slots operator()(const Slots& x) const {
    Quad middle[2];
    Slots y;
#pragma unroll
    for (int tile = 0; tile < 2; tile++) {
      Quad sums[Ring::LIMBS] = {};
#pragma unroll
      for (int limb = 0; limb < Ring::LIMBS; limb++)
#pragma unroll
        for (int k = 0; k < 2; k++)
          add_table_times_data(sums[limb], first[limb][k], x.r[From::slot(tile, 2 * k)], x.r[From::slot(tile, 2 * k + 1)]);
      // The middle two registers of an accumulator change places in an A operand.
#pragma unroll
      for (int i = 0; i < 4; i++) middle[tile].r[i / 2 + i % 2 * 2] = Ring::twisted(sums, i, twists[tile][0].r[i], twists[tile][1].r[i]);
    }
#pragma unroll
    for (int tile = 0; tile < 2; tile++) {
      Quad sums[Ring::LIMBS] = {};
#pragma unroll
      for (int limb = 0; limb < Ring::LIMBS; limb++)
#pragma unroll
        for (int k = 0; k < 2; k++) add_data_times_table(sums[limb], middle[k], second[limb][k].r[2 * tile], second[limb][k].r[2 * tile + 1]);
#pragma unroll
      for (int i = 0; i < 4; i++) y.r[To::slot(i / 2, 2 * tile + i % 2)] = Ring::joined(sums, i);
    }
    return y;
  }
};

// The transform y[a', b'] = sum over a of twist(a', a) second(a, b') (sum over b of first(a', b) x[a, b]), where a is the
// index across and b the index along. The matrices' entries are in [0, Q).
template <typename Ring, typename From, typename To>
struct TransformTable {
  Quad first[Ring::LIMBS][2][32], twists[2][2][32], second[Ring::LIMBS][2][32];

  __device__ static constexpr void fold(Quad (&table)[Ring::LIMBS][2][32], int k, int lane, int i, long long entry) {
    for (int byte = 0; byte < 4; byte++) {
      int rest = Modulus<Ring::Q, 32>::centred(entry << 8 * byte);
      for (int limb = 0; limb < Ring::LIMBS; limb++) {
        int higher = (rest + (1 << Ring::LIMB_BITS - 1)) >> Ring::LIMB_BITS;
        table[limb][k][lane].r[i] |= (rest - higher * (1 << Ring::LIMB_BITS) & 255u) << 8 * byte;
        rest = higher;
      }
    }
  }

  template <typename First, typename Twist, typename Second>
  __device__ constexpr TransformTable(First first_entry, Twist twist, Second second_entry) : first{}, twists{}, second{} {
    for (int k = 0; k < 2; k++)
      for (int lane = 0; lane < 32; lane++)
        for (int i = 0, g = lane / 4, t = lane % 4; i < 4; i++) {
          fold(first, k, lane, i, first_entry(To::across(g, i % 2), From::along(t, 2 * k + i / 2)));
          int summed = From::across(2 * t + i % 2, k);
          twists[k][0][lane].r[i] = twist(To::across(g, i / 2), summed);
          twists[k][1][lane].r[i] = Ring::companion(twists[k][0][lane].r[i]);
          fold(second, k, lane, i, second_entry(summed, To::along(g / 2, i / 2 * 2 + g % 2)));
        }
  }

  // A lane's share is 48 or 64 registers. The compilers cannot move these loads out of a loop, and then spill them.
  __device__ static Quad fetch(const Quad (&lanes)[32]) {
    Quad q;
    asm volatile("ld.global.v4.u32 {%0,%1,%2,%3}, [%4];"
                 : "=r"(q.r[0]), "=r"(q.r[1]), "=r"(q.r[2]), "=r"(q.r[3])
                 : "l"(__cvta_generic_to_global(&lanes[lane_id()])));
    return q;
  }

  __device__ Transform<Ring, From, To> load() const {
    Transform<Ring, From, To> mine;
#pragma unroll
    for (int i = 0; i < 2 * Ring::LIMBS; i++) mine.first[i / 2][i % 2] = fetch(first[i / 2][i % 2]);
#pragma unroll
    for (int i = 0; i < 4; i++) mine.twists[i / 2][i % 2] = fetch(twists[i / 2][i % 2]);
#pragma unroll
    for (int i = 0; i < 2 * Ring::LIMBS; i++) mine.second[i / 2][i % 2] = fetch(second[i / 2][i % 2]);
    return mine;
  }

  __device__ Slots operator()(const Slots& x) const { return load()(x); }
};

}  // namespace warpproof::folded
