// Computes: each row's log loss, Brier score and sum. CPU twin: cpu.probability_losses.
// Layout: scores is a dense SCORE[rows, classes]; the rest is described in scan.cuh.
// Why: the errors are squared one by one, as sum(p^2) - 2 p[label] + 1 would cancel on a confident, correct row.
// Variants: SCORE=f32,f16,f64,u8 LABEL=i64,i32,u8,u64
#include "common.cuh"
#include "ranks/scan.cuh"

struct Sums {
    f64 squares = 0, total = 0;
    i32 bad = 0;

    __device__ Sums(SCORE, i32) {}
    __device__ void add(SCORE score, i32 at, i32 label, SCORE) {
        const f64 p = to_f64(score), error = p - (at == label ? 1.0 : 0.0);
        squares += error * error;
        total += p;
        bad |= !(p >= 0 && p <= 1);
    }
    __device__ void merge(Sums other) {
        squares += other.squares;
        total += other.total;
        bad |= other.bad;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
probability_losses(const SCORE* scores, const LABEL* labels, i64 rows, i32 classes, i32 lanes, i32 parts, Sums* partial,
                   i32* status, f64 eps, f64* log_loss, f64* brier, f64* total) {
    scan(scores, labels, rows, classes, lanes, parts, partial, status, [&](i64 row, Sums sums, SCORE own) {
        log_loss[row] = -log(min(max(to_f64(own), eps), 1 - eps));
        brier[row] = sums.squares;
        total[row] = sums.total;
    });
}
