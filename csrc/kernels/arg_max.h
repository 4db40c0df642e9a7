/* Where the largest item of each short row lies: the first of equals, or the first NaN. Rows are
 * transposed a cache line's worth at a time, so that each lane follows a row of its own. */
#pragma once

#include "convert.h"
#include "transpose.h"

/* Comparisons need no back end's steps: the compiler's own vectors have them. */
typedef int8_t int8_lanes __attribute__((vector_size(16)));
typedef uint8_t uint8_lanes __attribute__((vector_size(16)));
typedef float float_lanes __attribute__((vector_size(16)));

enum { LINE_VECTORS = CACHE_LINE / 16 };

INLINE int8_lanes beats(ao_type type, int8_lanes x, int8_lanes best) {
    if (type == AO_INT8) return x > best;
    if (type == AO_UINT8) return (uint8_lanes)x > (uint8_lanes)best;
    float_lanes a = (float_lanes)x, b = (float_lanes)best;
    return (int8_lanes)(~(a <= b) & (b == b));
}

/* Each byte of a winner's lane holds its position. */
INLINE void find_positions(ao_type type, int8_lanes winners[], const int8_lanes *lines,
                           size_t length) {
    int8_lanes best[LINE_VECTORS], position = {0};
    UNROLLED (j, LINE_VECTORS) best[j] = lines[j], winners[j] = position;
    while (--length) {
        lines += LINE_VECTORS, position = (int8_lanes)((uint8_lanes)position + 1);
        UNROLLED (j, LINE_VECTORS) {
            int8_lanes wins = beats(type, lines[j], best[j]);
            best[j] ^= (best[j] ^ lines[j]) & wins, winners[j] ^= (winners[j] ^ position) & wins;
        }
    }
}

INLINE void arg_max_as(ao_type type, const ao_arg_max *p, const ao_task *task) {
    const size_t item = type_bytes(type), band = CACHE_LINE / item, row_bytes = p->length * item;
    int8_lanes lines[AO_ARG_MAX_LENGTH * LINE_VECTORS], winners[LINE_VECTORS];
    for (size_t row = task->row_begin; row < task->row_end; row += band) {
        size_t rows = min_size(band, task->row_end - row);
        if (rows < band) memset(lines, 0, p->length * CACHE_LINE);
        transpose((char *)lines, CACHE_LINE, task->operands[1] + row * row_bytes,
                  (ptrdiff_t)row_bytes, p->length, rows, item);
        find_positions(type, winners, lines, p->length);
        uint8_t positions[CACHE_LINE];
        memcpy(positions, winners, CACHE_LINE);
        int32_t *narrow = (int32_t *)task->operands[0];
        int64_t *wide = (int64_t *)task->operands[0];
        if (p->is_wide)
            for (size_t i = 0; i < rows; i++) wide[row + i] = positions[i * item];
        else
            for (size_t i = 0; i < rows; i++) narrow[row + i] = positions[i * item];
    }
}

static void arg_max_kernel(const void *parameters, const ao_task *task) {
    const ao_arg_max *p = parameters;
    if (p->type == AO_INT8) arg_max_as(AO_INT8, p, task);
    if (p->type == AO_UINT8) arg_max_as(AO_UINT8, p, task);
    if (p->type == AO_FLOAT32) arg_max_as(AO_FLOAT32, p, task);
}
