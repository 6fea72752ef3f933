// Computes: points from the buckets that partition.cu fills.
// Layout: a piece is a stretch of one bucket's entries; `marks` (see marks.cuh) has a zeroed bit for every cell; the
// result's masses are zeroed. `entries` is aligned to 16 bytes.
// Why: a bucket's cells fit shared memory, where atomics are many times as fast as in the L2 cache. Marking the cells
// first gives each its place in the result, so the pieces of a crowded bucket can go to different blocks.
// Variants: SCORE=f32,i64 PARTS=4 THREADS=512
#include "curve/keys.cuh"
#include "curve/marks.cuh"

constexpr int CELLS = 1 << 15;
constexpr int PART_CELLS = CELLS / PARTS;
constexpr int WARP_WORDS = PART_CELLS / THREADS;  // the words of marks that each warp of `count` writes out

struct Piece {
    u32 bucket, begin, end;
};

template <typename Use>
__device__ __forceinline__ void for_entries(const u16* __restrict__ entries, Piece piece, Use use) {
    const u32 begin = min((piece.begin + 7) & ~7u, piece.end), end = max(piece.end & ~7u, begin);
    if (piece.begin + threadIdx.x < begin) use(entries[piece.begin + threadIdx.x]);
    if (end + threadIdx.x < piece.end) use(entries[end + threadIdx.x]);
#pragma unroll 4
    for (u32 i = begin / 8 + threadIdx.x; i < end / 8; i += THREADS) {
        const uint4 wide = __ldg((const uint4*)entries + i);
        const u32 pairs[] = {wide.x, wide.y, wide.z, wide.w};
#pragma unroll
        for (u32 pair : pairs) use(pair & 0xffff), use(pair >> 16);
    }
}

// One block for each piece.
extern "C" __global__ void mark(const u16* entries, const Piece* __restrict__ pieces, u32* marks) {
    __shared__ u32 seen[CELLS / 32];
    const Piece piece = pieces[blockIdx.x];
    for (int word = threadIdx.x; word < CELLS / 32; word += THREADS) seen[word] = 0;
    __syncthreads();
    for_entries(entries, piece, [&](u32 entry) { atomicOr(&seen[entry >> 6], 1u << (entry >> 1 & 31)); });
    __syncthreads();
    for (int word = threadIdx.x; word < CELLS / 32; word += THREADS)
        if (seen[word]) atomicOr(&marks[piece.bucket * (CELLS / 32) + word], seen[word]);
}

// PARTS blocks read each piece, and each counts one part of the cells in u32[PART_CELLS][2] of shared memory.
extern "C" __global__ void __launch_bounds__(THREADS)
count(const u16* entries, const Piece* __restrict__ pieces, const u32* __restrict__ marks,
      const i64* __restrict__ before, Key gap, Key base, int code_bits, Key* __restrict__ keys, i64* negative,
      i64* positive) {
    extern __shared__ uint4 table[];
    const Piece piece = pieces[blockIdx.x / PARTS];
    const u32 part_start = blockIdx.x % PARTS * PART_CELLS, first_cell = piece.bucket * CELLS + part_start;
    if (before[first_cell / CHUNK] == before[(first_cell + PART_CELLS) / CHUNK]) return;

    const int lane = lane_index();
    const u32 warp_start = threadIdx.x / 32 * WARP_WORDS * 32, chunk = (first_cell + warp_start) / CHUNK;
    const int first_word = warp_start % CHUNK / 32;
    const u32 my_marks = marks[chunk * 32 + lane];
    i64 point = before[chunk] + warp_sum(lane < first_word ? __popc(my_marks) : 0);

    for (int i = threadIdx.x; i < PART_CELLS / 2; i += THREADS) table[i] = {};
    __syncthreads();
    for_entries(entries, piece, [&](u32 entry) {
        u32 counter = entry - 2 * part_start;
        if (counter < 2 * PART_CELLS) atomicAdd((u32*)table + counter, 1);
    });
    __syncthreads();

    const Coding coding{gap, base};
    for (int word = 0; word < WARP_WORDS; ++word) {
        const u32 heads = __shfl_sync(FULL_WARP, my_marks, first_word + word);
        if (!heads) continue;
        const u32 cell = warp_start + word * 32 + lane;
        const uint2 counts = ((const uint2*)table)[cell];
        const i64 mine = point + __popc(heads & lanes_below());
        if (counts.x | counts.y) keys[mine] = coding.key((first_cell + cell) & ((1u << code_bits) - 1));
        if (counts.x) add_mass(&negative[mine], counts.x);
        if (counts.y) add_mass(&positive[mine], counts.y);
        point += __popc(heads);
    }
}
