// Linear resizing that keeps only each output's winner: the best class, or the heaviest label.
// Walk: result, source, the position on the resized axes, and the source's own winners.

// One output's samples on at most AXES axes. `samples` holds first, second and nearest for each row.
template <class Work, class Index, int AXES> struct Corners {
    Index starts[2], gaps[2][AXES], nearest;  // in the source, and in its winners
    Work shares[AXES];
    int single;  // a bit for each axis that has only one sample

    INLINE Corners(const Place<Index>& at, const Resized& resized, const Index* samples,
                   const Work* all_shares)
        : starts{at.offsets[1], at.offsets[3]}, gaps{}, nearest(at.offsets[1]), shares{}, single(0) {
        Index rest = at.offsets[2];
#pragma unroll
        for (int i = 0; i < AXES; ++i) {
            Index gap = 0;
            if (i < int(resized.count)) {
                const Resized::Axis& axis = resized.axes[i];
                Index row = axis.row(rest), first = samples[3 * row];
                gap = samples[3 * row + 1] - first;
                nearest += samples[3 * row + 2] * Index(axis.steps[0]);
                shares[i] = all_shares[row];
#pragma unroll
                for (int array = 0; array < 2; ++array) {
                    starts[array] += first * Index(axis.steps[array]);
                    gaps[array][i] = gap * Index(axis.steps[array]);
                }
            }
            single |= int(gap == 0) << i;
        }
    }

    // Calls visit(offset, weight) for each corner of non-zero weight.
    template <int ARRAY, class Visit> INLINE void visit(Visit visit) const {
#pragma unroll(AXES > 3 ? 1 : 8)
        for (int corner = 0; corner < 1 << AXES; ++corner) {
            if (corner & single) continue;
            Index offset = starts[ARRAY];
            Work weight = 1;
#pragma unroll
            for (int i = 0; i < AXES; ++i) {
                bool far = corner >> i & 1;
                offset += far ? gaps[ARRAY][i] : 0;
                Work factor = far ? shares[i] : multiply_add(shares[i], Work(-1), Work(1));
                weight = multiply_add(weight, factor, Work(0));
            }
            visit(offset, weight);
        }
    }
};

// `flip` makes signed labels order as unsigned words.
template <class Word, int AXES, class Index>
__global__ void vote_labels(Word* __restrict__ result, const Word* __restrict__ source, Word flip,
                            f64 tie, const Index* __restrict__ samples,
                            const f64* __restrict__ shares, Resized resized, Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Corners<f64, Index, AXES> corners(at, resized, samples, shares);
        Word nearest = source[corners.nearest], best = nearest;
        bool agree = true;
        corners.template visit<0>([&](Index offset, f64) { agree &= source[offset] == nearest; });
        f64 most = 0;
        if (!agree)
            corners.template visit<0>([&](Index candidate, f64) {
                Word label = source[candidate];
                if (most > 0.5 + tie || (most > 0 && label == best)) return;
                f64 total = 0;
                corners.template visit<0>([&](Index offset, f64 weight) {
                    total += source[offset] == label ? weight : 0;
                });
                bool preferred = label == nearest || Word(label ^ flip) < Word(best ^ flip);
                if (total > most + tie) best = label, most = total;
                else if (total >= most - tie && best != nearest && preferred) best = label;
            });
        result[at.offsets[0]] = best;
    });
}

enum Round { ALONE, WRITES_WINNERS, READS_WINNERS };

INLINE u32 score_rank(f32 score) { return rank<u32>(__float_as_uint(score), 1u << 31, 0xffu << 23); }
INLINE u64 score_rank(f64 score) {
    return rank<u64>(__double_as_longlong(score), 1ull << 63, 0x7ffull << 52);
}

// Where the winners of all corners agree, no score is read. A winner is -1 if its score is not
// finite, because opposite infinities can blend to NaN.
template <class Source, class Work, int AXES, class Index>
__global__ void vote_classes(void* __restrict__ result, i32 result_size,
                             const Source* __restrict__ source, Index classes, Index class_step,
                             i32 round, const Index* __restrict__ winners,
                             const Index* __restrict__ samples, const Work* __restrict__ shares,
                             Resized resized, Walk walk) {
    each<2, Index>(walk, [&](const Place<Index>& at) {
        Corners<Work, Index, AXES> corners(at, resized, samples, shares);
        Index best = round == READS_WINNERS ? winners[corners.starts[1]] : -1;
        if (best >= 0)
            corners.template visit<1>([&](Index offset, Work) {
                best = winners[offset] == best ? best : -1;
            });
        if (best < 0) {
            decltype(score_rank(Work())) top = 0;  // below the rank of -infinity
            Work top_score = 0;
#pragma unroll 1
            for (Index c = 0; c < classes; ++c) {
                Work score = 0;
                corners.template visit<0>([&](Index offset, Work weight) {
                    score = multiply_add(as<Work>(source[offset + c * class_step]), weight, score);
                });
                if (score_rank(score) > top) best = c, top = score_rank(score), top_score = score;
            }
            Work zero_if_finite = multiply_add(top_score, Work(0), Work(0));
            if (round == WRITES_WINNERS && score_rank(zero_if_finite) != score_rank(Work(0))) best = -1;
        }
        if (result_size == 1) ((u8*)result)[at.offsets[0]] = u8(best);
        if (result_size == 2) ((u16*)result)[at.offsets[0]] = u16(best);
        if (result_size == 4) ((u32*)result)[at.offsets[0]] = u32(best);
        if (result_size == 8) ((i64*)result)[at.offsets[0]] = best;
    });
}
