// Computes: the edits of the pairs that short.cu leaves. CPU twin: cpu_long.py.
// Layout: a warp takes a strip of STRIP rows, 32 to a lane, with each lane one group of columns behind the lane above.
//   A pair's scratch starts filled with PENDING. It has the bottom edge of each strip but the last, and then, for
//   counts, each strip's vp and vn after every STRIP columns but the last.
// Why: the strips of one pair run at the same time all over the card, each reading the edge above it as that appears.
//   The saved edges cut the table into squares, and the walk back computes again only the squares that it crosses.
// Variants: LAYERS=1,3,8 STRIP=1024
#include "edits/myers.cuh"

static_assert(STRIP == 32 * 32, "a strip is one word for each lane");
constexpr u32 PENDING = 0xffffffffu;  // no edge: hp and hn never share a column
constexpr int POLLED = 8;  // groups of the edge above that are awaited together

struct Job {
    i64 row, scratch;
};

struct Pair {
    i64 row, reference, hypothesis;
    int m, n, strips, groups;
    u32* scratch;

    __device__ Pair(const Column& references, const Column& hypotheses, Job job, u32* all_scratch)
        : row(job.row), reference(references.offset(row)), hypothesis(hypotheses.offset(row)),
          m(references.length(row)), n(hypotheses.length(row)), strips((m + STRIP - 1) / STRIP),
          groups((n + GROUP - 1) / GROUP), scratch(all_scratch + job.scratch) {}

    __device__ u32* bottom_edge(int strip) const { return scratch + (i64)strip * groups; }

    // This lane's vp on the right edge of a square. Its vn is 32 words on.
    __device__ u32* right_edge(int strip, int square) const {
        return bottom_edge(strips - 1) + ((i64)strip * ((n - 1) / STRIP) + square) * 64 + lane_index();
    }
};

// Advances the first `lanes` lanes of a strip from column `begin` to column `end`.
// Calls record(column, {hp, vp}) for each column, and finish(group, bottom edge) for each group.
template <typename Record, typename Finish>
__device__ __forceinline__ void sweep(Rows<1>& rows, const Column& hypotheses, const Pair& pair, int strip, int lanes,
                                      int begin, int end, Record record, Finish finish) {
    const int first = begin / GROUP, stop = (end + GROUP - 1) / GROUP;
    u32 polled = TABLE_TOP, bottom = 0;
    for (int step = first; step < stop + lanes - 1; ++step) {
        if (strip && step % POLLED == 0 && step + lane_index() % POLLED < stop) {
            const volatile u32* above = pair.bottom_edge(strip - 1) + step + lane_index() % POLLED;
            while ((polled = *above) == PENDING) __nanosleep(200);
        }
        const u32 from_strip = __shfl_sync(FULL_WARP, polled, step % POLLED);
        const u32 from_lane = __shfl_up_sync(FULL_WARP, bottom, 1);
        const int group = step - lane_index(), j = group * GROUP;
        if (lane_index() >= lanes || group < first || group >= stop) continue;
        bottom = rows.advance(hypotheses, pair.hypothesis + j, min(end - j, GROUP),
                              lane_index() ? from_lane : from_strip,
                              [&](int column, int, uint2 cell) { record(j + column, cell); });
        finish(group, bottom);
    }
}

// A task is strip * job_count + job, and `tasks` is sorted. Warps take them in that order, by the zeroed `ticket`, so a
// strip only ever waits for one that is running.
extern "C" __global__ void sweep_strips(Column references, Column hypotheses, const Job* jobs, int job_count,
                                        u32* scratch, i32* distances, const i64* tasks, int task_count, int* ticket,
                                        bool counts) {
    while (true) {
        const int task = __shfl_sync(FULL_WARP, lane_index() ? 0 : atomicAdd(ticket, 1), 0);
        if (task >= task_count) return;
        const Pair pair(references, hypotheses, jobs[tasks[task] % job_count], scratch);
        const int strip = tasks[task] / job_count, top = strip * STRIP, own_top = top + 32 * lane_index();
        Rows<1> rows(references, pair.reference + own_top);
        const auto save = [&](int group, u32 bottom) {
            if (lane_index() == 31 && strip + 1 < pair.strips) ((volatile u32*)pair.bottom_edge(strip))[group] = bottom;
            if (counts && (group + 1) % (STRIP / GROUP) == 0 && group + 1 < pair.groups) {
                u32* right = pair.right_edge(strip, group / (STRIP / GROUP));
                right[0] = rows.vp[0];
                right[32] = rows.vn[0];
            }
        };
        sweep(rows, hypotheses, pair, strip, min((pair.m - top + 31) / 32, 32), 0, pair.n, [](int, uint2) {}, save);
        const int rise = warp_sum(rows.rise(pair.m - own_top));
        if (lane_index() == 0) atomicAdd(&distances[pair.row], rise);
    }
}

// `traces` has 32 x `width` cells for each warp, where `width` is that of the widest square.
extern "C" __global__ void walk_back(Column references, Column hypotheses, const Job* jobs, int job_count, u32* scratch,
                                     i32* fields, i64 row_count, uint2* traces, int width) {
    const Trace trace{traces + warp_index() * 32 * width, width, 1};
    for (i64 job = warp_index(); job < job_count; job += warp_count()) {
        const Pair pair(references, hypotheses, jobs[job], scratch);
        int diagonals = 0;
        for (int i = pair.m - 1, j = pair.n - 1; i >= 0 && j >= 0;) {
            const int strip = i / STRIP, square = j / STRIP, top = strip * STRIP, left = square * STRIP;
            Rows<1> rows(references, pair.reference + top + 32 * lane_index());
            if (square) {
                rows.vp[0] = pair.right_edge(strip, square - 1)[0];
                rows.vn[0] = pair.right_edge(strip, square - 1)[32];
            }
            const auto record = [&](int column, uint2 cell) { trace.at(lane_index(), column - left) = cell; };
            sweep(rows, hypotheses, pair, strip, (i - top) / 32 + 1, left, j + 1, record, [](int, u32) {});
            __syncwarp();
            i -= top, j -= left;
            diagonals += trace.walk(i, j);
            i += top, j += left;
            __syncwarp();
        }
        const int distance = fields[DISTANCE * row_count + pair.row];
        if (lane_index() == 0) put_counts(fields, row_count, pair.row, pair.m, pair.n, distance, diagonals);
    }
}
