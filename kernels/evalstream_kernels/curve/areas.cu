// Computes: sums down each group's points: the fields of Areas, or with RUNNING the running sums of `positive`.
// CPU twin: cpu_areas.py.
// Layout: border b lies at point b * span, for b from 1. `crossing` is Sum[borders + 1][2] and `partial` is
// f64[borders + 1][2][6]. The result `out` is f64[6][groups], or with RUNNING MASS[n].
// Why: borders cut groups into pieces of at most `span` points, and one team of lanes sweeps each piece. No scan
// crosses from one group into the next, and no atomic is used, so sums are accurate and repeat exactly. The three
// kernels run in order, and only the last is needed when there is no border.
// Variants: MASS=i64,f64,i64,f64 RUNNING=0,0,1,1 TEAM=32,4
#include "curve/groups.cuh"

#if RUNNING
typedef MASS Sum;
#else
typedef f64 Sum;
#endif

constexpr int ITEMS = 4;
enum Field { NEGATIVES, POSITIVES, ORDERED, TIED, PRECISION, SLACK, FIELDS };

struct Masses {
    Sum negative, positive;
    __device__ void operator+=(Masses other) { negative += other.negative, positive += other.positive; }
};

template <int LANES> __device__ __forceinline__ u32 team_mask() {
    return FULL_WARP >> (32 - LANES) << (lane_index() / LANES * LANES);
}

__device__ __forceinline__ void add_terms(f64 (&sums)[FIELDS], Masses point, Masses above) {
    const f64 n = point.negative, p = point.positive, fp = above.negative, tp = above.positive;
    sums[NEGATIVES] += n;
    sums[POSITIVES] += p;
    sums[ORDERED] += n * (tp + p / 2);
    sums[TIED] += n * p;
    if (p > 0) {
        f64 total = tp + p + fp + n;
        f64 rise = (tp + p) / (tp + p + fp) * n, fall = fp + n > 0 ? (fp + n) / (tp + fp + n) * p / 2 : 0;
        sums[PRECISION] += p * ((tp + p) / total);
        sums[SLACK] += p * (max(rise, fall) / total);
    }
}

// Walks from `end` down to `begin`, below the masses `above`. Every lane ends with the team's total of `sums`.
template <int LANES>
__device__ __forceinline__ void sweep(const MASS* __restrict__ negative, const MASS* __restrict__ positive, i64 begin,
                                      i64 end, Masses above, f64 (&sums)[FIELDS], Sum* __restrict__ out) {
    const int lane = threadIdx.x % LANES;
    const u32 team = team_mask<LANES>();
    auto from_earlier = [&](Masses x, int step) {
        Masses y{__shfl_up_sync(team, x.negative, step, LANES), __shfl_up_sync(team, x.positive, step, LANES)};
        return lane >= step ? y : Masses{};
    };
    for (; end > begin; end -= LANES * ITEMS) {
        const i64 top = end - 1 - lane * ITEMS;
        Masses points[ITEMS], scan = {};
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) {
            i64 i = max(top - k, begin);
            points[k] = {(Sum)negative[i], (Sum)positive[i]};
        }
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) {
            if (top - k < begin) points[k] = {};
            scan += points[k];
        }
#pragma unroll
        for (int step = 1; step < LANES; step *= 2) scan += from_earlier(scan, step);
        Masses running = from_earlier(scan, 1);
        running += above;
#pragma unroll
        for (int k = 0; k < ITEMS; ++k) {
            if (!RUNNING) add_terms(sums, points[k], running);
            running += points[k];
            if (RUNNING && top - k >= begin) out[top - k] = running.positive;
        }
        above += {__shfl_sync(team, scan.negative, LANES - 1, LANES),
                  __shfl_sync(team, scan.positive, LANES - 1, LANES)};
    }
    if (RUNNING) return;
#pragma unroll
    for (f64& sum : sums)
        for (int step = LANES / 2; step; step /= 2) sum += __shfl_xor_sync(team, sum, step);
}

// One warp for each border: the masses that the group there has between it and the next border.
extern "C" __global__ void sum_crossing(const MASS* __restrict__ negative, const MASS* __restrict__ positive,
                                        const i64* offsets, i64 groups, i64 n, i64 span, Masses* crossing) {
    const i64 border = warp_index() + 1, at = border * span;
    if (at >= n) return;
    const i64 end = min(offsets[group_at(offsets, at, 0, groups - 1) + 1], at + span);
    Masses total = {};
#pragma unroll 8
    for (i64 i = at + lane_index(); i < end; i += 32) total += {(Sum)negative[i], (Sum)positive[i]};
    total = {warp_sum(total.negative), warp_sum(total.positive)};
    if (lane_index() == 0) crossing[border] = total;
}

// Two warps for each border: one sweeps the piece below it, and one the piece above if that is its group's top piece.
// Those come first, since most of them have nothing to do.
extern "C" __global__ void __launch_bounds__(128, 8)
sweep_borders(const MASS* negative, const MASS* positive, const i64* offsets, i64 groups, i64 n, i64 span,
              const Masses* __restrict__ crossing, f64 (*partial)[2][FIELDS], Sum* out) {
    const i64 borders = (n - 1) / span, warp = warp_index();
    if (warp >= 2 * borders) return;
    const bool top = warp < borders;
    const i64 border = warp % borders + 1, at = border * span, group = group_at(offsets, at, 0, groups - 1);
    const i64 begin = offsets[group], end = offsets[group + 1], last_border = (end - 1) / span;
    if (top && border < last_border) return;
    Masses above = {};
#pragma unroll 8
    for (i64 higher = border + top + lane_index(); higher <= last_border; higher += 32) above += crossing[higher];
    above = {warp_sum(above.negative), warp_sum(above.positive)};
    f64 sums[FIELDS] = {};
    sweep<32>(negative, positive, top ? at : max(begin, at - span), top ? end : at, above, sums, out);
    if (RUNNING || lane_index()) return;
#pragma unroll
    for (int field = 0; field < FIELDS; ++field) partial[border][top][field] = sums[field];
}

// One team for each group: it sweeps a group that has no border, and adds up the pieces of any other.
extern "C" __global__ void sweep_groups(const MASS* negative, const MASS* positive, const i64* offsets, i64 groups,
                                        i64 span, const f64 (*partial)[2][FIELDS], Sum* out) {
    const i64 group = thread_index() / TEAM;
    if (group >= groups) return;
    const i64 begin = offsets[group], end = offsets[group + 1];
    const i64 first_border = max((begin + span - 1) / span, 1ll), last_border = (end - 1) / span;
    const bool cut = first_border <= last_border;
    f64 sums[FIELDS] = {};
    if (cut && !RUNNING) {
#pragma unroll
        for (int field = 0; field < FIELDS; ++field)
            sums[field] = threadIdx.x % TEAM ? 0 : partial[last_border][1][field];
#pragma unroll 4
        for (i64 border = first_border + threadIdx.x % TEAM; border <= last_border; border += TEAM)
#pragma unroll
            for (int field = 0; field < FIELDS; ++field) sums[field] += partial[border][0][field];
    }
    sweep<TEAM>(negative, positive, begin, cut ? begin : end, {}, sums, out);
    if (RUNNING || threadIdx.x % TEAM) return;
#pragma unroll
    for (int field = 0; field < FIELDS; ++field) out[field * groups + group] = sums[field];
}
