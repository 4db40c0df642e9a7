/* Max and average pools in two passes: merge the window's lines into one, then merge along it.
 *
 * Both passes merge whole runs of bytes, so any number of channels fills the vectors; a planar
 * image is just many images of one channel. For narrow pixels at a stride s, the line is first dealt
 * into s phases, and each tap is then a contiguous run of one phase.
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
    ptrdiff_t from_stride;
} merge;

INLINE void merge_vectors(merging how, const merge *m, size_t at, size_t vectors) {
    bytes16 x[4];
    UNROLLED (j, vectors) x[j] = bytes_load(m->from + m->offsets[0] + at + 16 * j);
    for (size_t tap = 1; tap < m->taps; tap++)
        UNROLLED (j, vectors) x[j] = bytes_merge(how, x[j], bytes_load(m->from + m->offsets[tap] + at + 16 * j));
    UNROLLED (j, vectors) bytes_store(m->to + at + 16 * j, x[j]);
}

INLINE void merge_as(merging how, merge m) {
    for (; m.rows--; m.to += m.bytes, m.from += m.from_stride)
        if (m.bytes >= 64) {
            for (size_t at = 0; at < m.bytes; at += 64) merge_vectors(how, &m, within(at, 64, m.bytes), 4);
        } else if (m.bytes >= 16) {
            for (size_t at = 0; at < m.bytes; at += 16) merge_vectors(how, &m, within(at, 16, m.bytes), 1);
        } else {
            char part[16] = {0};
            bytes16 x = bytes_load(memcpy(part, m.from + m.offsets[0], m.bytes));
            for (size_t tap = 1; tap < m.taps; tap++)
                x = bytes_merge(how, x, bytes_load(memcpy(part, m.from + m.offsets[tap], m.bytes)));
            bytes_store(part, x);
            memcpy(m.to, part, m.bytes);
        }
}

NOINLINE void merge_runs(const ao_pool *p, const merge *m) {
    if (p->averages) merge_as(ADD_FLOAT32, *m);
    else if (p->type == AO_FLOAT32) merge_as(MAX_FLOAT32, *m);
    else if (p->type == AO_FLOAT64) merge_as(MAX_FLOAT64, *m);
    else if (p->type == AO_INT8) merge_as(MAX_INT8, *m);
    else merge_as(MAX_UINT8, *m);
}

/* Padding is the value that changes no merge. */
INLINE void pad_pixels(const ao_pool *p, char *to, ptrdiff_t pixels) {
    size_t bytes = (size_t)(pixels * p->window.pixel_stride);
    if (p->averages || type_bytes(p->type) == 1) {
        if (bytes) memset(to, p->type == AO_INT8 ? 0x80 : 0, bytes);
    } else if (p->type == AO_FLOAT32) {
        for (size_t at = 0; at < bytes; at += sizeof(float)) *(float *)(to + at) = -INFINITY;
    } else {
        for (size_t at = 0; at < bytes; at += sizeof(double)) *(double *)(to + at) = -INFINITY;
    }
}

/* `width` pixels of the segment's merged line: in scratch, or in the input if that needs no work. */
static const char *merge_lines(const ao_pool *p, const ao_task *task, const segment *s, ptrdiff_t width) {
    const ao_window *w = &p->window;
    ptrdiff_t *offsets = (ptrdiff_t *)task->scratch + w->kernel[X];
    const char *input = task->operands[1];
    size_t lines = 0;
    for (ptrdiff_t kz = 0; kz < w->kernel[Z]; kz++)
        for (ptrdiff_t ky = 0; ky < w->kernel[Y]; ky++) {
            const char *line = input_line(w, input, s, kz, ky);
            if (line) offsets[lines++] = line - input;
        }
    ptrdiff_t start = tap_position(w, X, s->at[X], 0), pixel = w->pixel_stride;
    span real = lines ? steps_inside(start, 1, width, 0, w->input[X]) : (span){0, 0};
    if (lines == 1 && real.end - real.begin == width) return input + offsets[0] + start * pixel;
    char *line = task->scratch + p->line_offset;
    pad_pixels(p, line, real.begin);
    if (real.begin < real.end)
        merge_runs(p, &(merge){line + real.begin * pixel, input + (start + real.begin) * pixel, offsets,
                               lines, (size_t)((real.end - real.begin) * pixel), 1, 0});
    pad_pixels(p, line + real.end * pixel, width - real.end);
    return line;
}

INLINE ptrdiff_t counted_taps(const ao_pool *p, int axis, ptrdiff_t output) {
    const ao_window *w = &p->window;
    span taps = steps_inside(tap_position(w, axis, output, 0), w->dilation[axis], w->kernel[axis],
                             p->counted_begin[axis], p->counted_end[axis]);
    return taps.end - taps.begin;
}

static void divide_sums(const ao_pool *p, float *sums, const segment *s) {
    const ao_window *w = &p->window;
    ptrdiff_t lines = counted_taps(p, Z, s->at[Z]) * counted_taps(p, Y, s->at[Y]);
    ptrdiff_t channels = w->pixel_stride / (ptrdiff_t)sizeof(float);
    span whole = steps_inside(tap_position(w, X, s->at[X], 0), w->stride[X], s->count, p->counted_begin[X],
                              p->counted_end[X] - (w->kernel[X] - 1) * w->dilation[X]);
    for (ptrdiff_t x = 0, alike; x < s->count; x += alike) {
        alike = x == whole.begin && x < whole.end ? whole.end - x : 1;
        ptrdiff_t count = lines * counted_taps(p, X, s->at[X] + x);
        float factor = count ? p->numerator / (float)count : 0;
        float *at = sums + x * channels, *end = at + alike * channels;
        for (; end - at >= LANES; at += LANES) f32_store(at, scaled(f32_load(at), factor));
        for (; at < end; at++) *at *= factor;
    }
}

static void pool_kernel(const void *parameters, const ao_task *task) {
    const ao_pool *p = parameters;
    const ao_window *w = &p->window;
    ptrdiff_t *offsets = (ptrdiff_t *)task->scratch, pixel = w->pixel_stride, stride = w->stride[X];
    ptrdiff_t reach = (w->kernel[X] - 1) * w->dilation[X];
    bool in_phases = p->phases_offset;
    ptrdiff_t phase_bytes = ((ptrdiff_t)p->chunk_pixels + reach / stride) * pixel;
    for (ptrdiff_t kx = 0, at = 0; kx < w->kernel[X]; kx++, at += w->dilation[X])
        offsets[kx] = in_phases ? at % stride * phase_bytes + at / stride * pixel : at * pixel;

    size_t end = task->row_end, most = p->chunk_pixels;
    for (segment s = first_segment(w, task->row_begin, end, most); s.count; next_segment(w, &s, end, most)) {
        merge m = {.to = task->operands[0] + (ptrdiff_t)s.pixel * pixel, .offsets = offsets,
                   .taps = (size_t)w->kernel[X], .bytes = (size_t)(s.count * pixel), .rows = 1};
        if (in_phases) {
            ptrdiff_t length = s.count + reach / stride;
            char *phases = task->scratch + p->phases_offset;
            transpose(phases, phase_bytes, merge_lines(p, task, &s, length * stride), stride * pixel,
                      (size_t)stride, (size_t)length, (size_t)pixel);
            m.from = phases;
        } else {
            m.from = merge_lines(p, task, &s, (s.count - 1) * stride + reach + 1);
            if (stride > 1) m.bytes = (size_t)pixel, m.rows = (size_t)s.count, m.from_stride = stride * pixel;
        }
        merge_runs(p, &m);
        if (p->averages) divide_sums(p, (float *)m.to, &s);
    }
}
