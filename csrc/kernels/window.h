/* The geometry that every sliding-window kernel shares. */
#pragma once

enum { Z, Y, X };

/* Consecutive output pixels of one line. */
typedef struct {
    size_t pixel; /* the first one's place among all output pixels */
    ptrdiff_t image, at[3], count;
} segment;

INLINE void set_count(const ao_window *w, segment *s, size_t end, size_t most) {
    s->count =
        (ptrdiff_t)min_size(min_size(end - s->pixel, most), (size_t)(w->output[X] - s->at[X]));
}

/* Segments of up to `most` pixels cover [begin, end). One with a count of 0 follows the last. */
INLINE segment first_segment(const ao_window *w, size_t begin, size_t end, size_t most) {
    segment s = {.pixel = begin, .image = (ptrdiff_t)begin};
    UNROLLED (i, 3) s.at[X - i] = s.image % w->output[X - i], s.image /= w->output[X - i];
    set_count(w, &s, end, most);
    return s;
}

INLINE void next_segment(const ao_window *w, segment *s, size_t end, size_t most) {
    s->pixel += (size_t)s->count;
    if ((s->at[X] += s->count) == w->output[X]) {
        s->at[X] = 0;
        if (++s->at[Y] == w->output[Y]) {
            s->at[Y] = 0;
            if (++s->at[Z] == w->output[Z]) s->at[Z] = 0, s->image++;
        }
    }
    set_count(w, s, end, most);
}

/* The input position that a tap of an output position reads. */
INLINE ptrdiff_t tap_position(const ao_window *w, int axis, ptrdiff_t output, ptrdiff_t tap) {
    return output * w->stride[axis] - w->before[axis] + tap * w->dilation[axis];
}

/* The line that taps (kz, ky) of a segment read, or NULL if that is padding. */
INLINE const char *input_line(const ao_window *w, const char *input, const segment *s, ptrdiff_t kz,
                              ptrdiff_t ky) {
    ptrdiff_t z = tap_position(w, Z, s->at[Z], kz), y = tap_position(w, Y, s->at[Y], ky);
    if (z < 0 || z >= w->input[Z] || y < 0 || y >= w->input[Y]) return NULL;
    size_t line = (size_t)((s->image * w->input[Z] + z) * w->input[Y] + y);
    if (w->ring_lines) line %= w->ring_lines;
    return input + (ptrdiff_t)line * w->input[X] * w->pixel_stride;
}

typedef struct {
    ptrdiff_t begin, end;
} span;

/* How many of start, start + step, ... lie below `limit`, up to `count`. */
INLINE ptrdiff_t steps_below(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t limit) {
    if (start >= limit) return 0;
    if (start + (count - 1) * step < limit) return count;
    return step == 1 ? limit - start : (limit - start - 1) / step + 1;
}

/* The i in [0, count) for which start + i * step is in [low, high), so that loops need no test. */
INLINE span steps_inside(ptrdiff_t start, ptrdiff_t step, ptrdiff_t count, ptrdiff_t low,
                         ptrdiff_t high) {
    span inside = {steps_below(start, step, count, low), steps_below(start, step, count, high)};
    if (inside.end < inside.begin) inside.end = inside.begin;
    return inside;
}
