// Computes: one stored level of every row's tree from the level below, and checks that one. CPU twin: cpu.py.
// Layout: a row has `size` children of type WEIGHT and ceil(size / 16) parents; strides count elements between rows.
// Why: the work is cut by parent, not by row, so rows of any length fill the card. A team sums the same parent of
// several rows, which keeps more loads in flight for one division.
// Variants: WEIGHT=f32,f16,f64,i64 ROWS=4,1
#include "draws/family.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
sums(const WEIGHT* children, i64 child_stride, i32 size, f64* parents, i64 parent_stride, i64 rows, f64 heaviest,
     i32* bad) {
    const u32 per_row = (size + 15) / 16;
    const u64 team = thread_index() / TEAM;
    const i64 first_row = team / per_row * ROWS;
    const i32 parent = team % per_row;

    Family families[ROWS];
#pragma unroll
    for (int k = 0; k < ROWS; ++k)
        families[k] = load_family(children + min(first_row + k, rows - 1) * child_stride, size, parent);
    bool good = true;
#pragma unroll
    for (int k = 0; k < ROWS; ++k) {
        good &= families[k].within(heaviest);
        const f64 sum = families[k].parents().sum();
        if (threadIdx.x % TEAM == 0 && first_row + k < rows) parents[(first_row + k) * parent_stride + parent] = sum;
    }
    if (!good) *bad = 1;
}
