// Rows spread over sequences, and each sequence reduced to a row.
// Sequence i ends at row ends[i]. Role 0 is axis 0.

// As on the CPU, a sequence of at least two parts is reduced a part at a time.
constexpr int PART = 256;

enum Mode { SUM, MEAN, MAX };
enum Summary { TOTAL, ABSURD, HAS_LONG };

template <class Index> INLINE Index start_of(const i64* ends, Index sequence) {
    return sequence ? Index(ends[sequence - 1]) : 0;
}

// The sequence that holds `row`, which is one of those from `low` to `high`.
template <class Index> INLINE Index holder(const i64* ends, Index row, Index low, Index high) {
    while (low < high) {
        Index middle = low + ((high - low) >> 1);
        if (ends[middle] > row) high = middle;
        else low = middle + 1;
    }
    return low;
}

// A negative length and an overflow both make the running sum fall.
template <class Index>
__global__ void measure(const i64* __restrict__ ends, i64* summary, Walk walk) {
    each<4, Index>(walk, [&](const Place<Index>& at) {
        i64 start = start_of<i64>(ends, at.item), end = ends[at.item];
        if (end < start) summary[ABSURD] = 1;
        if (u64(end) - u64(start) >= 2 * PART) summary[HAS_LONG] = 1;
        if (at.item + 1 == walk.items) summary[TOTAL] = end;
    });
}

// Walk: result, source.
template <class Word, class Index>
__global__ void repeat(Word* __restrict__ result, const Word* __restrict__ source, Index row_step,
                       const i64* __restrict__ ends, Index sequences, Walk walk) {
    Index sequence = 0, previous_row = -1;
    each<8, Index>(walk, [&](const Place<Index>& at) {
        Index row = at.along[0], high = sequences - 1;
        if (previous_row < 0 || row < previous_row) {
            sequence = 0;
        } else {  // it is near the last one, so gallop
            Index reach = 1;
            for (high = sequence; ends[high] <= row; reach *= 2) {
                sequence = high + 1;
                high += lesser(reach, sequences - 1 - high);
            }
        }
        sequence = holder(ends, row, sequence, high);
        previous_row = row;
        result[at.offsets[0]] = source[at.offsets[1] + sequence * row_step];
    });
}

// Each row divided by its sequence's length. Walk: shares, source.
template <class Float, class Index>
__global__ void share(Float* __restrict__ shares, const Float* __restrict__ source, Index row_step,
                      const i64* __restrict__ ends, Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        f64 length = f64(ends[at.along[0]] - start_of(ends, at.along[0]));
        f64 value = as<f64>(source[at.offsets[1] + at.along[0] * row_step]);
        shares[at.offsets[0]] = as<Float>(value / length);
    });
}

// Each item to the row that its index names. Walk: source, result, indices.
template <class Word, class Index>
__global__ void route(Word* __restrict__ result, Index row_step, const Word* __restrict__ source,
                      const void* __restrict__ indices, Index index_step, i32 index_kind,
                      const i64* __restrict__ ends, i32 writes, i32* strays, Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        i64 start = start_of(ends, at.along[0]), end = ends[at.along[0]];
        i64 row = read_index(indices, at.offsets[2] + at.along[0] * index_step, index_kind);
        if (start == end ? row != -1 : row < start || row >= end) *strays = 1;
        else if (writes && row >= 0) result[at.offsets[1] + row * row_step] = source[at.offsets[0]];
    });
}

// Float64 is never flushed, so subnormals compare as they do on the CPU.
struct Reduced {
    f64 value;
    i64 row;  // of a maximum

    INLINE void take_maximum(f64 later, i64 its_row) {
        if (later > value || (later != later && value == value)) *this = {later, its_row};
    }
};

template <class Float, class Index>
INLINE Reduced reduce_rows(i32 mode, const Float* column, Index row_step, Index first, Index stop) {
    Reduced so_far = {mode == MAX ? as<f64>(column[first * row_step]) : 0, first};
#pragma unroll 4
    for (Index row = first; row < stop; ++row) {
        f64 value = as<f64>(column[row * row_step]);
        if (mode == MAX) so_far.take_maximum(value, row);
        else so_far.value += value;
    }
    return so_far;
}

// Slot q holds the part, if any, that starts in rows [q * PART, (q + 1) * PART).
// Walk: parts, source.
template <class Float, class Index>
__global__ void reduce_parts(i32 mode, f64* __restrict__ parts, i64* __restrict__ part_rows,
                             const Float* __restrict__ source, Index row_step,
                             const i64* __restrict__ ends, Index sequences, Walk walk) {
    each<1, Index>(walk, [&](const Place<Index>& at) {
        Index last_row = at.along[0] * PART + PART - 1;
        Index sequence = holder(ends, last_row, Index(0), sequences - 1);
        Index start = start_of(ends, sequence), end = ends[sequence];
        Index first = last_row - (last_row - start) % PART;
        if (end - start < 2 * PART || end - first < PART) return;
        Index stop = end - first < 2 * PART ? end : first + PART;
        Reduced part = reduce_rows(mode, source + at.offsets[1], row_step, first, stop);
        parts[at.offsets[0]] = part.value;
        if (mode == MAX) part_rows[at.offsets[0]] = part.row;
    });
}

// Walk: values, source, parts, indices.
template <class Float, class Index>
__global__ void reduce(i32 mode, Float* __restrict__ values, i64* __restrict__ indices,
                       Index index_step, i32 with_indices, const Float* __restrict__ source,
                       Index row_step, const f64* __restrict__ parts,
                       const i64* __restrict__ part_rows, Index part_step, f64 fill,
                       const i64* __restrict__ ends, Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Index start = start_of(ends, at.along[0]), end = ends[at.along[0]];
        Index slot = at.offsets[2] + start / PART * part_step, count = (end - start) / PART;
        Reduced all = {fill, -1};
        if (count >= 2 && mode == MAX) {
            all = {parts[slot], part_rows[slot]};
            for (; count; --count, slot += part_step) all.take_maximum(parts[slot], part_rows[slot]);
        } else if (count >= 2) {
            f64 total = 0, lost = 0;
            for (; count; --count, slot += part_step) {
                f64 after = total + parts[slot], kept = after - total;
                lost += (total - (after - kept)) + (parts[slot] - kept);
                total = after;
            }
            all.value = total + (lost == lost ? lost : 0);  // NaN once the total is infinite
        } else if (start < end) {
            all = reduce_rows(mode, source + at.offsets[1], row_step, start, end);
        }
        if (mode == MEAN && start < end) all.value /= f64(end - start);
        values[at.offsets[0]] = as<Float>(all.value);
        if (with_indices) indices[at.offsets[3] + at.along[0] * index_step] = all.row;
    });
}
