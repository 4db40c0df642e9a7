/* Applies an activation to rows of floats, in place or not. */
#pragma once

#include "functions.h"

INLINE f32v activated(ao_function kind, f32v x, f32v alpha, f32v beta) {
    f32v zero = f32_splat(0);
    switch (kind) {
    case AO_IDENTITY: return x;
    case AO_CLAMP: return f32_clamp(x, alpha, beta);
    case AO_LEAKY_RELU: return f32_if_greater(x, zero, x, f32_mul(x, alpha));
    case AO_ELU:
        return f32_if_greater(x, zero, x, f32_mul(alpha, exp_less_one(clamp_between(x, -87, 0))));
    case AO_HARDSIGMOID: return clamp_between(f32_mul_add(x, alpha, beta), 0, 1);
    case AO_HARDSWISH: return f32_mul(x, clamp_between(POLYNOMIAL(x, 1 / 6.f, 0.5f), 0, 1));
    case AO_SIGMOID: return f32_min(f32_sigmoid(x), f32_splat(1));
    case AO_SILU: return f32_mul(x, f32_sigmoid(x));
    case AO_TANH: return f32_tanh(x);
    case AO_GELU: return f32_gelu(x);
    case AO_GELU_TANH: return f32_gelu_tanh(x);
    case AO_SOFTPLUS: return f32_softplus(x);
    case AO_ERF: return f32_erf(x);
    case AO_EXP: return f32_exp(x);
    case AO_LOG: return f32_log(x);
    case AO_SQRT: return f32_sqrt(x);
    case AO_ABS: return f32_abs(x);
    case AO_ROUND: return f32_round(x);
    case AO_FLOOR: return f32_floor(x);
    }
    return x;
}

/* Rows of floats, `stride` bytes apart. */
typedef struct {
    char *at;
    ptrdiff_t stride;
} float_rows;

INLINE void activate_as(ao_function kind, const ao_activation *activation, float_rows to_rows,
                        float_rows from_rows, size_t rows, size_t count) {
    f32v alpha = f32_splat(activation->alpha), beta = f32_splat(activation->beta);
    /* Independent vectors keep the pipes full; the longer functions have registers for only two. */
    const size_t together =
        kind == AO_CLAMP || kind == AO_LEAKY_RELU || kind == AO_HARDSWISH ? (LANES > 4 ? 2 : 4) : 2;
    for (; rows--; to_rows.at += to_rows.stride, from_rows.at += from_rows.stride) {
        float *to = (float *)to_rows.at;
        const float *from = (const float *)from_rows.at, *end = from + count;
        for (const float *stop = end - count % (together * LANES); from != stop;
             to += together * LANES, from += together * LANES) {
            f32v x[4];
            UNROLLED (i, together) x[i] = activated(kind, f32_load(from + i * LANES), alpha, beta);
            UNROLLED (i, together) f32_store(to + i * LANES, x[i]);
        }
        for (; from < end; to += LANES, from += LANES) {
            size_t left = (size_t)(end - from);
            f32v x = left >= LANES ? f32_load(from) : f32_load_part(from, left);
            x = activated(kind, x, alpha, beta);
            left >= LANES ? f32_store(to, x) : f32_store_part(to, x, left);
        }
    }
}

NOINLINE void activate(const ao_activation *activation, float_rows to, float_rows from, size_t rows,
                       size_t count) {
    if (to.stride == from.stride && to.stride == (ptrdiff_t)(count * sizeof(float)))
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
        activate(activation, (float_rows){at, stride}, (float_rows){at, stride}, rows, count);
}
