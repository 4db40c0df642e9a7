/* Where each maximum lies in its flattened plane: the first one, but the last NaN. The input is
 * float32 or float64, and a vector holds one tap of several channels. */
#pragma once

#include "convert.h"
#include "window.h"

enum { INDEXED = 2 * LANES, MOST_VECTOR_TAPS = 1 << 24 /* as far as a float can count */ };

/* The winning tap's number is kept as a float, which is exact and needs no integer select. */
INLINE void find_float_winners(float winners[], const char *image, const ptrdiff_t *positions,
                               size_t taps, ptrdiff_t stride, size_t vectors, size_t lanes) {
    f32v lowest = f32_splat(-INFINITY), zero = f32_splat(0), challenger = zero, best[2], winner[2];
    UNROLLED (j, vectors) best[j] = lowest, winner[j] = zero;
    for (size_t tap = 0; tap < taps; tap++, challenger = f32_add(challenger, f32_splat(1)))
        UNROLLED (j, vectors) {
            const float *from = (const float *)(image + positions[tap] * stride) + j * LANES;
            f32v x = lanes == LANES ? f32_load(from) : f32_load_part(from, lanes);
            f32v kept = f32_if_greater(x, best[j], challenger, winner[j]);
            /* Only NaN has no magnitude above -inf. */
            winner[j] = f32_if_greater(f32_abs(x), lowest, kept, challenger);
            best[j] = f32_max(best[j], x);
        }
    UNROLLED (j, vectors) f32_store(winners + j * LANES, winner[j]);
}

INLINE size_t find_winner(ao_type type, const char *image, const ptrdiff_t *positions, size_t taps,
                          ptrdiff_t stride) {
    size_t winner = 0;
    double best = -INFINITY;
    for (size_t tap = 0; tap < taps; tap++) {
        const char *from = image + positions[tap] * stride;
        double x = type == AO_FLOAT64 ? *(const double *)from : *(const float *)from;
        bool wins = (x > best) | (x != x);
        winner = wins ? tap : winner, best = wins ? x : best;
    }
    return winner;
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
                positions[taps++] =
                    positions[0] +
                    (z * w->dilation[Z] * w->input[Y] + y * w->dilation[Y]) * w->input[X] +
                    x * w->dilation[X];
    return taps;
}

static void pool_indices_kernel(const void *parameters, const ao_task *task) {
    const ao_pool *p = parameters;
    const ao_window *w = &p->window;
    size_t item = type_bytes(p->type), channels = (size_t)w->pixel_stride / item,
           end = task->row_end;
    ptrdiff_t *positions = (ptrdiff_t *)task->scratch;
    ptrdiff_t stride = w->pixel_stride;
    float winners[INDEXED];
    for (segment s = first_segment(w, task->row_begin, end, 1); s.count;
         next_segment(w, &s, end, 1)) {
        size_t taps = list_real_taps(w, &s, positions), i = 0;
        const char *image =
            task->operands[1] + s.image * w->input[Z] * w->input[Y] * w->input[X] * stride;
        int64_t *to = (int64_t *)task->operands[0] + s.pixel * channels;
        for (; p->type == AO_FLOAT64 && i < channels; i++)
            to[i] = positions[find_winner(AO_FLOAT64, image + i * item, positions, taps, stride)];
        for (; taps > MOST_VECTOR_TAPS && i < channels; i++)
            to[i] = positions[find_winner(AO_FLOAT32, image + i * item, positions, taps, stride)];
        for (; i + INDEXED <= channels; i += INDEXED) {
            find_float_winners(winners, image + i * item, positions, taps, stride, 2, LANES);
            UNROLLED (j, INDEXED) to[i + j] = positions[(int32_t)winners[j]];
        }
        for (; i < channels; i += LANES) {
            size_t lanes = min_size(LANES, channels - i);
            find_float_winners(winners, image + i * item, positions, taps, stride, 1, lanes);
            for (size_t j = 0; j < lanes; j++) to[i + j] = positions[(int32_t)winners[j]];
        }
    }
}
