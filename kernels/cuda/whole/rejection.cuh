// Rejection sampling of a polynomial from a sponge. Addresses depend on which candidates are rejected.
#pragma once
#include "launch.cuh"
#include "packing.cuh"

namespace warpproof::whole {

// The stream is cut into fields of STEP bits. The low BITS of each are kept if they are below LIMIT.
template <int STEP, int BITS, unsigned LIMIT>
struct Below {};

// A thread gathers its values here, since registers cannot be indexed and single values are slow to store far away.
constexpr int STAGED_QUADS = 15;

__device__ inline uint4* thread_staging() {
  __shared__ uint4 rows[BLOCK_THREADS][STAGED_QUADS];
  return rows[threadIdx.x];
}

// `output` must be 16-byte aligned.
template <int RATE, int DOMAIN, int STEP, int BITS, unsigned LIMIT, typename Value>
__device__ inline void sample(Sponge<ThreadKeccak, RATE, DOMAIN>&& sponge, Below<STEP, BITS, LIMIT>, Value* output) {
  constexpr unsigned CANDIDATES = 64 * RATE / STEP, QUADS = N * sizeof(Value) / 16;
  constexpr unsigned BETWEEN_FLUSHES = CANDIDATES * sizeof(Value) < 16 * STAGED_QUADS ? CANDIDATES : CANDIDATES / 2;
  uint4* staged = thread_staging();
  unsigned held_bytes = 0, written = 0;
#pragma unroll 1
  for (;; sponge.permute()) {
    auto half = [&](int i) { return unsigned(sponge.state[i / 2] >> i % 2 * 32); };
#pragma unroll
    for (unsigned number = 0; number < CANDIDATES; number++) {
      unsigned first = number * STEP, low = half(first / 32);
      unsigned bits = first % 32 + BITS <= 32 ? low >> first % 32 : __funnelshift_r(low, half(first / 32 + 1), first);
      unsigned candidate = bits & (1 << BITS) - 1;
      write_piece(staged, held_bytes, Value(candidate));
      if (candidate < LIMIT) held_bytes += sizeof(Value);
      if ((number + 1) % BETWEEN_FLUSHES) continue;
      unsigned full = min(held_bytes / 16, QUADS - written);
#pragma unroll
      for (unsigned i = 0; 16 * i < BETWEEN_FLUSHES * sizeof(Value); i++)
        if (i < full) (reinterpret_cast<uint4*>(output) + written)[i] = staged[i];
      if ((written += full) == QUADS) return;
      staged[0] = staged[full], held_bytes %= 16;
    }
  }
}

template <int RATE, int DOMAIN, int STEP, int BITS, unsigned LIMIT, typename Value>
__device__ inline void sample(Sponge<WarpKeccak, RATE, DOMAIN>&& sponge, Below<STEP, BITS, LIMIT>, Value* output) {
  constexpr unsigned CANDIDATES = 64 * RATE / STEP;
  Word* block = warp_memory<Word[RATE]>();
#pragma unroll 1
  for (unsigned held = 0;; sponge.permute()) {
    sponge.squeeze(block, RATE);
#pragma unroll
    for (unsigned first = 0; first < CANDIDATES; first += 32) {
      unsigned number = first + lane_id();
      unsigned candidate = field<STEP>(reinterpret_cast<unsigned*>(block), min(number, CANDIDATES - 1)) & (1 << BITS) - 1;
      bool is_kept = number < CANDIDATES && candidate < LIMIT;
      unsigned kept = __ballot_sync(ALL_LANES, is_kept), at = held + __popc(kept & (1u << lane_id()) - 1);
      if (is_kept && at < N) output[at] = candidate;
      held += __popc(kept);
    }
    if (held >= N) break;
  }
  __syncwarp();
}

}  // namespace warpproof::whole
