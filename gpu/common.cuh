// What every kernel shares. It is put in front of each .cu file, and includes nothing:
// bare NVRTC has no standard headers.
//
// No kernel uses barriers, shared memory or warp intrinsics, so the tests can run them on a CPU.
// `Index` is int where every position fits, and i64 otherwise.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
struct f16 { u16 bits; };
struct alignas(16) u128 { u64 low, high; };

#define INLINE __device__ __forceinline__

constexpr int THREADS = 256;
constexpr int MAX_DIMS = 32, MAX_RESIZED = 24;  // a kernel's arguments must fit 4 KB

enum Kind { I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64 };

// CuPy compiles with -ftz=true, which would flush float32 subnormals. It leaves PTX alone.
#ifdef __CUDA_ARCH__
#define PTX(name, To, to, From, from, instruction) \
    INLINE To name(From x) { To y; asm(instruction " %0, %1;" : "=" to(y) : from(x)); return y; }
PTX(half_to_float, f32, "f", u16, "h", "cvt.f32.f16")
PTX(to_half, u16, "h", f32, "f", "cvt.rn.f16.f32")
PTX(to_half, u16, "h", f64, "d", "cvt.rn.f16.f64")
PTX(to_float, f32, "f", f64, "d", "cvt.rn.f32.f64")
PTX(to_double, f64, "d", f32, "f", "cvt.f64.f32")
PTX(to_saturated_int, i32, "r", f32, "f", "cvt.rni.s32.f32")  // NaN becomes 0

INLINE f32 multiply_add(f32 a, f32 b, f32 c) {
    asm("fma.rn.f32 %0, %1, %2, %0;" : "+f"(c) : "f"(a), "f"(b));
    return c;
}
#endif
INLINE f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }

template <class T> INLINE T lesser(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T greater(T a, T b) { return a > b ? a : b; }

template <class To, class From> INLINE void convert(To& to, From from) { to = To(from); }
INLINE void convert(f32& to, f64 from) { to = to_float(from); }
INLINE void convert(f64& to, f32 from) { to = to_double(from); }
INLINE void convert(f32& to, f16 from) { to = half_to_float(from.bits); }
INLINE void convert(f64& to, f16 from) { to = to_double(half_to_float(from.bits)); }
INLINE void convert(f16& to, f32 from) { to.bits = to_half(from); }
INLINE void convert(f16& to, f64 from) { to.bits = to_half(from); }

template <class To, class From> INLINE To as(From from) {
    To to;
    convert(to, from);
    return to;
}

INLINE i64 read_index(const void* indices, i64 at, i32 kind) {
    if (kind == I64 || kind == U64) return ((const i64*)indices)[at];
    if (kind == I32) return ((const i32*)indices)[at];
    if (kind == U32) return ((const u32*)indices)[at];
    if (kind == I16) return ((const i16*)indices)[at];
    if (kind == U16) return ((const u16*)indices)[at];
    return kind == I8 ? i64(((const i8*)indices)[at]) : i64(((const u8*)indices)[at]);
}

// An unsigned number that orders as the item does. Both zeros are equal, and any NaN is highest.
// `infinity` is 0 for an integer type, and `sign` is 0 for an unsigned one.
template <class Key> INLINE Key rank(Key bits, Key sign, Key infinity) {
    if (!infinity) return bits ^ sign;
    Key magnitude = bits & ~sign;
    return magnitude > infinity ? ~Key(0) : bits & sign ? sign - magnitude : sign + magnitude;
}

// Divides any non-negative Index with one multiplication (Granlund and Montgomery).
struct Divisor {
    i64 value;
    u64 multiplier;
    i64 shift;
    INLINE i32 into(i32 n) const { return (__umulhi(n, u32(multiplier)) + n) >> int(shift); }
    INLINE i64 into(i64 n) const { return (__umul64hi(n, multiplier) + n) >> int(shift); }
};

// The items of a launch, as coordinates into as many as four arrays.
struct Walk {
    i64 items, ndim;
    struct Dim {
        Divisor size;
        i64 steps[4];
        i64 low, high;  // the coordinates that count as inside
        i64 role;       // which of the kernel's own axes this is, or -1
    } dims[MAX_DIMS];   // innermost first
};

template <class Index> struct Place {
    Index item, offsets[4], along[3];  // `along` is by role
    bool inside;

    INLINE Place(const Walk& walk, Index item) : item(item), offsets{}, along{}, inside(true) {
        // Most walks have few dims, and a constant subscript makes each number a plain operand.
#pragma unroll
        for (int dim = 0; dim < 4; ++dim)
            if (dim < int(walk.ndim)) item = enter(walk.dims[dim], item);
#pragma unroll 1
        for (int dim = 4; dim < int(walk.ndim); ++dim) item = enter(walk.dims[dim], item);
    }

    INLINE Index enter(const Walk::Dim& dim, Index rest) {
        Index outer = dim.size.into(rest), here = rest - outer * Index(dim.size.value);
#pragma unroll
        for (int i = 0; i < 4; ++i) offsets[i] += here * Index(dim.steps[i]);
#pragma unroll
        for (int i = 0; i < 3; ++i) along[i] = int(dim.role) == i ? here : along[i];
        inside &= Index(dim.low) <= here && here < Index(dim.high);
        return outer;
    }
};

// A thread's items lie a block apart, so that neighbouring threads touch neighbouring memory.
template <int ITEMS, class Index, class Visit> INLINE void each(const Walk& walk, Visit visit) {
    Index first = Index(blockIdx.x) * (THREADS * ITEMS) + Index(threadIdx.x);
#pragma unroll
    for (int turn = 0; turn < ITEMS; ++turn)
        if (first + turn * THREADS < Index(walk.items))
            visit(Place<Index>(walk, first + turn * THREADS));
}

// Any number of resized axes, whose tables are joined.
struct Resized {
    i64 count;
    struct Axis {
        Divisor size;
        i64 first_row, steps[2];

        // Takes this axis's coordinate off a position that counts the first axis fastest.
        template <class Index> INLINE Index row(Index& rest) const {
            Index outer = size.into(rest), here = rest - outer * Index(size.value);
            rest = outer;
            return Index(first_row) + here;
        }
    } axes[MAX_RESIZED];
};

// Three pooled axes in row-major order. Missing ones come first, with length 1.
struct Windows {
    struct Axis {
        Divisor length, stride, dilation, parts;  // as in _plans/pool.py
        i64 size, kernel, before, span;
        i64 steps[3];
    } axes[3];
};
