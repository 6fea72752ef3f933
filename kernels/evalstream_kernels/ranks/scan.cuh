// One pass over a matrix of SCORE with a LABEL for each row, which folds each row into a Summary.
//
// A team of 1 to 32 lanes reads a row, 16 bytes a load. When the rows are too few to fill the card, each is cut into
// parts, a whole warp reads a part, and the last warp to finish merges the row's parts in a fixed order.
//
// A Summary has a constructor from the score and index where its part begins; add(score, index, label, label's score),
// called in rising order of index; merge(other); and a field `bad`.
#include "common.cuh"

constexpr int THREADS = 256;
constexpr int SUMMARY_BYTES = 40;  // the room that cuda.py gives each part
constexpr int IN_FLIGHT = 4;
constexpr int WIDTH = 16 / sizeof(SCORE);

template <typename Summary> __device__ __forceinline__ void merge_team(Summary& summary, i32 lanes) {
    for (i32 step = lanes / 2; step; step /= 2) {
        u32 words[sizeof(Summary) / 4];
        memcpy(words, &summary, sizeof(Summary));
#pragma unroll
        for (u32& word : words) word = __shfl_xor_sync(FULL_WARP, word, step);
        Summary other = summary;
        memcpy(&other, words, sizeof(Summary));
        summary.merge(other);
    }
}

// Calls visit(score, index) for this lane's share of row[begin:end]. Scores outside whole vectors are read singly.
template <typename Visit>
__device__ __forceinline__ void for_each(const SCORE* row, i32 begin, i32 end, i32 lane, i32 lanes, Visit visit) {
    const i32 body = min(end, begin + (i32)(-(u64)(row + begin) % 16 / sizeof(SCORE)));
    const i32 count = (end - body) / WIDTH;
    const uint4* vectors = (const uint4*)(row + body);
    for (i32 j = begin + lane; j < body; j += lanes) visit(row[j], j);
    for (i32 first = lane; first < count; first += IN_FLIGHT * lanes) {
        uint4 loaded[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) loaded[k] = __ldg(vectors + min(first + k * lanes, count - 1));
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; ++k) {
            if (first + k * lanes >= count) break;
            SCORE scores[WIDTH];
            memcpy(scores, &loaded[k], 16);
#pragma unroll
            for (int j = 0; j < WIDTH; ++j) visit(scores[j], body + (first + k * lanes) * WIDTH + j);
        }
    }
    for (i32 j = body + count * WIDTH + lane; j < end; j += lanes) visit(row[j], j);
}

// Calls finish(row, summary, label's score) once for each row. `status` is zeroed: it holds a flag for bad values and
// then, if rows have several parts, each row's count of finished ones. `partial` has room for every part's summary.
template <typename Summary, typename Finish>
__device__ __forceinline__ void scan(const SCORE* scores, const LABEL* labels, i64 rows, i32 classes, i32 lanes,
                                     i32 parts, Summary* partial, i32* status, Finish finish) {
    static_assert(sizeof(Summary) <= SUMMARY_BYTES);
    const i32 lane = threadIdx.x & (lanes - 1);
    const i64 team = thread_index() >> (__ffs(lanes) - 1);
    // Spare teams repeat the last one's work, so that every lane reaches the shuffles.
    const i64 item = min(team, rows * parts - 1);
    i64 row = item;
    i32 begin = 0, end = classes;
    if (parts > 1) {
        row = item / parts;
        begin = item % parts * classes / parts;
        end = (item % parts + 1) * classes / parts;
    }

    const SCORE* own_row = scores + row * classes;
    const bool known = (u64)labels[row] < (u64)classes;
    const i32 label = known ? labels[row] : 0;
    const SCORE own = own_row[label];
    Summary summary(own_row[begin], begin);
    for_each(own_row, begin, end, lane, lanes, [&](SCORE score, i32 j) { summary.add(score, j, label, own); });
    merge_team(summary, lanes);
    if (team != item) return;
    if (summary.bad || !known) status[0] = 1;

    if (parts > 1) {
        i32 finished = 0;
        if (lane == 0) {
            partial[item] = summary;
            __threadfence();
            finished = atomicAdd(&status[1 + row], 1) + 1;
        }
        if (__shfl_sync(FULL_WARP, finished, 0) < parts) return;
        __threadfence();
        summary = Summary(own_row[0], 0);
        for (i32 part = lane; part < parts; part += 32) summary.merge(partial[row * parts + part]);
        merge_team(summary, 32);
    }
    if (lane == 0) finish(row, summary, own);
}
