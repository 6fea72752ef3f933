// Adding up marked runs of sorted items, for a MASS of i64 or f64. One warp takes each chunk.
// A run's masses are stored by the chunk that it starts in. What it has in each later chunk goes to `spill`, which is
// MASS[chunks][2], and add_spill adds that afterwards; so the result needs no clearing, and few atomics.
#include "curve/marks.cuh"

template <typename K, typename Sum> struct Item {
    K key;
    Sum negative, positive;
};

template <typename K, typename Read>
__device__ __forceinline__ void sum_runs(Read read, i64 n, const u32* __restrict__ marks,
                                         const i64* __restrict__ before, K* __restrict__ keys,
                                         MASS* __restrict__ negative, MASS* __restrict__ positive,
                                         MASS* __restrict__ spill) {
    constexpr int IN_FLIGHT = 4;
    const int lane = lane_index();
    const i64 chunk = thread_index() / 32;
    if (chunk >= chunks_of(n)) return;
    const u32 my_marks = marks[thread_index()];
    const i64 first_point = before[chunk];
    int started = 0;
    decltype(read(0)) open = {};  // the run that the last word ended in
    for (int batch = 0; batch < 32; batch += IN_FLIGHT) {
        decltype(read(0)) items[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            i64 i = chunk * CHUNK + (batch + k) * 32 + lane;
            items[k] = read(min(i, n - 1));
            if (i >= n) items[k].negative = items[k].positive = 0;
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            auto item = items[k];
            const int word = batch + k;
            const u32 heads = __shfl_sync(FULL_WARP, my_marks, word);
            const u32 next_heads = __shfl_sync(FULL_WARP, my_marks, word + 1) | (word == 31);
            const u32 heads_so_far = heads << (31 - lane);
            const int reach = min(__clz(heads_so_far), lane);  // the earlier lanes in this lane's run
            for (int step = 1; __any_sync(FULL_WARP, reach >= step); step *= 2) {
                auto below = __shfl_up_sync(FULL_WARP, item.negative, step);
                auto above = __shfl_up_sync(FULL_WARP, item.positive, step);
                if (reach >= step) item.negative += below, item.positive += above;
            }
            if (!heads_so_far) item.negative += open.negative, item.positive += open.positive;
            const int run = started + __popc(heads_so_far) - 1;
            if (heads >> lane & 1) keys[first_point + run] = item.key;
            if ((heads >> 1 | next_heads << 31) >> lane & 1) {
                *(run < 0 ? spill + 2 * chunk : negative + first_point + run) = item.negative;
                *(run < 0 ? spill + 2 * chunk + 1 : positive + first_point + run) = item.positive;
            }
            open.negative = __shfl_sync(FULL_WARP, item.negative, 31);
            open.positive = __shfl_sync(FULL_WARP, item.positive, 31);
            started += __popc(heads);
        }
    }
}

extern "C" __global__ void add_spill(i64 n, const u32* __restrict__ marks, const i64* __restrict__ before,
                                     MASS* negative, MASS* positive, const MASS* __restrict__ spill) {
    for (i64 chunk = thread_index(); chunk < chunks_of(n); chunk += thread_count()) {
        if (marks[chunk * 32] & 1) continue;
        add_mass(&negative[before[chunk] - 1], spill[2 * chunk]);
        add_mass(&positive[before[chunk] - 1], spill[2 * chunk + 1]);
    }
}
