// One vector register of items, on the vector extensions of GCC and Clang.
// Items narrower than 32 bits are widened as they load, so that each lane can carry an index.
#pragma once

#include "items.h"

#if defined(__AVX2__)
#include <immintrin.h>
constexpr int VECTOR_BYTES = 32;
#else
constexpr int VECTOR_BYTES = 16;
#endif

#ifdef __clang__
#define SHUFFLE(Selector, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Selector, a, b, ...) __builtin_shuffle(a, b, Selector{__VA_ARGS__})
#endif

template <class T, int Bytes = VECTOR_BYTES> struct VectorOf {
    typedef T type __attribute__((vector_size(Bytes)));
};
template <class T, int Bytes = VECTOR_BYTES> using Vector = typename VectorOf<T, Bytes>::type;

template <class T> using Lane = std::conditional_t<std::is_same_v<T, half>, float,
                                std::conditional_t<(sizeof(T) < 4), int32_t, T>>;
template <class T> using Mark = std::make_signed_t<Unsigned<sizeof(Lane<T>)>>;
template <class T> constexpr int LANES = VECTOR_BYTES / sizeof(Lane<T>);

// Lane k is at(k).
template <class V, class At> INLINE V from_lanes(At at) {
    constexpr int count = sizeof(V) / sizeof(at(0));
    if constexpr (count == 2) return V{at(0), at(1)};
    if constexpr (count == 4) return V{at(0), at(1), at(2), at(3)};
    if constexpr (count == 8) return V{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
}

// `memcpy` of a constant size, which for AVX2 GCC would do in half vectors.
INLINE void copy_fixed(void* to, const void* from, size_t bytes) {
#if defined(__AVX2__) && !defined(__AVX512F__)
    if (bytes % VECTOR_BYTES == 0) {
        for (size_t at = 0; at < bytes; at += VECTOR_BYTES) {
            auto whole = _mm256_loadu_si256((const __m256i*)((const char*)from + at));
            _mm256_storeu_si256((__m256i*)((char*)to + at), whole);
        }
        return;
    }
#endif
    std::memcpy(to, from, bytes);
}

// Whole lanes to and from scratch memory.
#define SCRATCH_ACCESS(Item)                                                                  \
    void spill(char* to, int64_t at) const { std::memcpy(to + at * sizeof(Item), &v, sizeof v); } \
    void reload(const char* from, int64_t at) { v = read_as<decltype(v)>(from + at * sizeof(Item)); } \
    void regather(const char* from, const int32_t* at) {                                      \
        v = from_lanes<decltype(v)>([=](int k) { return read_as<Item>((Item*)from + at[k]); }); \
    }

// An integer for each lane of Lanes<T>. A comparison gives all ones where it holds.
template <class T> struct Marks {
    using Bits = Vector<Mark<T>>;
    Bits v;
    SCRATCH_ACCESS(Mark<T>)
    Marks without(Marks other) const { return {v & ~other.v}; }
    Marks operator+(Marks other) const { return {v + other.v}; }
    Marks operator&(Marks other) const { return {v & other.v}; }
    Marks operator|(Marks other) const { return {v | other.v}; }
    Marks below(Marks other) const { return {Bits(v < other.v)}; }
    Marks where(Marks mask, Marks other) const { return {mask.v < 0 ? other.v : v}; }
    void fill(Mark<T> value) { v = value - Bits{}; }
    void number() { v = from_lanes<Bits>([](int lane) { return Mark<T>(lane); }); }
    void load(const int32_t* from) {
        v = __builtin_convertvector(read_as<Vector<int32_t, 4 * LANES<T>>>(from), Bits);
    }

    bool any() const {
#if defined(__AVX2__)
        return _mm256_movemask_ps((__m256)v);
#else
        auto halves = (Vector<uint64_t>)v;
        return halves[0] | halves[1];
#endif
    }

    // Bit k is set where lane k is.
    uint64_t bits() const {
#if defined(__AVX2__)
        return LANES<T> == 8 ? _mm256_movemask_ps((__m256)v) : _mm256_movemask_pd((__m256d)v);
#else
        uint64_t found = 0;
        for (int lane = 0; lane < LANES<T>; ++lane) found |= v[lane] & 1 << lane;
        return found;
#endif
    }

    template <class Index> void store(Index* to, int64_t base) const {
        using Indices = Vector<Index, LANES<T> * sizeof(Index)>;
        Indices indices = __builtin_convertvector(v, Indices) + Index(base);
        copy_fixed(to, &indices, sizeof indices);
    }
};

template <class T> struct Lanes {
    using Values = Vector<Lane<T>>;
    using Bits = Vector<Mark<T>>;
    Values v;
    SCRATCH_ACCESS(Lane<T>)
    Lanes operator+(Lanes other) const { return {v + other.v}; }
    Lanes operator*(Lanes other) const { return {v * other.v}; }
    Lanes divided(int64_t count) const { return {v / Lane<T>(count)}; }
    Marks<T> above(Lanes other) const { return {Bits(v > other.v)}; }
    Marks<T> at_least(Lanes other) const { return {Bits(v >= other.v)}; }
    Marks<T> is_nan() const { return {Bits(v != v)}; }
    Marks<T> nonzero() const { return {Bits(v != 0)}; }
    Lanes only(Marks<T> mask) const { return {Values(Bits(v) & mask.v)}; }
    Lanes where(Marks<T> mask, Lanes other) const { return {mask.v < 0 ? other.v : v}; }

    // As an integer, -0.0 is below every other float, so a running `least_bits` keeps it.
    Lanes least_bits(Lanes other) const { return {Values(Bits(v) < Bits(other.v) ? Bits(v) : Bits(other.v))}; }
    Marks<T> is_negative_zero() const { return {Bits(v) == std::numeric_limits<Mark<T>>::min()}; }

    // On a tie or a NaN, this one stays.
    Lanes maximum(Lanes other) const {
#if defined(__AVX2__)
        if constexpr (std::is_same_v<Lane<T>, float>) return {_mm256_max_ps(other.v, v)};
        if constexpr (std::is_same_v<Lane<T>, double>) return {_mm256_max_pd(other.v, v)};
#endif
        return {other.v > v ? other.v : v};
    }

    // The largest lane, in every lane.
    Lanes largest() const {
        Lanes m = *this;
        if constexpr (LANES<T> == 8) {
            m = m.maximum({SHUFFLE(Bits, m.v, m.v, 4, 5, 6, 7, 0, 1, 2, 3)});
            m = m.maximum({SHUFFLE(Bits, m.v, m.v, 2, 3, 0, 1, 6, 7, 4, 5)});
            return m.maximum({SHUFFLE(Bits, m.v, m.v, 1, 0, 3, 2, 5, 4, 7, 6)});
        } else if constexpr (LANES<T> == 4) {
            m = m.maximum({SHUFFLE(Bits, m.v, m.v, 2, 3, 0, 1)});
            return m.maximum({SHUFFLE(Bits, m.v, m.v, 1, 0, 3, 2)});
        } else {
            return m.maximum({SHUFFLE(Bits, m.v, m.v, 1, 0)});
        }
    }
};

// Into the second-level cache, which can wait for more lines at once than the first.
INLINE void prefetch(const void* address) { __builtin_prefetch(address, 0, 2); }

INLINE void prefetch_range(const char* from, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += 64) prefetch(from + done);
}

template <class T> INLINE int lane_count(const T*) { return LANES<T>; }

template <class T> INLINE Lane<T> widen(T value) {
    if constexpr (std::is_same_v<T, half>) return half_to_float(value);
    else return value;
}

// Subtracting zero, unlike adding it, keeps the sign of -0.0.
template <class T> INLINE Lanes<T> splat(T value) { return {widen(value) - Vector<Lane<T>>{}}; }

template <class T> INLINE Lanes<T> load(const T* from) {
    using Values = Vector<Lane<T>>;
    if constexpr (sizeof(T) >= 4) {
        return {read_as<Values>(from)};
    } else {
#if defined(__AVX2__)
        auto narrow = (const __m128i*)from;
        __m128i bits = sizeof(T) == 1 ? _mm_loadl_epi64(narrow) : _mm_loadu_si128(narrow);
        if constexpr (std::is_same_v<T, half>) return {_mm256_cvtph_ps(bits)};
        if constexpr (std::is_same_v<T, int8_t>) return {Values(_mm256_cvtepi8_epi32(bits))};
        if constexpr (std::is_same_v<T, uint8_t>) return {Values(_mm256_cvtepu8_epi32(bits))};
        if constexpr (std::is_same_v<T, int16_t>) return {Values(_mm256_cvtepi16_epi32(bits))};
        if constexpr (std::is_same_v<T, uint16_t>) return {Values(_mm256_cvtepu16_epi32(bits))};
#else
        auto at = [&](int lane) { return widen(read_as<T>(from + lane)); };
        return {Values{at(0), at(1), at(2), at(3)}};
#endif
    }
}

template <class T> INLINE Lanes<double> load_doubles(const T* from) {
    auto at = [&](int lane) { return double(widen(read_as<T>(from + lane))); };
#if defined(__AVX2__)
    if constexpr (std::is_same_v<T, float>) return {_mm256_cvtps_pd(_mm_loadu_ps(from))};
    if constexpr (std::is_same_v<T, half>)
        return {_mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadl_epi64((const __m128i*)from)))};
    if constexpr (std::is_same_v<T, int64_t>) {
#if defined(__AVX512F__)
        return {_mm256_cvtepi64_pd(read_as<__m256i>(from))};
#else
        // Each half becomes the low bits of a double, and only their sum rounds.
        auto bits = read_as<Vector<uint64_t>>(from);
        auto low = Vector<double>((bits & 0xffffffff) | 0x4330000000000000);  // plus 2^52
        auto high = Vector<double>(bits >> 32 ^ 0x4530000080000000);          // plus 2^84 + 2^63
        return {(high - (0x1p84 + 0x1p63 + 0x1p52)) + low};
#endif
    }
    return {Vector<double>{at(0), at(1), at(2), at(3)}};
#else
    return {Vector<double>{at(0), at(1)}};
#endif
}

template <class T> INLINE void store(T* to, Lanes<T> lanes) {
    if constexpr (std::is_same_v<T, half>) {
#if defined(__AVX2__)
        _mm_storeu_si128((__m128i*)to, _mm256_cvtps_ph(lanes.v, _MM_FROUND_TO_NEAREST_INT));
#else
        for (int lane = 0; lane < LANES<T>; ++lane) write_item(to + lane, to_half(lanes.v[lane]));
#endif
#if defined(__AVX2__) && !defined(__AVX512F__)
    } else if constexpr (sizeof(T) == 1) {  // which GCC would take apart lane by lane
        auto bytes = _mm256_shuffle_epi8(__m256i(lanes.v), _mm256_set1_epi32(0x0c080400));
        auto low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
        _mm_storel_epi64((__m128i*)to, _mm_unpacklo_epi32(low, high));
#endif
    } else {
        auto items = __builtin_convertvector(lanes.v, Vector<T, LANES<T> * sizeof(T)>);
        std::memcpy((void*)to, &items, sizeof items);
    }
}

// In the type that the second argument points to.
template <class T, class Real> INLINE Lanes<Real> load_for(const T* from, const Real*) {
    if constexpr (std::is_same_v<T, Real>) return load(from);
    else if constexpr (sizeof(T) == 8 || sizeof(Real) == 8) __builtin_trap();
    else return {__builtin_convertvector(load(from).v, Vector<float>)};
}

template <class T> INLINE void widen_to_floats(const T* from, float* to) {
    store(to, load_for(from, to));
}

// For one item at a time. A loop over `to_half` becomes vectors, and one over this does not.
INLINE half to_one_half(float value) {
#if defined(__AVX2__)
    return {uint16_t(_cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT))};
#else
    return to_half(value);
#endif
}

INLINE void floats_to_halves(const float* from, half* to) { store(to, Lanes<half>{load(from).v}); }
