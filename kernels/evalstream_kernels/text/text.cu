// Computes: NFC's quick check, and the replacement of each code point by table. CPU twin: cpu.py.
// Layout: row i is values[begins[i]:ends[i]]. The tables (tables.py) have `size` entries, one for each code point.
// Why: a warp takes a row, a byte to a lane, so loads coalesce and a long row is not left to one thread.
// Variants: CASED=1 IGNORABLE=2 UNSTABLE=255
#include "text/utf8.cuh"

constexpr u32 CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA_UTF8 = 0x82cf;

// Only invalid UTF-8 is beyond the table.
template <typename T> __device__ __forceinline__ T look_up(const T* table, u32 size, u32 code) {
    return table[min(code, size - 1)];
}

extern "C" __global__ void quick_check(const u8* values, const i64* begins, const i64* ends, i64 rows,
                                       const u8* combining, u32 size, bool* fails) {
    for (i64 row = warp_index(); row < rows; row += warp_count()) {
        const u8 *begin = values + begins[row], *end = values + ends[row];
        bool failed = false;
        read_row(begin, end, [&](const u8* at, u32 code) {
            const u32 current = code == NO_CODE ? 0 : look_up(combining, size, code);
            failed |= current == UNSTABLE;
            if (!current || failed || at == begin) return;
            const u8* previous = at - 1;
            while (previous > begin && continues(*previous)) --previous;
            failed = current < look_up(combining, size, decode(previous, end));
        });
        failed = __any_sync(FULL_WARP, failed);
        if (lane_index() == 0) fails[row] = failed;
    }
}

__device__ __forceinline__ int byte_count(u32 encoded) { return (39 - __clz(encoded | 1)) >> 3; }

// Both small sigmas take two bytes, so the choice between them does not matter here.
extern "C" __global__ void measure(const u8* values, const i64* begins, const i64* ends, i64 rows,
                                   const u32* replacements, u32 size, i64* lengths) {
    for (i64 row = warp_index(); row < rows; row += warp_count()) {
        i64 length = 0;
        read_row(values + begins[row], values + ends[row], [&](const u8*, u32 code) {
            if (code != NO_CODE) length += byte_count(look_up(replacements, size, code));
        });
        length = warp_sum(length);
        if (lane_index() == 0) lengths[row] = length;
    }
}

// Whether the nearest code point that is not ignorable, from `at` on in the direction of `step`, is cased.
__device__ bool cased_beside(const u8* at, int step, const u8* begin, const u8* end, const u8* casing, u32 size) {
    for (; begin <= at && at < end; at += step) {
        const int kind = continues(*at) ? IGNORABLE : look_up(casing, size, decode(at, end));
        if (kind != IGNORABLE) return kind == CASED;
    }
    return false;
}

// `casing` is null unless the replacements lowercase.
extern "C" __global__ void rewrite(const u8* values, const i64* begins, const i64* ends, i64 rows,
                                   const u32* replacements, u32 size, const u8* casing, const i64* offsets,
                                   u8* result) {
    for (i64 row = warp_index(); row < rows; row += warp_count()) {
        const u8 *begin = values + begins[row], *end = values + ends[row];
        u8* target = result + offsets[row];
        read_row(begin, end, [&](const u8* at, u32 code) {
            u32 encoded = code == NO_CODE ? 0 : look_up(replacements, size, code);
            const int bytes = code == NO_CODE ? 0 : byte_count(encoded);
            if (code == CAPITAL_SIGMA && casing && cased_beside(at - 1, -1, begin, end, casing, size) &&
                !cased_beside(at + 1, 1, begin, end, casing, size))
                encoded = FINAL_SIGMA_UTF8;
            u8* mine = target;
            for (int bit = 0; bit < 3; ++bit) {  // a prefix sum of `bytes`, one binary digit at a time
                const u32 lanes = __ballot_sync(FULL_WARP, bytes >> bit & 1);
                mine += __popc(lanes & lanes_below()) << bit;
                target += __popc(lanes) << bit;
            }
            for (int k = 0; k < 4; ++k)
                if (k < bytes) mine[k] = encoded >> 8 * k;
        });
    }
}
