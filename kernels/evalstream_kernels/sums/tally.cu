// Computes: the mass of the rows and the sums of up to six columns. CPU twin: cpu.tally.
// Layout: one level of TERMS cells. The first TERMS - 1 of the column types C0 to C5 are real, and the rest are none.
// Why: the columns share one read of the weights and group ids, and one look-up of the group's slot.
// Variants: C0=u8,i64,f32 C1=i32 C2=none C3=none C4=none C5=none CELL=i64,i64,f64 WEIGHT=none,none,f64 GROUP=none,i32,i32 STORE=SINGLE,CACHED,SHARED TERMS=3 THREADS=1024 PACKS=1
#include "sums/accumulate.cuh"

extern "C" __global__ void __launch_bounds__(THREADS, 1)
tally(Job job, const C0* c0, const C1* c1, const C2* c2, const C3* c3, const C4* c4, const C5* c5) {
    auto rule = [](Row& row, auto... values) {
        Cell all[] = {1, (same<Cell, f64> ? Cell(to_f64(values)) : Cell(values))...};
        Terms terms;
#pragma unroll
        for (int k = 0; k < TERMS; ++k) terms.cells[k] = all[k];
        row.add(0, terms);
    };
    accumulate(job, rule, c0, c1, c2, c3, c4, c5);
}
