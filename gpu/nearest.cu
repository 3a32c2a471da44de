// Nearest-neighbour resizing, which only moves items.
// Walk: result, source, and the position on the resized axes but the turned one.

template <class Word, class Index>
__global__ void nearest(Word* __restrict__ result, const Word* __restrict__ source,
                        const Index* __restrict__ turned, const Index* __restrict__ offsets,
                        Resized resized, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        Index rest = at.offsets[2], offset = at.offsets[1];
#pragma unroll 1
        for (int i = 0; i < int(resized.count); ++i) offset += offsets[resized.axes[i].row(rest)];
        move_turns<8>(result, at, [&](int turn) {
            return source[plus(offset, turned[at.coordinate(turn)])];
        });
    });
}
