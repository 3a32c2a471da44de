// What every kernel shares. It is put in front of each .cu file, and includes nothing:
// bare NVRTC has no standard headers.
//
// Threads work together only through `as_team`, so the tests can run the kernels on a CPU.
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

// `__launch_bounds__(THREADS, 4)` grants 64 registers. With fewer, the compiler makes loads wait
// for each other.
constexpr int THREADS = 256;
constexpr int MAX_DIMS = 32, MAX_RESIZED = 24;  // a kernel's arguments must fit 4 KB

enum Kind { I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64 };

template <class To, class From> INLINE To same_bits(From from) {
    To to = {};
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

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

INLINE bool beats(f32 a, f32 b) {
    u32 does;
    asm("{ .reg .pred p; setp.num.f32 p, %2, %2; setp.gtu.and.f32 p, %1, %2, p;"
        "  selp.u32 %0, 1, 0, p; }" : "=r"(does) : "f"(a), "f"(b));
    return does;
}

// Joins what `lanes` neighbouring threads find, a power of two up to 32. The first has the result.
template <class Find, class Join> INLINE auto as_team(int lanes, Find find, Join join) {
    auto found = find(threadIdx.x & (lanes - 1));
    struct Words { u32 at[(sizeof(found) + 3) / 4]; };
    for (int gap = 1; gap < lanes; gap *= 2) {
        Words theirs = same_bits<Words>(found);
#pragma unroll
        for (u32& word : theirs.at) word = __shfl_xor_sync(~0u, word, gap);
        found = join(found, same_bits<decltype(found)>(theirs));
    }
    return found;
}
#endif
INLINE f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }

// For subscripts. A sum that may wrap stays in 32 bits, where a signed one has each term widened.
INLINE i32 plus(i32 a, i32 b) { return i32(u32(a) + u32(b)); }
INLINE i64 plus(i64 a, i64 b) { return a + b; }

INLINE u32 as_unsigned(i32 x) { return x; }
INLINE u64 as_unsigned(i64 x) { return x; }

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

// Whether `a` replaces `b` as a maximum. Both zeros are equal, and any NaN is highest.
template <class T> INLINE bool beats(T a, T b) { return !(a <= b) && b == b; }
INLINE bool beats(f16 a, f16 b) { return beats(as<f32>(a), as<f32>(b)); }

template <class T, class Number> struct Maximum {
    T value;
    Number index;

    INLINE void take_later(Maximum later) {
        if (beats(later.value, value)) *this = later;
    }

    // In any order: the lowest index wins a tie.
    static INLINE Maximum joined(Maximum a, Maximum b) {
        return (b.index < a.index ? !beats(a.value, b.value) : beats(b.value, a.value)) ? b : a;
    }
};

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
    // An item may stand for several, `stride` apart on the dim whose role is TURNED. A thread
    // takes them in turns, which spreads the cost of finding its place.
    struct Turns { i64 size, stride, low, high, steps[4]; } turns;
    struct Dim {
        Divisor size;
        i64 steps[4];
        i64 low, high;  // the coordinates that count as inside
        i64 role;       // which of the kernel's own axes this is, or -1
    } dims[MAX_DIMS];   // innermost first
};

enum Role { TURNED = 3 };

template <class Index> struct Place {
    const Walk::Turns& turns;
    Index item, offsets[4], along[4];  // `along` is by role
    bool inside;

    INLINE Place(const Walk& walk, Index item)
        : turns(walk.turns), item(item), offsets{}, along{}, inside(true) {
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
        for (int i = 0; i < 4; ++i) along[i] = int(dim.role) == i ? here : along[i];
        inside &= Index(dim.low) <= here && here < Index(dim.high);
        return outer;
    }

    INLINE bool has_turn(int turn) const {
        return !turn || turn * Index(turns.stride) < Index(turns.size) - along[TURNED];
    }

    // A turn too many repeats the first, so that it needs no branch.
    INLINE Index offset(int array, int turn) const {
        return offsets[array] + (has_turn(turn) ? turn : 0) * Index(turns.steps[array]);
    }

    INLINE Index coordinate(int turn) const {
        return along[TURNED] + (has_turn(turn) ? turn : 0) * Index(turns.stride);
    }

    INLINE bool is_inside(int turn) const {
        Index here = along[TURNED] + turn * Index(turns.stride);
        return inside & (Index(turns.low) <= here) & (here < Index(turns.high));
    }
};

template <class Index> INLINE Index thread_number() {
    return Index(blockIdx.x) * THREADS + Index(threadIdx.x);
}

// A thread for each item.
template <class Index, class Visit> INLINE void each(const Walk& walk, Visit visit) {
    Index item = thread_number<Index>();
    if (item < Index(walk.items)) visit(Place<Index>(walk, item));
}

// A team for each item. No thread may miss `as_team`, so those left over repeat the last item.
template <class Index, class Visit>
INLINE void each_team(const Walk& walk, int lanes, Visit visit) {
    Index item = thread_number<Index>() >> (__ffs(lanes) - 1);
    bool leads = item < Index(walk.items) && !(threadIdx.x & (lanes - 1));
    visit(Place<Index>(walk, lesser(item, Index(walk.items) - 1)), leads);
}

// Takes what is read at every `gap` from `first` to `stop`, with N loads in flight. The compiler's
// own unrolling would divide by the gap, and do the remainder one at a time.
template <int N, class Index, class Read, class Take>
INLINE void in_batches(Index first, Index stop, Index gap, Read read, Take take) {
#pragma unroll 1
    for (Index i = first; i < stop; i += N * gap) {
        decltype(read(i)) items[N];
#pragma unroll
        for (int k = 0; k < N; ++k) items[k] = read(i + k * gap < stop ? i + k * gap : i);
#pragma unroll
        for (int k = 0; k < N; ++k)
            if (i + k * gap < stop) take(items[k]);
    }
}

// Reads all of a thread's turns before it writes one, so that their loads overlap.
template <int TURNS, class Word, class Index, class Read>
INLINE void move_turns(Word* result, const Place<Index>& at, Read read) {
    Word words[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn) words[turn] = read(turn);
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn)
        if (at.has_turn(turn)) result[at.offset(0, turn)] = words[turn];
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
