#include "common.cuh"

// Returns the sum of `x` over the block's earlier threads. All THREADS of the block call it, once.
__device__ __forceinline__ u32 sum_before(u32 x) {
    __shared__ u32 warp_totals[THREADS / 32];
    const int lane = lane_index(), warp = threadIdx.x / 32;
    const u32 sum = warp_running_sum(x);
    if (lane == 31) warp_totals[warp] = sum;
    __syncthreads();
    return sum - x + warp_sum(lane < warp ? warp_totals[lane] : 0);
}
