// Any stored number as a float64. CuPy compiles with -ftz=true, under which a plain cast or comparison takes a
// subnormal float32 for zero; the CPU does not.
#include "common.cuh"

template <typename T> __device__ __forceinline__ f64 exact(T x) { return (f64)widen(x); }
__device__ __forceinline__ f64 exact(f32 x) {
    f64 wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
    return wide;
}
