// Rows repeated by sequence length, and the rows of each sequence summed.
// Sequence i ends at row ends[i]. Role 0 is axis 0.

// As on the CPU, a sequence of at least two parts is summed a part at a time.
constexpr int PART = 256;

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

template <class Float, class Index>
INLINE f64 add_rows(const Float* column, Index row_step, Index first, Index stop) {
    f64 total = 0;
#pragma unroll 4
    for (Index row = first; row < stop; ++row) total += as<f64>(column[row * row_step]);
    return total;
}

// Slot q holds the part, if any, that starts in rows [q * PART, (q + 1) * PART).
// Walk: parts, source.
template <class Float, class Index>
__global__ void sum_parts(f64* __restrict__ parts, const Float* __restrict__ source, Index row_step,
                          const i64* __restrict__ ends, Index sequences, Walk walk) {
    each<1, Index>(walk, [&](const Place<Index>& at) {
        Index last_row = at.along[0] * PART + PART - 1;
        Index sequence = holder(ends, last_row, Index(0), sequences - 1);
        Index start = start_of(ends, sequence), end = ends[sequence];
        Index first = last_row - (last_row - start) % PART;
        if (end - start < 2 * PART || end - first < PART) return;
        Index stop = end - first < 2 * PART ? end : first + PART;
        parts[at.offsets[0]] = add_rows(source + at.offsets[1], row_step, first, stop);
    });
}

// Walk: result, source, parts.
template <class Float, class Index>
__global__ void sum(Float* __restrict__ result, const Float* __restrict__ source, Index row_step,
                    const f64* __restrict__ parts, Index part_step, const i64* __restrict__ ends,
                    Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Index start = start_of(ends, at.along[0]), end = ends[at.along[0]];
        f64 total = 0, lost = 0;
        if (end - start < 2 * PART) {
            total = add_rows(source + at.offsets[1], row_step, start, end);
        } else {
            for (Index part = 0; part < (end - start) / PART; ++part) {
                f64 value = parts[at.offsets[2] + (start / PART + part) * part_step];
                f64 after = total + value, kept = after - total;
                lost += (total - (after - kept)) + (value - kept);
                total = after;
            }
            total += lost == lost ? lost : 0;  // NaN once the total is infinite
        }
        result[at.offsets[0]] = as<Float>(total);
    });
}
