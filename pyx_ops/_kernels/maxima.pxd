# Maxima with their places, a vector at a time. NaN beats everything, and the first of equals wins.

from pyx_ops._kernels.lanes cimport Lanes, Marks, half, half_to_float, item


cdef inline bint beats(item value, item best) noexcept nogil:
    if item is half:
        return beats(half_to_float(value), half_to_float(best))
    elif item is float or item is double:
        return value > best or (value != value and best == best)
    else:
        return value > best


cdef inline Marks[item] beaten(Lanes[item] best, Lanes[item] value) noexcept nogil:
    return value.above(best) | value.is_nan().without(best.is_nan())


cdef inline void merge(
    Lanes[item]& best, Marks[item]& winner, Lanes[item] value, Marks[item] mark
) noexcept nogil:
    """Take in values that may lie before or after the best so far."""
    cdef Marks[item] if_earlier = value.at_least(best) | value.is_nan()
    cdef Marks[item] takes = beaten[item](best, value) | (if_earlier & mark.below(winner))
    best, winner = best.where(takes, value), winner.where(takes, mark)


cdef inline void merge_later_or_nan(
    Lanes[item]& best, Marks[item]& winner, Lanes[item] value, Marks[item] mark
) noexcept nogil:
    cdef Marks[item] takes = beaten[item](best, value)
    best, winner = best.where(takes, value), winner.where(takes, mark)


cdef inline void merge_later(
    Lanes[item]& best, Marks[item]& winner, Lanes[item] value, Marks[item] mark
) noexcept nogil:
    """Take in values that lie after the best so far. The caller must look out for NaN."""
    winner = winner.where(value.above(best), mark)
    best = best.maximum(value)
