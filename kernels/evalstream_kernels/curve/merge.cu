// Computes: the keys of two curves in one order, by group and key, and where each came from. CPU twin: cpu_merge.py.
// Layout: `offsets` is the sum of both curves' offsets; `cuts` is i64[tiles + 1][2]; `source` is as in point_runs.cu.
// Why: cutting the output into equal tiles (the merge path) balances the work whatever the groups' sizes.
// Variants: KEY=u32,u64 THREADS=256 ITEMS=7
#include "curve/groups.cuh"

constexpr int TILE = THREADS * ITEMS;

struct Cut {
    i64 group, from_a;
};

// Returns how many of the first `taken` merged keys are from a, which goes first in a tie.
template <typename Index>
__device__ __forceinline__ Index from_a(const KEY* a, Index a_size, const KEY* b, Index b_size, Index taken) {
    Index low = max(taken - b_size, (Index)0), high = min(taken, a_size);
    while (low < high) {
        Index middle = (low + high) / 2;
        if (a[middle] <= b[taken - 1 - middle]) low = middle + 1;
        else high = middle;
    }
    return low;
}

extern "C" __global__ void cut(const KEY* a, const i64* a_offsets, const KEY* b, const i64* b_offsets,
                               const i64* offsets, i64 n, Cut* cuts, i64 groups) {
    for (i64 tile = thread_index(); tile <= (n + TILE - 1) / TILE; tile += thread_count()) {
        i64 place = min(tile * TILE, n), group = group_at(offsets, place, 0, groups - 1);
        i64 a_start = a_offsets[group], a_size = a_offsets[group + 1] - a_start;
        i64 b_start = b_offsets[group], b_size = b_offsets[group + 1] - b_start;
        cuts[tile] = {group, a_start + from_a(a + a_start, a_size, b + b_start, b_size, place - offsets[group])};
    }
}

extern "C" __global__ void __launch_bounds__(THREADS)
interleave(const KEY* __restrict__ a, const i64* __restrict__ a_offsets, const KEY* __restrict__ b,
           const i64* __restrict__ b_offsets, const i64* __restrict__ offsets, i64 n, const Cut* __restrict__ cuts,
           KEY* __restrict__ keys, i64* __restrict__ source) {
    __shared__ KEY tile[TILE];  // this tile's keys from a, then those from b
    __shared__ u16 order[TILE];
    const Cut first = cuts[blockIdx.x], last = cuts[blockIdx.x + 1];
    const i64 start = (i64)blockIdx.x * TILE, a_start = first.from_a, b_start = start - a_start;
    const int size = min((i64)TILE, n - start), a_size = last.from_a - a_start;
#pragma unroll
    for (int k = 0; k < ITEMS; ++k) {
        int j = k * THREADS + threadIdx.x;
        if (j < size) tile[j] = *(j < a_size ? a + a_start + j : b + b_start + (j - a_size));
    }
    __syncthreads();

    auto in_a = [&](i64 group) { return (int)min(max(a_offsets[group] - a_start, 0ll), (i64)a_size); };
    auto in_b = [&](i64 group) { return a_size + (int)min(max(b_offsets[group] - b_start, 0ll), (i64)size - a_size); };
    i64 group = first.group;
    int i = 0, i_end = 0, j = 0, j_end = 0;
    for (int place = threadIdx.x * ITEMS; place < min((int)(threadIdx.x + 1) * ITEMS, size); ++place) {
        if (i == i_end && j == j_end) {
            group = group_at(offsets, start + place, group, last.group);
            i = in_a(group), i_end = in_a(group + 1), j = in_b(group), j_end = in_b(group + 1);
            int taken = place - i - (j - a_size);
            int taken_from_a = from_a(tile + i, i_end - i, tile + j, j_end - j, taken);
            i += taken_from_a, j += taken - taken_from_a;
        }
        order[place] = j == j_end || (i < i_end && tile[i] <= tile[j]) ? i++ : j++;
    }
    __syncthreads();

    for (int place = threadIdx.x; place < size; place += THREADS) {
        int from = order[place];
        keys[start + place] = tile[from];
        source[start + place] = from < a_size ? a_start + from : ~(b_start + (from - a_size));
    }
}
