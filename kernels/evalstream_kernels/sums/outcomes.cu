// Computes: tn, fp, fn and tp at a threshold. CPU twin: cpu.outcomes.
// Layout: four levels for each group, indexed by 2 * label + predicted, of one cell each.
// Why: one cell for each row is one atomic, however many groups there are.
// Variants: SCORE=f32,f16,f64,u8,i64 LABEL=i8,f16,i64 CELL=u32,f64 WEIGHT=none,f32 GROUP=none,i32,i32 STORE=SHARED,SHARED,CACHED TERMS=1 THREADS=1024 PACKS=1
#include "sums/binary.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
outcomes(Job job, const SCORE* scores, const LABEL* labels, Label positive, Label negative, Score threshold) {
    auto rule = [=](Row& row, Score score, Label label) {
        row.require(score == score);
        row.add(2 * is_positive(row, label, positive, negative) + at_least(score, threshold), {1});
    };
    accumulate(job, rule, scores, labels);
}
