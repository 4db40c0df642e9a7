/* Load, combine, activate, store. Each stage is a plain loop over a block that stays in L1, so any
 * mix of types and operations needs no loop of its own. Stages with nothing to do are skipped. */
#pragma once

#include "activate.h"
#include "convert.h"
#include "planes.h"

enum { BLOCK_REALS = 512 };

INLINE realv combined(ao_binary kind, realv a, realv b) {
    switch (kind) {
    case AO_FIRST: return a;
    case AO_ADD: return real_add(a, b);
    case AO_SUBTRACT: return real_sub(a, b);
    case AO_MULTIPLY: return real_mul(a, b);
    case AO_DIVIDE: return real_div(a, b);
    case AO_MAXIMUM: return real_max(a, b);
    case AO_MINIMUM: return real_min(a, b);
    case AO_PRELU: return real_if_greater(a, real_splat(0), a, real_mul(a, b));
    }
    return a;
}

/* `single` is the operand with one value for each row (1 for a, 2 for b), or 0. */
INLINE void combine_as(ao_binary kind, size_t single, const real_rows arrays[3], size_t rows,
                       size_t count) {
    real_rows out = arrays[0], left = arrays[1], right = arrays[2];
    for (; rows--; out.at += out.stride, left.at += left.stride, right.at += right.stride) {
        real *to = (real *)out.at;
        const real *a = (const real *)left.at, *b = (const real *)right.at;
        realv value = real_splat(single == 1 ? *a : single == 2 ? *b : 0);
        size_t i = 0;
        for (; i + 4 * REAL_LANES <= count; i += 4 * REAL_LANES) {
            realv x[4];
            UNROLLED (j, 4)
                x[j] = combined(kind, single == 1 ? value : real_load(a + i + j * REAL_LANES),
                                single == 2 ? value : real_load(b + i + j * REAL_LANES));
            UNROLLED (j, 4) real_store(to + i + j * REAL_LANES, x[j]);
        }
        for (; i + REAL_LANES <= count; i += REAL_LANES)
            real_store(to + i, combined(kind, single == 1 ? value : real_load(a + i),
                                        single == 2 ? value : real_load(b + i)));
        if (i < count) {
            realv x = combined(kind, single == 1 ? value : real_load_part(a + i, count - i),
                               single == 2 ? value : real_load_part(b + i, count - i));
            real_store_part(to + i, x, count - i);
        }
    }
}

INLINE void combine_by(ao_binary kind, size_t single, const real_rows arrays[3], size_t rows,
                       size_t count) {
    if (single == 0) combine_as(kind, 0, arrays, rows, count);
    if (single == 1) combine_as(kind, 1, arrays, rows, count);
    if (single == 2) combine_as(kind, 2, arrays, rows, count);
}

NOINLINE void combine(ao_binary kind, size_t single, const real_rows arrays[3], size_t rows,
                      size_t count) {
#define CASE(name)                                                                                 \
    case name: combine_by(name, single, arrays, rows, count); break
    switch (kind) {
        CASE(AO_ADD);
        CASE(AO_SUBTRACT);
        CASE(AO_MULTIPLY);
        CASE(AO_DIVIDE);
        CASE(AO_MAXIMUM);
        CASE(AO_MINIMUM);
        CASE(AO_PRELU);
    case AO_FIRST: break;
    }
#undef CASE
}

/* An operand's block as reals: where it lies if it is reals already, or else in `buffer`. */
static real_rows load_block(const ao_format *format, real_rows from, size_t rows, size_t count,
                            real *buffer) {
    if (format->type == REAL_TYPE) return from;
    if (!from.stride)
        load_reals(format, buffer, from.at, count);
    else if (from.stride == (ptrdiff_t)(count * type_bytes(format->type)))
        load_reals(format, buffer, from.at, rows * count);
    else
        for (size_t i = 0; i < rows; i++)
            load_reals(format, buffer + i * count, from.at + i * from.stride, count);
    return (real_rows){(char *)buffer, from.stride ? (ptrdiff_t)(count * sizeof(real)) : 0};
}

static void store_block(const ao_format *format, real_rows to, real_rows from, size_t rows,
                        size_t count) {
    if (to.stride == (ptrdiff_t)(count * type_bytes(format->type)) &&
        from.stride == (ptrdiff_t)(count * sizeof(real)))
        count *= rows, rows = 1;
    for (; rows--; to.at += to.stride, from.at += from.stride)
        store_reals(format, to.at, (const real *)from.at, count);
}

static void elementwise_block(const ao_elementwise *p, const real_rows arrays[3], size_t rows,
                              size_t count) {
    _Alignas(64) real buffers[3][BLOCK_REALS];
    const ptrdiff_t *steps = p->planes.column_strides;
    bool stores_reals = p->formats[0].type == REAL_TYPE;
    real_rows result = stores_reals
                           ? arrays[0]
                           : (real_rows){(char *)buffers[0], (ptrdiff_t)(count * sizeof(real))};
    if (p->binary == AO_FIRST && p->formats[1].type != REAL_TYPE && stores_reals && rows == 1) {
        load_reals(&p->formats[1], (real *)result.at, arrays[1].at, count);
        if (p->activation.kind != AO_IDENTITY)
            activate(&p->activation, result, result, rows, count);
        return;
    }
    real_rows value = load_block(&p->formats[1], arrays[1], rows, steps[1] ? count : 1, buffers[1]);
    if (p->binary != AO_FIRST) {
        real_rows b = load_block(&p->formats[2], arrays[2], rows, steps[2] ? count : 1, buffers[2]);
        combine(p->binary,
                !steps[1]   ? 1
                : !steps[2] ? 2
                            : 0,
                (real_rows[]){result, value, b}, rows, count);
        value = result;
    }
    if (p->activation.kind != AO_IDENTITY || (stores_reals && value.at != result.at)) {
        activate(&p->activation, result, value, rows, count);
        value = result;
    }
    if (!stores_reals) store_block(&p->formats[0], arrays[0], value, rows, count);
}

INLINE void elementwise_plane(const void *parameters, const ao_task *task, const plane *part) {
    (void)task;
    const ao_elementwise *p = parameters;
    const ao_planes *planes = &p->planes;
    bool all_reals = true;
    UNROLLED (n, 3)
        all_reals &= p->formats[n].type == REAL_TYPE || (n == 2 && p->binary == AO_FIRST);
    bool one_stage = all_reals && (p->binary == AO_FIRST || p->activation.kind == AO_IDENTITY);
    size_t block_columns = one_stage ? part->columns : min_size(part->columns, BLOCK_REALS);
    size_t block_rows = one_stage ? part->rows : BLOCK_REALS / block_columns;
    for (size_t i = 0; i < part->rows; i += block_rows)
        for (size_t j = 0; j < part->columns; j += block_columns) {
            real_rows arrays[3];
            UNROLLED (n, 3)
                arrays[n] = (real_rows){part->at[n] + i * planes->row_strides[n] +
                                            j * planes->column_strides[n],
                                        planes->row_strides[n]};
            elementwise_block(p, arrays, min_size(block_rows, part->rows - i),
                              min_size(block_columns, part->columns - j));
        }
}

static void elementwise_kernel(const void *parameters, const ao_task *task) {
    const ao_elementwise *p = parameters;
    for_each_plane(&p->planes, 3, p, task, elementwise_plane);
}
