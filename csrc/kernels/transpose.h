/* to[i][j] = from[j][i], for a result of `rows` x `columns` items of 1, 2, 4 or 8 bytes. */
#pragma once

#include "runs.h"

typedef struct {
    char *to;
    const char *from;
    ptrdiff_t to_stride, from_stride;
    size_t rows, columns;
} transposition;

enum { CACHE_LINE = 64 };

/* A band of the source as deep as the result's cache line is wide, so that both sides finish each
 * line while it is still in the cache. */
INLINE void transpose_by_squares(transposition t, size_t item) {
    const size_t side = 16 / item, band = CACHE_LINE / item;
    size_t whole = t.columns / band * band;
    for (size_t j = 0; j < whole; j += band)
        for (size_t row = 0; row < t.rows; row += side) {
            size_t i = within(row, side, t.rows);
            char *to = t.to + i * t.to_stride + j * item;
            const char *from = t.from + j * t.from_stride + i * item;
            if (item >= 4) {
                UNROLLED (square, 4)
                    transpose_square(to + 16 * square, t.to_stride,
                                     from + square * side * t.from_stride, t.from_stride, item);
            } else {
                for (size_t square = 0; square < 4;
                     square++, to += 16, from += side * t.from_stride)
                    transpose_square(to, t.to_stride, from, t.from_stride, item);
            }
        }
    for (size_t column = whole; column < t.columns; column += side)
        for (size_t row = 0, j = within(column, side, t.columns); row < t.rows; row += side) {
            size_t i = within(row, side, t.rows);
            transpose_square(t.to + i * t.to_stride + j * item, t.to_stride,
                             t.from + j * t.from_stride + i * item, t.from_stride, item);
        }
}

/* A result of a few dense columns, such as interleave4x4's, or planes becoming RGB pixels. */
INLINE bool interleave_rows(transposition t, size_t ways, size_t item) {
    const size_t side = 16 / item;
    if (t.columns != ways || t.to_stride != (ptrdiff_t)(ways * item) || t.rows < side) return false;
    size_t last = (t.rows - side) * item;
    for (size_t at = 0; at < last; at += 16)
        interleave(t.to + at * ways, t.from + at, t.from_stride, ways, item);
    interleave(t.to + last * ways, t.from + last, t.from_stride, ways, item);
    return true;
}

INLINE bool deinterleave_rows(transposition t, size_t ways, size_t item) {
    const size_t side = 16 / item;
    if (t.rows != ways || t.from_stride != (ptrdiff_t)(ways * item) || t.columns < side)
        return false;
    size_t last = (t.columns - side) * item;
    for (size_t at = 0; at < last; at += 16)
        deinterleave(t.to + at, t.to_stride, t.from + at * ways, ways, item);
    deinterleave(t.to + last, t.to_stride, t.from + last * ways, ways, item);
    return true;
}

INLINE bool transpose_vectors(transposition t, size_t item) {
    if (interleave_rows(t, 2, item) || deinterleave_rows(t, 2, item)) return true;
    if (interleave_rows(t, 3, item) || deinterleave_rows(t, 3, item)) return true;
    if (interleave_rows(t, 4, item) || deinterleave_rows(t, 4, item)) return true;
    if (min_size(t.rows, t.columns) * item < 16) return false;
    transpose_by_squares(t, item);
    return true;
}

/* Any other plane, a run of items at a time along its longer side. Strides are (row, column). */
static void copy_items(char *to, const ptrdiff_t to_strides[2], const char *from,
                       const ptrdiff_t from_strides[2], size_t rows, size_t columns, size_t item) {
    enum { SHORT_SIDE = 8, BAND_BYTES = 4096 };
    if (columns >= SHORT_SIDE || columns >= rows) {
        for (size_t i = 0; i < rows; i++, to += to_strides[0], from += from_strides[0])
            copy_runs(to, to_strides[1], from, from_strides[1], columns, item);
        return;
    }
    size_t band = divide_up(BAND_BYTES, columns * item);
    for (size_t i = 0; i < rows; i += band)
        for (size_t j = 0; j < columns; j++)
            copy_runs(to + i * to_strides[0] + j * to_strides[1], to_strides[0],
                      from + i * from_strides[0] + j * from_strides[1], from_strides[0],
                      min_size(band, rows - i), item);
}

/* Items of 16 bytes need no shuffle, only the same bands. */
static void transpose_whole_vectors(transposition t) {
    enum { BAND = CACHE_LINE / 16 };
    for (size_t column = 0; column < t.columns; column += BAND) {
        size_t j = within(column, BAND, t.columns);
        char *to = t.to + 16 * j;
        const char *from = t.from + j * t.from_stride;
        for (size_t i = 0; i < t.rows; i++, to += t.to_stride, from += 16) {
            bytes16 items[BAND];
            UNROLLED (n, BAND) items[n] = bytes_load(from + n * t.from_stride);
            UNROLLED (n, BAND) bytes_store(to + 16 * n, items[n]);
        }
    }
}

NOINLINE void transpose(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                        size_t rows, size_t columns, size_t item) {
    transposition t = {to, from, to_stride, from_stride, rows, columns};
    if (item == 1 && transpose_vectors(t, 1)) return;
    if (item == 2 && transpose_vectors(t, 2)) return;
    if (item == 4 && transpose_vectors(t, 4)) return;
    if (item == 8 && transpose_vectors(t, 8)) return;
    if (item == 16 && columns >= CACHE_LINE / 16) {
        transpose_whole_vectors(t);
        return;
    }
    ptrdiff_t to_strides[] = {to_stride, (ptrdiff_t)item},
              from_strides[] = {(ptrdiff_t)item, from_stride};
    copy_items(to, to_strides, from, from_strides, rows, columns, item);
}
