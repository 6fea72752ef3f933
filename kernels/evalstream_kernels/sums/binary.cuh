// What the rules over a SCORE column and a binary LABEL column share.
#include "sums/accumulate.cuh"

typedef decltype(widen(SCORE{})) Score;
typedef decltype(widen(LABEL{})) Label;

__device__ __forceinline__ bool is_positive(Row& row, Label label, Label positive, Label negative) {
    row.require((label == positive) | (label == negative));
    return label == positive;
}

// The type that probabilities are binned in: real_type in rows.py.
__device__ __forceinline__ f32 real(f32 x) { return x; }
template <typename T> __device__ __forceinline__ f64 real(T x) { return x; }
typedef decltype(real(Score{})) Real;

__device__ __forceinline__ Real probability(Row& row, Score score) {
    Real p = real(score);
    row.require(at_least(p, Real(0)) & (p <= 1));
    return p;
}

// In range for bad values too: the conversion saturates.
__device__ __forceinline__ u32 bin_of(Real p, u32 bins, u32 last) { return min((u32)(p * (Real)bins), last); }
