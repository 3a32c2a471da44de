// Linear resizing that keeps only each output's winner: the best class, or the heaviest label.
// Walk: result, source, the position on the resized axes, and the shortlists.

// One output's samples on at most AXES axes. A row of `samples` is first, second and nearest.
template <class Work, class Index, int AXES> struct Corners {
    Index start, gaps[AXES], nearest;  // in the source
    Index cell;                        // in the shortlists
    Work shares[AXES];
    int single;  // a bit for each axis that has only one sample

    INLINE Corners(const Place<Index>& at, const Resized& resized, const Index* samples,
                   const Work* all_shares)
        : start(at.offsets[1]), gaps{}, nearest(start), cell(at.offsets[3]), shares{}, single(0) {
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
                start += first * Index(axis.steps[0]);
                cell += first * Index(axis.steps[1]);
                gaps[i] = gap * Index(axis.steps[0]);
            }
            single |= int(gap == 0) << i;
        }
    }

    // Calls visit(offset, weight) for each corner of non-zero weight.
    template <class Visit> INLINE void visit(Visit visit) const {
#pragma unroll(AXES > 3 ? 1 : 8)
        for (int corner = 0; corner < 1 << AXES; ++corner) {
            if (AXES > 3 && corner & single) continue;
            Index offset = start;
            Work weight = 1;
#pragma unroll
            for (int i = 0; i < AXES; ++i) {
                bool far = corner >> i & 1;
                offset += far ? gaps[i] : 0;
                Work factor = far ? shares[i] : multiply_add(shares[i], Work(-1), Work(1));
                weight = multiply_add(weight, factor, Work(0));
            }
            if (!(corner & single)) visit(offset, weight);  // last, so that loops hoist the rest
        }
    }
};

// `flip` makes signed labels order as unsigned words.
template <class Word, int AXES, class Index>
__global__ void vote_labels(Word* __restrict__ result, const Word* __restrict__ source, Word flip,
                            f64 tie, const Index* __restrict__ samples,
                            const f64* __restrict__ shares, Resized resized, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        Corners<f64, Index, AXES> corners(at, resized, samples, shares);
        Word nearest = source[corners.nearest], best = nearest;
        bool agree = true;
        corners.visit([&](Index offset, f64) { agree &= source[offset] == nearest; });
        f64 most = 0;
        if (!agree)
            corners.visit([&](Index candidate, f64) {
                Word label = source[candidate];
                if (most > 0.5 + tie || (most > 0 && label == best)) return;
                f64 total = 0;
                corners.visit([&](Index offset, f64 weight) {
                    total += source[offset] == label ? weight : 0;
                });
                bool preferred = label == nearest || Word(label ^ flip) < Word(best ^ flip);
                if (total > most + tie) best = label, most = total;
                else if (total >= most - tie && best != nearest && preferred) best = label;
            });
        result[at.offsets[0]] = best;
    });
}

// When an array grows, most classes can win nowhere between a sample and its next neighbours:
// those that beat the sample's own winner at no corner. A bit is set for each of the others, in
// words `word_step` apart. The walk is over the samples, on at most three axes.
template <class Source, class Work, class Index>
__global__ void __launch_bounds__(THREADS, 4)
shortlist(u32* __restrict__ lists, const Source* __restrict__ source, Index classes,
          Index class_step, Index word_step, Resized resized, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        Index start = at.offsets[1], rest = at.offsets[2], gaps[3] = {};
#pragma unroll
        for (int i = 0; i < 3; ++i)
            if (const Resized::Axis& axis = resized.axes[i]; i < int(resized.count)) {
                Index here = axis.row(rest) - Index(axis.first_row);
                start += here * Index(axis.steps[0]);
                gaps[i] = here + 1 < Index(axis.size.value) ? Index(axis.steps[0]) : 0;
            }
        auto score = [&](Index c, int corner) {
            Index offset = start + (corner & 1) * gaps[0] + (corner >> 1 & 1) * gaps[1] +
                           (corner >> 2) * gaps[2];
            return as<Work>(source[plus(offset, c * class_step)]);
        };
        Maximum<Work, Index> winner{score(0, 0), 0};
#pragma unroll 8
        for (Index c = 0; c < classes; ++c) winner.take_later({score(c, 0), c});

        Work bars[8], unless_finite = 0;  // infinities can blend to NaN, or tie
#pragma unroll
        for (int corner = 0; corner < 8; ++corner) {
            bars[corner] = score(winner.index, corner);
            unless_finite = multiply_add(bars[corner], Work(0), unless_finite);
        }
        for (Index first = 0, word = at.offsets[0]; first < classes; first += 32) {
            u32 list = 0;
#pragma unroll 2
            for (Index c = first; c < lesser(first + 32, classes); ++c) {
                bool may_win = c == winner.index || beats(unless_finite, Work(0));
#pragma unroll
                for (int corner = 1; corner < 8; ++corner)
                    may_win |= beats(score(c, corner), bars[corner]);
                list |= u32(may_win) << (c - first);
            }
            lists[word] = list;
            word += word_step;
        }
    });
}

// Without shortlists, every class is blended.
template <class Source, class Work, int AXES, class Index>
__global__ void __launch_bounds__(THREADS, AXES > 3 ? 1 : 4)
vote_classes(void* __restrict__ result, const Source* __restrict__ source,
             const u32* __restrict__ lists, i32 result_size, Index classes, Index class_step,
             Index word_step, const Index* __restrict__ samples, const Work* __restrict__ shares,
             Resized resized, Walk walk) {
    each<Index>(walk, [&](const Place<Index>& at) {
        Corners<Work, Index, AXES> corners(at, resized, samples, shares);
        Maximum<Work, Index> best{0, -1};
#pragma unroll 1
        for (Index first = 0, word = corners.cell; first < classes; first += 32) {
            u32 list = lists ? lists[word] : ~0u >> greater<Index>(first + 32 - classes, 0);
            word += word_step;
#pragma unroll 1
            for (; list; list &= list - 1) {
                Index c = first + __ffs(list) - 1;
                Work score = 0;
                corners.visit([&](Index offset, Work weight) {
                    Work sample = as<Work>(source[plus(offset, c * class_step)]);
                    score = multiply_add(sample, weight, score);
                });
                if (best.index < 0 || beats(score, best.value)) best = {score, c};
            }
        }
        if (result_size == 1) ((u8*)result)[at.offsets[0]] = u8(best.index);
        if (result_size == 2) ((u16*)result)[at.offsets[0]] = u16(best.index);
        if (result_size == 4) ((u32*)result)[at.offsets[0]] = u32(best.index);
        if (result_size == 8) ((i64*)result)[at.offsets[0]] = best.index;
    });
}
