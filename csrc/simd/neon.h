/* Plain NEON: the Pi 3, Pi 4 and Zero 2, and on a 32-bit system any Pi from the 2 on. */
#pragma once

#include "neon_base.h"

#define HAS_DOT_PRODUCT 0
#define PAIRS_INT8_PRODUCTS 1

enum { INT8_TILE_ROWS = TILE_ROWS > 4 ? 4 : 3, INT8_DEPTH_GROUP = 2 };

/* Two consecutive bytes, in every pair of lanes. */
INLINE int8x16_t repeat_pair(int8x8_t row, size_t pair) {
    int16x4_t pairs = vreinterpret_s16_s8(row);
    switch (pair) {
    case 0: return vreinterpretq_s8_s16(vdupq_lane_s16(pairs, 0));
    case 1: return vreinterpretq_s8_s16(vdupq_lane_s16(pairs, 1));
    case 2: return vreinterpretq_s8_s16(vdupq_lane_s16(pairs, 2));
    default: return vreinterpretq_s8_s16(vdupq_lane_s16(pairs, 3));
    }
}

/* A vector of b holds two depths of eight columns, so SADALP's neighbours belong to one column and
 * the sums need no reduction at the end. SMULL and SADALP run on different pipes. Pairing adds a
 * second product in 16 bits first, which only -128 * -128 twice could overflow. */
INLINE void add_int8_tile_products(i32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                                   const int8_t *const a[], size_t k, const int8_t *b,
                                   bool paired) {
    const size_t pair_bytes = 2 * PANEL_VECTORS * LANES;
    int8x8_t row[INT8_TILE_ROWS];
    UNROLLED (i, rows) row[i] = vld1_s8(a[i] + k);
    UNROLLED (half, 2)
        UNROLLED (i, rows) {
            int8x16_t x0 = repeat_pair(row[i], 2 * half), x1 = repeat_pair(row[i], 2 * half + 1);
            UNROLLED (j, (vectors + 1) / 2) {
                const int8_t *weights = b + 2 * half * pair_bytes + 16 * j;
                int8x16_t w0 = vld1q_s8(weights), w1 = vld1q_s8(weights + pair_bytes);
                i32v unused = i32_splat(0); /* half of an ARMv7 panel is one vector */
                i32v *low = &sums[i][2 * j], *high = vectors > 1 ? low + 1 : &unused;
                int16x8_t low0 = vmull_s8(vget_low_s8(x0), vget_low_s8(w0));
                int16x8_t high0 = vmull_high_s8(x0, w0);
                if (paired) {
                    *low = vpadalq_s16(*low, vmlal_s8(low0, vget_low_s8(x1), vget_low_s8(w1)));
                    *high = vpadalq_s16(*high, vmlal_high_s8(high0, x1, w1));
                } else {
                    *low = vpadalq_s16(*low, low0), *high = vpadalq_s16(*high, high0);
                    *low = vpadalq_s16(*low, vmull_s8(vget_low_s8(x1), vget_low_s8(w1)));
                    *high = vpadalq_s16(*high, vmull_high_s8(x1, w1));
                }
            }
        }
}

INLINE void add_int16s(i32v sums[], int16x8_t x) {
    sums[0] = vaddw_s16(sums[0], vget_low_s16(x));
    sums[1] = vaddw_high_s16(sums[1], x);
}

/* Adds x * w to the sums of eight channels. */
INLINE void add_int8_products(i32v sums[], const int8_t *x, const int8_t *w) {
    add_int16s(sums, vmull_s8(vld1_s8(x), vld1_s8(w)));
}

/* Two taps at once. */
INLINE void add_paired_products(i32v sums[], const int8_t *x0, const int8_t *w0, const int8_t *x1,
                                const int8_t *w1) {
    add_int16s(sums, vmlal_s8(vmull_s8(vld1_s8(x0), vld1_s8(w0)), vld1_s8(x1), vld1_s8(w1)));
}
