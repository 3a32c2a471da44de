// Vectors of floats stored as integers. Each returns false where the machine has no quick way.
#pragma once

#include "lanes.h"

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
    if constexpr (std::is_same_v<T, int64_t>) {
#if defined(__AVX512F__)
        __m256i whole = _mm256_cvtpd_epi64(value);
#else
        // In halves. Adding 2^52 leaves the lower one in the low bits.
        __m256d rounded = _mm256_round_pd(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
        __m256d limit = _mm256_set1_pd(0x1p63);
        rounded = _mm256_min_pd(_mm256_max_pd(rounded, -limit), limit);
        __m256d high = _mm256_floor_pd(rounded * 0x1p-32);
        auto low = Vector<uint64_t>((rounded - high * 0x1p32) + 0x1p52) & 0xffffffff;
        auto whole = __m256i(Vector<uint64_t>(high + 0x1.8p52) << 32 | low);
#endif
        // Too large converts to the lowest, so flip that.
        _mm256_storeu_si256((__m256i*)to, whole ^ __m256i(value >= 0x1p63));
        return true;
    }
#endif
    return false;
}
