// One side of the pairs, passed by value. `column` in cuda_tokens.py builds it.
#include "text/utf8.cuh"

struct Column {
    const u8* values;  // tokens as stored, UTF-8, or byte layers: layer k starts at values + k * size
    i64 size;
    const void* offsets;
    i64 offset_bytes;

    __device__ __forceinline__ i64 offset(i64 row) const {
        return offset_bytes == 8 ? ((const i64*)offsets)[row] : ((const i32*)offsets)[row];
    }
    __device__ __forceinline__ i64 length(i64 row) const { return offset(row + 1) - offset(row); }
};

// What the host needs to know before it can size the next launch.
struct Summary {
    u64 longest;
    u64 bits;  // the union of the tokens' bits
    u64 tokens[2];  // in the references, and in the hypotheses

    // Every lane of a warp calls this, once.
    __device__ void include(u64 length, u64 token_bits) {
        for (int step = 16; step; step >>= 1) {
            length = max(length, __shfl_xor_sync(FULL_WARP, length, step));
            token_bits |= __shfl_xor_sync(FULL_WARP, token_bits, step);
        }
        if (lane_index()) return;
        if (length > __ldcg(&longest)) atomicMax(&longest, length);  // after the first few warps, nothing is new
        if (token_bits & ~__ldcg(&bits)) atomicOr(&bits, token_bits);
    }
};
