// Computes: points from sorted, marked rows. CPU twin: _tally in cpu.py.
// Layout: words are as in keys.Packing; `weight` is in the rows' first order, and null when MASS is i64.
// Why: the sort moves one word for each row, and weights are fetched once, here.
// Variants: SCORE=f32,f64,i8 WORD=u32,u64 MASS=i64,f64,f64 WEIGHT=i32,f32,f64
#include "curve/keys.cuh"
#include "curve/runs.cuh"

extern "C" __global__ void sum(const WORD* __restrict__ words, const WEIGHT* weight, Key gap, Key base, int code_bits,
                               int row_bits, i64 n, const u32* marks, const i64* before, Key* keys, MASS* negative,
                               MASS* positive, MASS* spill) {
    const Coding coding{gap, base};
    const WORD code_mask = ((WORD)1 << code_bits) - 1, row_mask = ((WORD)1 << row_bits) - 1;
    auto read = [&](i64 i) {
        WORD word = words[i], labelled = word >> row_bits;
        auto mass = weight_of(weight, word & row_mask);
        Key key = coding.key(labelled >> 1 & code_mask);
        return Item<Key, decltype(mass)>{key, labelled & 1 ? 0 : mass, labelled & 1 ? mass : 0};
    };
    sum_runs(read, n, marks, before, keys, negative, positive, spill);
}
