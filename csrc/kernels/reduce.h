/* Sums, extremes and dot products, along rows or down columns. */
#pragma once

#include "runs.h"

/* ---- Bytes. int8 is summed as uint8, with 128 taken back off for each item ---- */

enum { MOST_BYTE_ADDITIONS = 256, BYTE_BAND_ROWS = 32, SHORT_BYTE_ROW = 256 };

INLINE int32_t sum_byte_row(const uint8_t *from, size_t count, bool is_signed) {
    const uint8_t flip = is_signed ? 0x80 : 0, *end = from + count;
    uint32_t total = -(uint32_t)count * flip;
    while (end - from >= 16) {
        const uint8_t *stop =
            from + min_size((size_t)(end - from) & ~(size_t)15, 16 * MOST_BYTE_ADDITIONS);
        byte_sums sums[2] = {no_byte_sums(), no_byte_sums()};
        if (stop - from >= 64) {
            for (; stop - from >= 64; from += 64)
                UNROLLED (i, 4)
                    sums[i % 2] =
                        add_bytes(sums[i % 2], bytes_xor(bytes_load(from + 16 * i), flip));
            total += total_byte_sums(sums[1]);
        }
        for (; from < stop; from += 16)
            sums[0] = add_bytes(sums[0], bytes_xor(bytes_load(from), flip));
        total += total_byte_sums(sums[0]);
    }
    for (; from < end; from++) total += *from ^ flip;
    return (int32_t)total;
}

/* A short row's last vector runs on into the next row, whose bytes are masked off. */
INLINE void sum_byte_rows_as(int32_t *to, const uint8_t *from, ptrdiff_t stride, size_t rows,
                             size_t count, bool is_signed) {
    static const uint8_t edge[32] = {[0 ... 15] = 0xFF};
    const uint8_t flip = is_signed ? 0x80 : 0;
    size_t last = (count - 1) & ~(size_t)15, overrun = last + 16 - count;
    bytes16 mask = bytes_load(edge + overrun);
    size_t final_rows =
        stride > 0 && count <= SHORT_BYTE_ROW ? divide_up(overrun, (size_t)stride) : rows;
    for (; rows > final_rows; rows--, from += stride) {
        byte_sums sums =
            add_bytes(no_byte_sums(), bytes_and(bytes_xor(bytes_load(from + last), flip), mask));
        for (size_t at = 0; at < last; at += 16)
            sums = add_bytes(sums, bytes_xor(bytes_load(from + at), flip));
        *to++ = (int32_t)(total_byte_sums(sums) - (uint32_t)count * flip);
    }
    for (; rows; rows--, from += stride) *to++ = sum_byte_row(from, count, is_signed);
}

NOINLINE void sum_byte_rows(int32_t *to, const char *from, ptrdiff_t stride, size_t rows,
                            size_t count, bool is_signed) {
    if (is_signed)
        sum_byte_rows_as(to, (const uint8_t *)from, stride, rows, count, true);
    else
        sum_byte_rows_as(to, (const uint8_t *)from, stride, rows, count, false);
}

INLINE void add_byte_band(uint32_t *totals, const char *from, size_t stride, size_t rows,
                          size_t vectors, uint8_t flip) {
    byte_sums sums[4];
    UNROLLED (j, vectors) sums[j] = no_byte_sums();
    for (; rows--; from += stride)
        UNROLLED (j, vectors)
            sums[j] = add_bytes(sums[j], bytes_xor(bytes_load(from + 16 * j), flip));
    UNROLLED (j, vectors) spill_byte_sums(totals + 16 * j, sums[j]);
}

INLINE void sum_byte_columns(uint32_t *totals, const char *from, size_t stride, size_t length,
                             size_t count, uint8_t flip) {
    uint32_t start = -(uint32_t)length * flip, tail[16] = {0};
    size_t whole = count & ~(size_t)15;
    fill_runs((char *)totals, 0, 1, count * sizeof start, &start, sizeof start);
    for (size_t i = 0; i < length; i += BYTE_BAND_ROWS, from += BYTE_BAND_ROWS * stride) {
        size_t rows = min_size(BYTE_BAND_ROWS, length - i), j = 0;
        for (; j + 64 <= count; j += 64) add_byte_band(totals + j, from + j, stride, rows, 4, flip);
        for (; j < whole; j += 16) add_byte_band(totals + j, from + j, stride, rows, 1, flip);
        if (whole < count) {
            char padded[BYTE_BAND_ROWS][16] = {{0}};
            copy_runs(padded[0], 16, from + whole, (ptrdiff_t)stride, rows, count - whole);
            add_byte_band(tail, padded[0], 16, rows, 1, flip);
        }
    }
    for (size_t j = whole; j < count; j++) totals[j] += tail[j - whole];
}

/* Of 64 bytes or more. */
INLINE char largest_byte(const char *from, size_t count, uint8_t flip) {
    merging how = flip ? MAX_INT8 : MAX_UINT8;
    bytes16 x[4];
    UNROLLED (j, 4) x[j] = bytes_load(from + count - 64 + 16 * j);
    for (size_t at = 0; at < count - 64; at += 64)
        UNROLLED (j, 4) x[j] = bytes_merge(how, x[j], bytes_load(from + at + 16 * j));
    UNROLLED (j, 3) x[0] = bytes_merge(how, x[0], x[j + 1]);
    uint8_t lanes[16], largest = 0;
    bytes_store(lanes, bytes_xor(x[0], flip));
    for (size_t i = 0; i < 16; i++) largest = lanes[i] > largest ? lanes[i] : largest;
    return (char)(largest ^ flip);
}

/* ---- Floats. Long sums are sums of short ones, so that rounding errors stay small ---- */

enum { FLOAT_BAND_ROWS = 16, SHORT_SUM = 1024, COLUMN_BLOCK = 1024, ROW_VECTORS = 8 };

INLINE f32v nothing_reduced(ao_reduction kind) {
    return f32_splat(kind == AO_MAX ? -INFINITY : kind == AO_MIN ? INFINITY : 0);
}

INLINE f32v merged(ao_reduction kind, f32v a, f32v b) {
    return kind == AO_MAX ? f32_max(a, b) : kind == AO_MIN ? f32_min(a, b) : f32_add(a, b);
}

INLINE f32v reduced(ao_reduction kind, f32v total, f32v x, f32v weight) {
    return kind == AO_DOT ? f32_mul_add(x, weight, total) : merged(kind, total, x);
}

INLINE float merged_number(ao_reduction kind, float a, float b) {
    if (kind == AO_SUM || kind == AO_DOT) return a + b;
    return (kind == AO_MAX ? a > b : a < b) || a != a ? a : b;
}

INLINE f32v weights_at(ao_reduction kind, const float *weights, size_t at) {
    return kind == AO_DOT ? f32_load(weights + at) : f32_splat(0);
}

INLINE float reduce_float_row(ao_reduction kind, const real *from, const float *weights,
                              size_t count) {
    f32v total = nothing_reduced(kind);
    size_t i = 0;
    while (i + ROW_VECTORS * LANES <= count) {
        size_t stop = min_size(count, i + SHORT_SUM * ROW_VECTORS);
        f32v part[ROW_VECTORS];
        UNROLLED (j, ROW_VECTORS) part[j] = nothing_reduced(kind);
        for (; i + ROW_VECTORS * LANES <= stop; i += ROW_VECTORS * LANES)
            UNROLLED (j, ROW_VECTORS)
                part[j] = reduced(kind, part[j], f32_load_reals(from + i + j * LANES),
                                  weights_at(kind, weights, i + j * LANES));
        UNROLLED (j, ROW_VECTORS - 1) part[0] = merged(kind, part[0], part[j + 1]);
        total = merged(kind, total, part[0]);
    }
    for (; i + LANES <= count; i += LANES)
        total = reduced(kind, total, f32_load_reals(from + i), weights_at(kind, weights, i));
    float lanes[LANES];
    f32_store(lanes, total);
    UNROLLED (j, LANES - 1) lanes[0] = merged_number(kind, lanes[0], lanes[j + 1]);
    for (; i < count; i++)
        lanes[0] = merged_number(kind, lanes[0], kind == AO_DOT ? from[i] * weights[i] : from[i]);
    return lanes[0];
}

/* `totals` is whole vectors; `from` has only `lanes` of the last one. */
INLINE void reduce_float_band(ao_reduction kind, float *totals, const real *from, size_t stride,
                              const float *weights, size_t rows, size_t vectors, size_t lanes) {
    f32v part[ROW_VECTORS];
    UNROLLED (j, vectors) part[j] = f32_load(totals + j * LANES);
    for (size_t i = 0; i < rows; i++, from += stride)
        UNROLLED (j, vectors) {
            f32v x = lanes == LANES ? f32_load_reals(from + j * LANES)
                                    : f32_load_reals_part(from, lanes);
            part[j] = reduced(kind, part[j], x, f32_splat(kind == AO_DOT ? weights[i] : 0));
        }
    UNROLLED (j, vectors) f32_store(totals + j * LANES, part[j]);
}

/* Up to COLUMN_BLOCK columns, in bands of rows so that memory is read nearly in order. */
INLINE void reduce_float_columns(ao_reduction kind, const ao_reduce *p, float *to, const real *from,
                                 const float *weights, size_t count) {
    float totals[COLUMN_BLOCK], part[COLUMN_BLOCK];
    for (size_t j = 0; j < count; j += LANES) f32_store(totals + j, nothing_reduced(kind));
    for (size_t first = 0; first < p->length; first += SHORT_SUM) {
        size_t stop = min_size(p->length, first + SHORT_SUM);
        for (size_t j = 0; j < count; j += LANES) f32_store(part + j, nothing_reduced(kind));
        for (size_t i = first; i < stop; i += FLOAT_BAND_ROWS) {
            size_t rows = min_size(FLOAT_BAND_ROWS, stop - i), j = 0;
            const real *band = from + i * p->inner;
            const float *factors = kind == AO_DOT ? weights + i : NULL;
            for (; j + ROW_VECTORS * LANES <= count; j += ROW_VECTORS * LANES)
                reduce_float_band(kind, part + j, band + j, p->inner, factors, rows, ROW_VECTORS,
                                  LANES);
            for (; j + 2 * LANES <= count; j += 2 * LANES)
                reduce_float_band(kind, part + j, band + j, p->inner, factors, rows, 2, LANES);
            for (; j < count; j += LANES)
                reduce_float_band(kind, part + j, band + j, p->inner, factors, rows, 1,
                                  min_size(LANES, count - j));
        }
        for (size_t j = 0; j < count; j += LANES)
            f32_store(totals + j, merged(kind, f32_load(totals + j), f32_load(part + j)));
    }
    for (size_t j = 0; p->divisor != 1 && j < count; j += LANES)
        f32_store(totals + j, f32_div(f32_load(totals + j), f32_splat(p->divisor)));
    memcpy(to, totals, count * sizeof(float));
}

INLINE void reduce_floats(ao_reduction kind, const ao_reduce *p, const ao_task *task) {
    const float *weights = (const float *)task->operands[2];
    for (size_t row = task->row_begin; row < task->row_end; row++) {
        float *to = (float *)task->operands[0] + row * p->inner;
        const real *from = (const real *)task->operands[1] + row * p->length * p->inner;
        if (p->inner == 1) {
            float total = reduce_float_row(kind, from, weights, p->length);
            *to = kind == AO_SUM ? total / p->divisor : total;
            continue;
        }
        for (size_t j = task->column_begin; j < task->column_end; j += COLUMN_BLOCK)
            reduce_float_columns(kind, p, to + j, from + j, weights,
                                 min_size(COLUMN_BLOCK, task->column_end - j));
    }
}

static void reduce_bytes(const ao_reduce *p, const ao_task *task) {
    if (p->kind == AO_MAX) {
        for (size_t row = task->row_begin; row < task->row_end; row++) {
            const char *from = task->operands[1] + row * p->length;
            task->operands[0][row] = p->type == AO_INT8 ? largest_byte(from, p->length, 0x80)
                                                        : largest_byte(from, p->length, 0);
        }
        return;
    }
    size_t rows = task->row_end - task->row_begin, count = task->column_end - task->column_begin;
    int32_t *to = (int32_t *)task->operands[0] + task->row_begin * p->inner + task->column_begin;
    const char *from =
        task->operands[1] + task->row_begin * p->length * p->inner + task->column_begin;
    if (p->inner == 1) {
        sum_byte_rows(to, from, (ptrdiff_t)p->length, rows, p->length, p->type == AO_INT8);
        return;
    }
    for (; rows--; to += p->inner, from += p->length * p->inner)
        if (p->type == AO_INT8)
            sum_byte_columns((uint32_t *)to, from, p->inner, p->length, count, 0x80);
        else
            sum_byte_columns((uint32_t *)to, from, p->inner, p->length, count, 0);
}

static void reduce_kernel(const void *parameters, const ao_task *task) {
    const ao_reduce *p = parameters;
    if (!IS_FLOAT16 && p->type != AO_FLOAT32) {
        reduce_bytes(p, task);
        return;
    }
    if (p->kind == AO_SUM) reduce_floats(AO_SUM, p, task);
    if (p->kind == AO_MAX) reduce_floats(AO_MAX, p, task);
    if (p->kind == AO_MIN) reduce_floats(AO_MIN, p, task);
    if (p->kind == AO_DOT) reduce_floats(AO_DOT, p, task);
}
