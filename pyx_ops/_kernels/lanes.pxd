# Declarations of items.h, lanes.h and picks.h.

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

cdef extern from "picks.h" nogil:
    ctypedef struct half:
        uint16_t bits

    T read_item[T](const T* source, bint swapped)
    T read_as[T](const void* source)
    void write_item[T](T* target, T value)
    float half_to_float(half value)
    double widen[T](T value)
    half to_half(float value)
    half to_one_half(float value)
    half double_to_half "to_half"(double value)
    float to_odd_float(double value)
    T lowest[T](const T*)
    T highest[T](const T*)
    int lowest_bit "__builtin_ctzll"(uint64_t bits)
    bint usually(bint condition)
    void prefetch(const void* address)
    void prefetch_near "__builtin_prefetch"(const void* address)
    void prefetch_range(const char* start, Py_ssize_t bytes)
    void copy_fixed(void* target, const void* source, size_t bytes)

    enum:
        VECTOR_BYTES

    const bint SHUFFLES
    void shuffle_bytes(char* target, const char* source, const uint8_t* selector)
    void shuffle_words(char* target, const char* source, const uint8_t* selector, int times)

    cppclass Marks[T]:
        Marks[T] operator+(Marks[T])
        Marks[T] operator&(Marks[T])
        Marks[T] operator|(Marks[T])
        Marks[T] below(Marks[T])
        Marks[T] where(Marks[T] mask, Marks[T] other)
        void fill(int32_t value)
        void number()
        void load(const int32_t* source)
        Marks[T] without(Marks[T])
        void spill(char* scratch, int64_t at)
        void reload(const char* scratch, int64_t at)
        void regather(const char* scratch, const int32_t* at)
        bint any()
        uint64_t bits()
        void store(int32_t* target, int64_t base)
        void store(int64_t* target, int64_t base)

    cppclass Lanes[T]:
        Lanes[T] operator+(Lanes[T])
        Lanes[T] operator*(Lanes[T])
        Lanes[T] divided(int64_t count)
        Marks[T] above(Lanes[T])
        Marks[T] at_least(Lanes[T])
        Marks[T] is_nan()
        Marks[T] nonzero()
        Lanes[T] only(Marks[T] mask)
        Lanes[T] where(Marks[T] mask, Lanes[T] other)
        Lanes[T] maximum(Lanes[T])
        Lanes[T] largest()
        Lanes[T] least_bits(Lanes[T])
        Marks[T] is_negative_zero()
        void spill(char* scratch, int64_t at)
        void reload(const char* scratch, int64_t at)
        void regather(const char* scratch, const int32_t* at)

    int lane_count[T](const T*)
    Lanes[T] splat[T](T value)
    Lanes[T] load[T](const T* source)
    Lanes[double] load_doubles[T](const T* source)
    Lanes[R] load_for[T, R](const T* source, const R* like)
    void store[T](T* target, Lanes[T] lanes)
    Lanes[T] gather[T](const T* source, const int32_t* offsets, bint swapped)
    Lanes[T] pick_of_two[T](const T* source, const int32_t* selector)
    Lanes[T] pick_of_four[T](const T* source, const int32_t* selector)
    Lanes[T] load_evens[T](const T* source)
    T reorder[T](T lanes)
    int64_t pick_reach[T](const T*)
    void set_pick[T](const T*, int32_t* selector, int lane, int32_t offset)
    Lanes[T] pick[T](const T* source, const int32_t* selector)

cdef enum:
    MAX_LANES = 8
    MAX_DIMS = 64 + 6  # NumPy's limit, and those that a kernel adds
    MAX_ITEM_BYTES = 32  # a complex long double

# The types that arithmetic is done in.
ctypedef fused real:
    float
    double

# The types that arrays hold.
ctypedef fused item:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    half
    float
    double

ctypedef fused floating:
    half
    float
    double


cdef inline void set_lane(int32_t* selector, int lanes, int lane, int32_t offset) noexcept nogil:
    """`set_pick` for the type that has so many lanes."""
    if lanes == lane_count(<double*>NULL):
        set_pick(<double*>NULL, selector, lane, offset)
    else:
        set_pick(<float*>NULL, selector, lane, offset)
