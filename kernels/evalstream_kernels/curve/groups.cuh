#include "common.cuh"

// Returns the group that holds item i, given that it is one of `low` to `high`. The end counts as part of `high`.
__device__ __forceinline__ i64 group_at(const i64* __restrict__ offsets, i64 i, i64 low, i64 high) {
    while (low < high) {
        i64 middle = (low + high + 1) / 2;
        if (offsets[middle] <= i) low = middle;
        else high = middle - 1;
    }
    return low;
}
