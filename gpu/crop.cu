// A box copied between two strided arrays, and the rest of the result filled.
// Walk: result, source.

template <class Word, class Index>
__global__ void crop(Word* __restrict__ result, const Word* __restrict__ source, Index origin,
                     Word fill, Walk walk) {
    each<4, Index>(walk, [&](const Place<Index>& at) {
        result[at.offsets[0]] = at.inside ? source[origin + at.offsets[1]] : fill;
    });
}
