// Computes: the sums behind regression metrics, with deviations taken from each group's pivots.
//           CPU twin: cpu.pivoted_moments.
// Layout: one level of ten cells. The table is followed by each group's two pivots, with their bits inverted: zeroed
//         memory then reads as NaN, for a pivot that is still to be chosen.
// Why: the first row to reach a group sets its pivots, so finding them takes no pass of its own.
// Variants: LABEL=f32,f64,i64 PREDICTION=f32,f16,u8 CELL=f64 WEIGHT=none,f64 GROUP=none,i32,i32 STORE=SINGLE,SHARED,CACHED TERMS=10 THREADS=512 PACKS=1
#include "sums/accumulate.cuh"

struct alignas(16) StoredPivots { u64 label, prediction; };
struct Pivots { f64 label, prediction; };

// `seen` is an earlier read of `pivot`. A stale one is harmless, since a pivot is set only once.
__device__ __forceinline__ f64 settle(u64* pivot, u64 seen, f64 offer) {
    if (!seen) seen = atomicCAS(pivot, 0ull, ~(u64)__double_as_longlong(offer));
    return seen ? __longlong_as_double(~seen) : offer;
}

__device__ __forceinline__ Pivots settle(StoredPivots* stored, f64 label, f64 prediction) {
    StoredPivots seen = *stored;
    return {settle(&stored->label, seen.label, label), settle(&stored->prediction, seen.prediction, prediction)};
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
pivoted_moments(Job job, const LABEL* labels, const PREDICTION* predictions) {
    constexpr f64 EPS = 2.220446049250313e-16;
    constexpr i64 INFINITY_BITS = 0x7FF0000000000000ll;
    StoredPivots* stored = (StoredPivots*)(job.table + (u64)job.groups * TERMS);
    Pivots only = {};
    if (!GROUPED) {
        if (lane_index() == 0) only = settle(stored, to_f64(labels[0]), to_f64(predictions[0]));
        only = {__shfl_sync(FULL_WARP, only.label, 0), __shfl_sync(FULL_WARP, only.prediction, 0)};
    }
    auto rule = [=](Row& row, auto label, auto prediction) {
        f64 y = to_f64(label), p = to_f64(prediction);
        row.require(isfinite(y) & isfinite(p));
        Pivots pivots = GROUPED && row.present ? settle(stored + row.group, y, p) : only;
        f64 dy = y - pivots.label, dp = p - pivots.prediction, error = p - y;
        f64 relative = y == 0 ? __longlong_as_double(INFINITY_BITS)
                              : fabs(error) * __drcp_rn(fabs(y) > EPS ? fabs(y) : EPS);
        row.add(0, {1, dy, dp, dy * dy, dp * dp, dy * dp, error, error * error, fabs(error), relative});
    };
    accumulate(job, rule, labels, predictions);
}
