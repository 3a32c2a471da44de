// Items as doubles, in the widest vector there is: converting them takes most of a sum's time.
#pragma once

#include "lanes.h"

#if defined(__AVX512F__)
struct Sums {
    Vector<double, 64> v;
    Sums operator+(Sums other) const { return {v + other.v}; }
};
// With a mask, since GCC 12 warns at length about the form without.
INLINE Sums as_sums(__m256 items) { return {_mm512_maskz_cvtps_pd(0xff, items)}; }
INLINE Sums load_sums(const double* from) { return {_mm512_loadu_pd(from)}; }
INLINE Sums load_sums(const half* from) { return as_sums(load(from).v); }
INLINE Sums load_sums(const float* from) { return as_sums(_mm256_loadu_ps(from)); }
#else
using Sums = Lanes<double>;
template <class T> INLINE Sums load_sums(const T* from) { return load_doubles(from); }
#endif

constexpr int SUM_LANES = sizeof(Sums) / sizeof(double);
INLINE Sums zero_sums() { return {decltype(Sums::v){}}; }

// V is Sums or Lanes<double>.
template <class V, class T> INLINE V load_like(V, const T* from) {
    if constexpr (std::is_same_v<V, Sums>) return load_sums(from);
    else return load_doubles(from);
}

// Zeros unless row < count, with no branch.
template <class V> INLINE V only_below(V sums, int64_t row, int64_t count) {
    using Bits = Vector<int64_t, sizeof(V)>;
    return {row - Bits{} < count ? sums.v : decltype(V::v){}};
}

template <class V> INLINE void store_sums(double* to, V sums) { std::memcpy(to, &sums, sizeof sums); }
