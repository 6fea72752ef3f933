// UTF-8 as a warp reads it: each lane takes one byte, and decodes the code point that starts there, if any.
#include "common.cuh"

constexpr u32 NO_CODE = 0xffffffffu;

__device__ __forceinline__ bool continues(u32 byte) { return (byte & 0xc0) == 0x80; }

// The code point that starts with byte `lead` at `at`, or NO_CODE inside one. One that needs more than the `left` bytes
// of its row reads as "?".
__device__ __forceinline__ u32 decode(u32 lead, const u8* at, int left) {
    if (lead < 0x80) return lead;
    if (lead < 0xc0) return NO_CODE;
    if (lead < 0xe0) return left < 2 ? '?' : (lead & 31) << 6 | (at[1] & 63);
    if (left < 3 + (lead >= 0xf0)) return '?';
    const u32 code = (lead & 15) << 12 | (at[1] & 63) << 6 | (at[2] & 63);
    return lead < 0xf0 ? code : code << 6 | (at[3] & 63);
}

__device__ __forceinline__ u32 decode(const u8* at, const u8* end) {
    return decode(*at, at, min((i64)(end - at), 4ll));
}

// The whole warp calls visit(at, code) for each 32 bytes of a row in turn. Lanes beyond its end get NO_CODE.
template <typename Visit> __device__ __forceinline__ void read_row(const u8* begin, const u8* end, Visit visit) {
    constexpr int IN_FLIGHT = 4;  // most rows are short, and would otherwise wait for memory once for every 32 bytes
    for (const u8* span = begin; span < end; span += 32 * IN_FLIGHT) {
        const int size = min((i64)(end - span), 64ll * IN_FLIGHT), left = size - lane_index();
        const u8* at = span + lane_index();
        u32 leads[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) leads[k] = 32 * k < left ? at[32 * k] : 0x80;
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k)
            if (32 * k < size) visit(at + 32 * k, decode(leads[k], at + 32 * k, left - 32 * k));
    }
}
