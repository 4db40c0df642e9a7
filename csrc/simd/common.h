/* What every back end's header builds on. scalar.h defines each step in plain C, and documents it.
 */
#pragma once

#include <math.h>
#include <string.h>

#include "../task.h"

/* Sizes and kinds reach INLINE functions as constants, so each call site is its own kernel. */
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline, unused))

/* Arrays of vectors stay in registers only if every loop over them is unrolled away. The count must
 * be constant as soon as the function is inlined: the index of another UNROLLED is too late. */
#define UNROLLED(i, count) _Pragma("GCC unroll 32") for (size_t i = 0; i != (count); i++)

/* How a pool merges two vectors. Floats' maxima keep NaN. */
typedef enum { MAX_FLOAT16, MAX_FLOAT32, MAX_FLOAT64, MAX_INT8, MAX_UINT8, ADD_FLOAT32 } merging;

/* Takes 16 bytes from each of `ways` rows, and stores their items in turn. A back end's
 * `interleave` is this, or faster. */
INLINE void interleave_items(char *restrict to, const char *restrict from, ptrdiff_t stride,
                             size_t ways, size_t item) {
    for (size_t i = 0; i < 16 / item; i++)
        UNROLLED (way, ways)
            memcpy(to + (i * ways + way) * item, from + way * stride + i * item, item);
}

/* The inverse. */
INLINE void deinterleave_items(char *restrict to, ptrdiff_t stride, const char *restrict from,
                               size_t ways, size_t item) {
    UNROLLED (way, ways)
        for (size_t i = 0; i < 16 / item; i++)
            memcpy(to + way * stride + i * item, from + (i * ways + way) * item, item);
}
