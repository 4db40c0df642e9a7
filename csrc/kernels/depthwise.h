/* Depthwise convolution, a few pixels by a block of channels at a time, reading memory in order.
 *
 * A table points at the pixel under each tap, column after column, or at a pixel of padding, so the
 * arithmetic has no edges. Neighbouring outputs share columns of the table. Where the kernel's size
 * and stride are constants, the compiler sees that and loads each shared pixel once.
 */
#pragma once

#include "activate.h"
#include "runs.h"
#include "tiles.h"
#include "window.h"

enum {
    PIXELS = DEPTHWISE_PIXELS,
    CHANNELS = LANES > 8 ? LANES : 8,
    CHANNEL_VECTORS = CHANNELS / LANES,
    REAL_VECTORS = CHANNELS / REAL_LANES
};

typedef struct {
    const char *const *table;
    const char *weights, *bias;
    const float *scales;
    char *out;
    ptrdiff_t out_stride;
    size_t channels;
    const ao_epilogue *epilogue;
} pixel_run;

/* The table has `lines` entries for each of `width` columns; the next pixel's start `step` on. */
typedef struct {
    size_t lines, width, step;
    bool is_constant;
} footprint;

typedef struct {
    realv reals[PIXELS][REAL_VECTORS];
    i32v whole[PIXELS][CHANNEL_VECTORS];
} pixel_sums;

/* Taps go line by line, so that only one line's pixels need be in registers. */
INLINE size_t nth_tap(footprint f, size_t n) {
    return f.is_constant ? n % f.width * f.lines + n / f.width : n;
}

/* Adds tap n, and tap n + 1 too if `both`. */
INLINE void add_taps(pixel_sums *sums, const pixel_run *r, footprint f, ao_products products,
                     size_t pixels, size_t channel, size_t n, bool both) {
    size_t tap = nth_tap(f, n);
    UNROLLED (i, pixels) {
        const char *const *table = r->table + i * f.step;
        const int8_t *x = (const int8_t *)table[tap] + channel;
        if (products == AO_FLOAT_PRODUCTS) {
            UNROLLED (j, REAL_VECTORS) {
                realv value = real_load((const real *)table[tap] + channel + j * REAL_LANES);
                realv weight =
                    real_load((const real *)r->weights + tap * CHANNELS + j * REAL_LANES);
                realv *sum = &sums->reals[i][j];
                *sum = f.is_constant && !n ? real_mul(value, weight)
                                           : real_mul_add(value, weight, *sum);
            }
        } else if (products == AO_INT8_PRODUCTS) {
            add_wide_products(sums->whole[i], x, (const int16_t *)r->weights + tap * CHANNELS);
        } else {
#if PAIRS_INT8_PRODUCTS
            const int8_t *bytes = (const int8_t *)r->weights;
            size_t next = nth_tap(f, n + 1);
            if (both)
                add_paired_products(sums->whole[i], x, bytes + tap * CHANNELS,
                                    (const int8_t *)table[next] + channel, bytes + next * CHANNELS);
            else
                add_int8_products(sums->whole[i], x, bytes + tap * CHANNELS);
#endif
            (void)both;
        }
    }
}

INLINE size_t dot_parts(ao_products products) {
    return products == AO_SPLIT_DOT_PRODUCTS ? 2 : products == AO_DOT_PRODUCTS;
}

#if HAS_DOT_PRODUCT
/* Four lines of column kx. Past the last line the weights are 0, so any pixel will do. */
INLINE void add_column(pixel_sums *sums, const pixel_run *r, footprint f, size_t parts,
                       size_t pixels, size_t channel, size_t quad, size_t kx) {
    const int8_t *weights =
        (const int8_t *)r->weights + (kx * divide_up(f.lines, 4) + quad) * parts * 4 * CHANNELS;
    UNROLLED (i, pixels) {
        const char *const *table = r->table + i * f.step + kx * f.lines;
        const int8_t *lines[4];
        UNROLLED (n, 4)
            lines[n] = (const int8_t *)table[min_size(4 * quad + n, f.lines - 1)] + channel;
        pixel_column column = load_pixel_column(lines);
        UNROLLED (part, parts)
            add_column_products(sums->whole[i], column, weights + part * 4 * CHANNELS);
    }
}

INLINE void add_all_columns(pixel_sums *sums, const pixel_run *r, footprint f, size_t parts,
                            size_t pixels, size_t channel) {
    if (f.is_constant) {
        UNROLLED (quad, (f.lines + 3) / 4)
            UNROLLED (kx, f.width) add_column(sums, r, f, parts, pixels, channel, quad, kx);
        return;
    }
    for (size_t quad = 0; 4 * quad < f.lines; quad++)
        for (size_t kx = 0; kx < f.width; kx++)
            add_column(sums, r, f, parts, pixels, channel, quad, kx);
}
#endif

INLINE void add_all_taps(pixel_sums *sums, const pixel_run *r, footprint f, ao_products products,
                         size_t pixels, size_t channel) {
#if HAS_DOT_PRODUCT
    if (dot_parts(products)) {
        add_all_columns(sums, r, f, dot_parts(products), pixels, channel);
        return;
    }
#endif
    size_t taps = f.lines * f.width, together = products == AO_PAIRED_INT8_PRODUCTS ? 2 : 1;
    if (f.is_constant) {
        UNROLLED (n, taps / together)
            add_taps(sums, r, f, products, pixels, channel, n * together, true);
    } else {
        for (size_t n = 0; n + together <= taps; n += together)
            add_taps(sums, r, f, products, pixels, channel, n, true);
    }
    if (taps % together) add_taps(sums, r, f, products, pixels, channel, taps - 1, false);
}

INLINE size_t column_bytes(footprint f, ao_products products) {
    if (dot_parts(products)) return divide_up(f.lines, 4) * 4 * dot_parts(products);
    return f.lines * (products == AO_FLOAT_PRODUCTS  ? sizeof(real)
                      : products == AO_INT8_PRODUCTS ? 2
                                                     : 1);
}

/* A real sum takes its bias last, as in the GEMM. */
INLINE void store_reals_of_pixels(pixel_sums *sums, const pixel_run *r, size_t pixels,
                                  size_t channel, bounds b) {
    UNROLLED (j, REAL_VECTORS) {
        realv bias = real_load((const real *)r->bias + channel + j * REAL_LANES);
        UNROLLED (i, pixels) sums->reals[i][j] = real_add(sums->reals[i][j], bias);
    }
    store_clamped(r->out + channel * sizeof(real), r->out_stride, sums->reals[0], REAL_VECTORS,
                  pixels, REAL_VECTORS, b);
}

INLINE void convolve_pixels(pixel_run r, footprint f, ao_products products, size_t pixels) {
    const ao_epilogue epilogue = *r.epilogue;
    bounds b = bounds_of(&epilogue.activation);
    b.sides = 2; /* keeps branches out of the loop over channels */
    bool is_real = products == AO_FLOAT_PRODUCTS;
    for (size_t block = 0; block < r.channels; block += CHANNELS) {
        size_t channel = within(block, CHANNELS, r.channels);
        pixel_sums sums;
        UNROLLED (i, pixels) {
            UNROLLED (j, REAL_VECTORS) sums.reals[i][j] = real_splat(0);
            UNROLLED (j, CHANNEL_VECTORS)
                sums.whole[i][j] = is_real
                                       ? i32_splat(0)
                                       : i32_load((const int32_t *)r.bias + channel + j * LANES);
        }
        add_all_taps(&sums, &r, f, products, pixels, channel);
        r.weights += f.width * column_bytes(f, products) * CHANNELS;
        if (is_real) {
            store_reals_of_pixels(&sums, &r, pixels, channel, b);
        } else if (r.scales) {
            requantize(&epilogue, r.out + channel, r.out_stride, sums.whole[0], CHANNEL_VECTORS,
                       r.scales + channel, pixels, CHANNEL_VECTORS);
        } else {
            UNROLLED (i, pixels)
                UNROLLED (j, CHANNEL_VECTORS)
                    i32_store((int32_t *)(r.out + i * r.out_stride) + channel + j * LANES,
                              sums.whole[i][j]);
        }
    }
}

INLINE void convolve_run(pixel_run r, footprint f, ao_products products, size_t count) {
    for (; count >= PIXELS;
         count -= PIXELS, r.table += PIXELS * f.step, r.out += PIXELS * r.out_stride)
        convolve_pixels(r, f, products, PIXELS);
    if (count == 3 && 3 < PIXELS) convolve_pixels(r, f, products, 3);
    if (count == 2 && 2 < PIXELS) convolve_pixels(r, f, products, 2);
    if (count == 1) convolve_pixels(r, f, products, 1);
}

INLINE bool convolve_if_square(const pixel_run *r, footprint f, ao_products products, size_t count,
                               size_t side, size_t stride) {
    if (LANES == 1 || f.lines != side || f.width != side || f.step != side * stride) return false;
    convolve_run(*r, (footprint){side, side, side * stride, true}, products, count);
    return true;
}

INLINE void convolve_any_run(const pixel_run *r, footprint f, ao_products products, size_t count) {
    if (convolve_if_square(r, f, products, count, 3, 1)) return;
    if (convolve_if_square(r, f, products, count, 3, 2)) return;
    if (convolve_if_square(r, f, products, count, 5, 1)) return;
    if (convolve_if_square(r, f, products, count, 5, 2)) return;
    convolve_run(*r, (footprint){f.lines, f.width, f.step, false}, products, count);
}

typedef void run_function(const pixel_run *r, footprint f, size_t count);

#define DEFINE_RUN(name, products)                                                                 \
    NOINLINE void name(const pixel_run *r, footprint f, size_t count) {                            \
        convolve_any_run(r, f, products, count);                                                   \
    }

DEFINE_RUN(convolve_floats, AO_FLOAT_PRODUCTS)
DEFINE_RUN(convolve_wide, AO_INT8_PRODUCTS)
#if IS_FLOAT16
static run_function *const RUNS[] = {convolve_floats};
#elif HAS_DOT_PRODUCT
DEFINE_RUN(convolve_dots, AO_DOT_PRODUCTS)
DEFINE_RUN(convolve_split_dots, AO_SPLIT_DOT_PRODUCTS)
static run_function *const RUNS[] = {convolve_floats, convolve_wide,
                                     [AO_DOT_PRODUCTS] = convolve_dots, convolve_split_dots};
#elif PAIRS_INT8_PRODUCTS
DEFINE_RUN(convolve_paired, AO_PAIRED_INT8_PRODUCTS)
static run_function *const RUNS[] = {convolve_floats, convolve_wide, convolve_paired};
#else
static run_function *const RUNS[] = {convolve_floats, convolve_wide};
#endif

/* Columns start, start + step, ... of a line, of which those in `real` are not padding. */
typedef struct {
    ptrdiff_t count, offset, stride; /* the last two in bytes, from the first real one on */
    span real;
} column_run;

INLINE column_run columns_from(const ao_window *w, ptrdiff_t start, ptrdiff_t step,
                               ptrdiff_t count) {
    span real = steps_inside(start, step, count, 0, w->input[X]);
    ptrdiff_t first = real.begin < real.end ? start + real.begin * step : 0;
    return (column_run){count, first * w->pixel_stride, step * w->pixel_stride, real};
}

/* Points entries that are `apart` apart at the columns, for each line under the kernel. */
INLINE void point_at_columns(const ao_window *w, const char **table, size_t apart, column_run c,
                             const segment *s, const char *input, const char *padding) {
    for (ptrdiff_t kz = 0; kz < w->kernel[Z]; kz++)
        for (ptrdiff_t ky = 0; ky < w->kernel[Y]; ky++) {
            const char *line = input_line(w, input, s, kz, ky), **entry = table++;
            uintptr_t at = (uintptr_t)(line ? line + c.offset : padding);
            ptrdiff_t i = 0, stride = line ? c.stride : 0;
            for (; i < c.real.begin; i++, entry += apart) *entry = padding;
            for (; i < c.real.end; i++, entry += apart, at += stride) *entry = (const char *)at;
            for (; i < c.count; i++, entry += apart) *entry = padding;
        }
}

/* For s->count pixels that are `apart` apart. */
static footprint fill_table(const ao_window *restrict w, const char **restrict table,
                            const segment *restrict s, ptrdiff_t apart, const char *input,
                            const char *padding) {
    footprint f = {.lines = (size_t)(w->kernel[Z] * w->kernel[Y]), .width = (size_t)w->kernel[X]};
    bool shares = w->dilation[X] == apart && w->stride[X] <= w->kernel[X];
    f.step = f.lines * (shares ? (size_t)w->stride[X] : f.width);
    if (shares) {
        ptrdiff_t count = (s->count - 1) * w->stride[X] + w->kernel[X];
        column_run c = columns_from(w, tap_position(w, X, s->at[X], 0), apart, count);
        point_at_columns(w, table, f.lines, c, s, input, padding);
    }
    for (ptrdiff_t kx = 0; !shares && kx < w->kernel[X]; kx++) {
        column_run c = columns_from(w, tap_position(w, X, s->at[X], kx), w->stride[X], s->count);
        point_at_columns(w, table + kx * f.lines, f.step, c, s, input, padding);
    }
    return f;
}

static void depthwise_kernel(const void *parameters, const ao_task *task) {
    const ao_depthwise *p = parameters;
    const ao_window *w = &p->window;
    const char **table = (const char **)task->scratch;
    pixel_run r = {
        .table = table,
        .weights = task->operands[2],
        .bias = task->operands[3],
        .scales = (const float *)task->operands[5],
        .out_stride = p->out_stride,
        .channels = p->channels,
        .epilogue = &p->epilogue,
    };
    /* Under dilation, it is pixels that far apart which share their columns. */
    ptrdiff_t apart =
        w->stride[X] == 1 && w->output[X] / PIXELS >= w->dilation[X] ? w->dilation[X] : 1;
    r.out_stride *= apart;
    size_t end = task->row_end, most = p->chunk_pixels;
    for (segment s = first_segment(w, task->row_begin, end, most); s.count;
         next_segment(w, &s, end, most)) {
        char *out = task->operands[0] + (ptrdiff_t)s.pixel * p->out_stride;
        for (ptrdiff_t phase = 0; phase < apart && phase < s.count; phase++) {
            segment part = s;
            part.at[X] += phase, r.out = out + phase * p->out_stride;
            if (apart > 1) part.count = (s.count - phase + apart - 1) / apart;
            footprint f = fill_table(w, table, &part, apart, task->operands[1], task->operands[4]);
            RUNS[p->products](&r, f, (size_t)part.count);
        }
        finish_activation(&p->epilogue.activation, out, p->out_stride, (size_t)s.count, r.channels);
    }
}
