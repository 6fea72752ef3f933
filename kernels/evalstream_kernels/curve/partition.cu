// Computes: a batch's rows split into buckets of 2^15 neighbouring cells, where a cell is [group | code].
// Layout: `sizes` is a zeroed u32[buckets]; `cursors` starts as each bucket's offset in `entries`. An entry is the low
// 16 bits of [cell | label], and entries are in no order inside a bucket.
// Why: one pass that writes two bytes for each row replaces a radix sort's four. A block first orders its tile in
// shared memory, so that each bucket's share goes out as one stretch, placed by one atomic.
// Variants: SCORE=f32,f16,i64 LABEL=u8,f32 GROUPED=0,1 THREADS=1024 ITEMS=24,8
#include "curve/block.cuh"
#include "curve/keys.cuh"

constexpr int TILE = THREADS * ITEMS;
extern __shared__ u32 shared[];

__device__ __forceinline__ u32 cell_of(const SCORE* score, const i32* ids, i64 row, Coding coding, int code_bits) {
    return (GROUPED ? (u32)__ldg(ids + row) << code_bits : 0) | (u32)coding.code(score[row]);
}

// Takes u32[buckets] of shared memory.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
measure(const SCORE* __restrict__ score, const i32* ids, i64 n, Key gap, Key base, int code_bits, int buckets,
        u32* sizes) {
    constexpr int IN_FLIGHT = 16;
    const Coding coding{gap, base};
    for (int bucket = threadIdx.x; bucket < buckets; bucket += THREADS) shared[bucket] = 0;
    __syncthreads();
    for (i64 start = (i64)blockIdx.x * THREADS * IN_FLIGHT; start < n; start += thread_count() * IN_FLIGHT) {
        const u32 last = min(n - start, (i64)THREADS * IN_FLIGHT) - 1;
        u32 cells[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k)
            cells[k] = cell_of(score + start, ids + start, min(k * THREADS + threadIdx.x, last), coding, code_bits);
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k)
            if (k * THREADS + threadIdx.x <= last) atomicAdd(&shared[cells[k] >> 15], 1);
    }
    __syncthreads();
    for (int bucket = threadIdx.x; bucket < buckets; bucket += THREADS)
        if (shared[bucket]) atomicAdd(&sizes[bucket], shared[bucket]);
}

// Claims room for this thread's buckets, whose shares of the tile lie one after another from `start`. `places` comes
// with the end of each share, and leaves with the distance from the share to its room.
__device__ __forceinline__ void claim(u32* places, int buckets, u32 start, u32* cursors) {
    constexpr int IN_FLIGHT = 8;
    for (int first = threadIdx.x; first < buckets; first += IN_FLIGHT * THREADS) {
        u32 starts[IN_FLIGHT], rooms[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            int bucket = first + k * THREADS;
            u32 end = bucket < buckets ? places[bucket] : start;
            rooms[k] = end > start ? atomicAdd(&cursors[bucket], end - start) : 0;
            starts[k] = start;
            start = end;
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k)
            if (first + k * THREADS < buckets) places[first + k * THREADS] = rooms[k] - starts[k];
    }
}

template <bool WHOLE>
__device__ __forceinline__ void scatter_tile(const SCORE* __restrict__ score, const i32* ids, u32 size, Coding coding,
                                             int code_bits, const LABEL* __restrict__ label, LABEL positive,
                                             int buckets, u32* cursors, u16* __restrict__ entries) {
    u32 *staged = shared, *places = shared + TILE;
    auto present = [&](int k) { return WHOLE || k * THREADS + threadIdx.x < size; };
    u32 words[ITEMS];
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
        i64 row = present(k) ? (i64)threadIdx.x + k * THREADS : 0;
        words[k] = cell_of(score, ids, row, coding, code_bits) << 1 | equal(label[row], positive);
    }
    for (int bucket = threadIdx.x; bucket < buckets; bucket += THREADS) places[bucket] = 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < ITEMS; ++k)
        if (present(k)) atomicAdd(&places[words[k] >> 16], 1);
    __syncthreads();

    // The order of the shares in the tile is free, so each thread lays out the buckets that it reads without conflicts.
    u32 mine = 0;
    for (int bucket = threadIdx.x; bucket < buckets; bucket += THREADS) mine += places[bucket];
    const u32 start = sum_before(mine);
    for (u32 bucket = threadIdx.x, place = start; bucket < buckets; bucket += THREADS) {
        u32 share = places[bucket];
        places[bucket] = place;
        place += share;
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < ITEMS; ++k)
        if (present(k)) staged[atomicAdd(&places[words[k] >> 16], 1)] = words[k];
    __syncthreads();
    claim(places, buckets, start, cursors);
    __syncthreads();
#pragma unroll 8
    for (u32 j = threadIdx.x; j < size; j += THREADS) entries[places[staged[j] >> 16] + j] = (u16)staged[j];
}

// One block for each tile, with u32[TILE + buckets] of shared memory.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
scatter(const SCORE* score, const i32* ids, i64 n, Key gap, Key base, int code_bits, const LABEL* label, LABEL positive,
        int buckets, u32* cursors, u16* entries) {
    const i64 start = (i64)blockIdx.x * TILE;
    score += start, ids += start, label += start;
    if (n - start >= TILE)
        scatter_tile<true>(score, ids, TILE, {gap, base}, code_bits, label, positive, buckets, cursors, entries);
    else
        scatter_tile<false>(score, ids, n - start, {gap, base}, code_bits, label, positive, buckets, cursors, entries);
}
