# Runs of items converted to and from the type that a kernel works in.

cimport numpy as cnp
from libc.math cimport rint
from libc.stdint cimport (
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

from pyx_ops._kernels.lanes cimport (
    MAX_LANES,
    copy_fixed,
    double_to_half,
    half,
    half_to_float,
    highest,
    item,
    lane_count,
    load_doubles,
    lowest,
    read_item,
    real,
    store,
    to_half,
    to_odd_float,
    write_item,
)

cdef extern from "rounding.h" nogil:
    void widen_to_floats[T](const T* source, float* target)
    void floats_to_halves(const float* source, half* target)
    bint store_rounded[T](T* target, const float* source)
    bint store_rounded_doubles[T](T* target, const double* source)

cdef enum:
    BLOCK = 8  # items that a compiler converts as vectors
    ROUNDED = 32  # floats that `store_rounded` takes

ctypedef fused working:
    float
    double
    int64_t

cdef enum Kind:
    INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64, FLOAT16, FLOAT32, FLOAT64

cdef struct Format:
    Kind kind
    bint swapped
    Py_ssize_t size


cdef inline Format format_of(cnp.dtype dtype):
    """Describe a bool, integer or float type of up to 8 bytes. Bool counts as uint8."""
    cdef Py_ssize_t size = dtype.itemsize
    cdef int log_size = (size > 1) + (size > 2) + (size > 4)
    cdef int kind = 2 * log_size + (dtype.kind != c"i")
    if dtype.kind == c"f":
        kind = <int>FLOAT16 + log_size - 1
    return Format(<Kind>kind, not cnp.PyArray_ISNBO(dtype.byteorder), size)


cdef inline const char* end_of(cnp.ndarray array) noexcept:
    cdef const char* end = cnp.PyArray_BYTES(array) + cnp.PyArray_ITEMSIZE(array)
    cdef int axis
    for axis in range(array.ndim):
        end += (array.shape[axis] - 1) * max(array.strides[axis], 0)
    return end


cdef inline void widen_items(
    const item* source, Py_ssize_t step, bint swapped, Py_ssize_t count, working* target
) noexcept nogil:
    cdef Py_ssize_t i
    cdef item value
    for i in range(count):
        value = read_item(<const item*>(<const char*>source + i * step), swapped)
        if item is half:
            target[i] = <working>half_to_float(value)
        else:
            target[i] = <working>value


cdef inline void load_items(
    const item* source, Py_ssize_t step, bint swapped, Py_ssize_t count, working* target
) noexcept nogil:
    """The last vector steps back to end with the run: a compiler would take items one by one."""
    cdef Py_ssize_t done = 0, lanes = lane_count(target)
    cdef working[BLOCK] block
    if step != sizeof(item):
        widen_items(source, step, swapped, count, target)
    elif swapped and sizeof(item) > 1:
        widen_items(source, sizeof(item), True, count, target)
    else:
        if working is float and (
            item is half or item is int8_t or item is uint8_t or item is int16_t or item is uint16_t
        ):
            if count >= lanes:
                while done + 2 * lanes <= count:
                    widen_to_floats(source + done, target + done)
                    widen_to_floats(source + done + lanes, target + done + lanes)
                    done += 2 * lanes
                done = min(done, count - lanes)
                widen_to_floats(source + done, target + done)
                widen_to_floats(source + count - lanes, target + count - lanes)
                return
        elif (item is half or item is int64_t) and working is double:
            while done + lanes <= count:
                store(target + done, load_doubles(source + done))
                done += lanes
        elif working is double:
            while BLOCK <= count and done < count:
                done = min(done, count - BLOCK)
                widen_items(source + done, sizeof(item), False, BLOCK, &block[0])
                copy_fixed(target + done, block, sizeof(block))
                done += BLOCK
        widen_items(source + done, sizeof(item), False, count - done, target + done)


cdef inline void load_run(
    Format format, const char* source, Py_ssize_t step, Py_ssize_t count, working* target
) noexcept nogil:
    """Convert `count` items that lie `step` bytes apart. Only integers load as int64."""
    cdef Kind kind = format.kind
    if kind == INT8:
        load_items(<const int8_t*>source, step, format.swapped, count, target)
    elif kind == UINT8:
        load_items(<const uint8_t*>source, step, format.swapped, count, target)
    elif kind == INT16:
        load_items(<const int16_t*>source, step, format.swapped, count, target)
    elif kind == UINT16:
        load_items(<const uint16_t*>source, step, format.swapped, count, target)
    if working is not float:
        if kind == INT32:
            load_items(<const int32_t*>source, step, format.swapped, count, target)
        elif kind == UINT32:
            load_items(<const uint32_t*>source, step, format.swapped, count, target)
        elif kind == INT64:
            load_items(<const int64_t*>source, step, format.swapped, count, target)
        elif kind == UINT64:
            load_items(<const uint64_t*>source, step, format.swapped, count, target)
    if working is not int64_t:
        if kind == FLOAT16:
            load_items(<const half*>source, step, format.swapped, count, target)
        elif kind == FLOAT32:
            load_items(<const float*>source, step, format.swapped, count, target)
    if working is double:
        if kind == FLOAT64:
            load_items(<const double*>source, step, format.swapped, count, target)


cdef inline void store_item(item* target, real value) noexcept nogil:
    """Round once, to nearest with ties to even. Integers saturate, and NaN becomes 0."""
    cdef real low, high, shift
    cdef item whole
    if item is half:
        write_item(target, to_half(value) if real is float else double_to_half(value))
    elif item is float or item is double:
        write_item(target, <item>value)
    else:
        low, high = <real>lowest(target), <real>highest(target)
        if low < 0:
            value = value if value == value else 0
        value = value if value > low else low
        if sizeof(item) == 8:  # `high` was rounded up to a value that the type cannot hold
            whole = <item>rint(value if value < high else 0)
            write_item(target, whole if value < high else highest(target))
        else:
            value = value if value < high else high
            # At 1.5 * 2^23 and 1.5 * 2^52, adjacent values are 1 apart, so the sum rounds.
            shift = <real>(12582912.0 if real is float else 6755399441055744.0)
            write_item(target, <item>((value + shift) - shift))


cdef inline void store_items(const real* source, Py_ssize_t count, item* target) noexcept nogil:
    cdef Py_ssize_t i, done = 0, lanes = lane_count(target)
    cdef float[MAX_LANES] odd
    if item is half:
        while lanes <= count and done < count:
            done = min(done, count - lanes)
            if real is float:
                floats_to_halves(source + done, target + done)
            else:
                for i in range(lanes):
                    odd[i] = to_odd_float(source[done + i])
                floats_to_halves(odd, target + done)
            done += lanes
    elif real is float and (
        item is int8_t or item is uint8_t or item is int16_t or item is uint16_t
    ):
        if count >= ROUNDED and store_rounded(target + count - ROUNDED, source + count - ROUNDED):
            for i in range((count - 1) // ROUNDED):
                store_rounded(target + ROUNDED * i, source + ROUNDED * i)
            return
    elif real is double and (item is int32_t or item is int64_t):
        if count >= 4 and store_rounded_doubles(target + count - 4, source + count - 4):
            for i in range((count - 1) // 4):
                store_rounded_doubles(target + 4 * i, source + 4 * i)
            return
    for i in range(done, count):
        store_item(target + i, source[i])


cdef inline void store_run(
    Kind kind, const real* source, Py_ssize_t count, char* target
) noexcept nogil:
    """Convert to adjacent native items. Only double stores as the 32- and 64-bit types."""
    if kind == INT8:
        store_items(source, count, <int8_t*>target)
    elif kind == UINT8:
        store_items(source, count, <uint8_t*>target)
    elif kind == INT16:
        store_items(source, count, <int16_t*>target)
    elif kind == UINT16:
        store_items(source, count, <uint16_t*>target)
    elif kind == FLOAT16:
        store_items(source, count, <half*>target)
    if real is double:
        if kind == INT32:
            store_items(source, count, <int32_t*>target)
        elif kind == UINT32:
            store_items(source, count, <uint32_t*>target)
        elif kind == INT64:
            store_items(source, count, <int64_t*>target)
        elif kind == UINT64:
            store_items(source, count, <uint64_t*>target)
        elif kind == FLOAT32:
            store_items(source, count, <float*>target)
