/* A camera frame to a network's input in one pass. Tables of byte offsets absorb the crop, the
 * strides, the channel order and the layout, so only the pixels that are sampled are ever read. */
#pragma once

#include "convert.h"
#include "resize.h"

enum { IMAGE_ITEMS = AO_IMAGE_BLOCK, CORNERS = 4 };

/* One block of a line: sums[i] += factor * the bilinear sample of item i. */
static void add_samples(float *sums, const uint8_t *upper, const uint8_t *lower, float line_weight,
                        const ptrdiff_t (*offsets)[2], const float *weights, size_t count,
                        float factor) {
    int8_t corners[CORNERS][IMAGE_ITEMS + CONVERTED];
    UNROLLED (c, CORNERS) memset(corners[c] + count, 0, CONVERTED);
    for (size_t i = 0; i < count; i++) {
        ptrdiff_t left = offsets[i][0], right = offsets[i][1];
        uint8_t bytes[CORNERS] = {upper[left], upper[right], lower[left], lower[right]};
        UNROLLED (c, CORNERS) corners[c][i] = (int8_t)bytes[c];
    }
    for (size_t i = 0; i < count; i += CONVERTED) {
        f32v x[CORNERS][4];
        UNROLLED (c, CORNERS) load_int8(x[c], corners[c] + i, INT8_MIN, true);
        UNROLLED (j, 4) {
            size_t at = i + j * LANES;
            f32v across = f32_load(weights + at);
            f32v sample = blended(blended(x[0][j], x[1][j], across),
                                  blended(x[2][j], x[3][j], across), f32_splat(line_weight));
            f32_store(sums + at, f32_add(f32_load(sums + at), f32_mul(sample, f32_splat(factor))));
        }
    }
}

/* The tables for items are padded to whole blocks. */
static void image_kernel(const void *parameters, const ao_task *task) {
    const ao_image *p = parameters;
    const ptrdiff_t (*offsets)[2] = (const void *)task->operands[3];
    const float *weights = (const float *)task->operands[4];
    size_t padded = divide_up(p->items, AO_IMAGE_BLOCK) * AO_IMAGE_BLOCK;
    for (size_t row = task->row_begin; row < task->row_end; row++) {
        ao_image_line line = ((const ao_image_line *)task->operands[2])[row];
        const float *gains = (const float *)task->operands[5] + 2 * line.plane * padded,
                    *biases = gains + padded;
        for (size_t first = 0; first < p->items; first += IMAGE_ITEMS) {
            size_t count = min_size(IMAGE_ITEMS, p->items - first);
            float sums[IMAGE_ITEMS] = {0};
            for (size_t term = 0; term < p->terms; term++) {
                const uint8_t *frame = (const uint8_t *)task->operands[1] + p->term_offsets[term];
                add_samples(sums, frame + line.upper, frame + line.lower, line.weight,
                            offsets + first, weights + first, count, p->term_weights[term]);
            }
            for (size_t i = 0; i < count; i += LANES)
                f32_store(sums + i,
                          f32_add(f32_mul(f32_load(sums + i), f32_load(gains + first + i)),
                                  f32_load(biases + first + i)));
            char *to = task->operands[0] + line.out + first * type_bytes(p->format.type);
            if (p->format.type == AO_FLOAT32)
                memcpy(to, sums, count * sizeof(float));
            else
                store_integers(&p->format, to, sums, count);
        }
    }
}
