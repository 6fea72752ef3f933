// Reading columns a tile at a time. A warp's tile is TILE consecutive rows, of which each lane holds ROWS in registers.
#include "common.cuh"

// The type of an absent column.
struct none {};

template <typename A, typename B> constexpr bool same = false;
template <typename A> constexpr bool same<A, A> = true;

constexpr int PACK = 4;  // rows in one wide load
constexpr int ROWS = PACK * PACKS;
constexpr int TILE = 32 * ROWS;

template <typename T> struct Column {
    struct alignas(PACK * sizeof(T) < 16 ? PACK * sizeof(T) : 16) Pack { T values[PACK]; };

    const T* data;
    T values[ROWS];

    __device__ bool aligned() const { return (u64)data % alignof(Pack) == 0; }

    __device__ __forceinline__ void load_wide(i64 tile) {
#pragma unroll
        for (int p = 0; p < PACKS; ++p) {
            Pack pack = reinterpret_cast<const Pack*>(data + tile)[32 * p + lane_index()];
#pragma unroll
            for (int j = 0; j < PACK; ++j) values[PACK * p + j] = pack.values[j];
        }
    }

    // Gives the lane other rows than load_wide does, so all of a tile's columns must be loaded the same way.
    __device__ __forceinline__ void load_narrow(i64 tile) {
#pragma unroll
        for (int j = 0; j < ROWS; ++j) values[j] = (data + tile + lane_index())[32 * j];
    }

    __device__ __forceinline__ auto loaded(int j) const { return widen(values[j]); }
    __device__ __forceinline__ auto at(i64 row) const { return widen(data[row]); }
};

template <> struct Column<none> {
    const none* data;

    __device__ bool aligned() const { return true; }
    __device__ void load_wide(i64) {}
    __device__ void load_narrow(i64) {}
    __device__ u32 loaded(int) const { return 0; }
    __device__ u32 at(i64) const { return 0; }
};

// Loads the whole tile that starts at row `tile`.
template <typename... T> __device__ __forceinline__ void load_tile(i64 tile, Column<T>&... columns) {
    if ((columns.aligned() && ...)) (columns.load_wide(tile), ...);
    else (columns.load_narrow(tile), ...);
}

// Unlike a plain comparison (see to_f64), this sees subnormal float32 values.
template <typename T> __device__ __forceinline__ bool at_least(T a, T b) { return a >= b; }
__device__ __forceinline__ bool at_least(f32 a, f32 b) {
    u32 mask;
    asm("set.ge.u32.f32 %0, %1, %2;" : "=r"(mask) : "f"(a), "f"(b));
    return mask;
}
