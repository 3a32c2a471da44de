// Values moved between a pooled array and a full one, at the places that indices name.
// Of the items that name one cell, the last does the work for all, so nothing needs an atomic.
// Walk and Windows: pooled, indices, full.

enum Operation { CHECK, PLACE, ADD, TAKE };
enum Fault { OUT_OF_RANGE, OUTSIDE_WINDOW };

INLINE i64 cell_count(const Windows& windows) {
    const Windows::Axis* axes = windows.axes;
    return axes[0].length.value * axes[1].length.value * axes[2].length.value;
}

// Returns the offset in the full array of an index that is in range.
template <class Index>
INLINE Index decode(const Windows& windows, Index index, Index (&coordinates)[3]) {
    Index offset = 0;
#pragma unroll
    for (int i = 2; i >= 0; --i) {
        Index outer = windows.axes[i].length.into(index);
        coordinates[i] = index - outer * Index(windows.axes[i].length.value);
        offset += coordinates[i] * Index(windows.axes[i].steps[2]);
        index = outer;
    }
    return offset;
}

// Only gradients are added, so a word of 2, 4 or 8 bytes is a float of that size.
template <class Word> struct Sum {
    INLINE void add(const Word*) {}
    INLINE void store(Word*) const {}
};
template <class Float, class Total> struct FloatSum {
    Total total = 0;
    INLINE void add(const void* item) {
        total = multiply_add(as<Total>(*(const Float*)item), Total(1), total);
    }
    INLINE void store(void* item) const { *(Float*)item = as<Float>(total); }
};
template <> struct Sum<u16> : FloatSum<f16, f32> {};
template <> struct Sum<u32> : FloatSum<f32, f32> {};
template <> struct Sum<u64> : FloatSum<f64, f64> {};

template <class Word>
INLINE void finish(i32 operation, bool is_last, const Sum<Word>& sum, Word* pooled, Word* full) {
    if (operation == TAKE) *pooled = is_last ? *full : Word{};
    if (operation == PLACE && is_last) *full = *pooled;
    if (operation == ADD && is_last) sum.store(full);
}

// For indices within their own windows: an item's rivals are the few windows that hold its cell.
template <class Word, class Index>
__global__ void unpool(i32 operation, Word* pooled, const void* __restrict__ indices,
                       i32 index_kind, Word* full, i32* faults, Windows windows, Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        i64 index = read_index(indices, at.offsets[1], index_kind);
        if (u64(index) >= u64(cell_count(windows))) return void(faults[OUT_OF_RANGE] = 1);
        Index coordinates[3], low[3], high[3];  // the rivals, counted from this item
        Index cell = at.offsets[2] + decode(windows, Index(index), coordinates);
        bool in_window = true;
#pragma unroll
        for (int i = 0; i < 3; ++i) {
            const Windows::Axis& axis = windows.axes[i];
            Index padded = coordinates[i] + Index(axis.before), past = padded - Index(axis.span);
            auto last_begun = [&](Index cell) {
                return axis.stride.into((cell + 1) * Index(axis.parts.value) - 1);
            };
            low[i] = (past < 0 ? 0 : last_begun(past) + 1) - at.along[i];
            high[i] = lesser(last_begun(padded), Index(axis.size) - 1) - at.along[i];
            in_window &= low[i] <= 0 && 0 <= high[i];
        }
        if (!in_window) return void(faults[OUTSIDE_WINDOW] = 1);
        if (operation == CHECK) return;
        Sum<Word> sum;
        bool is_last = false;
#pragma unroll 1
        for (Index a = low[0]; a <= high[0]; ++a)
#pragma unroll 1
            for (Index b = low[1]; b <= high[1]; ++b)
#pragma unroll 1
                for (Index c = low[2]; c <= high[2]; ++c) {
                    auto rival = [&](int array) {
                        return at.offsets[array] + a * Index(windows.axes[0].steps[array]) +
                               b * Index(windows.axes[1].steps[array]) +
                               c * Index(windows.axes[2].steps[array]);
                    };
                    bool is_self = !(a | b | c);
                    if (!is_self && read_index(indices, rival(1), index_kind) != index) continue;
                    is_last = is_self;
                    if (operation == ADD) sum.add(pooled + rival(0));
                }
        finish(operation, is_last, sum, pooled + at.offsets[0], full + cell);
    });
}

// For any other indices: list each item in row-major order, with a key for its cell, to be sorted.
// The walk has the pooled axes innermost. An offset is no key: a stride of 0 would merge cells.
template <class Index>
__global__ void list_items(const void* __restrict__ indices, i32 index_kind, i64* keys,
                           i64* pooled_offsets, i64* full_offsets, Divisor plane, Windows windows,
                           Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        i64 cells = cell_count(windows);
        i64 index = lesser<u64>(read_index(indices, at.offsets[1], index_kind), cells - 1);
        Index coordinates[3];
        keys[at.item] = plane.into(at.item) * cells + index;
        pooled_offsets[at.item] = at.offsets[0];
        full_offsets[at.item] = at.offsets[2] + decode(windows, Index(index), coordinates);
    });
}

template <class Word>
__global__ void unpool_sorted(i32 operation, Word* pooled, Word* full, const i64* order,
                              const i64* keys, const i64* pooled_offsets, const i64* full_offsets,
                              Walk walk) {
    each<2, i64>(walk, [&](const Place<i64>& at) {
        i64 item = order[at.item], first = at.item;
        bool is_last = at.item + 1 == walk.items || keys[order[at.item + 1]] != keys[item];
        Sum<Word> sum;
        if (operation == ADD && is_last) {
            while (first > 0 && keys[order[first - 1]] == keys[item]) --first;
            for (; first <= at.item; ++first) sum.add(pooled + pooled_offsets[order[first]]);
        }
        finish(operation, is_last, sum, pooled + pooled_offsets[item], full + full_offsets[item]);
    });
}
