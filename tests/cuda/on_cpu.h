// Lets a C++ compiler run the kernels, one thread after another.
// This says nothing about speed, and shows a race only as a result that depends on thread order.
#include "items.h"

#include <cstring>
#include <utility>

#define __global__
#define __device__
#define __launch_bounds__(...)
#define __forceinline__ inline
#undef INLINE

static thread_local struct { unsigned x; } blockIdx, threadIdx;

inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline unsigned long long __umul64hi(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double rint(double x) { return __builtin_rint(x); }

// What common.cuh writes in PTX. The package's own float16 conversions stand in for the hardware's.
inline float half_to_float(unsigned short bits) { return half_to_float(half{bits}); }
inline unsigned short half_bits(float x) { return to_half(x).bits; }
inline unsigned short half_bits(double x) { return to_half(x).bits; }
#define to_half half_bits
inline float to_float(double x) { return float(x); }
inline double to_double(float x) { return x; }
inline float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline int to_saturated_int(float x) {
    return x != x ? 0 : x >= 0x1p31f ? INT32_MAX : x <= -0x1p31f ? INT32_MIN : int(rint(x));
}

// A team's first thread does the work of all, and joins it in the same order.
template <class Find, class Join> auto as_team(int lanes, Find find, Join join) {
    if (int lane = threadIdx.x & (lanes - 1)) return find(lane);
    decltype(find(0)) found[32];
    for (int lane = 0; lane < lanes; ++lane) found[lane] = find(lane);
    for (int gap = 1; gap < lanes; gap *= 2)
        for (int lane = 0; lane < lanes; lane += 2 * gap)
            found[lane] = join(found[lane], found[lane + gap]);
    return found[0];
}

// A parameter as (is a pointer, NumPy kind or 'V' for a struct, size); a void* has size 0.
template <class Parameter> void describe(long*& to) {
    using T = std::remove_cv_t<std::remove_pointer_t<Parameter>>;
    *to++ = std::is_pointer_v<Parameter>;
    *to++ = std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i'
          : std::is_unsigned_v<T> ? 'u' : 'V';
    if constexpr (std::is_void_v<T>) *to++ = 0;
    else *to++ = sizeof(T);
}

template <class... Parameters> int signature(void (*)(Parameters...), long* to) {
    (describe<Parameters>(to), ...);
    return sizeof...(Parameters);
}

template <class... Parameters, std::size_t... I>
void run_grid(void (*kernel)(Parameters...), void** arguments, long blocks, long threads,
              bool backwards, std::index_sequence<I...>) {
    for (long turn = 0; turn < blocks * threads; ++turn) {
        long thread = backwards ? blocks * threads - 1 - turn : turn;
        blockIdx.x = thread / threads;
        threadIdx.x = thread % threads;
        kernel(read_as<Parameters>(arguments[I])...);
    }
}

template <class... Parameters> constexpr auto numbering(void (*)(Parameters...)) {
    return std::index_sequence_for<Parameters...>();
}

#define EXPORT(...)                                                                       \
    extern "C" int parameters(long* to) { return signature(__VA_ARGS__, to); }            \
    extern "C" void run(void** arguments, long blocks, long threads, bool backwards) {    \
        run_grid(__VA_ARGS__, arguments, blocks, threads, backwards, numbering(__VA_ARGS__)); \
    }
