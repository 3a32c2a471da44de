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
        std::memcpy((void*)to, &indices, sizeof indices);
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
    } else {
        auto items = __builtin_convertvector(lanes.v, Vector<T, LANES<T> * sizeof(T)>);
        std::memcpy((void*)to, &items, sizeof items);
    }
}

template <class T> INLINE void widen_to_floats(const T* from, float* to) {
    store(to, Lanes<float>{__builtin_convertvector(load(from).v, Vector<float>)});
}

INLINE void floats_to_halves(const float* from, half* to) { store(to, Lanes<half>{load(from).v}); }

// Rounds to nearest with ties to even and saturates, with NaN as 0, as `store_item` does.
// It takes 32 floats, which packing instructions narrow far faster than a compiler's shuffles.
template <class T> INLINE bool store_rounded(T* to, const float* from) {
#if defined(__AVX2__)
    __m256i whole[4];
    for (int i = 0; i < 4; ++i) {
        __m256 value = _mm256_loadu_ps(from + 8 * i);
        if (std::is_signed_v<T>) value = _mm256_and_ps(value, __m256(value == value));
        // What is still NaN or very negative converts to INT32_MIN, which packs to the lowest.
        whole[i] = _mm256_cvtps_epi32(_mm256_min_ps(_mm256_set1_ps(highest(to)), value));
    }
    auto pack = [&](int i) {
        return std::is_same_v<T, uint16_t> ? _mm256_packus_epi32(whole[i], whole[i + 1])
                                           : _mm256_packs_epi32(whole[i], whole[i + 1]);
    };
    if constexpr (sizeof(T) == 2) {
        _mm256_storeu_si256((__m256i*)to, _mm256_permute4x64_epi64(pack(0), 0xd8));
        _mm256_storeu_si256((__m256i*)to + 1, _mm256_permute4x64_epi64(pack(2), 0xd8));
    } else {
        __m256i bytes = std::is_signed_v<T> ? _mm256_packs_epi16(pack(0), pack(2))
                                            : _mm256_packus_epi16(pack(0), pack(2));
        __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        _mm256_storeu_si256((__m256i*)to, _mm256_permutevar8x32_epi32(bytes, order));
    }
    return true;
#else
    return false;
#endif
}

// The same for a vector of doubles.
template <class T> INLINE bool store_rounded_doubles(T* to, const double* from) {
#if defined(__AVX2__)
    __m256d value = _mm256_loadu_pd(from);
    value = _mm256_and_pd(value, __m256d(value == value));
    if constexpr (std::is_same_v<T, int32_t>) {
        value = _mm256_min_pd(value, _mm256_set1_pd(highest(to)));
        _mm_storeu_si128((__m128i*)to, _mm256_cvtpd_epi32(value));
        return true;
    }
#endif
#if defined(__AVX512F__)
    if constexpr (std::is_same_v<T, int64_t>) {  // too large converts to the lowest, so flip that
        _mm256_storeu_si256((__m256i*)to, _mm256_cvtpd_epi64(value) ^ __m256i(value >= 0x1p63));
        return true;
    }
#endif
    return false;
}

// Lane k is from[offsets[k]].
template <class T> INLINE Lanes<T> gather(const T* from, const int32_t* offsets, bool swapped) {
#if defined(__AVX2__)
    if constexpr (std::is_same_v<T, half>) {
        auto bits = [&](int lane) { return read_item(from + offsets[lane], swapped).bits; };
        return {_mm256_cvtph_ps(__m128i(from_lanes<Vector<uint16_t, 16>>(bits)))};
    }
#endif
    auto at = [&](int lane) { return widen(read_item(from + offsets[lane], swapped)); };
    return {from_lanes<Vector<Lane<T>>>(at)};
}

// Lane k is the item of two vectors that `selector` names, as `set_pick` encodes it.
template <class T> INLINE Lanes<T> pick_of_two(const T* from, const int32_t* selector) {
#if defined(__AVX2__)
    auto low = __m256(load(from).v), high = __m256(load(from + LANES<T>).v);
    auto words = read_as<__m256i>(selector);
#if defined(__AVX512F__)
    return {Vector<Lane<T>>(_mm256_permutex2var_ps(low, words, high))};
#else
    low = _mm256_permutevar8x32_ps(low, words), high = _mm256_permutevar8x32_ps(high, words);
    return {Vector<Lane<T>>(_mm256_blendv_ps(low, high, __m256(_mm256_slli_epi32(words, 28))))};
#endif
#else
    return gather(from, selector, false);
#endif
}

template <class T> INLINE Lanes<T> pick_of_four(const T* from, const int32_t* selector) {
#if defined(__AVX2__)
    auto is_high = Vector<Mark<T>>(read_as<Vector<int32_t>>(selector) >= 16);
    return pick_of_two(from, selector).where({is_high}, pick_of_two(from + 2 * LANES<T>, selector));
#else
    return gather(from, selector, false);
#endif
}

// Every other item of two vectors. AVX2 shuffles fastest within 128-bit halves, which leaves
// the middle quarters exchanged: `reorder` puts that right, once, on the result.
template <class T> INLINE Lanes<T> load_evens(const T* from) {
    using Bits = Vector<Mark<T>>;
    auto a = load(from).v, b = load(from + LANES<T>).v;
    if constexpr (LANES<T> == 8) return {SHUFFLE(Bits, a, b, 0, 2, 8, 10, 4, 6, 12, 14)};
    else if constexpr (VECTOR_BYTES == 32) return {SHUFFLE(Bits, a, b, 0, 4, 2, 6)};
    else if constexpr (LANES<T> == 4) return {SHUFFLE(Bits, a, b, 0, 2, 4, 6)};
    else return {SHUFFLE(Bits, a, b, 0, 2)};
}

template <class Either> INLINE Either reorder(Either lanes) {
#if defined(__AVX2__)
    lanes.v = decltype(lanes.v)(_mm256_permute4x64_epi64(__m256i(lanes.v), 0xd8));
#endif
    return lanes;
}

// Byte k of the sixteen at `to` is byte selector[k] of the 32 at `from`.
#if defined(__AVX2__)
constexpr bool SHUFFLES_BYTES = true;
#else
constexpr bool SHUFFLES_BYTES = false;
#endif

INLINE void shuffle_bytes(char* to, const char* from, const uint8_t* selector) {
#if defined(__AVX2__)
    auto places = read_as<__m128i>(selector);
    auto low = _mm_shuffle_epi8(read_as<__m128i>(from), places);
    auto high = _mm_shuffle_epi8(read_as<__m128i>(from + 16), places);
    _mm_storeu_si128((__m128i*)to, _mm_blendv_epi8(low, high, _mm_slli_epi16(places, 3)));
#endif
}

// The same for eight 4-byte words, of two or four times as many.
INLINE void shuffle_words(char* to, const char* from, const uint8_t* selector, int times) {
    int32_t words[LANES<float>];
    store(words, Lanes<int32_t>{load(selector).v});
    auto items = (const float*)from;
    store((float*)to, times == 2 ? pick_of_two(items, words) : pick_of_four(items, words));
}

// A gather from within `pick_reach` items of `from`, as one permute where there is one.
// It may read a whole vector at `from`. `set_pick` encodes one lane of the selector.
#if defined(__AVX2__)
template <class T> INLINE int64_t pick_reach(const T*) { return LANES<T>; }

template <class T> INLINE void set_pick(const T*, int32_t* selector, int lane, int32_t offset) {
    constexpr int words = sizeof(T) / 4;
    for (int word = 0; word < words; ++word) selector[lane * words + word] = offset * words + word;
}

template <class T> INLINE Lanes<T> pick(const T* from, const int32_t* selector) {
    return {Vector<T>(_mm256_permutevar8x32_ps(read_as<__m256>(from), read_as<__m256i>(selector)))};
}
#else
template <class T> INLINE int64_t pick_reach(const T*) { return INT32_MAX; }

template <class T> INLINE void set_pick(const T*, int32_t* selector, int lane, int32_t offset) {
    selector[lane] = offset;
}

template <class T> INLINE Lanes<T> pick(const T* from, const int32_t* selector) {
    return gather(from, selector, false);
}
#endif
