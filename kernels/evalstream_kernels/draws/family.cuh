// The tree of sums described in __init__.py, as the GPU holds it.
//
// Only every second level is stored, so a stored node covers 16 nodes below it. A team of four lanes works on those 16:
// each lane holds a family of four, and the four families' sums, which the lanes exchange, are the level between.
#include "common.cuh"

constexpr int THREADS = 256;
constexpr int TEAM = 4;

struct Family {
    f64 nodes[4];

    __device__ f64 sum() const { return nodes[0] + nodes[1] + nodes[2] + nodes[3]; }

    __device__ bool within(f64 heaviest) const {
        bool good = true;
        for (f64 node : nodes) good &= node >= 0 && node <= heaviest;
        return good;
    }

    // The family one level up, made of the sums of the team's families.
    __device__ Family parents() const {
        const f64 own = sum();
        Family team;
        for (int lane = 0; lane < TEAM; ++lane) team.nodes[lane] = __shfl_sync(FULL_WARP, own, lane, TEAM);
        return team;
    }
};

// This lane's family below stored node `parent`, from a level of `size` nodes. Nodes past its end are zero.
template <typename T> __device__ __forceinline__ Family load_family(const T* level, i32 size, i32 parent) {
    const i32 first = 16 * parent + 4 * (threadIdx.x % TEAM);
    Family family;
    for (int j = 0; j < 4; ++j) family.nodes[j] = to_f64(first + j < size ? level[first + j] : T());
    return family;
}
