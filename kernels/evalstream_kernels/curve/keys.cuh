// Reading rows: keys and codes as keys.py defines them, labels and weights.
// The including file is compiled for one SCORE type.
#include "common.cuh"

template <int BYTES> struct KeyOfSize { typedef u32 Type; };
template <> struct KeyOfSize<8> { typedef u64 Type; };
typedef KeyOfSize<sizeof(SCORE)>::Type Key;

constexpr Key MIDDLE = (Key)1 << (8 * sizeof(SCORE) - 1);

__device__ __forceinline__ Key float_key(Key bits) { return bits & MIDDLE ? MIDDLE - (bits - MIDDLE) : MIDDLE + bits; }
__device__ __forceinline__ Key key_of(f16 x) { return float_key(x.bits); }
__device__ __forceinline__ Key key_of(f32 x) { return float_key(__float_as_uint(x)); }
__device__ __forceinline__ Key key_of(f64 x) { return float_key(__double_as_longlong(x)); }
template <typename T> __device__ __forceinline__ Key key_of(T x) { return (Key)x + ((T)-1 < (T)1 ? MIDDLE : 0); }

struct Coding {
    Key gap, base;

    __device__ Key code(SCORE score) const {
        Key key = key_of(score);
        return (key > MIDDLE ? key - gap : key < MIDDLE ? key + gap : key) - base;
    }
    __device__ Key key(Key code) const {
        Key key = code + base;
        return key > MIDDLE ? key + gap : key < MIDDLE ? key - gap : key;
    }
};

template <typename T> __device__ __forceinline__ bool equal(T label, T value) { return widen(label) == widen(value); }

// Without weights the pointer is null and its type is i32, which is enough to count the rows that one block sees.
__device__ __forceinline__ i32 weight_of(const i32*, u64) { return 1; }
template <typename T> __device__ __forceinline__ f64 weight_of(const T* weight, u64 row) {
    return to_f64(__ldg(weight + row));
}
