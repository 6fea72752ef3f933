// Where a block's sums go on their way to the table in global memory.
//
// The table is a list of slots, each of TERMS adjacent cells that a row adds to together. STORE is one of:
//   SINGLE  The table has one slot. Threads sum in registers, and shared memory only joins a block's warps.
//   SHARED  Each block has the whole table in shared memory, in as many copies as fit. Neighbouring threads use
//           different copies, which spares them bank conflicts and, for floats, the retries of compare-and-swap.
//   CACHED  The table is too large for that. A slot keeps the shared entry that it hashes to if it comes first, as
//           frequent slots do. Other rows go to global atomics, which are slow only when they pile on one address.
#include "sums/columns.cuh"

enum Store { SINGLE, SHARED, CACHED };

typedef CELL Cell;  // u32 where rows only count (a block never sees 2^32 of them), else i64 or f64
constexpr u32 NO_SLOT = 0xffffffffu;

struct Terms { Cell cells[TERMS]; };

// Mirrored by _JOB in cuda_pass.py.
struct Job {
    i64 rows;
    const WEIGHT* weight;
    const GROUP* group_ids;
    u64* table;  // zeroed [groups, levels, TERMS] of i64 or f64
    u64* bad;    // zeroed; set if a value is bad
    u32 groups, levels;
    u32 entries, copy_bits;  // shared memory holds `entries` slots in 2^copy_bits copies
};

__device__ __forceinline__ void add_global(u64* cell, f64 x) { atomicAdd((f64*)cell, x); }
template <typename T> __device__ __forceinline__ void add_global(u64* cell, T x) { atomicAdd(cell, (u64)x); }

template <typename T> __device__ __forceinline__ void add_shared(T* cell, T x) { atomicAdd(cell, x); }
// Shared memory adds 32 bits natively, but 64 only in a compare-and-swap loop.
__device__ __forceinline__ void add_shared(i64* cell, i64 x) {
    u32 low = (u32)x;
    u32 carry = atomicAdd((u32*)cell, low) + low < low;
    u32 high = (u32)(x >> 32) + carry;
    if (high) atomicAdd((u32*)cell + 1, high);
}

extern __shared__ u64 shared_words[];

// Shared memory is Cell[entries][TERMS][copies]. CACHED adds Terms[THREADS] if TERMS > 1, then u32 tags[entries].
struct BlockTable {
    static constexpr bool STAGED = STORE == CACHED && TERMS > 1;

    const Job& job;

    __device__ u32 words() const { return job.entries * TERMS << job.copy_bits; }
    __device__ Cell* cells() const { return (Cell*)shared_words; }
    __device__ Terms* stage() const { return (Terms*)(cells() + words()); }
    __device__ u32* tags() const { return (u32*)(stage() + (STAGED ? THREADS : 0)); }

    __device__ void clear() const {
        for (u32 i = threadIdx.x; i < words(); i += THREADS) cells()[i] = 0;
        if (STORE == CACHED)
            for (u32 i = threadIdx.x; i < job.entries; i += THREADS) tags()[i] = NO_SLOT;
        __syncthreads();
    }

    // The whole warp calls this; a lane with nothing to add gives NO_SLOT.
    __device__ __forceinline__ void add(u32 slot, const Terms& terms) const {
        u32 entry = slot;
        bool in_shared = slot != NO_SLOT;
        if (STORE == CACHED && in_shared) {
            entry = __umulhi(slot * 2654435761u, job.entries);
            u32 tag = atomicCAS(tags() + entry, NO_SLOT, slot);
            in_shared = tag == NO_SLOT || tag == slot;
        }
        if (in_shared) {
            // Adding the warp's number spreads the same lane of different warps too.
            u32 copy = (threadIdx.x + threadIdx.x / 32) & ((1u << job.copy_bits) - 1);
            Cell* first = cells() + (entry * TERMS << job.copy_bits) + copy;
#pragma unroll
            for (int k = 0; k < TERMS; ++k)
                if (TERMS == 1 || terms.cells[k] != 0) add_shared(first + (k << job.copy_bits), terms.cells[k]);
        }
        if (STORE == CACHED) spill(in_shared ? NO_SLOT : slot, terms);
    }

    // The warp's terms are transposed so that adjacent lanes add to adjacent cells, which reach L2 as one request.
    __device__ __forceinline__ void spill(u32 slot, const Terms& terms) const {
        if constexpr (STAGED) {
            if (__all_sync(FULL_WARP, slot == NO_SLOT)) return;
            stage()[threadIdx.x] = terms;
            __syncwarp();
            const Cell* staged = stage()[threadIdx.x - lane_index()].cells;
#pragma unroll
            for (int k = 0; k < TERMS; ++k) {
                u32 i = 32 * k + lane_index(), target = __shfl_sync(FULL_WARP, slot, i / TERMS);
                Cell term = staged[i];
                if (target != NO_SLOT && term != 0) add_global(job.table + (u64)target * TERMS + i % TERMS, term);
            }
            __syncwarp();
        } else if (slot != NO_SLOT) {
            add_global(job.table + slot, terms.cells[0]);
        }
    }

    __device__ void publish() const {
        __syncthreads();
        u32 copies = 1u << job.copy_bits;
        for (u32 i = threadIdx.x; i < job.entries * TERMS; i += THREADS) {
            Cell sum = 0;
            // Each thread starts at another copy, and so in another bank.
            for (u32 copy = i; copy < i + copies; ++copy) sum += cells()[i * copies + (copy & (copies - 1))];
            if (sum == 0) continue;
            add_global(job.table + (STORE == CACHED ? (u64)tags()[i / TERMS] * TERMS + i % TERMS : i), sum);
        }
    }
};
