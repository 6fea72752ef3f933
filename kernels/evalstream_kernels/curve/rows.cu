// Computes: the range of a batch's keys, and its rows as words that sort by group and score. CPU twin: cpu.py.
// Layout: `found` is a zeroed u64[4] that takes the maxima of ~key, key, ~gap and a bad label's flag. Words are as in
// keys.Packing. `pack` takes one block for each tile.
// Why: knowing the range first lets most batches sort as 32-bit words, and it shows a NaN at no cost.
// Variants: SCORE=f16,f32,f64,u8,i8,i64,u64 LABEL=u8,f16,i64 THREADS=256 ITEMS=16
#include "curve/keys.cuh"

constexpr int TILE = THREADS * ITEMS;

// Calls `use` with this thread's rows of the tile at `start`. Whole tiles have no branch between their loads.
template <typename Use> __device__ __forceinline__ void for_rows(i64 start, i64 n, Use use) {
    if (n - start >= TILE) {
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) use(start + threadIdx.x + k * THREADS);
    } else {
#pragma unroll 1
        for (i64 row = start + threadIdx.x; row < n; row += THREADS) use(row);
    }
}

extern "C" __global__ void survey(const SCORE* __restrict__ score, const LABEL* __restrict__ label, LABEL positive,
                                  LABEL negative, i64 n, u64* found) {
    Key low = ~(Key)0, high = 0, gap = MIDDLE - 1;
    bool bad = false;
    for (i64 start = (i64)blockIdx.x * TILE; start < n; start += (i64)gridDim.x * TILE)
        for_rows(start, n, [&](i64 row) {
            Key key = key_of(score[row]);
            low = min(low, key);
            high = max(high, key);
            gap = min(gap, max(key, MIDDLE) - min(key, MIDDLE) - 1);  // the middle itself wraps around
            bad |= !equal(label[row], positive) & !equal(label[row], negative);
        });
    u64 mine[4] = {~(u64)low, high, ~(u64)gap, bad};
    __shared__ u64 warps[THREADS / 32][4];
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        for (int step = 16; step; step >>= 1) mine[k] = max(mine[k], __shfl_xor_sync(FULL_WARP, mine[k], step));
        if (lane_index() == 0) warps[threadIdx.x / 32][k] = mine[k];
    }
    __syncthreads();
    if (threadIdx.x >= 4) return;
    u64 most = 0;
    for (auto& warp : warps) most = max(most, warp[threadIdx.x]);
    atomicMax(&found[threadIdx.x], most);
}

// Words are u64 if `wide`, and u32 otherwise.
extern "C" __global__ void pack(const SCORE* __restrict__ score, const i32* __restrict__ ids, i64 n, Key gap, Key base,
                                int code_bits, const LABEL* __restrict__ label, LABEL positive, int row_bits, bool wide,
                                void* __restrict__ words) {
    const Coding coding{gap, base};
    for_rows((i64)blockIdx.x * TILE, n, [&](i64 row) {
        u64 cell = (ids ? (u64)ids[row] << code_bits : 0) | coding.code(score[row]);
        u64 word = (cell << 1 | equal(label[row], positive)) << row_bits | (row & ((1ll << row_bits) - 1));
        if (wide) ((u64*)words)[row] = word;
        else ((u32*)words)[row] = word;
    });
}
