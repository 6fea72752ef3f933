// Computes: `draws` classes for each row, each by a walk from the root of its tree to a leaf. CPU twin: cpu.py.
// Layout: a row's `height` stored levels lie in `stride` values from the top down, each padded to a multiple of four.
// Without replacement, `taken` is zeroed and has a byte for each family of weights, with a bit for each weight drawn.
// Why: a draw reads 16 values a level, never the row. With replacement `teams` teams share a row's draws. Without, one
// team makes them in turn, and a lane writes only nodes that it alone reads, so the lanes need no barrier.
// Variants: WEIGHT=f32,f16,f64,i64 REPLACEMENT=0,1
#include "draws/family.cuh"
#include "hashing/mix.cuh"

// Near the smallest float the product must round down, or the first class would lose out. __dmul_rn keeps it from
// fusing with the subtraction that follows, which the CPU rounds separately.
__device__ __forceinline__ f64 share_of(f64 fraction, f64 total) {
    if (total > 0x1p-960) return __dmul_rn(fraction, total);
    return __dmul_rn(floor(fraction * (total * 0x1p537 * 0x1p537)), 0x1p-1074);
}

// Returns the last positive child that starts at or before `share`, which becomes the distance into that child.
__device__ __forceinline__ i32 pick(const Family& family, f64& share) {
    i32 child = 0;
    f64 start = 0, before = family.nodes[0];
    for (int j = 1; j < 4; ++j) {
        if (family.nodes[j] > 0 && before <= share) child = j, start = before;
        before += family.nodes[j];
    }
    share -= start;
    return child;
}

// Picks among the team's 16 nodes: first the lane, by `parents`, and then within that lane's family.
__device__ __forceinline__ i32 pick(const Family& parents, const Family& family, f64& share) {
    const i32 lane = pick(parents, share);
    const i32 child = pick(family, share);
    share = __shfl_sync(FULL_WARP, share, lane, TEAM);
    return 4 * lane + __shfl_sync(FULL_WARP, child, lane, TEAM);
}

struct Tree {
    const WEIGHT* weights;
    u8* taken;
    f64 *top, *end;
    i32 classes, height;

    __device__ i32 size(i32 level) const { return ((classes - 1) >> 4 * level) + 1; }
    __device__ i32 padded(i32 level) const { return (size(level) + 3) & ~3; }

    __device__ Family leaves(i32 parent) const {
        Family family = load_family(weights, classes, parent);
        if (!REPLACEMENT) {
            const u8 gone = taken[TEAM * parent + threadIdx.x % TEAM];
            for (int j = 0; j < 4; ++j)
                if (gone >> j & 1) family.nodes[j] = 0;
        }
        return family;
    }

    // Returns the class at `fraction` of the total, and clears `good` if the total is zero or a weight is bad.
    __device__ i32 walk(f64 fraction, f64 heaviest, bool& good) const {
        const f64* nodes = top;
        i32 node = 0;
        f64 share = 0;
        for (i32 level = height; level >= 0; nodes += padded(level--)) {
            const Family family = level ? load_family(nodes, size(level), node) : leaves(node);
            const Family parents = family.parents();
            if (level == height) {
                // With no stored level, sums.cu has not seen the weights.
                good &= parents.sum() > 0 && (height || family.within(heaviest));
                share = share_of(fraction, parents.sum());
            }
            node = 16 * node + pick(parents, family, share);
        }
        return node;
    }

    __device__ void remove(i32 node, bool active) const {
        const auto mine = [&] { return active && node / 4 % TEAM == threadIdx.x % TEAM; };
        if (mine()) taken[node / 4] |= 1 << node % 4;
        f64* nodes = end;
        for (i32 level = 0; level < height; ++level) {
            const Family family = level ? load_family(nodes, size(level), node / 16) : leaves(node / 16);
            const f64 sum = family.parents().sum();
            node /= 16;
            nodes -= padded(level + 1);
            if (mine()) nodes[node] = sum;
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS)
walk(const WEIGHT* weights, i64 rows, i32 classes, f64* trees, i64 stride, i32 height, u8* taken, f64 heaviest,
     const u64* identities, u64 start, u64 seed, u64 stream, i64 draws, i64 teams, i64* out, i64 out_stride, i32* bad) {
    const u64 team = thread_index() / TEAM;
    // Spare teams walk the last row and write nothing, so that every lane reaches the shuffles.
    const bool active = team < rows * teams;
    const i64 row = active ? team / teams : rows - 1;
    const i64 own_draw = team % teams;
    const Tree tree{weights + row * classes, taken + row * TEAM * ((classes + 15) / 16), trees + row * stride,
                    trees + (row + 1) * stride, classes, height};
    const u64 key = RowKeys(identities, start, seed, stream)[row];

    bool good = true;
    for (i64 first = 0; first < draws; first += teams) {
        const i64 draw = first + own_draw;
        const i32 drawn = tree.walk(uniform(key, draw), heaviest, good);
        if (active && draw < draws && threadIdx.x % TEAM == 0) out[row * out_stride + draw] = drawn;
        if (!REPLACEMENT) tree.remove(drawn, active);
    }
    if (active && !good) *bad = 1;
}
