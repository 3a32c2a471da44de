// A box copied between two strided arrays, and the rest of the result filled.
// Walk: result, source.

template <class Word, class Index>
__global__ void crop(Word* __restrict__ result, const Word* __restrict__ source, Index origin,
                     Word fill, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        move_turns<8>(result, at, [&](int turn) {
            return at.is_inside(turn) ? source[plus(origin, at.offset(1, turn))] : fill;
        });
    });
}
