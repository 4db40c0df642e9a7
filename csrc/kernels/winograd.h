/* 3x3 convolution at stride 1 by Winograd's minimal filtering, F(2x2) or F(4x4).
 *
 * A tile of input is evaluated at (tile + 2)^2 points, each point is one GEMM over the channels,
 * and the products are interpolated back. F(4x4) multiplies a quarter as often. Its points are 0,
 * +-1/sqrt(2), +-sqrt(2) and infinity, which round far less than the textbook's +-1 and +-2;
 * plan/winograd.py transforms the weights to match.
 */
#pragma once

#include "gemm.h"

enum { MAX_TILE = 4, MAX_SIDE = MAX_TILE + 2 };

#define ROOT2 1.41421356f

INLINE realv times(realv x, float factor) { return real_mul(x, real_splat(factor)); }

INLINE realv plus_times(realv sum, realv x, float factor) {
    return real_mul_add(x, real_splat(factor), sum);
}

INLINE void evaluate_points(realv to[], const realv d[], size_t tile) {
    if (tile == 2) {
        to[0] = real_sub(d[0], d[2]), to[1] = real_add(d[1], d[2]);
        to[2] = real_sub(d[2], d[1]), to[3] = real_sub(d[3], d[1]);
        return;
    }
    realv near_even = plus_times(d[4], d[2], -2), near_odd = plus_times(d[3], d[1], -2);
    realv far_even = plus_times(d[4], d[2], -0.5f), far_odd = plus_times(d[3], d[1], -0.5f);
    to[0] = plus_times(real_add(d[0], d[4]), d[2], -2.5f);
    to[1] = plus_times(near_even, near_odd, ROOT2 / 2),
    to[2] = plus_times(near_even, near_odd, -ROOT2 / 2);
    to[3] = plus_times(far_even, far_odd, ROOT2), to[4] = plus_times(far_even, far_odd, -ROOT2);
    to[5] = plus_times(real_add(d[1], d[5]), d[3], -2.5f);
}

INLINE void interpolate_points(realv to[], const realv m[], size_t tile) {
    realv near_sum = real_add(m[1], m[2]), near_difference = real_sub(m[1], m[2]);
    if (tile == 2) {
        to[0] = real_add(m[0], near_sum), to[1] = real_add(near_difference, m[3]);
        return;
    }
    realv far_sum = real_add(m[3], m[4]), far_difference = real_sub(m[3], m[4]);
    to[0] = real_add(real_add(m[0], near_sum), far_sum);
    to[1] = plus_times(times(near_difference, ROOT2 / 2), far_difference, ROOT2);
    to[2] = plus_times(times(near_sum, 0.5f), far_sum, 2);
    to[3] = plus_times(plus_times(m[5], near_difference, ROOT2 / 4), far_difference, 2 * ROOT2);
}

/* The output pixel at a tile's top left corner. */
INLINE segment tile_corner(const ao_winograd *p, size_t index) {
    size_t height = (size_t)p->window.output[Y], width = (size_t)p->window.output[X];
    size_t across = divide_up(width, p->tile), down = divide_up(height, p->tile);
    size_t x = index % across * p->tile, y = index / across % down * p->tile,
           image = index / across / down;
    return (segment){
        (image * height + y) * width + x, (ptrdiff_t)image, {0, (ptrdiff_t)y, (ptrdiff_t)x}, 0};
}

INLINE void transform_input(const ao_winograd *p, const ao_task *task, char *to, size_t index,
                            size_t tile) {
    const size_t side = tile + 2, channels = p->channels;
    const ao_window *w = &p->window;
    const ptrdiff_t stride = p->inputs_stride;
    segment corner = tile_corner(p, index);
    const real *pixels[MAX_SIDE][MAX_SIDE];
    for (size_t i = 0; i < side; i++) {
        const char *line = input_line(w, task->operands[1], &corner, 0, (ptrdiff_t)i);
        UNROLLED (j, side) {
            ptrdiff_t x = tap_position(w, X, corner.at[X], (ptrdiff_t)j);
            bool is_real = line && x >= 0 && x < w->input[X];
            pixels[i][j] = (const real *)(is_real ? line + x * w->pixel_stride : task->operands[5]);
        }
    }
    for (size_t block = 0; block < channels; block += REAL_LANES) {
        size_t channel = within(block, REAL_LANES, channels);
        realv across[MAX_SIDE][MAX_SIDE], d[MAX_SIDE], points[MAX_SIDE];
        UNROLLED (i, side) {
            UNROLLED (j, side) d[j] = real_load(pixels[i][j] + channel);
            evaluate_points(across[i], d, tile);
        }
        char *point = to + channel * sizeof(real);
        UNROLLED (j, side) {
            UNROLLED (i, side) d[i] = across[i][j];
            evaluate_points(points, d, tile);
            UNROLLED (i, side) real_store((real *)point, points[i]), point += stride;
        }
    }
}

/* Channels [first, end), in whole vectors. Pixels outside the image go to `spare`. */
INLINE void transform_output(const ao_winograd *p, const ao_task *task, const char *from,
                             size_t index, size_t first, size_t end, char *spare, size_t tile) {
    const size_t side = tile + 2, width = (size_t)p->window.output[X];
    const ptrdiff_t stride = p->products_stride;
    segment corner = tile_corner(p, index);
    size_t lines = min_size(tile, (size_t)(p->window.output[Y] - corner.at[Y]));
    size_t columns = min_size(tile, width - (size_t)corner.at[X]);
    const char *residual = task->operands[4];
    real *pixels[MAX_TILE][MAX_TILE];
    const real *addends[MAX_TILE][MAX_TILE];
    UNROLLED (i, tile)
        UNROLLED (j, tile) {
            bool is_real = i < lines && j < columns;
            size_t pixel = corner.pixel + i * width + j;
            pixels[i][j] = (real *)(is_real ? task->operands[0] + pixel * p->out_stride : spare);
            addends[i][j] =
                (const real *)(is_real && residual ? residual + pixel * p->residual_stride
                                                   : task->operands[5]);
        }
    bounds b = bounds_of(&p->activation);
    for (size_t channel = first; channel < end; channel += REAL_LANES) {
        realv down[MAX_SIDE][MAX_TILE], m[MAX_SIDE], y[MAX_TILE];
        realv bias = real_load((const real *)task->operands[3] + channel);
        const char *point = from + channel * sizeof(real);
        UNROLLED (j, side) {
            UNROLLED (i, side) m[i] = real_load((const real *)point), point += stride;
            interpolate_points(down[j], m, tile);
        }
        UNROLLED (i, tile) {
            UNROLLED (j, side) m[j] = down[j][i];
            interpolate_points(y, m, tile);
            if (residual)
                UNROLLED (j, tile) y[j] = real_add(y[j], real_load(addends[i][j] + channel));
            UNROLLED (j, tile)
                real_store(pixels[i][j] + channel, between(real_add(y[j], bias), b.low, b.high));
        }
    }
    for (size_t i = 0; i < lines; i++)
        finish_activation(&p->activation, (char *)(pixels[i][0] + first), p->out_stride, columns,
                          end - first);
}

INLINE void winograd_tiles(const ao_winograd *p, const ao_task *task, size_t tile) {
    const ao_gemm *gemm = &p->gemm;
    size_t padded_columns = divide_up(gemm->columns, PANEL_COLUMNS) * PANEL_COLUMNS;
    size_t first = task->column_begin * PANEL_COLUMNS;
    size_t end = min_size(task->column_end * PANEL_COLUMNS, gemm->columns);
    char *inputs = task->scratch, *products = task->scratch + p->products_offset;
    for (size_t row = task->row_begin; row < task->row_end; row += gemm->block_rows) {
        size_t rows = min_size(gemm->block_rows, task->row_end - row);
        for (size_t i = 0; i < rows; i++)
            transform_input(p, task, inputs + i * gemm->a_stride, row + i, tile);
        for (size_t point = 0; point < (tile + 2) * (tile + 2); point++) {
            product m = {
                .out = products + point * p->products_stride,
                .a = inputs + point * p->inputs_stride,
                .a_stride = gemm->a_stride,
                .b = task->operands[2] + point * padded_columns * gemm->depth * sizeof(real),
                .partials = task->scratch + gemm->partials_offset,
            };
            multiply_block(gemm, &m, rows, task->column_begin, task->column_end);
        }
        for (size_t i = 0; i < rows; i++)
            transform_output(p, task, products + i * gemm->out_stride, row + i, first, end,
                             task->scratch + p->spare_offset, tile);
    }
}

static void winograd_kernel(const void *parameters, const ao_task *task) {
    const ao_winograd *p = parameters;
    if (p->tile == 2)
        winograd_tiles(p, task, 2);
    else
        winograd_tiles(p, task, 4);
}
