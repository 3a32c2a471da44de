// Loads whose lanes are not adjacent in memory: gathers, permutes and shuffles.
#pragma once

#include "lanes.h"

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
constexpr bool SHUFFLES = true;
#else
constexpr bool SHUFFLES = false;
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
