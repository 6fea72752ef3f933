// Computes: for each row, how many classes beat its label, and the best class. CPU twin: cpu.from_scores.
// Layout: scores is a dense SCORE[rows, classes]; the rest is described in scan.cuh.
// Why: the label is in the top k when fewer than k classes beat it, so one count replaces selection for every k.
// Variants: SCORE=f32,f16,f64,u8,i64 LABEL=i64,i32,u8,u64,i16
#include "ranks/scan.cuh"

// The highest value so far, at the lowest index that has it.
template <typename T> struct Top {
    T value;
    i32 index;

    __device__ void add(T later, i32 at) {
        if (later > value) value = later, index = at;
    }
    __device__ void merge(Top other) {
        if (other.value > value || (other.value == value && other.index < index)) *this = other;
    }
};

// A value that orders as the score does. A float32 goes by its bits, since -ftz=true would tie subnormals with zero.
template <typename T> __device__ __forceinline__ auto ordered(T score) { return widen(score); }
__device__ __forceinline__ i32 ordered(f32 score) {
    const i32 bits = __float_as_int(score);
    return bits < 0 ? 0x80000000u - bits : bits;
}

struct Standing {
    Top<decltype(ordered(SCORE()))> top;
    i32 ahead = 0, bad = 0;

    __device__ Standing(SCORE first, i32 at) : top{ordered(first), at} {}
    __device__ void add(SCORE score, i32 at, i32 label, SCORE own) {
        const auto key = ordered(score);
        top.add(key, at);
        ahead += (key > ordered(own)) | ((key == ordered(own)) & (at < label));
        bad |= widen(score) != widen(score);
    }
    __device__ void merge(Standing other) {
        top.merge(other.top);
        ahead += other.ahead;
        bad |= other.bad;
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
from_scores(const SCORE* scores, const LABEL* labels, i64 rows, i32 classes, i32 lanes, i32 parts, Standing* partial,
            i32* status, i32* rank, i32* best) {
    scan(scores, labels, rows, classes, lanes, parts, partial, status, [&](i64 row, Standing standing, SCORE) {
        rank[row] = standing.ahead;
        best[row] = standing.top.index;
    });
}
