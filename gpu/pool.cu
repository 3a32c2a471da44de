// Max pooling, on integer keys, so that subnormals and NaN rank as they do on the CPU.
// Walk and Windows: values, indices, source.

// The real elements of window j.
template <class Index>
INLINE void clip(const Windows::Axis& axis, Index j, Index& first, Index& count) {
    Index dilation = axis.dilation.value;
    first = j * Index(axis.stride.value) - Index(axis.before);
    Index skipped = first < 0 ? axis.dilation.into(-first - 1) + 1 : 0;
    first += skipped * dilation;
    Index room = axis.dilation.into(Index(axis.length.value) - 1 - first) + 1;
    count = lesser(Index(axis.kernel) - skipped, room);
}

template <class Bits, class Index>
__global__ void pool(Bits* __restrict__ values, void* __restrict__ indices, i32 index_size,
                     const Bits* __restrict__ source, Bits sign, Bits infinity, Windows windows,
                     Walk walk) {
    using Key = decltype(Bits() + 0u);
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Index counts[3], steps[3], index_steps[3], start = at.offsets[2], origin = 0, cells = 1;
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
        Bits best = source[start];
        Key best_key = rank<Key>(best, sign, infinity);
        Index winner = 0;
#pragma unroll 1
        for (Index a = 0; a < counts[0]; ++a)
#pragma unroll 1
            for (Index b = 0; b < counts[1]; ++b)
#pragma unroll 4
                for (Index c = 0; c < counts[2]; ++c) {
                    Bits bits = source[start + a * steps[0] + b * steps[1] + c * steps[2]];
                    Key key = rank<Key>(bits, sign, infinity);
                    if (key > best_key) {
                        best = bits;
                        best_key = key;
                        winner = a * index_steps[0] + b * index_steps[1] + c * index_steps[2];
                    }
                }
        values[at.offsets[0]] = best;
        if (index_size == 4) ((i32*)indices)[at.offsets[1]] = i32(origin + winner);
        if (index_size == 8) ((i64*)indices)[at.offsets[1]] = origin + winner;
    });
}
