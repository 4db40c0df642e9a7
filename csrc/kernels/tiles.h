/* The GEMM's inner loops: rows of a times one panel of b, a tile of registers at a time. */
#pragma once

#include "activate.h"

enum { PANEL_COLUMNS = PANEL_VECTORS * LANES, HALF_PANEL_VECTORS = PANEL_VECTORS / 2 };

typedef struct {
    const char *a, *b;
    const char *start; /* the bias, with a stride of 0, or the sums so far; floats may have none */
    char *out;
    ptrdiff_t a_stride, start_stride, out_stride, residual_stride;
    size_t depth;
    bounds bounds;
    /* The rest are NULL where they do not apply. */
    const char *residual;
    const ao_epilogue *epilogue;
    const float *scales;
    const int32_t *weight_zero_points, *row_sums;
} strip;

INLINE void skip_rows(strip *s, size_t rows) {
    s->a += rows * s->a_stride, s->out += rows * s->out_stride;
    if (s->start) s->start += rows * s->start_stride;
    if (s->residual) s->residual += rows * s->residual_stride;
    if (s->row_sums) s->row_sums += rows;
}

#define FOR_TILE(i, j)                                                                             \
    UNROLLED (i, rows)                                                                             \
        UNROLLED (j, vectors)

INLINE real *reals_at(const char *rows, ptrdiff_t stride, size_t row, size_t vector) {
    return (real *)(rows + row * stride) + vector * REAL_LANES;
}

/* Each of `rows` has `vectors` of sums, `pitch` apart. A bound costs as much as a product. */
INLINE void store_clamped(char *to, ptrdiff_t stride, const realv *sums, size_t pitch, size_t rows,
                          size_t vectors, bounds b) {
    realv low = real_splat(b.low), high = real_splat(b.high);
    if (b.sides == 2)
        FOR_TILE (i, j)
            real_store(reals_at(to, stride, i, j), real_clamp(sums[i * pitch + j], low, high));
    else if (b.sides == 1)
        FOR_TILE (i, j)
            real_store(reals_at(to, stride, i, j), real_at_least(sums[i * pitch + j], low));
    else
        FOR_TILE (i, j) real_store(reals_at(to, stride, i, j), sums[i * pitch + j]);
}

INLINE void real_tile(const strip *s, size_t rows, size_t vectors) {
    realv sums[TILE_ROWS][PANEL_COLUMNS / REAL_LANES];
    const real *a[TILE_ROWS], *b = (const real *)s->b;
    UNROLLED (i, rows) a[i] = reals_at(s->a, s->a_stride, i, 0);
    FOR_TILE (i, j) sums[i][j] = real_splat(0);

    size_t k = 0, whole = s->depth - s->depth % REAL_TILE_DEPTH;
    for (; k < whole; k += REAL_TILE_DEPTH, b += REAL_TILE_DEPTH * PANEL_COLUMNS)
        add_real_tile_products(sums, rows, vectors, a, k, b);
    for (; k < s->depth; k++, b += PANEL_COLUMNS)
        FOR_TILE (i, j)
            sums[i][j] =
                real_mul_add(real_splat(a[i][k]), real_load(b + j * REAL_LANES), sums[i][j]);

    /* Added last: under a large bias, every product would be rounded at the bias's size. */
    if (s->start)
        FOR_TILE (i, j)
            sums[i][j] = real_add(sums[i][j], real_load(reals_at(s->start, s->start_stride, i, j)));
    if (s->residual)
        FOR_TILE (i, j)
            sums[i][j] =
                real_add(sums[i][j], real_load(reals_at(s->residual, s->residual_stride, i, j)));
    store_clamped(s->out, s->out_stride, sums[0], PANEL_COLUMNS / REAL_LANES, rows, vectors,
                  s->bounds);
}

/* The one rule for 8-bit results: float32(sum) * scale, ties to even, the zero point, the clamp.
 * Each of `rows` has `vectors` of sums, `pitch` apart. */
INLINE void requantize(const ao_epilogue *epilogue, char *to, ptrdiff_t stride, const i32v *sums,
                       size_t pitch, const float *channel_scales, size_t rows, size_t vectors) {
    f32v scales[8], x[8];
    UNROLLED (j, vectors) scales[j] = f32_load(channel_scales + j * LANES);
#if HAS_DOT_PRODUCT
    if (epilogue->is_bounded) {
        int32_t zero_point = epilogue->zero_point;
        UNROLLED (i, rows)
            requantize_bounded((int8_t *)to + i * stride, sums + i * pitch, scales, vectors,
                               zero_point);
        return;
    }
#endif
    int8_range range = make_int8_range(epilogue->zero_point, epilogue->lowest, epilogue->highest);
    UNROLLED (i, rows) {
        UNROLLED (j, vectors) x[j] = f32_mul(i32_to_f32(sums[i * pitch + j]), scales[j]);
        store_int8((int8_t *)to + i * stride, x, vectors, range, false);
    }
}

/* The bias already holds the terms for a's zero point, which depend on the column alone. */
INLINE void int8_tile(const strip *s, size_t rows, size_t vectors, bool paired) {
    i32v sums[INT8_TILE_ROWS][PANEL_VECTORS];
    const int8_t *a[INT8_TILE_ROWS], *b = (const int8_t *)s->b;
    UNROLLED (i, rows) a[i] = (const int8_t *)(s->a + i * s->a_stride);
    FOR_TILE (i, j)
        sums[i][j] = i32_load((const int32_t *)(s->start + i * s->start_stride) + j * LANES);

    size_t k = 0;
    do {
        add_int8_tile_products(sums, rows, vectors, a, k, b, paired);
        b += AO_INT8_DEPTH_STEP * PANEL_COLUMNS;
    } while ((k += AO_INT8_DEPTH_STEP) < s->depth);

    if (s->weight_zero_points) {
        FOR_TILE (i, j)
            sums[i][j] = i32_sub(sums[i][j], i32_mul(i32_load(s->weight_zero_points + j * LANES),
                                                     i32_splat(s->row_sums[i])));
    } else if (s->row_sums) { /* already times the one zero point */
        FOR_TILE (i, j) sums[i][j] = i32_sub(sums[i][j], i32_splat(s->row_sums[i]));
    }
    if (s->scales) {
        requantize(s->epilogue, s->out, s->out_stride, sums[0], PANEL_VECTORS, s->scales, rows,
                   vectors);
    } else {
        FOR_TILE (i, j) i32_store((int32_t *)(s->out + i * s->out_stride) + j * LANES, sums[i][j]);
    }
}

#undef FOR_TILE

INLINE void tile(const strip *s, size_t rows, size_t vectors, ao_products products) {
    if (products == AO_FLOAT_PRODUCTS && rows <= TILE_ROWS)
        real_tile(s, rows, vectors * LANES / REAL_LANES);
    if (products != AO_FLOAT_PRODUCTS && rows <= INT8_TILE_ROWS)
        int8_tile(s, rows, vectors, products == AO_PAIRED_INT8_PRODUCTS);
}

_Static_assert(TILE_ROWS <= 6 && INT8_TILE_ROWS <= 6, "`tiles` lists the shorter tiles");

/* A ragged end is two middling tiles, since a tile of one or two rows waits on its own sums. */
INLINE void tiles(strip s, size_t rows, size_t vectors, ao_products products) {
    const size_t full = products == AO_FLOAT_PRODUCTS ? TILE_ROWS : INT8_TILE_ROWS;
    for (; rows >= full + full / 2 || rows == full; rows -= full, skip_rows(&s, full))
        tile(&s, full, vectors, products);
    while (rows) {
        size_t count = rows > full ? rows / 2 : rows;
        if (count == 1) tile(&s, 1, vectors, products);
        if (count == 2 && 2 < full) tile(&s, 2, vectors, products);
        if (count == 3 && 3 < full) tile(&s, 3, vectors, products);
        if (count == 4 && 4 < full) tile(&s, 4, vectors, products);
        if (count == 5 && 5 < full) tile(&s, 5, vectors, products);
        rows -= count, skip_rows(&s, count);
    }
}

typedef void strip_function(const strip *s, size_t rows);

#define DEFINE_STRIPS(name, products)                                                              \
    NOINLINE void name##_strip(const strip *s, size_t rows) {                                      \
        tiles(*s, rows, PANEL_VECTORS, products);                                                  \
    }                                                                                              \
    NOINLINE void name##_half_strip(const strip *s, size_t rows) {                                 \
        tiles(*s, rows, HALF_PANEL_VECTORS, products);                                             \
    }

DEFINE_STRIPS(float, AO_FLOAT_PRODUCTS)
DEFINE_STRIPS(int8, AO_INT8_PRODUCTS)
DEFINE_STRIPS(paired, AO_PAIRED_INT8_PRODUCTS)

/* Mobile networks have channels in multiples of 8, so half a panel is worth its own code. */
INLINE strip_function *choose_strip(ao_products products, bool half) {
    if (IS_FLOAT16 || products == AO_FLOAT_PRODUCTS) return half ? float_half_strip : float_strip;
    if (PAIRS_INT8_PRODUCTS && products == AO_PAIRED_INT8_PRODUCTS)
        return half ? paired_half_strip : paired_strip;
    return half ? int8_half_strip : int8_strip;
}
