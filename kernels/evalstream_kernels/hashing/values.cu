// Computes: a 64-bit hash of each number, or of each row of text. CPU twin: cpu.py.
// Layout: VALUE is the type of the numbers, or of the text's offsets; row i is text[offsets[i]:offsets[i + 1]].
// Why: ids are short, so a thread takes a row. It reads single bytes, as a row may start or end anywhere.
// Variants: VALUE=i32,i64,u8,u64,f16,f32,f64
#include "hashing/mix.cuh"

// Each kind of value is hashed under its own key, so that -1 and 2^64 - 1 differ although their bits agree.
enum Kind { NATURAL, NEGATIVE, FLOAT, TEXT };
constexpr u64 NAN_BITS = 0x7FF8000000000000ull;

template <typename Integer> __device__ u64 hash(Integer x) { return mix(mix(0, x < 1 && x ? NEGATIVE : NATURAL), x); }
__device__ u64 hash(f64 x) {
    if (x != floor(x) || x < -0x1p63 || x >= 0x1p64)
        return mix(mix(0, FLOAT), x == x ? __double_as_longlong(x) : NAN_BITS);
    return x < 0 ? hash((i64)x) : hash((u64)x);
}
__device__ u64 hash(f32 x) { return hash(to_f64(x)); }
__device__ u64 hash(f16 x) { return hash(to_f64(x)); }

extern "C" __global__ void hash_numbers(const VALUE* values, i64 rows, u64* out) {
    for (i64 row = thread_index(); row < rows; row += thread_count()) out[row] = hash(values[row]);
}

extern "C" __global__ void hash_text(const u8* text, const VALUE* offsets, i64 rows, u64* out) {
    for (i64 row = thread_index(); row < rows; row += thread_count()) {
        const i64 begin = widen(offsets[row]), end = widen(offsets[row + 1]);
        u64 key = mix(mix(0, TEXT), end - begin);
        for (i64 at = begin; at < end; at += 8) {
            u64 packed = 0;
#pragma unroll
            for (int j = 0; j < 8; ++j)
                if (at + j < end) packed |= (u64)text[at + j] << 8 * j;
            key = mix(key, packed);
        }
        out[row] = key;
    }
}
