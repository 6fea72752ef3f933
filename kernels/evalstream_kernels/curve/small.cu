// Computes: the exact curve of a batch of at most CAPACITY rows, with its checks, in one block. CPU twin: cpu.py.
// Layout: `keys` and the masses have room for n points. `status` is i64[3]: the number of points, and flags for a NaN
// and for a bad label. `ids` may be null.
// Why: a small batch's time is all launches and waits, and this has one of each.
// Variants: SCORE=f32,f16,i64 LABEL=u8,f32 WEIGHT=i32,f32,f64 MASS=i64,f64,f64 THREADS=1024
#include "curve/block.cuh"
#include "curve/keys.cuh"

constexpr int CAPACITY = 2 * THREADS;

struct Row {
    Key key;
    u32 group, number;

    __device__ bool operator<(Row other) const {
        return group != other.group ? group < other.group : key != other.key ? key < other.key : number < other.number;
    }
};

// A bitonic network whose comparisons all point the same way, so that rows past n can simply be left out.
__device__ void sort(Row* rows, int n) {
    for (int run = 1; run < n; run *= 2)
        for (int step = run; step; step /= 2) {
            int low = threadIdx.x + (threadIdx.x & -step), high = low ^ (step == run ? 2 * run - 1 : step);
            if (high < n && rows[high] < rows[low]) {
                Row lower = rows[high];
                rows[high] = rows[low], rows[low] = lower;
            }
            __syncthreads();
        }
}

extern "C" __global__ void __launch_bounds__(THREADS)
tally(const SCORE* score, const LABEL* label, LABEL positive_label, LABEL negative_label, const WEIGHT* weight,
      const i32* ids, int n, int groups, Key lowest, Key highest, Key* keys, i64* offsets, MASS* negative,
      MASS* positive, i64* status) {
    __shared__ Row rows[CAPACITY];
    __shared__ u32 point_groups[CAPACITY];
    bool nan = false, bad_label = false;
    for (u32 i = threadIdx.x; i < n; i += THREADS) {
        Key key = key_of(score[i]);
        nan |= key < lowest || key > highest;
        bad_label |= !equal(label[i], positive_label) && !equal(label[i], negative_label);
        rows[i] = {key, ids ? (u32)ids[i] : 0, i};
    }
    nan = __syncthreads_or(nan), bad_label = __syncthreads_or(bad_label);
    sort(rows, n);

    auto starts_point = [&](int i) {
        return i < n && (i == 0 || rows[i].key != rows[i - 1].key || rows[i].group != rows[i - 1].group);
    };
    const int first = 2 * threadIdx.x, count = __syncthreads_count(starts_point(first)) +
                                               __syncthreads_count(starts_point(first + 1));
    u32 point = sum_before(starts_point(first) + starts_point(first + 1));
    for (int head = first; head < first + 2; ++head) {
        if (!starts_point(head)) continue;
        MASS below = 0, above = 0;
        int i = head;
        do {
            u32 row = rows[i].number;
            (equal(label[row], positive_label) ? above : below) += weight_of(weight, row);
        } while (++i < n && !starts_point(i));
        keys[point] = rows[head].key, negative[point] = below, positive[point] = above;
        point_groups[point++] = rows[head].group;
    }
    __syncthreads();

    for (u32 group = threadIdx.x; group <= groups; group += THREADS) {
        int low = 0;
        for (int step = CAPACITY; step; step /= 2)
            if (low + step <= count && point_groups[low + step - 1] < group) low += step;
        offsets[group] = low;
    }
    if (threadIdx.x == 0) status[0] = count, status[1] = nan, status[2] = bad_label;
}
