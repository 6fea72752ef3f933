// Computes: the edits of pairs with at most `limit` tokens a side, or an empty side. CPU twin: cpu_short.py.
//   For other pairs it writes the length, and the distance along the table's top edge, which long.cu adds to.
// Layout: a thread takes a pair. With COUNTS, `traces` has `limit` x ceil(limit / 32) cells for each thread,
//   interleaved within a warp.
// Why: a warp is as slow as its largest pair, so a block sorts each batch of pairs by size in shared memory first.
//   That needs no other launch, and keeps a block's reads close together.
// Variants: LAYERS=1,2,3,8 COUNTS=0,1 THREADS=128 MAX_BATCH=1024 MAX_LIMIT=1024
#include "edits/myers.cuh"

constexpr int MAX_WORDS = LAYERS <= 2 ? 4 : LAYERS <= 4 ? 2 : 1;  // keeps the planes within 64 registers
constexpr int CLASSES = MAX_LIMIT + 32;  // 32 classes of width for each number of words, from none
constexpr u16 NO_CLASS = 0xffff;

struct Pair {
    i64 reference, hypothesis;
    int m, n;
};

// Computes the rows from word `first` on, `words` words of them, and returns the rise down their last column.
template <int WORDS>
__device__ __forceinline__ int strip(const Column& references, const Column& hypotheses, const Pair& pair, int first,
                                     int words, u32* edge, const Trace& trace) {
    if constexpr (WORDS > 1)
        if (words < WORDS) return strip<WORDS - 1>(references, hypotheses, pair, first, words, edge, trace);
    Rows<WORDS> rows(references, pair.reference + 32 * first);
    for (int j = 0; j < pair.n; j += GROUP) {
        const u32 top = first ? edge[j / GROUP] : TABLE_TOP;
        const u32 bottom = rows.advance(hypotheses, pair.hypothesis + j, min(pair.n - j, GROUP), top,
                                        [&](int column, int word, uint2 cell) {
                                            if (COUNTS) trace.at(first + word, j + column) = cell;
                                        });
        if (words > WORDS) edge[j / GROUP] = bottom;
    }
    return rows.rise(pair.m - 32 * first);
}

// Largest first. Width runs up and down in turn, so that neighbouring classes are alike where the words change too.
__device__ __forceinline__ int size_class(int m, int n, int limit) {
    if (!m || !n) return CLASSES - 1;
    const int words = (m + 31) / 32, width = (n - 1) * 32 / limit;
    return CLASSES - 1 - 32 * words - (words & 1 ? 31 - width : width);
}

// One warp turns counts into their exclusive running sum, and gets the total.
__device__ __forceinline__ int accumulate(int* counts) {
    int total = 0;
    for (int at = lane_index(); at < CLASSES; at += 32) {
        const int sum = warp_running_sum(counts[at]);
        counts[at] = total + sum - counts[at];
        total += __shfl_sync(FULL_WARP, sum, 31);
    }
    return total;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    solve_short(Column references, Column hypotheses, i64 rows, int batch, int limit, uint2* traces, i32* fields) {
    __shared__ int starts[CLASSES], sorted, taken;
    __shared__ u16 classes[MAX_BATCH], order[MAX_BATCH];
    const Trace trace{traces + warp_index() * 32 * limit * ((limit + 31) / 32) + lane_index(), 32 * limit, 32};

    for (i64 base = (i64)blockIdx.x * batch; base < rows; base += (i64)gridDim.x * batch) {
        const int count = min(rows - base, (i64)batch);
        for (int at = threadIdx.x; at < CLASSES; at += THREADS) starts[at] = 0;
        __syncthreads();
        for (int at = threadIdx.x; at < count; at += THREADS) {
            const int m = references.length(base + at), n = hypotheses.length(base + at);
            fields[LENGTH * rows + base + at] = m;
            classes[at] = m && n && max(m, n) > limit ? NO_CLASS : size_class(m, n, limit);
            if (classes[at] == NO_CLASS) fields[DISTANCE * rows + base + at] = n;
            else atomicAdd(&starts[classes[at]], 1);
        }
        __syncthreads();
        if (threadIdx.x < 32) {
            const int total = accumulate(starts);
            if (threadIdx.x == 0) sorted = total, taken = 0;
        }
        __syncthreads();
        for (int at = threadIdx.x; at < count; at += THREADS)
            if (classes[at] != NO_CLASS) order[atomicAdd(&starts[classes[at]], 1)] = at;
        __syncthreads();

        while (true) {
            const int next = __shfl_sync(FULL_WARP, lane_index() ? 0 : atomicAdd(&taken, 32), 0);
            if (next >= sorted) break;
            const bool busy = next + lane_index() < sorted;
            const i64 row = base + order[busy ? next + lane_index() : next];
            const Pair pair{references.offset(row), hypotheses.offset(row), (int)references.length(row),
                            (int)hypotheses.length(row)};
            const int own_words = pair.n ? (pair.m + 31) / 32 : 0;
            const int words = __shfl_sync(FULL_WARP, own_words, 0);  // the first lane has the most
            if (!busy) continue;
            u32 edge[MAX_LIMIT / GROUP];
            int distance = pair.n ? pair.n : pair.m;
            for (int first = 0; first < own_words; first += MAX_WORDS)
                distance += strip<MAX_WORDS>(references, hypotheses, pair, first, words - first, edge, trace);
            fields[DISTANCE * rows + row] = distance;
            int i = pair.m - 1, j = pair.n - 1;
            if (COUNTS) put_counts(fields, rows, row, pair.m, pair.n, distance, trace.walk(i, j));
        }
        __syncthreads();
    }
}
