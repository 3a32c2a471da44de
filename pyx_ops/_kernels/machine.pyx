"""Which instruction levels this CPU and its operating system can run."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #include <cpuid.h>
    #define CPU_HAS(feature) __builtin_cpu_supports(feature)
    static int cpu_has_f16c() {
        unsigned a, b, c, d;
        return __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    }
    #else
    #define CPU_HAS(feature) 0
    static int cpu_has_f16c() { return 0; }
    #endif
    #define CPU_HAS_AVX2 (CPU_HAS("avx2") && cpu_has_f16c())
    #define CPU_HAS_AVX512 (CPU_HAS_AVX2 && CPU_HAS("avx512f") && CPU_HAS("avx512bw") \
                            && CPU_HAS("avx512dq") && CPU_HAS("avx512vl"))
    """
    bint CPU_HAS_AVX2
    bint CPU_HAS_AVX512


def levels():
    """Return whether each level can run, lowest first."""
    return {"baseline": True, "avx2": CPU_HAS_AVX2, "avx512": CPU_HAS_AVX512}
