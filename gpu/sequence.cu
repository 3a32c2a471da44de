// Rows spread over sequences, and each sequence reduced to a row.
// Sequence i ends at row ends[i]. Role 0 is axis 0.

// As on the CPU, a sequence of at least two parts is reduced a part at a time.
enum Counts { PART = 256, MANY = 64 };

enum Mode { SUM, MEAN, MAX };
enum Summary { TOTAL, ABSURD, HAS_LONG };

template <class Index> INLINE Index start_of(const i64* ends, Index sequence) {
    return sequence ? Index(ends[sequence - 1]) : 0;
}

// The sequence that holds `row`, which is one of those from `low` to `high`.
template <class Index> INLINE Index holder(const i64* ends, Index row, Index low, Index high) {
    while (low < high) {
        Index middle = low + ((high - low) >> 1);
        if (Index(ends[middle]) > row) high = middle;
        else low = middle + 1;
    }
    return low;
}

// A negative length and an overflow both make the running sum fall.
template <class Index>
__global__ void measure(const i64* __restrict__ ends, i64* summary, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        i64 start = start_of<i64>(ends, at.item), end = ends[at.item];
        if (end < start) summary[ABSURD] = 1;
        if (u64(end) - u64(start) >= 2 * PART) summary[HAS_LONG] = 1;
        if (at.item + 1 == walk.items) summary[TOTAL] = end;
    });
}

// A thread's items lie a block apart, so each is a few sequences on. Walk: result, source.
template <class Word, class Index>
__global__ void repeat(Word* __restrict__ result, const Word* __restrict__ source,
                       const i64* __restrict__ ends, Index row_step, Index sequences, Walk walk) {
    constexpr int ITEMS = 8;
    Index sequence = 0, previous_row = -1;
    Index item = Index(blockIdx.x) * (THREADS * ITEMS) + Index(threadIdx.x);
#pragma unroll 1
    for (int turn = 0; turn < ITEMS && item < Index(walk.items); ++turn, item += THREADS) {
        Place<Index> at(walk, item);
        Index row = at.along[0], high = sequences - 1;
        if (previous_row < 0 || row < previous_row) {
            sequence = 0;
        } else {  // gallop
            Index reach = 1;
            for (high = sequence; Index(ends[high]) <= row; reach *= 2) {
                sequence = high + 1;
                high += lesser(reach, sequences - 1 - high);
            }
        }
        sequence = holder(ends, row, sequence, high);
        previous_row = row;
        result[at.offsets[0]] = source[at.offsets[1] + sequence * row_step];
    }
}

// Where no sequence is long and rows are wide, a thread writes all the copies of one item.
// Walk: source, result.
template <class Word, class Index>
__global__ void repeat_short(Word* __restrict__ result, const Word* __restrict__ source,
                             const i64* __restrict__ ends, Index row_step, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        Word word = source[at.offsets[0]];
        Index end = ends[at.along[0]];
#pragma unroll 1
        for (Index row = start_of(ends, at.along[0]); row < end; ++row)
            result[plus(at.offsets[1], row * row_step)] = word;
    });
}

// Each row divided by its sequence's length. Walk: shares, source.
template <class Float, class Index>
__global__ void share(Float* __restrict__ shares, const Float* __restrict__ source,
                      const i64* __restrict__ ends, Index row_step, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        f64 length = f64(ends[at.along[0]] - start_of(ends, at.along[0]));
        f64 value = as<f64>(source[at.offsets[1] + at.along[0] * row_step]);
        shares[at.offsets[0]] = as<Float>(value / length);
    });
}

// Each item to the row that its index names. Walk: source, result, indices.
template <class Word, class Stored, class Index>
__global__ void route(Word* __restrict__ result, const Word* __restrict__ source,
                      const Stored* __restrict__ indices, const i64* __restrict__ ends, i32 writes,
                      i64* strays, Index row_step, Index index_step, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        i64 start = start_of(ends, at.along[0]), end = ends[at.along[0]];
        i64 row = indices[at.offsets[2] + at.along[0] * index_step];
        if (start == end ? row != -1 : row < start || row >= end) *strays = 1;
        else if (writes && row >= 0) result[at.offsets[1] + row * row_step] = source[at.offsets[0]];
    });
}

// A sum has no index. Float64 holds every type's maximum too.
using Reduced = Maximum<f64, i64>;

// Item i of many goes to strand i % strands, and the strands add up as a binary tree. A lane takes
// a branch of it, so that the bits do not depend on the size of the team.
template <class Index, class Add>
INLINE f64 sum_branch(int lane, int lanes, int strands, Index count, Add add_up) {
    if (count < MANY) strands = 1;
    if (lane >= strands) return 0;
    int leaves = greater(strands >> (__ffs(lanes) - 1), 1);
    f64 total, waiting[5] = {};
#pragma unroll 1
    for (int leaf = 0; leaf < leaves; ++leaf) {
        total = add_up(lane * leaves + leaf, strands);
        if (leaves == 1) break;
        int joins = __ffs(~leaf) - 1;  // as many branches as this leaf completes
#pragma unroll
        for (int level = 0; level < 5; ++level) {
            total += level < joins ? waiting[level] : 0;
            waiting[level] = level <= joins ? total : waiting[level];
        }
    }
    return total;
}

// Of `count` items, which `read` gives for a maximum, and `add_up(first, gap)` for a sum.
template <class Index, class Read, class Add>
INLINE Reduced reduce_items(i32 mode, int lanes, int strands, Index count, Read read, Add add_up) {
    auto join = [&](Reduced a, Reduced b) {
        return mode == MAX ? Reduced::joined(a, b) : Reduced{a.value + b.value, 0};
    };
    return as_team(lanes, [&](int lane) {
        if (mode != MAX || !count)
            return Reduced{sum_branch(lane, lanes, strands, count, add_up), 0};
        Reduced so_far = read(0);
        in_batches<4, Index>(lane, count, lanes, read, [&](Reduced it) { so_far.take_later(it); });
        return so_far;
    }, join);
}

template <class Float, class Index>
INLINE f64 sum_rows(const Float* rows, Index row_step, int first, int gap, Index count) {
    f64 total = 0;
    auto read = [&](Index i) { return rows[i * row_step]; };
    in_batches<4, Index>(first, count, gap, read, [&](Float row) { total += as<f64>(row); });
    return total;
}

// Slot q holds the part, if any, that starts in rows [q * PART, (q + 1) * PART).
// Walk: parts, source.
template <class Float, class Index>
__global__ void reduce_parts(f64* __restrict__ parts, i64* __restrict__ part_rows,
                             const Float* __restrict__ source, const i64* __restrict__ ends,
                             i32 mode, i32 lanes, Index row_step, Index sequences, Walk walk) {
    each_team<Index>(walk, lanes, [&](const Place<Index>& at, bool leads) {
        Index last_row = at.along[0] * PART + PART - 1;
        Index sequence = holder(ends, last_row, Index(0), sequences - 1);
        Index start = start_of(ends, sequence), end = ends[sequence];
        Index first = last_row - (last_row - start) % PART, count = end - first;
        count = end - start < 2 * PART || count < PART ? 0 : count < 2 * PART ? count : PART;
        const Float* rows = source + (at.offsets[1] + first * row_step);
        Reduced part = reduce_items(
            mode, lanes, lanes, count,
            [&](Index i) { return Reduced{as<f64>(rows[i * row_step]), first + i}; },
            [&](int first, int gap) { return sum_rows(rows, row_step, first, gap, count); });
        if (leads) parts[at.offsets[0]] = part.value;
        if (leads && mode == MAX) part_rows[at.offsets[0]] = part.index;
    });
}

// Walk: values, source, parts, indices.
template <class Float, class Index>
__global__ void reduce(Float* __restrict__ values, i64* __restrict__ indices,
                       const Float* __restrict__ source, const f64* __restrict__ parts,
                       const i64* __restrict__ part_rows, const i64* __restrict__ ends, i32 mode,
                       i32 lanes, i32 row_strands, f64 fill, Index row_step, Index part_step,
                       Index index_step, Walk walk) {
    each_team<Index>(walk, lanes, [&](const Place<Index>& at, bool leads) {
        Index start = start_of(ends, at.along[0]), length = Index(ends[at.along[0]]) - start;
        bool is_long = length >= 2 * PART;
        Index count = is_long ? length / PART : length;
        Index slot = at.offsets[2] + start / PART * part_step;
        const Float* rows = source + (at.offsets[1] + start * row_step);
        auto read = [&](Index i) {
            return is_long ? Reduced{parts[slot + i * part_step], part_rows[slot + i * part_step]}
                           : Reduced{as<f64>(rows[i * row_step]), start + i};
        };
        int strands = is_long ? 32 : row_strands;
        Reduced all = reduce_items(mode, lanes, strands, count, read, [&](int first, int gap) {
            if (!is_long) return sum_rows(rows, row_step, first, gap, count);
            f64 total = 0, lost = 0;
            auto read_part = [&](Index i) { return parts[slot + i * part_step]; };
            in_batches<4, Index>(first, count, gap, read_part, [&](f64 part) {
                f64 after = total + part, kept = after - total;
                lost += (total - (after - kept)) + (part - kept);
                total = after;
            });
            return total + (lost == lost ? lost : 0);  // NaN once the total is infinite
        });
        if (!leads) return;
        if (mode == MEAN) all.value /= f64(length);
        bool moves = mode == MAX && length;  // converting back would lose a NaN's payload
        values[at.offsets[0]] = moves ? rows[(Index(all.index) - start) * row_step]
                                      : as<Float>(length ? all.value : fill);
        if (indices) indices[at.offsets[3] + at.along[0] * index_step] = length ? all.index : -1;
    });
}

// The same where rows are wide and no sequence is long. A thread takes several columns.
template <class Float, class Index>
__global__ void __launch_bounds__(THREADS, 3)
reduce_short(Float* __restrict__ values, i64* __restrict__ indices,
             const Float* __restrict__ source, const i64* __restrict__ ends, i32 mode, f64 fill,
             Index row_step, Index index_step, Walk walk) {
    constexpr int TURNS = 4;
    each<Index>(walk, [&](const Place<Index>& at) {
        Index start = start_of(ends, at.along[0]), end = ends[at.along[0]];
        struct Row { Index number; Float items[TURNS]; };
        auto read = [&](Index number) {
            Row row = {number};
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn)
                row.items[turn] = source[plus(at.offset(1, turn), number * row_step)];
            return row;
        };
        Maximum<Float, Index> found[TURNS];
        f64 totals[TURNS] = {};
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) found[turn] = {as<Float>(fill), -1};
        in_batches<4, Index>(start, end, 1, read, [&](const Row& row) {
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn)
                if (mode != MAX) totals[turn] += as<f64>(row.items[turn]);
                else if (row.number == start) found[turn] = {row.items[turn], start};
                else found[turn].take_later({row.items[turn], row.number});
        });
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            if (mode == MEAN) totals[turn] /= f64(end - start);
            if (mode != MAX && start < end) found[turn].value = as<Float>(totals[turn]);
            values[at.offset(0, turn)] = found[turn].value;
            if (indices) indices[at.offset(2, turn) + at.along[0] * index_step] = found[turn].index;
        }
    });
}
