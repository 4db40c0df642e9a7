/* ARMv8.2 with SDOT: the Pi 5. */
#pragma once

#include "neon_base.h"

#define HAS_DOT_PRODUCT 1
#define PAIRS_INT8_PRODUCTS 0

enum { INT8_TILE_ROWS = 6, INT8_DEPTH_GROUP = 4 };

/* Through the intrinsic, GCC 12 copies a full tile's sums from register to register. */
INLINE i32v add_lane_dot(i32v sum, int8x16_t b, int8x8_t a, size_t lane) {
    if (lane)
        __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(sum) : "w"(b), "w"(a));
    else
        __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sum) : "w"(b), "w"(a));
    return sum;
}

/* A vector of b holds four depths of four columns; a lane of a row holds the same four depths. */
INLINE void add_int8_tile_products(i32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                                   const int8_t *const a[], size_t k, const int8_t *b,
                                   bool paired) {
    (void)paired;
    int8x8_t row[INT8_TILE_ROWS];
    UNROLLED (i, rows) row[i] = vld1_s8(a[i] + k);
    UNROLLED (lane, 2)
        UNROLLED (j, vectors) {
            int8x16_t weights = vld1q_s8(b + (lane * PANEL_VECTORS + j) * 16);
            UNROLLED (i, rows) sums[i][j] = add_lane_dot(sums[i][j], weights, row[i], lane);
        }
}

/* Eight channels of up to four pixels, regrouped so that each lane holds one channel of them all.
 */
typedef struct {
    int8x16_t low, high;
} pixel_column;

INLINE int16x8_t zip_pixels(const int8_t *a, const int8_t *b) {
    int8x8_t unused = vcreate_s8(0);
    return (int16x8_t)vzip1q_s8(vcombine_s8(vld1_s8(a), unused), vcombine_s8(vld1_s8(b), unused));
}

INLINE pixel_column load_pixel_column(const int8_t *const pixels[4]) {
    int16x8_t first = zip_pixels(pixels[0], pixels[1]), second = zip_pixels(pixels[2], pixels[3]);
    return (pixel_column){(int8x16_t)vzip1q_s16(first, second),
                          (int8x16_t)vzip2q_s16(first, second)};
}

/* w is (8 channels, 4 pixels). */
INLINE void add_column_products(i32v sums[], pixel_column x, const int8_t *w) {
    sums[0] = vdotq_s32(sums[0], x.low, vld1q_s8(w));
    sums[1] = vdotq_s32(sums[1], x.high, vld1q_s8(w + 16));
}

/* Requantizes with no conversion, each of which holds one of the A76's two pipes for two cycles.
 * A sum plus AO_SUM_OFFSET has the bits of the float `whole` + sum, and adding `whole` to the
 * scaled sum rounds it into the lowest bits. An even zero point can go in with it and move no tie.
 */
INLINE void requantize_bounded(int8_t *to, const i32v sums[], const f32v scales[], size_t vectors,
                               int32_t zero_point) {
    const float whole = 0x1.8p23f;
    int16x8_t x[4];
    UNROLLED (j, vectors) {
        f32v scaled = vmulq_f32(vsubq_f32((f32v)sums[j], vdupq_n_f32(whole)), scales[j]);
        x[j] = (int16x8_t)vaddq_f32(scaled, (f32v)vdupq_n_s32(AO_SUM_OFFSET + zero_point));
    }
    int8x8_t low = vqmovn_s16(vuzp1q_s16(x[0], x[1]));
    if (vectors == 2)
        vst1_s8(to, low);
    else
        vst1q_s8(to, vqmovn_high_s16(low, vuzp1q_s16(x[2], x[3])));
}
