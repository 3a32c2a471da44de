// Resampling, from the same tables as on the CPU. Walk: result, source.

// To nearest with ties to even. Integers saturate, and NaN becomes 0.
template <class T> INLINE void store_rounded(void* to, i64 at, f32 value, T low, T high) {
    ((T*)to)[at] = T(lesser<i32>(greater<i32>(to_saturated_int(value), low), high));
}

template <class T> INLINE void store_rounded(void* to, i64 at, f64 value, T low, T high) {
    // `high` may round up to a double that the type cannot hold.
    ((T*)to)[at] = value >= f64(high) ? high : value > f64(low) ? T(rint(value))
                                      : value == value ? low : T(0);
}

template <int N, class Index, class Work>
INLINE void store(void* to, i32 kind, const Index (&at)[N], const Work (&values)[N]) {
    auto all = [&](auto store_one) {
#pragma unroll
        for (int i = 0; i < N; ++i) store_one(at[i], values[i]);
    };
    auto rounded = [&](auto low, decltype(low) high) {
        all([&](Index i, Work value) { store_rounded(to, i, value, low, high); });
    };
    if (__builtin_expect(kind == F32, 1))  // ahead of the jump table
        all([&](Index i, Work value) { ((f32*)to)[i] = as<f32>(value); });
    else if (kind == F16) all([&](Index i, Work value) { ((f16*)to)[i] = as<f16>(value); });
    else if (kind == U8) rounded(u8(0), 0xff);
    else if (kind == I16) rounded(i16(-0x8000), 0x7fff);
    else if (kind == U16) rounded(u16(0), 0xffff);
    else if (kind == I8) rounded(i8(-0x80), 0x7f);
    else if constexpr (sizeof(Work) == 8) {
        constexpr i64 top = ~0ull >> 1;
        if (kind == F64) all([&](Index i, Work value) { ((f64*)to)[i] = value; });
        else if (kind == I32) rounded(i32(-0x7fffffff - 1), 0x7fffffff);
        else if (kind == U32) rounded(u32(0), ~0u);
        else if (kind == I64) rounded(-top - 1, top);
        else rounded(u64(0), ~0ull);
    }
}

// One axis, with any number of taps. Output j has those from starts[j] to stops[j], `gap` apart.
template <class Source, class Work, class Index>
__global__ void resize_axis(void* __restrict__ result, const Source* __restrict__ source,
                            i32 result_kind, const Index* __restrict__ starts,
                            const Index* __restrict__ stops, const Index* __restrict__ offsets,
                            const Work* __restrict__ weights, Index gap, Walk walk) {
    constexpr int TURNS = 4;
    each<Index>(walk, [&](const Place<Index>& at) {
        Index start = starts[at.along[0]], stop = stops[at.along[0]], written[TURNS], read[TURNS];
        Work totals[TURNS];
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            written[turn] = at.offset(0, turn);
            read[turn] = at.offset(1, turn);
            totals[turn] = start < stop ? Work(-0.0) : Work(0);  // adding to -0.0 changes no bit
        }
        struct Tap { Work weight; Source samples[TURNS]; };
        auto read_tap = [&](Index number) {
            Tap tap = {weights[number]};
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn)
                tap.samples[turn] = source[plus(read[turn], offsets[number])];
            return tap;
        };
        in_batches<2>(start, stop, gap, read_tap, [&](const Tap& tap) {
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn)
                totals[turn] = multiply_add(as<Work>(tap.samples[turn]), tap.weight, totals[turn]);
        });
        store(result, result_kind, written, totals);
    });
}

// Two or three axes at once, where each output's taps lie in a band of adjacent inputs.
struct Banded {
    struct Axis { i64 first_row, last, step; } planes, rows, columns;  // `last` is the last input
    Divisor lanes;  // threads that march side by side
    i64 march, size, result_step;  // along the planes
};

template <class Work> INLINE bool is_zero(Work weight) { return !same_bits<u64>(weight); }

template <class Work, int TAPS> struct Band {
    Work weights[TAPS], start;

    template <class Index> INLINE void load(const Work* all, Index row) {
        start = 0;
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap) {
            weights[tap] = (all + row * TAPS)[tap];
            if (!is_zero(weights[tap])) start = Work(-0.0);
        }
    }

    // An input without weight may be infinite.
    template <class Sample> INLINE Work sum(Sample sample) const {
        Work total = start;
#pragma unroll
        for (int tap = 0; tap < TAPS; ++tap) {
            Work with_tap = multiply_add(sample(tap), weights[tap], total);
            total = is_zero(weights[tap]) ? total : with_tap;
        }
        return total;
    }
};

// A missing axis.
template <class Work> struct Band<Work, 1> {
    template <class Index> INLINE void load(const Work*, Index) {}
    template <class Sample> INLINE Work sum(Sample sample) const { return sample(0); }
};

// A line of outputs across the planes, and what it has read of the last TAPS of them.
// The last axis is summed first. That is the columns' unless the array is MIRRORED, as in Fortran
// order, and then a plane's samples must be kept apart.
template <class Work, int TAPS, int ROWS, bool MIRRORED, class Index> struct Line {
    Index corner;
    Band<Work, ROWS> rows;
    Band<Work, TAPS> columns;
    Work kept[TAPS][MIRRORED ? ROWS * TAPS : 1] = {};

    template <class Source>
    INLINE void enter(const Source* source, Index plane, const Index (&offsets)[ROWS * TAPS]) {
        Index first = corner + plane;
        auto sample = [&](int cell) { return as<Work>(source[plus(first, offsets[cell])]); };
#pragma unroll
        for (int cell = 0; cell < (MIRRORED ? ROWS * TAPS : 1); ++cell) {
#pragma unroll
            for (int tap = 1; tap < TAPS; ++tap) kept[tap - 1][cell] = kept[tap][cell];
            kept[TAPS - 1][cell] = MIRRORED ? sample(cell) : rows.sum([&](int row) {
                return columns.sum([&](int column) { return sample(row * TAPS + column); });
            });
        }
    }

    INLINE Work value(const Band<Work, TAPS>& planes) const {
        auto across = [&](int cell) {
            return planes.sum([&](int tap) { return kept[tap][cell]; });
        };
        if constexpr (!MIRRORED) return across(0);
        else return columns.sum([&](int column) {
            return rows.sum([&](int row) { return across(row * TAPS + column); });
        });
    }
};

// A thread marches LINES lines along the planes, the outermost in memory. The walk has the lines.
template <class Source, class Work, int TAPS, int ROWS, bool MIRRORED, int LINES, class Index>
__global__ void __launch_bounds__(THREADS, MIRRORED && TAPS > 3 ? 2 : 4)
resize(void* __restrict__ result, const Source* __restrict__ source, i32 result_kind,
       const Index* __restrict__ firsts, const Work* __restrict__ weights, Banded axes,
       Walk walk) {
    Index thread = thread_number<Index>(), lanes = axes.lanes.value;
    Index leg = axes.lanes.into(thread), start = leg * Index(axes.march);
    if (start >= Index(axes.size)) return;
    Index stop = lesser(start + Index(axes.march), Index(axes.size)), written[LINES];

    Line<Work, TAPS, ROWS, MIRRORED, Index> lines[LINES];
#pragma unroll
    for (int i = 0; i < LINES; ++i) {  // a line too many repeats the last
        Place<Index> at(walk, lesser(thread + (i - leg) * lanes, Index(walk.items) - 1));
        Index row = Index(axes.rows.first_row) + at.along[0];
        Index column = Index(axes.columns.first_row) + at.along[1];
        lines[i].corner = at.offsets[1] + firsts[column] * Index(axes.columns.step) +
                          (ROWS > 1 ? firsts[row] * Index(axes.rows.step) : 0);
        lines[i].rows.load(weights, row);
        lines[i].columns.load(weights, column);
        written[i] = at.offsets[0] + start * Index(axes.result_step);
    }
    auto offset = [](const Banded::Axis& axis, Index input) {  // an axis may be shorter than a band
        return lesser(input, Index(axis.last)) * Index(axis.step);
    };
    Index offsets[ROWS * TAPS], next = 0;
#pragma unroll
    for (int cell = 0; cell < ROWS * TAPS; ++cell)
        offsets[cell] = offset(axes.rows, cell / TAPS) + offset(axes.columns, cell % TAPS);

#pragma unroll 1
    for (Index j = start; j < stop; ++j) {
        Index first = firsts[j];
        Band<Work, TAPS> planes;
        planes.load(weights, j);
        if (next < first || next > first + TAPS) next = first;
#pragma unroll 1
        for (; next < first + TAPS; ++next)
#pragma unroll
            for (int i = 0; i < LINES; ++i)
                lines[i].enter(source, offset(axes.planes, next), offsets);
        Work values[LINES];
#pragma unroll
        for (int i = 0; i < LINES; ++i) values[i] = lines[i].value(planes);
        store(result, result_kind, written, values);
#pragma unroll
        for (int i = 0; i < LINES; ++i) written[i] += Index(axes.result_step);
    }
}
