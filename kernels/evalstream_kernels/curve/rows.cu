// Computes: the range of a batch's keys, and its rows as words that sort by group and score. CPU twin: cpu.py.
// Layout: `range` is a zeroed u64[3] that takes the maxima of ~key, key and ~gap; words are as in keys.Packing.
// Why: knowing the range first lets most batches sort as 32-bit words, and it shows a NaN at no cost.
// Variants: SCORE=f16,f32,f64,u8,i8,i64,u64 LABEL=u8,f16,i64 WORD=u32,u64
#include "curve/keys.cuh"

constexpr int IN_FLIGHT = 8;

extern "C" __global__ void survey(const SCORE* __restrict__ score, i64 n, u64* range) {
    Key low = ~(Key)0, high = 0, gap = MIDDLE - 1;
    for (i64 first = thread_index(); first < n; first += IN_FLIGHT * thread_count()) {
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            Key key = key_of(score[min(first + k * thread_count(), n - 1)]);
            low = min(low, key);
            high = max(high, key);
            gap = min(gap, max(key, MIDDLE) - min(key, MIDDLE) - 1);  // the middle itself wraps around
        }
    }
    u64 found[3] = {~(u64)low, high, ~(u64)gap};
    __shared__ u64 block_range[3];
    if (threadIdx.x < 3) block_range[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 3; ++k) {
        for (int step = 16; step; step >>= 1) found[k] = max(found[k], __shfl_xor_sync(FULL_WARP, found[k], step));
        if (threadIdx.x % 32 == 0) atomicMax(&block_range[k], found[k]);
    }
    __syncthreads();
    if (threadIdx.x < 3) atomicMax(&range[threadIdx.x], block_range[threadIdx.x]);
}

#ifdef WORD
extern "C" __global__ void pack(const SCORE* __restrict__ score, const i32* __restrict__ ids, i64 n, Key gap, Key base,
                                int code_bits, const LABEL* __restrict__ label, LABEL positive, LABEL negative,
                                u32* bad_label, int row_bits, WORD* __restrict__ words) {
    const Coding coding{gap, base};
    const WORD row_mask = ((WORD)1 << row_bits) - 1;
    bool bad = false;
#pragma unroll 4
    for (i64 i = thread_index(); i < n; i += thread_count()) {
        WORD cell = (ids ? (WORD)ids[i] << code_bits : 0) | coding.code(score[i]);
        words[i] = (cell << 1 | label_bit(label[i], positive, negative, bad)) << row_bits | ((WORD)i & row_mask);
    }
    if (bad) *bad_label = 1;
}
#endif
