// Computes: each row's bucket, or its uniform number. CPU twin: cpu.py.
// Layout: identities and groups are dense or null; out has one value for each row.
// Why: a thread takes many rows, so the seed is mixed once and a row costs one mix for a bucket and two for a number.
#include "hashing/mix.cuh"

constexpr int IN_FLIGHT = 4;

extern "C" __global__ void buckets(const u64* identities, u64 start, u64 seed, u64 stream, i32 bits, const i32* groups,
                                   i64 rows, i32* out) {
    const RowKeys keys(identities, start, seed, stream);
    for (i64 first = (i64)blockIdx.x * blockDim.x * IN_FLIGHT + threadIdx.x; first < rows;
         first += thread_count() * IN_FLIGHT) {
        // All loads come before the first store, which the compiler must assume could change them.
        u32 ids[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            const i64 row = min(first + k * blockDim.x, rows - 1);
            ids[k] = __funnelshift_l((u32)(keys[row] >> 32), groups ? groups[row] : 0, bits);
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k)
            if (first + k * blockDim.x < rows) out[first + k * blockDim.x] = ids[k];
    }
}

extern "C" __global__ void uniforms(const u64* identities, u64 start, u64 seed, u64 stream, u64 draw, i64 rows,
                                    f64* out) {
    const RowKeys keys(identities, start, seed, stream);
    for (i64 row = thread_index(); row < rows; row += thread_count()) out[row] = uniform(keys[row], draw);
}
