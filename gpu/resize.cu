// Up to three axes resampled at once, from the same tables as on the CPU.
// A thread marches along the first of them, and keeps the last two planes' values for reuse.
// Walk: result, source.

struct Resampling {
    i64 first_rows[3];  // of each axis, in the joined tables
    i64 march, size, result_step;  // of the first axis
};

// One output's taps on one axis, the first TAPS of them in registers.
template <class Work, class Index, int TAPS> struct Taps {
    const Index* more_offsets;
    const Work* more_weights;
    Index count, offsets[TAPS];
    Work weights[TAPS];

    INLINE Taps(const Index* row, const Index* all_offsets, const Work* all_weights)
        : more_offsets(all_offsets + row[0]), more_weights(all_weights + row[0]),
          count(row[1] - row[0]) {
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap) {
            offsets[tap] = tap < count ? more_offsets[tap] : 0;
            weights[tap] = tap < count ? more_weights[tap] : Work(0);
        }
    }

    template <class Sample> INLINE Work sum(Sample sample) const {
        Work total = count ? Work(-0.0) : Work(0);  // adding to -0.0 changes no bit
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap)
            if (tap < count) total = multiply_add(sample(offsets[tap]), weights[tap], total);
#pragma unroll 1
        for (Index tap = TAPS; tap < count; ++tap)
            total = multiply_add(sample(more_offsets[tap]), more_weights[tap], total);
        return total;
    }
};

// To nearest with ties to even. Integers saturate, and NaN becomes 0.
template <class T> INLINE void store_rounded(void* to, i64 at, f32 value, T low, T high) {
    ((T*)to)[at] = T(lesser<i32>(greater<i32>(to_saturated_int(value), low), high));
}

template <class T> INLINE void store_rounded(void* to, i64 at, f64 value, T low, T high) {
    // `high` may round up to a double that the type cannot hold.
    ((T*)to)[at] = value >= f64(high) ? high : value > f64(low) ? T(rint(value))
                                      : value == value ? low : T(0);
}

template <class Work> INLINE void store(void* to, i64 at, i32 kind, Work value) {
    if (kind == F32) ((f32*)to)[at] = as<f32>(value);
    else if (kind == F16) ((f16*)to)[at] = as<f16>(value);
    else if (kind == U8) store_rounded<u8>(to, at, value, 0, 0xff);
    else if (kind == I16) store_rounded<i16>(to, at, value, -0x8000, 0x7fff);
    else if (kind == U16) store_rounded<u16>(to, at, value, 0, 0xffff);
    else if (kind == I8) store_rounded<i8>(to, at, value, -0x80, 0x7f);
    else if constexpr (sizeof(Work) == 8) {
        constexpr i64 top = ~0ull >> 1;
        if (kind == F64) ((f64*)to)[at] = value;
        else if (kind == I32) store_rounded<i32>(to, at, value, -0x7fffffff - 1, 0x7fffffff);
        else if (kind == U32) store_rounded<u32>(to, at, value, 0, ~0u);
        else if (kind == I64) store_rounded<i64>(to, at, value, -top - 1, top);
        else store_rounded<u64>(to, at, value, 0, ~0ull);
    }
}

template <class Source, class Work, int TAPS, class Index>
__global__ void resize(void* __restrict__ result, i32 result_kind,
                       const Source* __restrict__ source, const Index* __restrict__ starts,
                       const Index* __restrict__ offsets, const Work* __restrict__ weights,
                       Resampling axes, Walk walk) {
    each<1, Index>(walk, [&](const Place<Index>& at) {
        Taps<Work, Index, TAPS> rows(starts + axes.first_rows[1] + at.along[1], offsets, weights);
        Taps<Work, Index, TAPS> columns(starts + axes.first_rows[2] + at.along[2], offsets, weights);
        Index newer = Index(1) << (8 * sizeof(Index) - 1), older = newer;  // no plane's offset
        Work newer_value = 0, older_value = 0;
        Index first = at.along[0] * Index(axes.march);
        Index count = lesser(Index(axes.march), Index(axes.size) - first);
#pragma unroll 1
        for (Index j = 0; j < count; ++j) {
            Index start = starts[first + j], stop = starts[first + j + 1];
            Work total = start < stop ? Work(-0.0) : Work(0);
#pragma unroll 1
            for (Index tap = start; tap < stop; ++tap) {
                Index plane = offsets[tap];
                if (plane != newer && plane != older) {
                    older = newer, older_value = newer_value, newer = plane;
                    newer_value = rows.sum([&](Index row) {
                        return columns.sum([&](Index column) {
                            return as<Work>(source[at.offsets[1] + plane + row + column]);
                        });
                    });
                }
                Work value = plane == newer ? newer_value : older_value;
                total = multiply_add(value, weights[tap], total);
            }
            store(result, at.offsets[0] + j * Index(axes.result_step), result_kind, total);
        }
    });
}
