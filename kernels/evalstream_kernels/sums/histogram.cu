// Computes: the negative and positive mass in each of bins + 1 score bins. CPU twin: cpu.histogram.
// Layout: level 2 * bin + label, of one cell.
// Why: unweighted, a row is one 32-bit increment in shared memory, which keeps up with global memory.
// Variants: SCORE=f32,f16,f64,u8 LABEL=i8,f64 CELL=u32,f64 WEIGHT=none,f64 GROUP=none,i32 STORE=SHARED,SHARED,CACHED TERMS=1 THREADS=1024 PACKS=1
#include "sums/binary.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
histogram(Job job, const SCORE* scores, const LABEL* labels, Label positive, Label negative, u32 bins) {
    auto rule = [=](Row& row, Score score, Label label) {
        row.add(2 * bin_of(probability(row, score), bins, bins) + is_positive(row, label, positive, negative), {1});
    };
    accumulate(job, rule, scores, labels);
}
