/* Applies an activation to rows of reals, in place or not. */
#pragma once

#include "functions.h"

INLINE realv between(realv x, float low, float high) {
    return real_clamp(x, real_splat(low), real_splat(high));
}

INLINE realv activated(ao_function kind, realv x, realv alpha, realv beta) {
    realv zero = real_splat(0);
    switch (kind) {
    case AO_IDENTITY: return x;
    case AO_CLAMP: return real_clamp(x, alpha, beta);
    case AO_LEAKY_RELU: return real_if_greater(x, zero, x, real_mul(x, alpha));
    case AO_ELU:
        return real_if_greater(x, zero, x,
                               real_mul(alpha, IN_FLOAT32(exp_less_one, between(x, -87, 0))));
    case AO_HARDSIGMOID: return between(real_mul_add(x, alpha, beta), 0, 1);
    case AO_HARDSWISH:
        return real_mul(x, between(real_mul_add(x, real_splat(1 / 6.f), real_splat(0.5f)), 0, 1));
    case AO_SIGMOID: return real_min(IN_FLOAT32(f32_sigmoid, x), real_splat(1));
    case AO_SILU: return real_mul(x, IN_FLOAT32(f32_sigmoid, x));
    case AO_TANH: return IN_FLOAT32(f32_tanh, x);
    case AO_GELU: return IN_FLOAT32(f32_gelu, x);
    case AO_GELU_TANH: return IN_FLOAT32(f32_gelu_tanh, x);
    case AO_SOFTPLUS: return IN_FLOAT32(f32_softplus, x);
    case AO_ERF: return IN_FLOAT32(f32_erf, x);
    case AO_EXP: return IN_FLOAT32(f32_exp, x);
    case AO_LOG: return IN_FLOAT32(f32_log, x);
    case AO_SQRT: return IN_FLOAT32(f32_sqrt, x);
    case AO_ABS: return IN_FLOAT32(f32_abs, x);
    case AO_ROUND: return IN_FLOAT32(f32_round, x);
    case AO_FLOOR: return IN_FLOAT32(f32_floor, x);
    }
    return x;
}

/* Rows of reals, `stride` bytes apart. */
typedef struct {
    char *at;
    ptrdiff_t stride;
} real_rows;

INLINE void activate_as(ao_function kind, const ao_activation *activation, real_rows to_rows,
                        real_rows from_rows, size_t rows, size_t count) {
    realv alpha = real_splat(activation->alpha), beta = real_splat(activation->beta);
    /* Independent vectors keep the pipes full; the longer functions have registers for only two. */
    bool is_short = kind == AO_CLAMP || kind == AO_LEAKY_RELU || kind == AO_HARDSWISH;
    const size_t together = is_short && REAL_LANES <= 4 ? 4 : 2;
    for (; rows--; to_rows.at += to_rows.stride, from_rows.at += from_rows.stride) {
        real *to = (real *)to_rows.at;
        const real *from = (const real *)from_rows.at, *end = from + count;
        for (const real *stop = end - count % (together * REAL_LANES); from != stop;
             to += together * REAL_LANES, from += together * REAL_LANES) {
            realv x[4];
            UNROLLED (i, together)
                x[i] = activated(kind, real_load(from + i * REAL_LANES), alpha, beta);
            UNROLLED (i, together) real_store(to + i * REAL_LANES, x[i]);
        }
        for (; from < end; to += REAL_LANES, from += REAL_LANES) {
            size_t left = (size_t)(end - from);
            realv x = left >= REAL_LANES ? real_load(from) : real_load_part(from, left);
            x = activated(kind, x, alpha, beta);
            left >= REAL_LANES ? real_store(to, x) : real_store_part(to, x, left);
        }
    }
}

NOINLINE void activate(const ao_activation *activation, real_rows to, real_rows from, size_t rows,
                       size_t count) {
    if (to.stride == from.stride && to.stride == (ptrdiff_t)(count * sizeof(real)))
        count *= rows, rows = 1;
#define CASE(name)                                                                                 \
    case name: activate_as(name, activation, to, from, rows, count); break
    switch (activation->kind) {
        CASE(AO_IDENTITY);
        CASE(AO_CLAMP);
        CASE(AO_LEAKY_RELU);
        CASE(AO_ELU);
        CASE(AO_HARDSIGMOID);
        CASE(AO_HARDSWISH);
        CASE(AO_SIGMOID);
        CASE(AO_SILU);
        CASE(AO_TANH);
        CASE(AO_GELU);
        CASE(AO_GELU_TANH);
        CASE(AO_SOFTPLUS);
        CASE(AO_ERF);
        CASE(AO_EXP);
        CASE(AO_LOG);
        CASE(AO_SQRT);
        CASE(AO_ABS);
        CASE(AO_ROUND);
        CASE(AO_FLOOR);
    }
#undef CASE
}

/* Kernels clamp while their sums are in registers, and leave other activations to a pass over
 * what they have just written. */
INLINE void finish_activation(const ao_activation *activation, char *at, ptrdiff_t stride,
                              size_t rows, size_t count) {
    if (activation->kind != AO_IDENTITY && activation->kind != AO_CLAMP)
        activate(activation, (real_rows){at, stride}, (real_rows){at, stride}, rows, count);
}
