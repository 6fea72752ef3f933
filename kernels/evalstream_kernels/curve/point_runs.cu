// Computes: points from sorted, marked points of one curve or two. CPU twin: cpu_merge.py.
// Layout: item i has the masses at `source[i]` of curve a, or at `~source[i]` of curve b; with no `source`, at i of a.
// Why: a merge orders keys alone, so the masses, which are most of the bytes, move only once.
// Variants: KEY=u32,u64 MASS=i64,f64
#include "curve/runs.cuh"

extern "C" __global__ void sum(const KEY* __restrict__ sorted, KEY mask, const i64* __restrict__ source,
                               const MASS* a_negative, const MASS* a_positive, const MASS* b_negative,
                               const MASS* b_positive, i64 n, const u32* marks, const i64* before, KEY* keys,
                               MASS* negative, MASS* positive, MASS* spill) {
    auto read = [&](i64 i) {
        i64 from = source ? source[i] : i;
        return Item<KEY, MASS>{sorted[i] & mask, __ldg(from < 0 ? b_negative + ~from : a_negative + from),
                               __ldg(from < 0 ? b_positive + ~from : a_positive + from)};
    };
    sum_runs(read, n, marks, before, keys, negative, positive, spill);
}
