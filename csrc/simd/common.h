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
