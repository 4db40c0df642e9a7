/* Max and average pools in two passes: merge the window's lines into one, then merge along it.
 *
 * Both passes merge whole runs of bytes, so any number of channels fills the vectors; a planar
 * image is just many images of one channel. For narrow pixels at a stride s, the line is first
 * dealt into s phases, and each tap is then a contiguous run of one phase.
 */
#pragma once

#include "activate.h"
#include "convert.h"
#include "transpose.h"
#include "window.h"

/* to[i] = the merge of from[offset + i] over all offsets, for each of `rows` runs. */
typedef struct {
    char *to;
    const char *from;
    const ptrdiff_t *offsets;
    size_t taps, bytes, rows;
    ptrdiff_t to_stride, from_stride;
} merge;

/* `taps` is 0 unless their number is constant. */
INLINE void merge_vectors(merging how, const merge *m, size_t taps, size_t at, size_t vectors) {
    bytes16 x[4];
    UNROLLED (j, vectors) x[j] = bytes_load(m->from + m->offsets[0] + at + 16 * j);
    UNROLLED (tap, taps - !!taps)
        UNROLLED (j, vectors)
            x[j] = bytes_merge(how, x[j], bytes_load(m->from + m->offsets[tap + 1] + at + 16 * j));
    for (size_t tap = 1; !taps && tap < m->taps; tap++)
        UNROLLED (j, vectors)
            x[j] = bytes_merge(how, x[j], bytes_load(m->from + m->offsets[tap] + at + 16 * j));
    UNROLLED (j, vectors) bytes_store(m->to + at + 16 * j, x[j]);
}

INLINE void merge_rows(merging how, merge m, size_t taps, size_t vectors) {
    ptrdiff_t offsets[3]; /* a copy, which the stores cannot be taken to change */
    UNROLLED (tap, taps) offsets[tap] = m.offsets[tap];
    if (taps) m.offsets = offsets;
    for (size_t last = m.bytes - 16 * vectors; m.rows--;
         m.to += m.to_stride, m.from += m.from_stride) {
        for (size_t at = 0; at < last; at += 16 * vectors)
            merge_vectors(how, &m, taps, at, vectors);
        merge_vectors(how, &m, taps, last, vectors);
    }
}

INLINE void merge_short_rows(merging how, merge m) {
    for (char part[16] = {0}; m.rows--; m.to += m.to_stride, m.from += m.from_stride) {
        bytes16 x = bytes_load(memcpy(part, m.from + m.offsets[0], m.bytes));
        for (size_t tap = 1; tap < m.taps; tap++)
            x = bytes_merge(how, x, bytes_load(memcpy(part, m.from + m.offsets[tap], m.bytes)));
        bytes_store(part, x);
        memcpy(m.to, part, m.bytes);
    }
}

INLINE void merge_as(merging how, merge m) {
    if (m.to_stride == (ptrdiff_t)m.bytes && m.from_stride == m.to_stride)
        m.bytes *= m.rows, m.rows = 1;
    if (m.bytes < 16)
        merge_short_rows(how, m);
    else if (m.bytes < 64 && m.taps == 2)
        merge_rows(how, m, 2, 1);
    else if (m.bytes < 64)
        merge_rows(how, m, 0, 1);
    else if (m.taps == 2)
        merge_rows(how, m, 2, 4);
    else if (m.taps == 3)
        merge_rows(how, m, 3, 4);
    else
        merge_rows(how, m, 0, 4);
}

NOINLINE void merge_runs(const ao_pool *p, const merge *m) {
    if (m->taps == 1)
        copy_runs(m->to, m->to_stride, m->from + m->offsets[0], m->from_stride, m->rows, m->bytes);
    else if (IS_FLOAT16)
        merge_as(MAX_FLOAT16, *m);
    else if (p->averages)
        merge_as(ADD_FLOAT32, *m);
    else if (p->type == AO_FLOAT32)
        merge_as(MAX_FLOAT32, *m);
    else if (p->type == AO_FLOAT64)
        merge_as(MAX_FLOAT64, *m);
    else if (p->type == AO_INT8)
        merge_as(MAX_INT8, *m);
    else
        merge_as(MAX_UINT8, *m);
}

/* Padding is the value that changes no merge. */
INLINE void pad_columns(const ao_pool *p, char *to, ptrdiff_t stride, size_t lines,
                        ptrdiff_t pixels) {
    static const union {
        float f32;
        double f64;
        int8_t i8;
        uint16_t f16_bits;
    } lowest[] = {[AO_FLOAT32] = {.f32 = -INFINITY},
                  [AO_FLOAT64] = {.f64 = -INFINITY},
                  [AO_FLOAT16] = {.f16_bits = 0xFC00},
                  [AO_INT8] = {.i8 = INT8_MIN},
                  [AO_UINT8] = {.f64 = 0}};
    if (pixels)
        fill_runs(to, stride, lines, (size_t)(pixels * p->window.pixel_stride),
                  &lowest[p->averages ? AO_UINT8 : p->type], type_bytes(p->type));
}

/* How many output lines from the segment's on can go together: whole ones, clear of the padding
 * above and below. Short lines would otherwise cost more to set up than to merge. */
INLINE size_t lines_alike(const ao_pool *p, const segment *s, size_t end) {
    const ao_window *w = &p->window;
    if (s->count != w->output[X] || w->ring_lines || tap_position(w, Y, s->at[Y], 0) < 0) return 1;
    size_t most = min_size(min_size(p->chunk_lines, (end - s->pixel) / (size_t)s->count),
                           (size_t)(w->output[Y] - s->at[Y]));
    ptrdiff_t lowest = tap_position(w, Y, s->at[Y], w->kernel[Y] - 1);
    return max_size((size_t)steps_below(lowest, w->stride[Y], (ptrdiff_t)most, w->input[Y]), 1);
}

/* `count` merged lines of `width` pixels: in scratch, or in the input if that needs no work. */
static const char *merge_lines(const ao_pool *p, const ao_task *task, const segment *s,
                               size_t count, ptrdiff_t width) {
    const ao_window *w = &p->window;
    ptrdiff_t *offsets = (ptrdiff_t *)task->scratch + w->kernel[X];
    const char *input = task->operands[1];
    size_t taps = 0;
    for (ptrdiff_t kz = 0; kz < w->kernel[Z]; kz++)
        for (ptrdiff_t ky = 0; ky < w->kernel[Y]; ky++) {
            const char *line = input_line(w, input, s, kz, ky);
            if (line) offsets[taps++] = line - input;
        }
    ptrdiff_t start = tap_position(w, X, s->at[X], 0), pixel = w->pixel_stride;
    ptrdiff_t stride = width * pixel,
              from_stride = count > 1 ? w->stride[Y] * w->input[X] * pixel : stride;
    span real = taps ? steps_inside(start, 1, width, 0, w->input[X]) : (span){0, 0};
    if (taps == 1 && real.end - real.begin == width && from_stride == stride)
        return input + offsets[0] + start * pixel;
    char *lines = task->scratch + p->line_offset;
    pad_columns(p, lines, stride, count, real.begin);
    if (real.begin < real.end)
        merge_runs(p, &(merge){lines + real.begin * pixel, input + (start + real.begin) * pixel,
                               offsets, taps, (size_t)((real.end - real.begin) * pixel), count,
                               stride, from_stride});
    pad_columns(p, lines + real.end * pixel, stride, count, width - real.end);
    return lines;
}

INLINE ptrdiff_t counted_taps(const ao_pool *p, int axis, ptrdiff_t output) {
    const ao_window *w = &p->window;
    span taps = steps_inside(tap_position(w, axis, output, 0), w->dilation[axis], w->kernel[axis],
                             p->counted_begin[axis], p->counted_end[axis]);
    return taps.end - taps.begin;
}

INLINE void scale_run(float *at, size_t count, float factor) {
    f32v factors = f32_splat(factor);
    for (; count >= 4 * LANES; count -= 4 * LANES, at += 4 * LANES)
        UNROLLED (j, 4) f32_store(at + j * LANES, f32_mul(f32_load(at + j * LANES), factors));
    for (; count >= LANES; count -= LANES, at += LANES)
        f32_store(at, f32_mul(f32_load(at), factors));
    while (count--) *at++ *= factor;
}

static void divide_sums(const ao_pool *p, float *sums, const segment *s, size_t lines) {
    const ao_window *w = &p->window;
    ptrdiff_t vertical_taps = counted_taps(p, Z, s->at[Z]) * counted_taps(p, Y, s->at[Y]);
    size_t channels = (size_t)w->pixel_stride / sizeof(float), line = (size_t)s->count * channels;
    span whole =
        steps_inside(tap_position(w, X, s->at[X], 0), w->stride[X], s->count, p->counted_begin[X],
                     p->counted_end[X] - (w->kernel[X] - 1) * w->dilation[X]);
    for (ptrdiff_t x = 0, alike; x < s->count; x += alike) {
        alike = x == whole.begin && x < whole.end ? whole.end - x : 1;
        ptrdiff_t count = vertical_taps * counted_taps(p, X, s->at[X] + x);
        float factor = count ? p->numerator / (float)count : 0;
        if (alike == s->count)
            scale_run(sums, lines * line, factor);
        else
            for (size_t i = 0; i < lines; i++)
                scale_run(sums + i * line + x * channels, alike * channels, factor);
    }
}

static void pool_kernel(const void *parameters, const ao_task *task) {
    const ao_pool *p = parameters;
    const ao_window *w = &p->window;
    ptrdiff_t *offsets = (ptrdiff_t *)task->scratch, pixel = w->pixel_stride, stride = w->stride[X];
    ptrdiff_t reach = (w->kernel[X] - 1) * w->dilation[X];
    bool in_phases = p->phases_offset;
    ptrdiff_t phase_bytes =
        (ptrdiff_t)p->chunk_lines * ((ptrdiff_t)p->chunk_pixels + reach / stride) * pixel;
    for (ptrdiff_t kx = 0, at = 0; kx < w->kernel[X]; kx++, at += w->dilation[X])
        offsets[kx] = in_phases ? at % stride * phase_bytes + at / stride * pixel : at * pixel;

    size_t end = task->row_end, most = p->chunk_pixels;
    for (segment s = first_segment(w, task->row_begin, end, most); s.count;
         next_segment(w, &s, end, most)) {
        size_t lines = lines_alike(p, &s, end);
        ptrdiff_t length =
            in_phases ? s.count + reach / stride : (s.count - 1) * stride + reach + 1;
        merge m = {task->operands[0] + (ptrdiff_t)s.pixel * pixel,
                   merge_lines(p, task, &s, lines, in_phases ? length * stride : length),
                   offsets,
                   (size_t)w->kernel[X],
                   (size_t)(s.count * pixel),
                   lines,
                   s.count * pixel,
                   length * pixel};
        if (in_phases) {
            char *phases = task->scratch + p->phases_offset;
            transpose(phases, phase_bytes, m.from, stride * pixel, (size_t)stride,
                      lines * (size_t)length, (size_t)pixel);
            m.from = phases;
        } else if (stride > 1) { /* pixel by pixel, and so one line at a time */
            m.bytes = (size_t)pixel, m.rows = (size_t)s.count, m.to_stride = pixel,
            m.from_stride = stride * pixel;
        }
        merge_runs(p, &m);
        if (p->averages) divide_sums(p, (float *)m.to, &s, lines);
        s.pixel += (lines - 1) * (size_t)s.count, s.at[Y] += (ptrdiff_t)lines - 1;
    }
}
