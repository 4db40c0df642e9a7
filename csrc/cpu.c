/* Chooses back ends at run time. This file is built for the baseline, so it can run anywhere. */
#include "armops.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

enum { ASIMDHP = 1 << 10, ASIMDDP = 1 << 20 };

static bool has_dot_product(void) { return getauxval(AT_HWCAP) & ASIMDDP; }
static bool has_float16(void) { return getauxval(AT_HWCAP) & ASIMDHP; }
#elif defined(__aarch64__)
/* With no way to ask, only what every core of the compiler's target has. */
#if defined(__ARM_FEATURE_DOTPROD) && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
static bool has_dot_product(void) { return true; }
#else
static bool has_dot_product(void) { return false; }
#endif
#define has_float16 has_dot_product
#elif defined(__ARM_PCS_VFP)
#include <sys/auxv.h>

enum { NEON = 1 << 12 };

static bool has_neon(void) { return getauxval(AT_HWCAP) & NEON; }
#endif

extern const ao_backend ao_backend_neon_f16, ao_backend_neon_dot, ao_backend_neon,
    ao_backend_avx512, ao_backend_avx2, ao_backend_scalar;

const ao_backend *ao_float16_backend(const ao_backend *backend) {
#if defined(__aarch64__)
    if (backend == &ao_backend_neon_dot && has_float16()) return &ao_backend_neon_f16;
#endif
    (void)backend;
    return NULL;
}

const ao_backend *ao_usable_backend(size_t index) {
    const ao_backend *usable[3];
    size_t count = 0;
#if defined(__aarch64__)
    if (has_dot_product()) usable[count++] = &ao_backend_neon_dot;
    usable[count++] = &ao_backend_neon;
#elif defined(__ARM_PCS_VFP)
    if (has_neon()) usable[count++] = &ao_backend_neon;
#elif defined(__x86_64__)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
        usable[count++] = &ao_backend_avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        usable[count++] = &ao_backend_avx2;
#endif
    usable[count++] = &ao_backend_scalar;
    return index < count ? usable[index] : NULL;
}
