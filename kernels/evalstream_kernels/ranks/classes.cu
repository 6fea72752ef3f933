// Computes: where each row's list of classes first has its label, or `absent`. CPU twin: cpu.from_classes.
// Layout: row i is classes[offsets[i]:offsets[i + 1]]; a team of `lanes` lanes, a power of two up to 32, takes a row.
// Why: teams sized to the lists keep neighbouring lanes on neighbouring addresses, for short and for long lists.
// Variants: CLASS=i64,i32,u64,u8 OFFSET=i32,i64 LABEL=i64,u64,i8,u8
#include "common.cuh"

// Equal bits and equal signs, so that -1 is not 2^64 - 1.
__device__ __forceinline__ bool same(CLASS a, LABEL b) { return (i64)a == (i64)b && (a > 0) == (b > 0); }

extern "C" __global__ void from_classes(const CLASS* classes, const OFFSET* offsets, const LABEL* labels, i64 rows,
                                        i32 lanes, i32 absent, i32* positions) {
    const i32 lane = threadIdx.x & (lanes - 1);
    const i64 row = thread_index() >> (__ffs(lanes) - 1);
    i32 first = absent;
    if (row < rows) {
        const i64 begin = offsets[row], length = offsets[row + 1] - begin;
        const LABEL label = labels[row];
        for (i64 j = lane; j < min(length, (i64)first); j += lanes)
            if (same(classes[begin + j], label)) first = j;
    }
    for (i32 step = lanes / 2; step; step /= 2) first = min(first, __shfl_xor_sync(FULL_WARP, first, step));
    if (row < rows && lane == 0) positions[row] = first;
}
