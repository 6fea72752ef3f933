// Computes: the longest row, the union of the tokens' bits, and the low LAYERS byte layers of stored tokens.
// Layout: blockIdx.y is the side. A token keeps its position, so the layers share the column's offsets.
// Why: wide tokens seldom use all their bytes. One coalesced pass here spares the distance kernels the rest.
// Variants: TOKEN=u8,u16,u32,u64 LAYERS=0,1,3,8
#include "edits/column.cuh"

// With no layer to write the tokens are bytes, and are read sixteen at a time.
__device__ u64 union_of_bytes(const u8* begin, const u8* end) {
    const i64 size = end - begin, head = min(size, (i64)(-(u64)begin & 15)), vectors = (size - head) / 16;
    u32 bits = 0;
#pragma unroll 4
    for (i64 i = thread_index(); i < vectors; i += thread_count()) {
        const uint4 bytes = ((const uint4*)(begin + head))[i];
        bits |= bytes.x | bytes.y | bytes.z | bytes.w;
    }
    if (thread_index() < head) bits |= begin[thread_index()];
    if (thread_index() < (size - head) % 16) bits |= end[-1 - thread_index()];
    bits |= bits >> 16;
    return (bits | bits >> 8) & 255;
}

__device__ u64 split_tokens(const TOKEN* tokens, i64 begin, i64 end, u8* layers, i64 size) {
    constexpr int IN_FLIGHT = 8;
    TOKEN bits = 0;
    const i64 first = (begin & ~31ll) + warp_index() * 32 * IN_FLIGHT + lane_index();
    for (i64 at = first; at < end; at += thread_count() * IN_FLIGHT) {
        const int from = max(begin - at, 0ll), to = min(end - at, 32ll * IN_FLIGHT);
        TOKEN held[IN_FLIGHT];
        for (int k = 0; k < IN_FLIGHT; ++k) held[k] = from <= 32 * k && 32 * k < to ? tokens[at + 32 * k] : 0;
        for (int k = 0; k < IN_FLIGHT; ++k) {
            bits |= held[k];
            for (int layer = 0; layer < LAYERS; ++layer)
                if (32 * k < to) layers[layer * size + at + 32 * k] = held[k] >> 8 * layer;
        }
    }
    return bits;
}

extern "C" __global__ void survey(Column references, Column hypotheses, i64 rows, u8* reference_layers,
                                  u8* hypothesis_layers, Summary* summary) {
    const Column side = blockIdx.y ? hypotheses : references;
    u8* layers = blockIdx.y ? hypothesis_layers : reference_layers;
    const i64 begin = side.offset(0), end = side.offset(rows);
    i64 longest = 0;
    for (i64 row = thread_index(); row < rows; row += thread_count()) longest = max(longest, side.length(row));
    summary->include(longest, LAYERS ? split_tokens((const TOKEN*)side.values, begin, end, layers, side.size)
                                     : union_of_bytes(side.values + begin, side.values + end));
}
