/* The one matrix product, behind dense layers and convolutions of any rank.
 *
 *   for each block of rows           gathered into scratch if a is an image
 *     for each block of panels       bounds the partial sums
 *       for each block of depth      so that the rows or the panel stay in L1
 *         for each panel             a strip of tiles
 *
 * Threads divide only rows and panels, so they never change a result.
 */
#pragma once

#include "activate.h"
#include "im2col.h"
#include "reduce.h"
#include "tiles.h"

enum {
    SUM_BYTES = sizeof(real) /* and of an int32 */,
    PANEL_SUM_BYTES = PANEL_COLUMNS * SUM_BYTES
};

/* The arrays of one group, from its first column. */
typedef struct {
    char *out;
    const char *a, *b, *bias, *residual;
    ptrdiff_t a_stride;
    const float *scales;
    const int32_t *weight_zero_points, *row_sums;
    char *partials;
} product;

/* Columns that end inside a vector go through a buffer, so that no tile needs a masked store. */
static void ragged_strip(strip_function *multiply, strip s, size_t rows, size_t bytes) {
    enum { BUFFER_ROWS = 48 };
    _Alignas(64) char buffer[BUFFER_ROWS * PANEL_SUM_BYTES];
    for (size_t count; rows; rows -= count, skip_rows(&s, count)) {
        count = min_size(rows, BUFFER_ROWS);
        strip buffered = s;
        buffered.out = buffer, buffered.out_stride = PANEL_SUM_BYTES;
        if (s.residual) {
            memset(buffer, 0, count * PANEL_SUM_BYTES);
            copy_runs(buffer, PANEL_SUM_BYTES, s.residual, s.residual_stride, count, bytes);
            buffered.residual = buffer, buffered.residual_stride = PANEL_SUM_BYTES;
        }
        multiply(&buffered, count);
        copy_runs(s.out, s.out_stride, buffer, PANEL_SUM_BYTES, count, bytes);
    }
}

/* Depths from k on, for one panel. `partials` holds its sums between blocks of depth. */
INLINE void multiply_panel(const ao_gemm *p, const product *m, size_t rows, size_t panel, size_t k,
                           char *partials) {
    size_t item = p->products == AO_FLOAT_PRODUCTS ? sizeof(real) : 1;
    size_t column = panel * PANEL_COLUMNS, columns = min_size(PANEL_COLUMNS, p->columns - column);
    strip_function *multiply = choose_strip(p->products, columns <= PANEL_COLUMNS / 2);
    strip s = {
        .a = m->a + k * item,
        .a_stride = m->a_stride,
        .b = m->b + (panel * p->depth + k) * PANEL_COLUMNS * item,
        .depth = min_size(p->block_depth, p->depth - k),
        .start = k         ? partials
                 : m->bias ? m->bias + column * SUM_BYTES
                           : NULL,
        .start_stride = k ? PANEL_SUM_BYTES : 0,
        .out = partials,
        .out_stride = PANEL_SUM_BYTES,
    };
    if (k + s.depth < p->depth) {
        multiply(&s, rows);
        return;
    }
    size_t out_item = p->epilogue.requantizes ? 1 : SUM_BYTES;
    s.out = m->out + column * out_item, s.out_stride = p->out_stride, s.epilogue = &p->epilogue;
    s.bounds = bounds_of(&p->epilogue.activation);
    if (m->residual)
        s.residual = m->residual + column * SUM_BYTES, s.residual_stride = p->residual_stride;
    if (m->scales) s.scales = m->scales + column;
    if (m->weight_zero_points) s.weight_zero_points = m->weight_zero_points + column;
    s.row_sums = m->row_sums;
    if (columns % (PANEL_COLUMNS / 2))
        ragged_strip(multiply, s, rows, columns * out_item);
    else
        multiply(&s, rows);
    finish_activation(&p->epilogue.activation, s.out, s.out_stride, rows, columns);
}

/* Up to block_rows rows, by panels [first, end). */
NOINLINE void multiply_block(const ao_gemm *p, const product *m, size_t rows, size_t first,
                             size_t end) {
    for (; first < end; first += p->block_panels)
        for (size_t k = 0, count = min_size(p->block_panels, end - first); k < p->depth;
             k += p->block_depth)
            for (size_t i = 0; i < count; i++)
                multiply_panel(p, m, rows, first + i, k, m->partials + i * rows * PANEL_SUM_BYTES);
}

static product group_product(const ao_gemm *p, const ao_task *task, size_t group, size_t row) {
    char *const *operands = task->operands;
    bool is_float = p->products == AO_FLOAT_PRODUCTS;
    size_t column = group * divide_up(p->columns, PANEL_COLUMNS) * PANEL_COLUMNS;
    product m = {
        .out = operands[0] + group * p->out_group_stride + row * p->out_stride,
        .a = operands[1] + group * p->a_group_stride,
        .a_stride = p->a_stride,
        .b = operands[2] + column * p->depth * (is_float ? sizeof(real) : 1),
        .bias = operands[3] + column * SUM_BYTES,
        .partials = task->scratch + p->partials_offset,
    };
    if (operands[4] && is_float)
        m.residual = operands[4] + group * p->out_group_stride + row * p->residual_stride;
    if (operands[4] && !is_float) m.scales = (const float *)operands[4] + column;
    if (operands[5]) m.weight_zero_points = (const int32_t *)operands[5] + column;
    return m;
}

static void gemm_block(const ao_gemm *p, const ao_task *task, size_t group, size_t row, size_t rows,
                       size_t first_panel, size_t end_panel) {
    product m = group_product(p, task, group, row);
    size_t real_depth = p->depth;
    if (p->gathers) {
        const ptrdiff_t *kernel = p->patches.window.kernel;
        real_depth = (size_t)(kernel[Z] * kernel[Y] * kernel[X]) * p->patches.tap_bytes;
        gather_patches(&p->patches, task->scratch, m.a, row, row + rows);
        m.a = task->scratch, m.a_stride = p->patches.patch_stride;
    } else {
        m.a += row * p->a_stride;
    }
    /* Whatever lies past an int8 patch's real depth meets weights of 0, but must not be summed. */
    if (m.weight_zero_points || p->weight_zero_point) {
        int32_t *row_sums = (int32_t *)(task->scratch + p->row_sums_offset);
        sum_byte_rows(row_sums, m.a, m.a_stride, rows, real_depth, true);
        for (size_t i = 0; p->weight_zero_point && i < rows; i++)
            row_sums[i] = (int32_t)((uint32_t)row_sums[i] * (uint32_t)p->weight_zero_point);
        m.row_sums = row_sums;
    }
    multiply_block(p, &m, rows, first_panel, end_panel);
}

static void gemm_kernel(const void *parameters, const ao_task *task) {
    const ao_gemm *p = parameters;
    size_t panels = divide_up(p->columns, PANEL_COLUMNS);
    for (size_t group = task->column_begin / panels; group * panels < task->column_end; group++) {
        size_t first = max_size(task->column_begin, group * panels) - group * panels;
        size_t end = min_size(task->column_end - group * panels, panels);
        for (size_t row = task->row_begin; row < task->row_end; row += p->block_rows)
            gemm_block(p, task, group, row, min_size(p->block_rows, task->row_end - row), first,
                       end);
    }
}
