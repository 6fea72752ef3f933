// Computes: each class's tp, fp and fn. CPU twin: cpu.class_counts.
// Layout: level 3 * class + (0 for tp, 1 for fp, 2 for fn), of one cell.
// Why: a right row is one atomic and a wrong row two, whatever the number of classes.
// Variants: LABEL=i64,u8,i32 PREDICTED=i64,i16,u64 CELL=u32,f64 WEIGHT=none,f32 GROUP=none,i32 STORE=SHARED,CACHED,CACHED TERMS=1 THREADS=1024 PACKS=1
#include "sums/accumulate.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
class_counts(Job job, const LABEL* labels, const PREDICTED* predictions, u32 classes) {
    auto rule = [=](Row& row, LABEL label, PREDICTED predicted) {
        bool known = ((u64)label < classes) & ((u64)predicted < classes), right = (u32)label == (u32)predicted;
        row.require(known);
        row.add(3 * (u32)label + (right ? 0 : 2), {1}, known);
        row.add(3 * (u32)predicted + 1, {1}, known & !right);
    };
    accumulate(job, rule, labels, predictions);
}
