// Single array items: unaligned and byte-swapped access, and float16.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

// Kernels specialise a loop by passing constants to a `cdef inline` function, so it must inline.
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))
#define INLINE static CYTHON_INLINE

#define usually(condition) __builtin_expect(!!(condition), 1)

struct half { uint16_t bits; };

template <int Bytes>
using Unsigned = std::conditional_t<Bytes == 1, uint8_t, std::conditional_t<Bytes == 2, uint16_t,
                 std::conditional_t<Bytes == 4, uint32_t, uint64_t>>>;

template <class T> INLINE T read_as(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T> INLINE void write_item(T* to, T value) {
    std::memcpy((void*)to, &value, sizeof value);
}

template <class T> INLINE T read_item(const T* from, bool swapped) {
    if (!swapped) return read_as<T>(from);
    auto bits = read_as<Unsigned<sizeof(T)>>(from);
    if constexpr (sizeof(T) == 2) bits = __builtin_bswap16(bits);
    if constexpr (sizeof(T) == 4) bits = __builtin_bswap32(bits);
    if constexpr (sizeof(T) == 8) bits = __builtin_bswap64(bits);
    return read_as<T>(&bits);
}

// Both directions give the same bits as the F16C instructions.
INLINE float half_to_float(half value) {
    uint32_t magnitude = value.bits & 0x7fff;
    float subnormal = float(int32_t(magnitude)) * 0x1p-24f;
    uint32_t bits = magnitude < 0x400 ? read_as<uint32_t>(&subnormal)
                                      : (magnitude << 13) + (112 << 23);
    bits |= (magnitude >= 0x7c00 ? 0x7f800000 : 0) | (magnitude > 0x7c00 ? 0x400000 : 0);
    bits |= uint32_t(value.bits & 0x8000) << 16;
    return read_as<float>(&bits);
}

INLINE half to_half(float value) {
    uint32_t bits = read_as<uint32_t>(&value), magnitude = bits & 0x7fffffff;
    // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so this addition rounds for us.
    float aligned = read_as<float>(&magnitude) + 0.5f;
    uint32_t rounded = magnitude < 0x38800000 ? read_as<uint32_t>(&aligned) - 0x3f000000
                     : (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    rounded = magnitude >= 0x477ff000 ? 0x7c00 : rounded;
    rounded = magnitude > 0x7f800000 ? 0x7e00 | (magnitude >> 13 & 0x3ff) : rounded;
    return {uint16_t(rounded | (bits >> 16 & 0x8000))};
}

// Rounding to an odd float keeps a second rounding, to half, from seeing a false tie.
// It works on the bits, because GCC 12 drops a vectorised conversion to float and back.
INLINE float to_odd_float(double value) {
    constexpr uint64_t dropped = (1 << 29) - 1;
    uint64_t bits = read_as<uint64_t>(&value);
    bits = (bits | ((bits & dropped) + dropped)) & ~dropped;
    return float(read_as<double>(&bits));
}

INLINE half to_half(double value) { return to_half(to_odd_float(value)); }

template <class T> INLINE T lowest(const T*) {
    if constexpr (std::is_same_v<T, half>) return {0xfc00};
    else if constexpr (std::is_floating_point_v<T>) return -std::numeric_limits<T>::infinity();
    else return std::numeric_limits<T>::min();
}

template <class T> INLINE T highest(const T*) { return std::numeric_limits<T>::max(); }
