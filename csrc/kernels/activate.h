/* Applies an activation to rows of reals, in place or not. */
#pragma once

#include "functions.h"
#include "runs.h"

enum {
    BUNDLE_ITEMS = BUNDLE_VECTORS * LANES,
    BUNDLE_REALS = BUNDLE_ITEMS / REAL_LANES,
    PARTS = REAL_LANES / LANES /* vectors of floats in one of reals */
};

INLINE realv between(realv x, float low, float high) {
    return real_clamp(x, real_splat(low), real_splat(high));
}

INLINE bundle in_float32(ao_function kind, bundle x, float alpha) {
    switch (kind) {
    case AO_ELU: return if_greater(x, all(0), x, scaled(exp_less_one(clamped(x, -87, 0)), alpha));
    case AO_SIGMOID: return at_most(sigmoid_of(x), 1);
    case AO_SILU: return mul(x, sigmoid_of(x));
    case AO_TANH: return tanh_of(x);
    case AO_GELU: return gelu_of(x);
    case AO_GELU_TANH: return gelu_tanh_of(x);
    case AO_SOFTPLUS: return softplus_of(x);
    case AO_ERF: return erf_of(x);
    case AO_EXP: return exp_of(x);
    case AO_LOG: return log_of(x);
    case AO_SQRT: return EACH(f32_sqrt(x.at[i]));
    case AO_ABS: return magnitude(x);
    case AO_ROUND: return EACH(f32_round(x.at[i]));
    default: return EACH(f32_floor(x.at[i]));
    }
}

INLINE realv piecewise(ao_function kind, realv x, realv alpha, realv beta) {
    switch (kind) {
    case AO_CLAMP: return real_clamp(x, alpha, beta);
    case AO_LEAKY_RELU: return real_if_greater(x, real_splat(0), x, real_mul(x, alpha));
    case AO_HARDSIGMOID: return between(real_mul_add(x, alpha, beta), 0, 1);
    case AO_HARDSWISH:
        return real_mul(x, between(real_mul_add(x, real_splat(1 / 6.f), real_splat(0.5f)), 0, 1));
    default: return x;
    }
}

INLINE void activate_bundle(ao_function kind, real *to, const real *from, float alpha, float beta) {
    realv x[BUNDLE_REALS];
    UNROLLED (i, BUNDLE_REALS) x[i] = real_load(from + i * REAL_LANES);
    if (kind <= AO_HARDSWISH) {
        UNROLLED (i, BUNDLE_REALS)
            x[i] = piecewise(kind, x[i], real_splat(alpha), real_splat(beta));
    } else {
        bundle y = in_float32(kind, EACH(floats_of_real(x[i / PARTS], i % PARTS)), alpha);
        UNROLLED (i, BUNDLE_REALS) x[i] = real_of_floats(y.at + i * PARTS);
    }
    UNROLLED (i, BUNDLE_REALS) real_store(to + i * REAL_LANES, x[i]);
}

/* Rows of reals, `stride` bytes apart. */
typedef struct {
    char *at;
    ptrdiff_t stride;
} real_rows;

INLINE void activate_as(ao_function kind, ao_activation activation, real_rows to, real_rows from,
                        size_t rows, size_t count) {
    for (; rows; rows--, to.at += to.stride, from.at += from.stride)
        for (size_t i = 0; i < count; i += BUNDLE_ITEMS)
            activate_bundle(kind, (real *)to.at + i, (const real *)from.at + i, activation.alpha,
                            activation.beta);
}

NOINLINE void activate_bundles(const ao_activation *activation, real_rows to, real_rows from,
                               size_t rows, size_t count) {
#define CASE(name)                                                                                 \
    case name: activate_as(name, *activation, to, from, rows, count); break
    switch (activation->kind) {
        CASE(AO_IDENTITY);
        CASE(AO_CLAMP);
        CASE(AO_LEAKY_RELU);
        CASE(AO_HARDSIGMOID);
        CASE(AO_HARDSWISH);
        CASE(AO_ELU);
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

/* What the rows have beyond whole bundles is gathered into a buffer, where it makes whole ones. */
NOINLINE void activate(const ao_activation *activation, real_rows to, real_rows from, size_t rows,
                       size_t count) {
    if (to.stride == from.stride && to.stride == (ptrdiff_t)(count * sizeof(real)))
        count *= rows, rows = 1;
    size_t rest = count % BUNDLE_ITEMS, bytes = rest * sizeof(real), whole = count - rest;
    if (whole) activate_bundles(activation, to, from, rows, whole);
    if (!rest) return;
    enum { BAND_ROWS = 32 };
    real buffer[(BAND_ROWS + 1) * BUNDLE_ITEMS];
    real_rows dense = {(char *)buffer, (ptrdiff_t)bytes};
    to.at += whole * sizeof(real), from.at += whole * sizeof(real);
    for (size_t i = 0; i < rows; i += BAND_ROWS) {
        size_t band = min_size(BAND_ROWS, rows - i);
        copy_runs(dense.at, dense.stride, from.at + i * from.stride, from.stride, band, bytes);
        memset(buffer + band * rest, 0, BUNDLE_ITEMS * sizeof(real));
        activate_bundles(activation, dense, dense, 1, band * rest);
        copy_runs(to.at + i * to.stride, to.stride, dense.at, dense.stride, band, bytes);
    }
}

/* Kernels clamp while their sums are in registers, and leave other activations to a pass over
 * what they have just written. */
typedef struct {
    float low, high;
    int sides; /* that can have any effect: none, the low one, or both */
} bounds;

INLINE bounds bounds_of(const ao_activation *activation) {
    if (activation->kind != AO_CLAMP) return (bounds){-INFINITY, INFINITY, 0};
    return (bounds){activation->alpha, activation->beta, activation->beta == INFINITY ? 1 : 2};
}

INLINE void finish_activation(const ao_activation *activation, char *at, ptrdiff_t stride,
                              size_t rows, size_t count) {
    if (activation->kind != AO_IDENTITY && activation->kind != AO_CLAMP)
        activate(activation, (real_rows){at, stride}, (real_rows){at, stride}, rows, count);
}
