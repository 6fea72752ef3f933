// Computes: the negative mass, positive mass and sum of scores in each score bin. CPU twin: cpu.calibration_bins.
// Layout: one level of three cells for each bin.
// Why: a row's cells are adjacent, so they cost one look-up, and one request to L2 if the table is large.
// Variants: SCORE=f32,f16,f64 LABEL=i8 CELL=f64 WEIGHT=none,f32 GROUP=none,i32 STORE=SHARED,CACHED,SINGLE TERMS=3 THREADS=1024 PACKS=1
#include "sums/binary.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
calibration_bins(Job job, const SCORE* scores, const LABEL* labels, Label positive, Label negative, u32 bins) {
    auto rule = [=](Row& row, Score score, Label label) {
        Real p = probability(row, score);
        bool y = is_positive(row, label, positive, negative);
        row.add(bin_of(p, bins, bins - 1), {y ? 0.0 : 1.0, y ? 1.0 : 0.0, to_f64(p)});
    };
    accumulate(job, rule, scores, labels);
}
