// The generator behind all randomness, as described in __init__.py. CPU twin: cpu.py.
#include "common.cuh"

__device__ __forceinline__ u64 mix(u64 key, u64 counter) {
    u64 z = key + (counter + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return z ^ (z >> 31);
}

// The key of each row under one seed and stream. Without `identities`, row i is known as `start + i`.
struct RowKeys {
    const u64* identities;
    u64 start, stream_key;

    __device__ RowKeys(const u64* identities, u64 start, u64 seed, u64 stream)
        : identities(identities), start(start), stream_key(mix(mix(0, seed), stream)) {}
    __device__ u64 operator[](i64 row) const { return mix(stream_key, identities ? identities[row] : start + row); }
};

__device__ __forceinline__ f64 uniform(u64 key, u64 draw) { return (f64)((mix(key, draw) >> 11) | 1) * 0x1p-53; }
