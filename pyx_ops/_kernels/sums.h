// Items as doubles, in the widest vector there is: converting them takes most of a sum's time.
#pragma once

#include "lanes.h"

#if defined(__AVX512F__)
struct Sums {
    Vector<double, 64> v;
    Sums operator+(Sums other) const { return {v + other.v}; }
};
INLINE Sums load_sums(const double* from) { return {_mm512_loadu_pd(from)}; }
INLINE Sums load_sums(const half* from) { return {_mm512_cvtps_pd(load(from).v)}; }

// NumPy aligns to 16 bytes, and a load that spans two cache lines slows a stream from memory.
INLINE Sums load_sums(const float* from) {
    return {_mm512_cvtps_pd(_mm256_loadu2_m128(from + 4, from))};
}
#else
using Sums = Lanes<double>;
template <class T> INLINE Sums load_sums(const T* from) { return load_doubles(from); }
#endif

constexpr int SUM_LANES = sizeof(Sums) / sizeof(double);
INLINE Sums zero_sums() { return {decltype(Sums::v){}}; }
INLINE void store_sums(double* to, Sums sums) { std::memcpy(to, &sums, sizeof sums); }
