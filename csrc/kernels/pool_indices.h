/* Where each maximum lies in its flattened plane: the first one, but the last NaN. The input is
 * float32 or float64, and a vector holds one tap of several channels. */
#pragma once

#include "convert.h"
#include "window.h"

enum { INDEXED_CHANNELS = 256 };

/* Keeps the number of the winning tap as a float, which is exact and needs no integer select. */
static void challenge_floats(float *best, float *winner, const float *x, size_t count, float tap) {
    f32v challenger = f32_splat(tap), lowest = f32_splat(-INFINITY), zero = f32_splat(0);
    for (size_t i = 0; i < count; i += LANES) {
        f32v value = count - i >= LANES ? f32_load(x + i) : f32_load_part(x + i, count - i);
        f32v held = f32_load(best + i);
        f32v kept = f32_if_greater(value, held, challenger, f32_load(winner + i));
        /* Only NaN is neither above -inf nor below 0. */
        f32_store(winner + i, f32_if_greater(value, lowest, kept, f32_if_greater(zero, value, kept, challenger)));
        f32_store(best + i, f32_max(held, value));
    }
}

static void challenge_doubles(double *best, float *winner, const double *x, size_t count, float tap) {
    for (size_t i = 0; i < count; i++) {
        bool wins = x[i] > best[i] || x[i] != x[i];
        winner[i] = wins ? tap : winner[i];
        best[i] = wins ? x[i] : best[i];
    }
}

/* Scratch has room for the position of every tap. */
static size_t list_real_taps(const ao_window *w, const segment *s, ptrdiff_t *positions) {
    ptrdiff_t first[3], count[3];
    UNROLLED (axis, 3) {
        ptrdiff_t start = tap_position(w, (int)axis, s->at[axis], 0);
        span real = steps_inside(start, w->dilation[axis], w->kernel[axis], 0, w->input[axis]);
        first[axis] = start + real.begin * w->dilation[axis], count[axis] = real.end - real.begin;
    }
    /* Even a window with no real tap has an index, as in PyTorch. */
    positions[0] = (first[Z] * w->input[Y] + first[Y]) * w->input[X] + first[X];
    size_t taps = 0;
    for (ptrdiff_t z = 0; z < count[Z]; z++)
        for (ptrdiff_t y = 0; y < count[Y]; y++)
            for (ptrdiff_t x = 0; x < count[X]; x++)
                positions[taps++] = positions[0] + (z * w->dilation[Z] * w->input[Y] + y * w->dilation[Y]) * w->input[X] + x * w->dilation[X];
    return taps;
}

static void pool_indices_kernel(const void *parameters, const ao_task *task) {
    const ao_pool *p = parameters;
    const ao_window *w = &p->window;
    size_t item = type_bytes(p->type), channels = (size_t)w->pixel_stride / item, end = task->row_end;
    ptrdiff_t *positions = (ptrdiff_t *)task->scratch;
    union {
        float floats[INDEXED_CHANNELS];
        double doubles[INDEXED_CHANNELS];
    } best;
    float winner[INDEXED_CHANNELS];
    for (segment s = first_segment(w, task->row_begin, end, 1); s.count; next_segment(w, &s, end, 1)) {
        size_t taps = list_real_taps(w, &s, positions);
        const char *image = task->operands[1] + s.image * w->input[Z] * w->input[Y] * w->input[X] * w->pixel_stride;
        for (size_t first = 0; first < channels; first += INDEXED_CHANNELS) {
            size_t count = min_size(INDEXED_CHANNELS, channels - first);
            for (size_t i = 0; i < count; i += LANES)
                f32_store(winner + i, f32_splat(0)), f32_store(best.floats + i, f32_splat(-INFINITY));
            for (size_t i = 0; p->type == AO_FLOAT64 && i < count; i++) best.doubles[i] = -INFINITY;
            for (size_t tap = 0; tap < taps; tap++) {
                const void *x = image + positions[tap] * w->pixel_stride + first * item;
                if (p->type == AO_FLOAT64)
                    challenge_doubles(best.doubles, winner, x, count, (float)tap);
                else
                    challenge_floats(best.floats, winner, x, count, (float)tap);
            }
            int64_t *to = (int64_t *)task->operands[0] + s.pixel * channels + first;
            for (size_t i = 0; i < count; i++) to[i] = positions[(int32_t)winner[i]];
        }
    }
}
