/* Nearest and bilinear resizing from tables of samples. Each source line is widened once, and
 * output lines blend two of those. */
#pragma once

#include "convert.h"
#include "transpose.h"

enum { BLENDED_FLOATS = 512 };

/* Not fused, so that 8-bit results are the same on every back end. */
INLINE f32v blended(f32v a, f32v b, f32v weight) {
    return f32_add(f32_mul(a, f32_sub(f32_splat(1), weight)), f32_mul(b, weight));
}

INLINE void blend(float *to, const float *a, const float *b, float weight, size_t count) {
    if (count < LANES) {
        for (size_t i = 0; i < count; i++) to[i] = a[i] * (1 - weight) + b[i] * weight;
        return;
    }
    size_t last = count - LANES;
#pragma GCC unroll 2
    for (size_t i = 0; i < last; i += LANES)
        f32_store(to + i, blended(f32_load(a + i), f32_load(b + i), f32_splat(weight)));
    f32_store(to + last, blended(f32_load(a + last), f32_load(b + last), f32_splat(weight)));
}

INLINE void blend_pixels(float *to, const float *from, const ao_sample *samples, size_t count,
                         size_t items) {
    for (; count--; samples++, to += items)
        blend(to, from + samples->first * items, from + samples->second * items, samples->weight,
              items);
}

/* The two latest source lines, as floats of the output's width. */
typedef struct {
    const char *source;
    const float *values;
    float *buffer;
} widened_line;

static void widen_line(const ao_resize *p, const ao_task *task, widened_line *line,
                       const char *source) {
    const ao_sample *samples = (const ao_sample *)task->operands[3];
    const float *values = (const float *)source;
    if (p->formats[1].type != AO_FLOAT32) {
        float *loaded = samples ? (float *)task->scratch : line->buffer;
        load_integers(&p->formats[1], loaded, source, p->width * p->pixel_items);
        values = loaded;
    }
    if (samples && p->pixel_items == 1)
        blend_pixels(line->buffer, values, samples, p->out_width, 1);
    else if (samples)
        blend_pixels(line->buffer, values, samples, p->out_width, p->pixel_items);
    line->source = source, line->values = samples ? line->buffer : values;
}

static void blend_lines(const ao_resize *p, char *to, const widened_line lines[2], float weight) {
    size_t count = p->out_width * p->pixel_items;
    const float *a = lines[0].values, *b = lines[1].values;
    if (p->formats[0].type == AO_FLOAT32) {
        if (weight)
            blend((float *)to, a, b, weight, count);
        else
            memcpy(to, a, count * sizeof(float));
        return;
    }
    float block[BLENDED_FLOATS];
    for (size_t i = 0; i < count; i += BLENDED_FLOATS) {
        size_t part = min_size(BLENDED_FLOATS, count - i);
        if (weight) blend(block, a + i, b + i, weight, part);
        store_integers(&p->formats[0], to + i, weight ? block : a + i, part);
    }
}

INLINE void pick_pixels_of(char *to, const char *from, const ao_sample *samples, size_t count,
                           size_t bytes) {
#pragma GCC unroll 2
    for (; count--; samples++, to += bytes) memcpy(to, from + samples->first * bytes, bytes);
}

static void pick_pixels(const ao_resize *p, char *to, const char *from, const ao_sample *samples) {
    size_t bytes = p->pixel_items * p->item_bytes;
    if (!samples) {
        memcpy(to, from, p->width * bytes);
        return;
    }
    if (p->repeats)
        transpose(to, (ptrdiff_t)(p->repeats * bytes), from, 0, p->width, p->repeats, bytes);
    else if (bytes == 1)
        pick_pixels_of(to, from, samples, p->out_width, 1);
    else if (bytes == 3)
        pick_pixels_of(to, from, samples, p->out_width, 3);
    else if (bytes == 4)
        pick_pixels_of(to, from, samples, p->out_width, 4);
    else if (bytes == 12)
        pick_pixels_of(to, from, samples, p->out_width, 12);
    else
        pick_pixels_of(to, from, samples, p->out_width, bytes);
}

static void resize_kernel(const void *parameters, const ao_task *task) {
    const ao_resize *p = parameters;
    size_t line_bytes = p->width * p->pixel_items * p->item_bytes;
    size_t out_bytes = p->out_width * p->pixel_items *
                       (p->linear ? type_bytes(p->formats[0].type) : p->item_bytes);
    widened_line lines[2];
    UNROLLED (i, 2)
        lines[i] =
            (widened_line){.buffer = (float *)(task->scratch + (i + 1) * p->scratch_line_bytes)};
    size_t image = task->row_begin / p->out_height, y = task->row_begin % p->out_height;
    for (size_t row = task->row_begin; row < task->row_end; row++) {
        ao_sample sample = ((const ao_sample *)task->operands[2])[y];
        const char *upper = task->operands[1] + (image * p->height + sample.first) * line_bytes;
        const char *lower = task->operands[1] + (image * p->height + sample.second) * line_bytes;
        char *to = task->operands[0] + row * out_bytes;
        if (++y == p->out_height) y = 0, image++;
        if (!p->linear) {
            if (upper == lines[0].source)
                memcpy(to, to - out_bytes, out_bytes);
            else
                pick_pixels(p, to, upper, (const ao_sample *)task->operands[3]);
            lines[0].source = upper;
            continue;
        }
        if (upper == lines[1].source) {
            widened_line spare = lines[0];
            lines[0] = lines[1], lines[1] = spare;
        }
        if (upper != lines[0].source) widen_line(p, task, &lines[0], upper);
        if (sample.weight && lower != lines[1].source) widen_line(p, task, &lines[1], lower);
        blend_lines(p, to, lines, sample.weight);
    }
}
