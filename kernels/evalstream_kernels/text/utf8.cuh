// UTF-8 as a warp reads it: each lane takes one byte, and decodes the code point that starts there, if any.
#include "common.cuh"

constexpr u32 NO_CODE = 0xffffffffu;

__device__ __forceinline__ bool continues(u8 byte) { return (byte & 0xc0) == 0x80; }

// The code point that starts at `at`, or NO_CODE inside one and from `end` on. One that `end` cuts off reads as "?".
__device__ __forceinline__ u32 decode(const u8* at, const u8* end) {
    if (at >= end) return NO_CODE;
    const u32 lead = at[0];
    if (lead < 0x80) return lead;
    if (continues(lead)) return NO_CODE;
    const int tail = 1 + (lead >= 0xe0) + (lead >= 0xf0);
    if (at + tail >= end) return '?';
    u32 code = (lead & (0x3f >> tail)) << 6 | (at[1] & 63);
    if (tail > 1) code = code << 6 | (at[2] & 63);
    if (tail > 2) code = code << 6 | (at[3] & 63);
    return code;
}

__device__ __forceinline__ int lane_index() { return threadIdx.x & 31; }
__device__ __forceinline__ u32 lanes_below() { return (1u << lane_index()) - 1; }
__device__ __forceinline__ i64 warp_index() { return thread_index() >> 5; }
__device__ __forceinline__ i64 warp_count() { return thread_count() >> 5; }
