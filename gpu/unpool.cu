// Values moved between a pooled array and a full one, at the places that indices name.
// Of the items that name one cell, the last does the work for all, so nothing needs an atomic.
// `strays` is on the host, so a thread sets it at most once.
// Walk and Windows: pooled, indices, full.

enum Operation { CHECK, PLACE, ADD, TAKE };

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
        Index outer = i ? windows.axes[i].length.into(index) : 0;
        coordinates[i] = index - outer * Index(windows.axes[i].length.value);
        offset += coordinates[i] * Index(windows.axes[i].steps[2]);
        index = outer;
    }
    return offset;
}

// The windows that hold a cell, by its coordinate on one axis.
template <class Index>
INLINE void holders(const Windows::Axis& axis, Index coordinate, Index& first, Index& last) {
    auto last_begun = [&](Index cell) {
        return axis.stride.into((cell + 1) * Index(axis.parts.value) - 1);
    };
    Index padded = coordinate + Index(axis.before), past = padded - Index(axis.span);
    first = past < 0 ? 0 : last_begun(past) + 1;
    last = lesser(last_begun(padded), Index(axis.size) - 1);
}

// Where a window begins, which may be in the padding.
template <class Index> INLINE Index start_of(const Windows::Axis& axis, Index window) {
    return axis.parts.into(window * Index(axis.stride.value)) - Index(axis.before);
}

// Whether an index lies in its own window. Either way, `offset` is that of some cell.
template <class Stored, class Index>
INLINE bool admits(const Windows& windows, const Index (&window)[3], Stored index, Index& offset,
                   Index (&coordinates)[3]) {
    bool inside = u64(index) < u64(cell_count(windows));
    offset = decode(windows, inside ? Index(index) : 0, coordinates);
#pragma unroll
    for (int i = 0; i < 3; ++i) {
        Index within = coordinates[i] - start_of(windows.axes[i], window[i]);
        inside &= as_unsigned(within) < as_unsigned(Index(windows.axes[i].span));
    }
    return inside;
}

// Gives each window of a box in row-major order, or only those AFTER window (0, 0, 0): its offsets
// in the pooled array and the indices, and its coordinates.
template <bool AFTER = false, class Index, class Visit>
INLINE void each_window(const Windows& windows, const Index (&first)[3], const Index (&last)[3],
                        Visit visit) {
#pragma unroll 1
    for (Index a = AFTER ? 0 : first[0]; a <= last[0]; ++a)
#pragma unroll 1
        for (Index b = AFTER && !a ? 0 : first[1]; b <= last[1]; ++b)
#pragma unroll 1
            for (Index c = AFTER && !(a | b) ? 1 : first[2]; c <= last[2]; ++c) {
                auto offset = [&](int array) {
                    return a * Index(windows.axes[0].steps[array]) +
                           b * Index(windows.axes[1].steps[array]) +
                           c * Index(windows.axes[2].steps[array]);
                };
                const Index window[3] = {a, b, c};
                visit(offset(0), offset(1), window);
            }
}

// Only gradients are added, so a word of 2, 4 or 8 bytes is a float of that size.
template <class Word> struct Sum {
    INLINE void add(Word) {}
    INLINE Word word() const { return {}; }
};
template <class Word, class Float, class Total> struct FloatSum {
    Total total = 0;
    INLINE void add(Word word) {
        total = multiply_add(as<Total>(same_bits<Float>(word)), Total(1), total);
    }
    INLINE Word word() const { return same_bits<Word>(as<Float>(total)); }
};
template <> struct Sum<u16> : FloatSum<u16, f16, f32> {};
template <> struct Sum<u32> : FloatSum<u32, f32, f32> {};
template <> struct Sum<u64> : FloatSum<u64, f64, f64> {};

// For indices within their own windows: an item's rivals are the few windows that hold its cell.
template <class Word, class Stored, class Index>
__global__ void unpool(Word* __restrict__ pooled, const Stored* __restrict__ indices,
                       Word* __restrict__ full, i64* strays, i32 operation, i32 overlaps,
                       Windows windows, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        const Index own[3] = {at.along[0], at.along[1], at.along[2]};
        Stored index, next = indices[at.offsets[1]];
#pragma unroll 1
        for (int turn = 0; at.has_turn(turn); ++turn) {
            index = next, next = indices[at.offset(1, turn + 1)];
            Index cell, coordinates[3], item = at.offset(0, turn);
            if (!admits(windows, own, index, cell, coordinates)) return void(*strays = 1);
            if (operation == CHECK) continue;

            cell += at.offset(2, turn);
            Word word = operation == TAKE ? full[cell] : pooled[item];
            Sum<Word> sum;
            bool is_last = true;
            if (overlaps) {
                Index first[3], last[3];  // counted from this item
#pragma unroll
                for (int i = 0; i < 3; ++i) {
                    holders(windows.axes[i], coordinates[i], first[i], last[i]);
                    first[i] -= own[i], last[i] -= own[i];
                }
                each_window(windows, first, last, [&](Index value, Index rival, auto& apart) {
                    if (indices[plus(at.offset(1, turn), rival)] != index) return;
                    is_last = !(apart[0] | apart[1] | apart[2]);
                    if (operation == ADD) sum.add(pooled[plus(item, value)]);
                });
            } else {
                sum.add(word);
            }
            if (operation == TAKE) pooled[item] = is_last ? word : Word{};
            else if (is_last) full[cell] = operation == ADD ? sum.word() : word;
        }
    });
}

// TAKE for a batch. Its planes share a list of rivals: the later windows that overlap this one.
template <class Word, class Stored, class Index>
__global__ void __launch_bounds__(THREADS, 4)
take(Word* __restrict__ pooled, const Stored* __restrict__ indices, const Word* __restrict__ full,
     i64* strays, Windows windows, Walk walk) {
    constexpr int AT_ONCE = 4;
    each<Index>(walk, [&](const Place<Index>& at) {
        const Index own[3] = {at.along[0], at.along[1], at.along[2]};
        Index first[3], last[3], unused;  // counted from this item
#pragma unroll
        for (int i = 0; i < 3; ++i) {
            const Windows::Axis& axis = windows.axes[i];
            Index start = start_of(axis, own[i]);
            holders(axis, start, first[i], unused);
            holders(axis, start + Index(axis.span) - 1, unused, last[i]);
            first[i] -= own[i], last[i] -= own[i];
        }
        bool all_inside = true;
#pragma unroll 1
        for (int turn = 0; at.has_turn(turn); turn += AT_ONCE) {
            Stored named[AT_ONCE];
            Word words[AT_ONCE];
            bool is_last[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) named[i] = indices[at.offset(1, turn + i)];
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i) {
                Index cell, coordinates[3];
                all_inside &= admits(windows, own, named[i], cell, coordinates);
                words[i] = full[plus(at.offset(2, turn + i), cell)];
                is_last[i] = true;
            }
            each_window<true>(windows, first, last, [&](Index, Index rival, auto&) {
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i)
                    is_last[i] &=
                        Index(indices[plus(at.offset(1, turn + i), rival)]) != Index(named[i]);
            });
#pragma unroll
            for (int i = 0; i < AT_ONCE; ++i)
                pooled[at.offset(0, turn + i)] = is_last[i] ? words[i] : Word{};
        }
        if (!all_inside) *strays = 1;
    });
}

// What a cell gets from the items that name it: their sum, or else the last.
template <class Word, bool ADDS> struct Cell : Sum<Word> {};
template <class Word> struct Cell<Word, false> {
    Word last = {};
    INLINE void add(Word word) { last = word; }
    INLINE Word word() const { return last; }
};

// Two adjacent words in one store take memory half the time.
template <class Word> INLINE void store_pair(Word* to, i64 step, bool has_second, Word a, Word b) {
    struct alignas(2 * sizeof(Word)) Pair { Word a, b; };
    if (sizeof(Word) <= 8 && has_second && step == 1 && u64(to) % sizeof(Pair) == 0) {
        *(Pair*)to = {a, b};
        return;
    }
    *to = a;
    if (has_second) to[step] = b;
}

// The same from the other side, which needs no clearing: each square of four cells, on the last
// two pooled axes, asks the windows that hold any of them, and checks those that it is the first to
// ask. So every window must hold a cell. The walk counts squares.
template <class Word, bool ADDS, class Stored, class Index>
__global__ void __launch_bounds__(THREADS, 3)
collect(const Word* __restrict__ pooled, const Stored* __restrict__ indices,
        Word* __restrict__ full, i64* strays, Windows windows, Walk walk) {
    constexpr int AT_ONCE = sizeof(Word) <= 4 ? 4 : 2;
    each<Index>(walk, [&](const Place<Index>& at) {
        Index first[3], last[3], asked[3], unused, index = 0, corner = 0;
        bool has_second[3];
#pragma unroll
        for (int i = 0; i < 3; ++i) {
            const Windows::Axis& axis = windows.axes[i];
            Index here = i ? 2 * at.along[i] : at.along[i];
            has_second[i] = i && here + 1 < Index(axis.length.value);
            holders(axis, here, first[i], unused);
            holders(axis, here + has_second[i], unused, last[i]);
            asked[i] = -1;
            if (here) holders(axis, here - 1, unused, asked[i]);
            index = index * Index(axis.length.value) + here;
            corner += here * Index(axis.steps[2]);
        }
        Index width = windows.axes[2].length.value;
        bool all_inside = true;
#pragma unroll 1
        for (int turn = 0; at.has_turn(turn); turn += AT_ONCE) {
            Cell<Word, ADDS> cells[AT_ONCE][2][2];
            each_window(windows, first, last, [&](Index value, Index naming, auto& window) {
                Word words[AT_ONCE];
                Stored named[AT_ONCE];
#pragma unroll
                for (int i = 0; i < AT_ONCE; ++i) {
                    words[i] = pooled[plus(at.offset(0, turn + i), value)];
                    named[i] = indices[plus(at.offset(1, turn + i), naming)];
                }
                if ((window[0] > asked[0]) & (window[1] > asked[1]) & (window[2] > asked[2]))
#pragma unroll
                    for (int i = 0; i < AT_ONCE; ++i) {
                        Index coordinates[3];
                        all_inside &= admits(windows, window, named[i], unused, coordinates);
                    }
#pragma unroll
                for (int k = 0; k < 4 * AT_ONCE; ++k) {
                    int i = k / 4, row = k / 2 % 2, column = k % 2;
                    if (Index(named[i]) == index + row * width + column)
                        cells[i][row][column].add(words[i]);
                }
            });
#pragma unroll
            for (int k = 0; k < 2 * AT_ONCE; ++k) {
                int i = k / 2, row = k % 2;
                if (row && !has_second[1]) continue;
                Index offset = corner + row * Index(windows.axes[1].steps[2]);
                store_pair(full + plus(at.offset(2, turn + i), offset), windows.axes[2].steps[2],
                           has_second[2], cells[i][row][0].word(), cells[i][row][1].word());
            }
        }
        if (!all_inside) *strays = 1;
    });
}

// For any other indices: list each item in row-major order, with a key for its cell, to be sorted.
// The walk has the pooled axes innermost. An offset is no key: a stride of 0 would merge cells.
template <class Stored, class Index>
__global__ void list_items(const Stored* __restrict__ indices, i64* keys, i64* pooled_offsets,
                           i64* full_offsets, i64* out_of_range, Divisor plane, Windows windows,
                           Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        i64 cells = cell_count(windows), index = indices[at.offsets[1]];
        if (u64(index) >= u64(cells)) return void(*out_of_range = 1);
        Index coordinates[3];
        keys[at.item] = plane.into(at.item) * cells + index;
        pooled_offsets[at.item] = at.offsets[0];
        full_offsets[at.item] = at.offsets[2] + decode(windows, Index(index), coordinates);
    });
}

template <class Word, class Index>
__global__ void unpool_sorted(Word* pooled, Word* full, const i64* order, const i64* keys,
                              const i64* pooled_offsets, const i64* full_offsets, i32 operation,
                              Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        i64 item = order[at.item], first = at.item;
        bool is_last = at.item + 1 == walk.items || keys[order[at.item + 1]] != keys[item];
        Word &own = pooled[pooled_offsets[item]], &cell = full[full_offsets[item]];
        if (operation == TAKE) own = is_last ? cell : Word{};
        if (operation == PLACE && is_last) cell = own;
        if (operation == ADD && is_last) {
            Sum<Word> sum;
            while (first > 0 && keys[order[first - 1]] == keys[item]) --first;
            for (; first <= at.item; ++first) sum.add(pooled[pooled_offsets[order[first]]]);
            cell = sum.word();
        }
    });
}
