// Computes: each score's cell, or with MISTAKES each row's wrong classes. CPU twin: cpu.compare.
// Layout: scores and labels are dense [rows, classes], taken flat. For MISTAKES, `out` is a zeroed i32[rows].
// Why: flat loads coalesce for any number of classes. A warp's lanes of one row share one atomic.
// Variants: SCORE=f32,f16,f64,u8 LABEL=u8,i64,f16 ITEMS=8 MISTAKES=0,1
#include "common.cuh"

extern "C" __global__ void compare(
    const SCORE* __restrict__ scores, const LABEL* __restrict__ labels, const f64* __restrict__ thresholds, i64 size,
    u32 classes, i32* __restrict__ out, i32* bad) {
    const i64 first = (i64)blockIdx.x * blockDim.x * ITEMS, first_row = first / classes;
    const u32 first_class = first - first_row * classes;
    SCORE score[ITEMS];
    LABEL label[ITEMS];
#pragma unroll
    for (int j = 0; j < ITEMS; ++j) {
        const i64 i = min(first + j * blockDim.x + threadIdx.x, size - 1);
        score[j] = scores[i], label[j] = labels[i];
    }
    bool valid = true;
#pragma unroll
    for (int j = 0; j < ITEMS; ++j) {
        const u32 offset = j * blockDim.x + threadIdx.x;
        const u32 row = (first_class + offset) / classes, column = first_class + offset - row * classes;
        const f64 value = to_f64(score[j]), flag = to_f64(label[j]);
        const bool present = first + offset < size, positive = flag == 1, predicted = value >= thresholds[column];
        valid &= (value == value) & (positive | (flag == 0));
        if (MISTAKES) {
            const u32 later = __ballot_sync(FULL_WARP, present & (positive != predicted)) >> lane_index();
            const u32 left = classes - column, wrong = __popc(left < 32 ? later & ((1u << left) - 1) : later);
            if (wrong && (column == 0 || lane_index() == 0)) atomicAdd(out + first_row + row, (i32)wrong);
        } else if (present) {
            out[first + offset] = 4 * column + 2 * positive + predicted;
        }
    }
    if (!valid) *bad = 1;
}
