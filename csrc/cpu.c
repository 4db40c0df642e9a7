/* Chooses back ends at run time. This file is built for the baseline, so it can run anywhere. */
#include "armops.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

static bool has_dot_product(void) {
    const unsigned long asimddp = 1ul << 20;
    return getauxval(AT_HWCAP) & asimddp;
}
#elif defined(__aarch64__)
static bool has_dot_product(void) {
#ifdef __ARM_FEATURE_DOTPROD
    return true;
#else
    return false;
#endif
}
#endif

extern const ao_backend ao_backend_neon_dot, ao_backend_neon, ao_backend_avx2, ao_backend_scalar;

const ao_backend *ao_usable_backend(size_t index) {
    const ao_backend *usable[3];
    size_t count = 0;
#if defined(__aarch64__)
    if (has_dot_product()) usable[count++] = &ao_backend_neon_dot;
    usable[count++] = &ao_backend_neon;
#elif defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &ao_backend_avx2;
#endif
    usable[count++] = &ao_backend_scalar;
    return index < count ? usable[index] : NULL;
}
