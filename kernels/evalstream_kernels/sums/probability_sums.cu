// Computes: negative mass, positive mass, and the sums of scores, log losses and squared errors.
//           CPU twin: cpu.probability_sums.
// Layout: one level of five cells.
// Why: the library's float64 log would bound the pass. This one drops the special cases and the last four digits.
// Variants: SCORE=f32,f16,f64,i64 LABEL=i8 CELL=f64 WEIGHT=none,f32 GROUP=none,i32,i32 STORE=SINGLE,SHARED,CACHED TERMS=5 THREADS=1024 PACKS=1
#include "sums/binary.cuh"

// 1 / x to about 40 bits: the hardware's estimate and one Newton step.
__device__ __forceinline__ f64 reciprocal(f64 x) {
    f64 estimate;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
    return fma(estimate, fma(-x, estimate, 1.0), estimate);
}

// -log(p) or -log(1 - p), for p in (0, 1). Write the argument as 2^exponent * (1 + rest), with 1 + rest within a factor
// of sqrt(2) from 1. Then log(1 + rest) = 2 atanh(s) for s = rest / (2 + rest), and as |s| < 0.172, seven terms of
// the series leave 2e-12.
__device__ __forceinline__ f64 log_loss(f64 p, bool positive) {
    constexpr i32 ROOT_HALF_HIGH_WORD = 0x3fe6a09e;
    constexpr f64 LN2 = 0.6931471805599453;
    f64 likelihood = positive ? p : 1 - p;
    i32 high = __double2hiint(likelihood), exponent = (high - ROOT_HALF_HIGH_WORD) >> 20;
    f64 rest = __hiloint2double(high - exponent * (1 << 20), __double2loint(likelihood)) - 1;
    if (exponent == 0 && !positive) rest = -p;  // 1 - p has lost the low bits of a small p
    f64 s = rest * reciprocal(2 + rest), z = s * s;
    f64 series = 2 + z * (2. / 3 + z * (2. / 5 + z * (2. / 7 + z * (2. / 9 + z * (2. / 11 + z * (2. / 13))))));
    return -(exponent * LN2 + s * series);
}

extern "C" __global__ void __launch_bounds__(THREADS, 1)
probability_sums(Job job, const SCORE* scores, const LABEL* labels, Label positive, Label negative, Real eps) {
    auto rule = [=](Row& row, Score score, Label label) {
        Real stored = probability(row, score);
        bool is_one = is_positive(row, label, positive, negative);
        f64 p = to_f64(stored), y = is_one ? 1.0 : 0.0;
        f64 loss = log_loss(to_f64(min(max(stored, eps), 1 - eps)), is_one);
        row.add(0, {1 - y, y, p, loss, (p - y) * (p - y)});
    };
    accumulate(job, rule, scores, labels);
}
