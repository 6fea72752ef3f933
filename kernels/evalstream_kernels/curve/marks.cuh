// Marks say where the points are in a sequence: one bit for each item, in chunks of 32 words that one warp handles.
// `before[c]` is the number of marks in the chunks before c, so a mark's rank is its point's place in the result.
#include "common.cuh"

constexpr int CHUNK = 1024;

__device__ __forceinline__ i64 chunks_of(i64 n) { return (n + CHUNK - 1) / CHUNK; }

__device__ __forceinline__ void add_mass(i64* to, i64 mass) { atomicAdd((u64*)to, (u64)mass); }
__device__ __forceinline__ void add_mass(f64* to, f64 mass) { atomicAdd(to, mass); }
