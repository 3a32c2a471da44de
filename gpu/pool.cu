// Max pooling. Walk and Windows: values, indices, source.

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
    Index counts[3], steps[3], index_steps[3], start = 0, origin = 0;

    INLINE Window(const Windows& windows, const Place<Index>& at) {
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

    // Gives the offset and the index of a lane's elements in row-major order, ROWS by COLUMNS at
    // a time so that their loads overlap. Beyond the window the last repeats, which cannot win.
    // A block of several rows must be the whole of a plane, and is not for a team.
    template <int ROWS, int COLUMNS, class Take>
    INLINE void visit(Index lane, Index lanes, Take take) const {
        auto block = [&](Index plane, Index first_row, Index first_column) {
#pragma unroll
            for (int cell = 0; cell < ROWS * COLUMNS; ++cell) {
                Index row = ROWS > 1 ? lesser<Index>(cell / COLUMNS, counts[1] - 1) : first_row;
                Index column = lesser(first_column + cell % COLUMNS * lanes, counts[2] - 1);
                auto along = [&](const Index* by) {
                    return plane * by[0] + row * by[1] + column * by[2];
                };
                take(along(steps), origin + along(index_steps));
            }
        };
#pragma unroll 1
        for (Index plane = 0; plane < counts[0]; ++plane)
            if constexpr (ROWS > 1) block(plane, 0, 0);
            else
#pragma unroll 1
                for (Index row = 0; row < counts[1]; ++row)
#pragma unroll 1
                    for (Index column = lane; column < counts[2]; column += COLUMNS * lanes)
                        block(plane, row, column);
    }
};

// Where it JOINS the pieces that larger windows were cut into, `places` holds their indices, and
// has the steps of the source.
template <class T, int ROWS, int COLUMNS, bool JOINS, class Index>
__global__ void __launch_bounds__(THREADS, 4)
pool(T* __restrict__ values, void* __restrict__ indices, const T* __restrict__ source,
     const i64* __restrict__ places, i32 index_size, i32 team, Windows windows, Walk walk) {
    int lanes = ROWS > 1 ? 1 : team;
    each_team<Index>(walk, lanes, [&](const Place<Index>& at, bool leads) {
        Window<Index> window(windows, at);
#pragma unroll 1
        for (int turn = 0; at.has_turn(turn); ++turn) {
            Index start = at.offset(2, turn) + window.start;
            auto element = [&](Index offset, Index index) {
                offset = plus(start, offset);
                if constexpr (JOINS) return Maximum<T, i64>{source[offset], places[offset]};
                else return Maximum<T, Index>{source[offset], index};
            };
            using Best = decltype(element(0, 0));
            auto best = as_team(lanes, [&](int lane) {
                Best best = element(0, window.origin);
                window.template visit<ROWS, COLUMNS>(lane, lanes, [&](Index offset, Index index) {
                    if (JOINS) best = Best::joined(best, element(offset, index));
                    else best.take_later(element(offset, index));
                });
                return best;
            }, [](Best a, Best b) { return Best::joined(a, b); });
            if (!leads) continue;
            values[at.offset(0, turn)] = best.value;
            if (index_size == 4) ((i32*)indices)[at.offset(1, turn)] = i32(best.index);
            if (index_size == 8) ((i64*)indices)[at.offset(1, turn)] = best.index;
        }
    });
}
