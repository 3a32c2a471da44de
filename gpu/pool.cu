// Max pooling, on integer keys, so that subnormals and NaN rank as they do on the CPU.
// Walk and Windows: values, indices, source.

// The real elements of window j.
template <class Index>
INLINE void clip(const Windows::Axis& axis, Index j, Index& first, Index& count) {
    Index dilation = axis.dilation.value, stride = axis.stride.value;
    if (axis.parts.value > 1) {
        first = axis.parts.into(j * stride);
        count = axis.parts.into((j + 1) * stride - 1) + 1 - first;
        return;
    }
    first = j * stride - Index(axis.before);
    Index skipped = first < 0 ? axis.dilation.into(-first - 1) + 1 : 0;
    first += skipped * dilation;
    Index room = axis.dilation.into(Index(axis.length.value) - 1 - first) + 1;
    count = lesser(Index(axis.kernel) - skipped, room);
}

template <class Index> struct Window {
    Index counts[3], steps[3], index_steps[3], start, origin = 0;

    INLINE Window(const Windows& windows, const Place<Index>& at) : start(at.offsets[2]) {
        Index cells = 1;
#pragma unroll
        for (int i = 2; i >= 0; --i) {
            const Windows::Axis& axis = windows.axes[i];
            Index first;
            clip(axis, at.along[i], first, counts[i]);
            Index gap = counts[i] > 1 ? Index(axis.dilation.value) : 0;
            start += first * Index(axis.steps[2]);
            origin += first * cells;
            steps[i] = gap * Index(axis.steps[2]);
            index_steps[i] = gap * cells;
            cells *= Index(axis.length.value);
        }
    }

    // Gives the offset and the index of each element, in row-major order.
    template <class Take> INLINE void visit(Take take) const {
#pragma unroll 1
        for (Index a = 0; a < counts[0]; ++a)
#pragma unroll 1
            for (Index b = 0; b < counts[1]; ++b)
#pragma unroll 4
                for (Index c = 0; c < counts[2]; ++c)
                    take(start + a * steps[0] + b * steps[1] + c * steps[2],
                         origin + a * index_steps[0] + b * index_steps[1] + c * index_steps[2]);
    }
};

template <class Bits, class Index>
INLINE void write_maximum(Bits* values, void* indices, i32 index_size, const Place<Index>& at, Bits best,
                  i64 winner) {
    values[at.offsets[0]] = best;
    if (index_size == 4) ((i32*)indices)[at.offsets[1]] = i32(winner);
    if (index_size == 8) ((i64*)indices)[at.offsets[1]] = winner;
}

template <class Bits, class Index>
__global__ void pool(Bits* __restrict__ values, void* __restrict__ indices, i32 index_size,
                     const Bits* __restrict__ source, Bits sign, Bits infinity, Windows windows,
                     Walk walk) {
    using Key = decltype(Bits() + 0u);
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Window<Index> window(windows, at);
        Bits best = source[window.start];
        Key best_key = rank<Key>(best, sign, infinity);
        Index winner = window.origin;
        window.visit([&](Index offset, Index index) {
            Bits bits = source[offset];
            Key key = rank<Key>(bits, sign, infinity);
            if (key > best_key) {
                best = bits;
                best_key = key;
                winner = index;
            }
        });
        write_maximum(values, indices, index_size, at, best, winner);
    });
}

// Of the pieces that each window was cut into, take the maximum with the lowest index.
// They are dense, and so `places` has the steps of `pieces`.
template <class Bits, class Index>
__global__ void join_pieces(Bits* __restrict__ values, void* __restrict__ indices, i32 index_size,
                            const Bits* __restrict__ pieces, const i64* __restrict__ places,
                            Bits sign, Bits infinity, Windows windows, Walk walk) {
    using Key = decltype(Bits() + 0u);
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Window<Index> window(windows, at);
        Bits best = pieces[window.start];
        i64 winner = places[window.start];
        window.visit([&](Index offset, Index) {
            Key key = rank<Key>(pieces[offset], sign, infinity);
            Key best_key = rank<Key>(best, sign, infinity);
            if (key > best_key || (key == best_key && places[offset] < winner)) {
                best = pieces[offset];
                winner = places[offset];
            }
        });
        write_maximum(values, indices, index_size, at, best, winner);
    });
}
