// The pass that every grouped sum shares. A kernel gives `accumulate` its columns and a rule, which it calls as
// rule(row, values...) for each row. The rule checks the values with row.require and sums them with row.add.
//
// All 32 lanes run the rule together, also past the last row (to no effect), so it must not branch
// around row.add.
//
// Macros, chosen in cuda_pass.py: WEIGHT and GROUP (column types, or none), CELL, TERMS, STORE, THREADS, PACKS.
#include "sums/table.cuh"

constexpr bool GROUPED = !same<GROUP, none>;

// Keeps one slot's sums in the warp's registers: the last slot that many lanes wanted at once. Atomics on one address
// run one after another, so without this a dominant class or sorted group ids would set the pace.
struct WarpSums {
    // Counts in shared memory need no help: the hardware joins the lanes that increment one address.
    static constexpr bool HOLDS = !(STORE == SHARED && same<Cell, u32>);

    BlockTable table;
    u32 held_slot = STORE == SINGLE ? 0 : NO_SLOT;
    Terms held = {};

    __device__ __forceinline__ void add(u32 slot, Terms terms) {
        if (HOLDS) hold(slot, terms);
        if (STORE == SINGLE) return;
        if (HOLDS) {
            u32 waiting = __ballot_sync(FULL_WARP, slot != NO_SLOT);
            if (!waiting) return;
            u32 leader = 31 - __clz(waiting), candidate = __shfl_sync(FULL_WARP, slot, leader);
            // With more copies, it takes more lanes to crowd a slot.
            if (__popc(__ballot_sync(FULL_WARP, slot == candidate)) >= min(4 << table.job.copy_bits, 24)) {
                u32 old_slot = held_slot;
                Terms old_sums = release();
                held_slot = candidate;
                hold(slot, terms);
                if (lane_index() == leader) slot = old_slot, terms = old_sums;  // its own row is now held
            }
        }
        table.add(slot, terms);
    }

    __device__ __forceinline__ void hold(u32& slot, const Terms& terms) {
        if (slot != held_slot) return;
#pragma unroll
        for (int k = 0; k < TERMS; ++k) held.cells[k] += terms.cells[k];
        slot = NO_SLOT;
    }

    __device__ __forceinline__ Terms release() {
        Terms sums;
#pragma unroll
        for (int k = 0; k < TERMS; ++k) sums.cells[k] = warp_sum(held.cells[k]);
        held = {};
        return sums;
    }

    __device__ __forceinline__ void publish() {
        if (HOLDS) table.add(lane_index() == 0 ? held_slot : NO_SLOT, release());
        table.publish();
    }
};

struct Row {
    WarpSums& sums;
    bool& valid;
    bool present;  // false past the last row, and for a bad group id
    u32 group;
    Cell mass;

    __device__ __forceinline__ void require(bool condition) { valid &= condition; }

    // Adds the terms, times the row's weight, to one level of the row's group. The level must be in range if `wanted`.
    __device__ __forceinline__ void add(u32 level, Terms terms, bool wanted = true) {
#pragma unroll
        for (int k = 0; k < TERMS; ++k) terms.cells[k] *= mass;
        u32 slot = group * sums.table.job.levels + level;
        if (present & wanted) __builtin_assume(slot != NO_SLOT);
        sums.add(present & wanted ? slot : NO_SLOT, terms);
    }
};

template <typename Rule, typename... T>
__device__ __forceinline__ void accumulate_columns(const Job& job, Rule rule, Column<T>... columns) {
    Column<WEIGHT> weight{job.weight};
    Column<GROUP> group{job.group_ids};
    WarpSums sums{{job}};
    bool valid = true;
    auto visit = [&](bool present, auto row_weight, u32 row_group, auto... values) {
        bool known = !GROUPED || row_group < job.groups;
        valid &= known;
        Cell mass = same<WEIGHT, none> ? Cell(1) : Cell(to_f64(row_weight));
        Row row{sums, valid, present & known, row_group, mass};
        rule(row, values...);
    };
    sums.table.clear();
    i64 tiled = job.rows / TILE * TILE, warp = thread_index() / 32;
    for (i64 tile = warp * TILE; tile < tiled; tile += thread_count() * ROWS) {
        load_tile(tile, weight, group, columns...);
#pragma unroll
        for (int j = 0; j < ROWS; ++j) visit(true, weight.loaded(j), group.loaded(j), columns.loaded(j)...);
    }
    static_assert(TILE <= THREADS, "one block must cover the rows after the last tile");
    if (tiled + 32 * warp < job.rows) {
        i64 wanted = tiled + thread_index(), i = min(wanted, job.rows - 1);
        visit(i == wanted, weight.at(i), group.at(i), columns.at(i)...);
    }
    sums.publish();
    if (!valid) *job.bad = 1;
}

template <typename Rule, typename... T>
__device__ __forceinline__ void accumulate(const Job& job, Rule rule, const T*... columns) {
    accumulate_columns(job, rule, Column<T>{columns}...);
}
