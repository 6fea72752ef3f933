// Computes: the mass of each pair of label and predicted class. CPU twin: cpu.pair_counts.
// Layout: level classes * label + predicted, of one cell.
// Why: forming the pair in the pass that counts it spares writing it out.
// Variants: LABEL=i64,u8 PREDICTED=i32,u64 CELL=u32,f64 WEIGHT=none,f32 GROUP=none,i32 STORE=SHARED,CACHED TERMS=1 THREADS=1024 PACKS=1
#include "sums/accumulate.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
pair_counts(Job job, const LABEL* labels, const PREDICTED* predictions, u32 classes) {
    auto rule = [=](Row& row, LABEL label, PREDICTED predicted) {
        bool known = ((u64)label < classes) & ((u64)predicted < classes);
        row.require(known);
        row.add(classes * (u32)label + (u32)predicted, {1}, known);
    };
    accumulate(job, rule, labels, predictions);
}
