// Myers' bit-parallel recurrence for one thread, on tokens of LAYERS bytes, and the walk back through its result.
//
// Rows are reference tokens and columns are hypothesis tokens. Neighbouring cells differ by at most 1: vp and vn mark
// the rows that are one more and one less than the row above, and hp and hn mark the cells that are one more and one
// less than the cell to their left.
#include "edits/column.cuh"

// Columns advance in groups. A group's top or bottom edge is a u32: hp in the high half, hn in the low, first column
// highest.
constexpr int GROUP = 16;
constexpr u32 TABLE_TOP = 0xffff0000u;

// Sixteen bytes of a layer from any position, by aligned loads. Bytes beyond the layer read as 0.
__device__ __forceinline__ uint4 load_group(const Column& column, int layer, i64 at) {
    const u8* bytes = column.values + layer * column.size + at;
    if (at >= 3 && at + GROUP + 4 <= column.size) {
        const u32* words = (const u32*)((u64)bytes & ~3ull);
        const u32 shift = 8 * (u32)(u64)bytes, a = __ldg(words), b = __ldg(words + 1), c = __ldg(words + 2),
                  d = __ldg(words + 3), e = __ldg(words + 4);
        return make_uint4(__funnelshift_r(a, b, shift), __funnelshift_r(b, c, shift), __funnelshift_r(c, d, shift),
                          __funnelshift_r(d, e, shift));
    }
    uint4 group = make_uint4(0, 0, 0, 0);
#pragma unroll 1
    for (int k = min(column.size - at, (i64)GROUP) - 1; k >= 0; --k)
        group = make_uint4(group.x << 8 | bytes[k], __funnelshift_l(group.x, group.y, 8),
                           __funnelshift_l(group.y, group.z, 8), __funnelshift_l(group.z, group.w, 8));
    return group;
}

// All ones if the top bit of byte `index` is set, else 0.
__device__ __forceinline__ u32 spread_sign(u32 bytes, int index) {
    u32 mask;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(mask) : "r"(bytes), "r"(0x8888 + 0x1111 * index));
    return mask;
}

// One addition across several words: the first sets the carry flag, and the others use and set it.
__device__ __forceinline__ u32 add_first(u32 a, u32 b) {
    asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
__device__ __forceinline__ u32 add_next(u32 a, u32 b) {
    asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

// 32 * WORDS rows of one column of the table. Their tokens stay in registers as bit planes, so finding the rows that
// hold a token takes one logic instruction for each plane and no memory.
template <int WORDS> struct Rows {
    u32 planes[LAYERS][8][WORDS], vp[WORDS], vn[WORDS];

    // The first column, for the rows from position `at` on. Rows past the reference's end cannot affect those above.
    __device__ __forceinline__ Rows(const Column& references, i64 at) {
#pragma unroll
        for (int w = 0; w < WORDS; ++w) {
            vp[w] = ~0u;
            vn[w] = 0;
#pragma unroll
            for (int layer = 0; layer < LAYERS; ++layer) {
                const uint4 low = load_group(references, layer, at + 32 * w);
                const uint4 high = load_group(references, layer, at + 32 * w + GROUP);
                const u32 quads[8] = {high.w, high.z, high.y, high.x, low.w, low.z, low.y, low.x};
#pragma unroll
                for (int bit = 0; bit < 8; ++bit) {
                    u32 plane = 0;
#pragma unroll
                    for (int q = 0; q < 8; ++q)  // the product gathers one bit of each byte into its top four
                        plane = __funnelshift_l((quads[q] & 0x01010101u << bit) * (0x10204080u >> bit), plane, 4);
                    planes[layer][bit][w] = plane;
                }
            }
        }
    }

    // Moves right by up to GROUP columns, whose tokens start at `at`, and returns their bottom edge.
    // Calls record(column, word, {hp, vp}) for each word of each column.
    template <typename Record>
    __device__ __forceinline__ u32 advance(const Column& hypotheses, i64 at, int columns, u32 top, Record record) {
        uint4 tokens[LAYERS];
#pragma unroll
        for (int layer = 0; layer < LAYERS; ++layer) tokens[layer] = load_group(hypotheses, layer, at);
        u32 hp_edge = top, hn_edge = top << GROUP;  // top bits leave on the left as bottom bits enter on the right
#pragma unroll 1
        for (int quad = 0; quad < columns; quad += 4) {
#pragma unroll
            for (int k = 0; k < 4; ++k) {
                if (quad + k == columns) break;
                step(tokens, k, hp_edge, hn_edge, [&](int w, uint2 cell) { record(quad + k, w, cell); });
            }
#pragma unroll
            for (uint4& left : tokens) left = make_uint4(left.y, left.z, left.w, 0);
        }
        return hp_edge << (32 - columns) | hn_edge << (32 - columns) >> GROUP;
    }

    // The change in distance down the first `count` rows.
    __device__ __forceinline__ int rise(int count) const {
        int total = 0;
#pragma unroll
        for (int w = 0; w < WORDS; ++w) {
            const u32 mask = __funnelshift_lc(~0u, 0, max(count - 32 * w, 0));
            total += __popc(vp[w] & mask) - __popc(vn[w] & mask);
        }
        return total;
    }

  private:
    template <typename Record>
    __device__ __forceinline__ void step(const uint4* tokens, int k, u32& hp_edge, u32& hn_edge, Record record) {
        u32 unequal[WORDS] = {}, seeds[WORDS], sums[WORDS];
#pragma unroll
        for (int plane = 0; plane < 8 * LAYERS; ++plane) {
            const u32 mask = spread_sign(tokens[plane / 8].x << (7 - plane % 8), k);
#pragma unroll
            for (int w = 0; w < WORDS; ++w) unequal[w] |= planes[plane / 8][plane % 8][w] ^ mask;
        }
#pragma unroll
        for (int w = 0; w < WORDS; ++w) seeds[w] = vp[w] & ~unequal[w];
        hn_edge = add_first(hn_edge, hn_edge);
#pragma unroll
        for (int w = 0; w < WORDS; ++w) sums[w] = add_next(seeds[w], vp[w]);
        hn_edge = add_next(hn_edge, 0);
        u32 hp_before = hp_edge;
#pragma unroll
        for (int w = 0; w < WORDS; ++w) {
            const u32 hn_above = sums[w] ^ seeds[w] ^ vp[w];  // the carries of the sum are hn, one row down
            const u32 free = hn_above | ~unequal[w] | vn[w];  // cells that equal their diagonal neighbour
            const u32 hp = vn[w] | ~(free | vp[w]), hp_above = __funnelshift_l(hp_before, hp, 1);
            vp[w] = hn_above | ~(free | hp_above);
            vn[w] = hp_above & free;
            hp_before = hp;
            record(w, make_uint2(hp, vp[w]));
        }
        hp_edge = __funnelshift_l(hp_before, hp_edge, 1);
    }
};

// Recorded {hp, vp} words.
struct Trace {
    uint2* cells;
    int word_stride, column_stride;

    __device__ __forceinline__ uint2& at(int word, int column) const {
        return cells[word * word_stride + column * column_stride];
    }

    // Walks back from cell (i, j) until either index is -1, and returns the number of diagonal steps.
    __device__ __forceinline__ int walk(int& i, int& j) const {
        int diagonals = 0;
        while (i >= 0 && j >= 0) {
            const uint2 cell = at(i >> 5, j);
            const int inserts = cell.x >> (i & 31) & 1, deletes = (cell.y & ~cell.x) >> (i & 31) & 1;
            diagonals += 1 - inserts - deletes;
            i -= 1 - inserts;
            j -= 1 - deletes;
        }
        return diagonals;
    }
};

// The result has a row of `rows` values for each field of Edits.
enum { DISTANCE, LENGTH, SUBSTITUTIONS, DELETIONS, INSERTIONS };

__device__ __forceinline__ void put_counts(i32* fields, i64 rows, i64 row, int m, int n, int distance, int diagonals) {
    fields[SUBSTITUTIONS * rows + row] = distance - (m - diagonals) - (n - diagonals);
    fields[DELETIONS * rows + row] = m - diagonals;
    fields[INSERTIONS * rows + row] = n - diagonals;
}
