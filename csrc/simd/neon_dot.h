/* ARMv8.2 with SDOT: the Pi 5. */
#pragma once

#include "neon_base.h"

enum { INT8_TILE_ROWS = 6, INT8_DEPTH_GROUP = 4, PAIRS_INT8_PRODUCTS = false };

/* A vector of b holds four depths of four columns; a lane of a row holds the same four depths. */
INLINE void add_int8_tile_products(i32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                                   const int8_t *const a[], size_t k, const int8_t *b, bool paired) {
    (void)paired;
    int8x8_t row[INT8_TILE_ROWS];
    UNROLLED (i, rows) row[i] = vld1_s8(a[i] + k);
    UNROLLED (lane, 2)
        UNROLLED (j, vectors) {
            int8x16_t weights = vld1q_s8(b + (lane * PANEL_VECTORS + j) * 16);
            UNROLLED (i, rows)
                sums[i][j] = lane ? vdotq_lane_s32(sums[i][j], weights, row[i], 1)
                                  : vdotq_lane_s32(sums[i][j], weights, row[i], 0);
        }
}
