/* Copies out the patch under each output pixel. The GEMM does this a block of rows at a time. */
#pragma once

#include "runs.h"
#include "window.h"

INLINE void pad_patches(const ao_im2col *p, char *to, ptrdiff_t count, size_t bytes) {
    enum { SHORT = 64 };
    if (count * (ptrdiff_t)bytes > SHORT) {
        fill_runs(to, p->patch_stride, (size_t)count, bytes, &p->fill, 1);
        return;
    }
    for (; count > 0; count--, to += p->patch_stride) memset(to, p->fill, bytes);
}

/* One line's taps for `count` patches from output column x on, a tap at a time. */
static void gather_taps(const ao_im2col *p, char *to, const char *line, ptrdiff_t x,
                        ptrdiff_t count) {
    const ao_window *w = &p->window;
    for (ptrdiff_t kx = 0; kx < w->kernel[X]; kx++, to += p->tap_bytes) {
        ptrdiff_t start = tap_position(w, X, x, kx);
        span real = steps_inside(start, w->stride[X], count, 0, w->input[X]);
        pad_patches(p, to, real.begin, p->tap_bytes);
        if (real.begin < real.end)
            copy_runs(to + real.begin * p->patch_stride, p->patch_stride,
                      line + (start + real.begin * w->stride[X]) * w->pixel_stride,
                      w->stride[X] * w->pixel_stride, (size_t)(real.end - real.begin),
                      p->tap_bytes);
        pad_patches(p, to + real.end * p->patch_stride, count - real.end, p->tap_bytes);
    }
}

/* The same where a patch's taps lie side by side, and so are one run. */
static void gather_runs(const ao_im2col *p, char *to, const char *line, ptrdiff_t x,
                        ptrdiff_t count) {
    const ao_window *w = &p->window;
    ptrdiff_t taps = w->kernel[X], start = tap_position(w, X, x, 0), tap = w->pixel_stride;
    span whole = steps_inside(start, w->stride[X], count, 0, w->input[X] - taps + 1);
    for (ptrdiff_t i = 0; i < count; i++) {
        char *patch = to + i * p->patch_stride;
        ptrdiff_t first = start + i * w->stride[X];
        if (i == whole.begin && i < whole.end) {
            copy_runs(patch, p->patch_stride, line + first * tap, w->stride[X] * tap,
                      (size_t)(whole.end - i), (size_t)(taps * tap));
            i = whole.end - 1;
            continue;
        }
        span real = steps_inside(first, 1, taps, 0, w->input[X]);
        if (real.begin) memset(patch, p->fill, (size_t)(real.begin * tap));
        if (real.begin < real.end)
            memcpy(patch + real.begin * tap, line + (first + real.begin) * tap,
                   (size_t)((real.end - real.begin) * tap));
        if (real.end < taps)
            memset(patch + real.end * tap, p->fill, (size_t)((taps - real.end) * tap));
    }
}

/* Writes the patches of output pixels [begin, end) to the rows from `to` on. */
NOINLINE void gather_patches(const ao_im2col *p, char *to, const char *input, size_t begin,
                             size_t end) {
    enum { BAND_BYTES = 8192 }; /* each line of the kernel revisits the band's rows */
    const ao_window *w = &p->window;
    size_t line_bytes = (size_t)w->kernel[X] * p->tap_bytes;
    size_t most = max_size(BAND_BYTES / (size_t)p->patch_stride, 8);
    bool side_by_side = w->dilation[X] == 1 && w->pixel_stride == (ptrdiff_t)p->tap_bytes;
    for (segment s = first_segment(w, begin, end, most); s.count; next_segment(w, &s, end, most)) {
        char *part = to + (ptrdiff_t)(s.pixel - begin) * p->patch_stride;
        for (ptrdiff_t kz = 0; kz < w->kernel[Z]; kz++)
            for (ptrdiff_t ky = 0; ky < w->kernel[Y]; ky++, part += line_bytes) {
                const char *line = input_line(w, input, &s, kz, ky);
                if (!line)
                    pad_patches(p, part, s.count, line_bytes);
                else
                    (side_by_side ? gather_runs : gather_taps)(p, part, line, s.at[X], s.count);
            }
    }
}

static void im2col_kernel(const void *parameters, const ao_task *task) {
    const ao_im2col *p = parameters;
    char *to = task->operands[0] + (ptrdiff_t)task->row_begin * p->patch_stride;
    gather_patches(p, to, task->operands[1], task->row_begin, task->row_end);
}
