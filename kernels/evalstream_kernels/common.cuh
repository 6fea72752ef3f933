// Types and helpers that all kernels share. No toolkit header is included: NVRTC alone compiles everything.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };

constexpr u32 FULL_WARP = 0xffffffffu;

// A stored value in a type that arithmetic works on. Nothing is rounded.
template <typename T> __device__ __forceinline__ T widen(T x) { return x; }
__device__ __forceinline__ f32 widen(f16 x) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

// Any stored number as a float64. CuPy compiles with -ftz=true, under which a plain cast or comparison takes a
// subnormal float32 for zero; the CPU does not.
template <typename T> __device__ __forceinline__ f64 to_f64(T x) { return (f64)widen(x); }
__device__ __forceinline__ f64 to_f64(f32 x) {
    f64 wide;
    asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(x));
    return wide;
}

__device__ __forceinline__ int lane_index() { return threadIdx.x % 32; }
__device__ __forceinline__ i64 thread_index() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ __forceinline__ i64 thread_count() { return (i64)gridDim.x * blockDim.x; }
__device__ __forceinline__ u32 lanes_below() { return (1u << lane_index()) - 1; }
__device__ __forceinline__ i64 warp_index() { return thread_index() >> 5; }
__device__ __forceinline__ i64 warp_count() { return thread_count() >> 5; }

// Every lane gets the sum over its warp.
template <typename T> __device__ __forceinline__ T warp_sum(T x) {
    for (int step = 16; step; step >>= 1) x += __shfl_xor_sync(FULL_WARP, x, step);
    return x;
}

// Every lane gets the sum over itself and the lanes below it.
template <typename T> __device__ __forceinline__ T warp_running_sum(T x) {
    for (int step = 1; step < 32; step *= 2) {
        const T earlier = __shfl_up_sync(FULL_WARP, x, step);
        if (lane_index() >= step) x += earlier;
    }
    return x;
}
