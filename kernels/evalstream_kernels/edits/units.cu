// Computes: the code points, characters or words of UTF-8 rows, as tokens in byte layers. CPU twin: cpu_tokens.py.
// Layout: results are one ragged array of all the references and then all the hypotheses. `measure` gives its lengths,
//   whose running sum is `offsets`. Where blockIdx.y is used, it is the side.
// Why: a warp takes a row, a byte to a lane, and ballots give each unit its place without a scan through memory.
// Variants: UNIT=CODE_POINTS,CHARACTERS,WORDS
#include "edits/column.cuh"

enum { CODE_POINTS, CHARACTERS, WORDS };

// What Python's str.split() splits on.
__device__ __forceinline__ bool is_space(u32 code) {
    if (code - 0x1680 > 0x3000 - 0x1680) return code - 9 < 5 || code - 0x1c < 5 || code == 0x85 || code == 0xa0;
    return code == 0x1680 || code - 0x2000 < 11 || code - 0x2028 < 2 || code == 0x202f || code == 0x205f ||
           code == 0x3000;
}

// Calls emit(place, value) for each token of a row, from some lane, and returns their number in every lane.
// For WORDS the values are instead the byte positions where words start and end, two places for each word.
template <typename Emit> __device__ __forceinline__ i64 scan(const Column& text, i64 row, Emit emit) {
    const u8 *begin = text.values + text.offset(row), *end = text.values + text.offset(row + 1);
    if (end - begin >= 1 << 30) return end - begin;  // too long for 32-bit places, and refused by its size in bytes
    int count = UNIT == CHARACTERS ? -1 : 0;  // every word brings a space before it, and the first one is dropped
    bool in_word = false;
    read_row(begin, end, [&](const u8* at, u32 code) {
        const bool space = UNIT != CODE_POINTS && is_space(code), letter = code != NO_CODE && !space;
        const u32 letters = __ballot_sync(FULL_WARP, letter), letters_below = letters & lanes_below();
        if (UNIT == CODE_POINTS) {
            if (letter) emit(count + __popc(letters_below), code);
            count += __popc(letters);
            return;
        }
        // Of two disjoint masks, the larger has the later code point.
        const u32 spaces = __ballot_sync(FULL_WARP, space), spaces_below = spaces & lanes_below();
        const bool after_letter = letters_below | spaces_below ? letters_below > spaces_below : in_word;
        in_word = letters | spaces ? letters > spaces : in_word;
        const bool bound = after_letter ? UNIT == WORDS && space : letter;
        const u32 bounds = __ballot_sync(FULL_WARP, bound);
        const int place = count + __popc(bounds & lanes_below()) + (UNIT == CHARACTERS ? __popc(letters_below) : 0);
        if (bound && place >= 0) emit(place, UNIT == WORDS ? (u32)(at - begin) : ' ');
        if (UNIT == CHARACTERS && letter) emit(place + bound, code);
        count += __popc(bounds) + (UNIT == CHARACTERS ? __popc(letters) : 0);
    });
    if (UNIT != WORDS) return max(count, 0);
    if (in_word && lane_index() == 0) emit(count, (u32)(end - begin));
    return (count + 1) / 2;
}

extern "C" __global__ void measure(Column references, Column hypotheses, i64 rows, i64* lengths, Summary* summary) {
    const Column side = blockIdx.y ? hypotheses : references;
    i64 longest = 0, total = 0;
    u32 bits = 0;
    for (i64 row = warp_index(); row < rows; row += warp_count()) {
        const i64 length = scan(side, row, [&](int, u32 value) { bits |= value; });
        if (lane_index() == 0) lengths[blockIdx.y * rows + row] = length;
        longest = max(longest, length);
        total += length;
    }
    summary->include(longest, bits);
    if (lane_index() == 0 && total) atomicAdd(&summary->tokens[blockIdx.y], (u64)total);
}

// A code point, or a word's place among at most 2^24, fits three layers.
__device__ __forceinline__ void put(u8* at, i64 size, int layer_count, u32 token) {
    at[0] = token;
    if (layer_count > 1) at[size] = token >> 8;
    if (layer_count > 2) at[2 * size] = token >> 16;
}

extern "C" __global__ void write_code_points(Column references, Column hypotheses, i64 rows, const i64* offsets,
                                             u8* layers, i64 size, int layer_count) {
    const Column side = blockIdx.y ? hypotheses : references;
    for (i64 row = warp_index(); row < rows; row += warp_count()) {
        u8* tokens = layers + offsets[blockIdx.y * rows + row];
        scan(side, row, [&](int place, u32 code) { put(tokens + place, size, layer_count, code); });
    }
}

struct Word {
    const u8* bytes;
    u32 size;

    __device__ Word(const u8* row, uint2 bounds) : bytes(row + bounds.x), size(bounds.y - bounds.x) {}

    __device__ u32 hash() const {
        u32 mixed = size;
        for (u32 i = 0; i < size; ++i) mixed = (mixed ^ bytes[i]) * 0x9e3779b1u;
        return (mixed ^ mixed >> 15) * 0x85ebca6bu;
    }

    __device__ bool operator==(const Word& other) const {
        if (size != other.size) return false;
        u32 differences = 0;
        for (u32 i = 0; i < size; ++i) differences |= bytes[i] ^ other.bytes[i];
        return !differences;
    }
};

// A word's token is the place, from 1, of the equal reference word that entered its pair's hash table, else 0.
// `tables` is zeroed, with 2m + 1 slots for a reference of m words. `bounds` is scratch, with an entry for each word.
extern "C" __global__ void write_words(Column references, Column hypotheses, i64 rows, const i64* offsets, u8* layers,
                                       i64 size, int layer_count, uint2* bounds, u32* tables) {
    for (i64 row = warp_index(); row < rows; row += warp_count()) {
        const u8* reference = references.values + references.offset(row);
        const uint2* known = bounds + offsets[row];
        u32* table = tables + 2 * offsets[row] + row;
        const u32 slots = 2 * (offsets[row + 1] - offsets[row]) + 1;
#pragma unroll
        for (int is_hypothesis = 0; is_hypothesis < 2; ++is_hypothesis) {
            const Column& side = is_hypothesis ? hypotheses : references;
            const i64 first = offsets[is_hypothesis * rows + row];
            const int words = scan(side, row, [&](int place, u32 at) { ((u32*)(bounds + first))[place] = at; });
            __syncwarp();
            for (int place = lane_index(); place < words; place += 32) {
                const Word word(side.values + side.offset(row), bounds[first + place]);
                u32 token;
                for (u32 slot = __umulhi(word.hash(), slots);; slot = slot + 1 < slots ? slot + 1 : 0) {
                    token = is_hypothesis ? __ldcg(table + slot) : atomicCAS(table + slot, 0, place + 1);
                    if (!token || word == Word(reference, known[token - 1])) break;
                }
                put(layers + first + place, size, layer_count, token || is_hypothesis ? token : place + 1);
            }
            __syncwarp();
        }
    }
}
