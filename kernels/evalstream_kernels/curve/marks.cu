// Computes: where the runs of equal keys start in sorted items, and the ranks of those marks. CPU twin: cpu_merge.py.
// Layout: see marks.cuh. `offsets` is i64[groups + 1]. Kernels over chunks take one warp for each.
// Why: the bitmap gives the result's size before it is allocated, and no later kernel has to look for group borders.
// Variants: KEY=u32,u64
#include "curve/marks.cuh"

extern "C" __global__ void mark_changes(const KEY* __restrict__ keys, i64 n, KEY mask, u32* __restrict__ marks) {
    const i64 chunk = warp_index();
    if (chunk >= chunks_of(n)) return;
    u32 mine = 0;
#pragma unroll 8
    for (int word = 0; word < 32; ++word) {
        i64 i = chunk * CHUNK + word * 32 + lane_index();
        KEY change = keys[min(i, n - 1)] ^ keys[min(max(i - 1, 0ll), n - 1)];
        u32 heads = __ballot_sync(FULL_WARP, i == 0 || (change & mask));
        if (word == lane_index()) mine = heads;
    }
    marks[thread_index()] = mine;
}

extern "C" __global__ void mark_groups(const i64* __restrict__ offsets, i64 groups, u32* marks) {
    for (i64 group = thread_index(); group < groups; group += thread_count()) {
        i64 start = offsets[group];
        if (start < offsets[group + 1]) atomicOr(&marks[start / 32], 1u << start % 32);
    }
}

// The running sum of `counts`, which is i64[chunks + 1], is `before`.
extern "C" __global__ void count_marks(const u32* __restrict__ marks, i64 chunks, i64* __restrict__ counts) {
    const i64 chunk = warp_index();
    if (chunk >= chunks) return;
    int count = warp_sum(__popc(marks[thread_index()]));
    if (lane_index() == 0) counts[chunk + 1] = count;
    if (thread_index() == 0) counts[0] = 0;
}

extern "C" __global__ void rank_places(const u32* __restrict__ marks, const i64* __restrict__ before,
                                       const i64* __restrict__ places, i64 n, i64* __restrict__ ranks) {
    for (i64 i = thread_index(); i < n; i += thread_count()) {
        i64 place = places[i], rank = before[place / CHUNK];
        for (i64 word = place / CHUNK * 32; word < place / 32; ++word) rank += __popc(marks[word]);
        if (place % 32) rank += __popc(marks[place / 32] << (32 - place % 32));
        ranks[i] = rank;
    }
}

// Counts neighbours by the bit length of their keys' difference, less those in different groups, in a zeroed i64[65].
extern "C" __global__ void count_joins(const KEY* __restrict__ keys, i64 n, const i64* __restrict__ offsets, i64 groups,
                                       i64* counts) {
    __shared__ int tally[65];
    if (threadIdx.x < 65) tally[threadIdx.x] = 0;
    __syncthreads();
    auto length = [&](i64 i) { return 64 - __clzll((u64)(keys[i] ^ keys[i - 1])); };
#pragma unroll 4
    for (i64 i = thread_index() + 1; i < n; i += thread_count()) atomicAdd(&tally[length(i)], 1);
    for (i64 group = thread_index(); group < groups; group += thread_count()) {
        i64 start = offsets[group];
        if (start && start < offsets[group + 1]) atomicAdd(&tally[length(start)], -1);
    }
    __syncthreads();
    if (threadIdx.x < 65 && tally[threadIdx.x]) add_mass(&counts[threadIdx.x], tally[threadIdx.x]);
}
