/* What aarch64.h has, for 32-bit ARM. Its NEON takes denormal floats for zero. */
#pragma once

#include "portable_lookup.h"

/* Of 16 registers, a 4x8 tile takes eight for sums, two for rows of a and two for b. */
enum { PANEL_VECTORS = 2, TILE_ROWS = 4, TILE_DEPTH = 2, DEPTHWISE_PIXELS = 2 };

/* Here half a vector is a register of its own, so the `_high` instructions are the plain ones. */
#define vaddw_high_s16(sums, x) vaddw_s16(sums, vget_high_s16(x))
#define vaddw_high_u8(sums, x) vaddw_u8(sums, vget_high_u8(x))
#define vaddw_high_u16(sums, x) vaddw_u16(sums, vget_high_u16(x))
#define vmlal_high_s8(sums, a, b) vmlal_s8(sums, vget_high_s8(a), vget_high_s8(b))
#define vmlal_high_s16(sums, a, b) vmlal_s16(sums, vget_high_s16(a), vget_high_s16(b))
#define vmovl_high_s16(x) vmovl_s16(vget_high_s16(x))
#define vmull_high_s8(a, b) vmull_s8(vget_high_s8(a), vget_high_s8(b))
#define vqmovn_high_s16(low, x) vcombine_s8(low, vqmovn_s16(x))
#define vqmovn_high_s32(low, x) vcombine_s16(low, vqmovn_s32(x))
#define vsubl_high_s8(a, b) vsubl_s8(vget_high_s8(a), vget_high_s8(b))

/* Not fused: older cores lack VFMA, and it cannot multiply by a lane. */
INLINE f32v f32_mul_add(f32v a, f32v b, f32v c) { return vmlaq_f32(c, a, b); }

/* These two go lane by lane, since NEON's estimates would not give the other back ends' bits. */
INLINE f32v f32_div(f32v a, f32v b) { return a / b; }
INLINE f32v f32_sqrt(f32v x) { return (f32v){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }

/* Adding `whole` leaves no bits for a fraction. */
INLINE f32v without_fraction(f32v x, float whole) {
    return vsubq_f32(vaddq_f32(x, vdupq_n_f32(whole)), vdupq_n_f32(whole));
}

INLINE f32v f32_round(f32v x) {
    f32v size = vabsq_f32(x);
    size = vbslq_f32(vcltq_f32(size, vdupq_n_f32(0x1p23f)), without_fraction(size, 0x1p23f), size);
    return vbslq_f32(vdupq_n_u32(1u << 31), x, size);
}

INLINE f32v f32_floor(f32v x) {
    f32v nearest = f32_round(x);
    return vbslq_f32(vcgtq_f32(nearest, x), vsubq_f32(nearest, vdupq_n_f32(1)), nearest);
}

INLINE i32v nearest_i32(f32v x) { return vcvtq_s32_f32(without_fraction(x, 0x1.8p23f)); }

INLINE uint32_t total_of_lanes(uint32x4_t x) {
    uint32x2_t two = vadd_u32(vget_low_u32(x), vget_high_u32(x));
    return vget_lane_u32(vpadd_u32(two, two), 0);
}

INLINE bytes16 larger_doubles(bytes16 a, bytes16 b) {
    typedef double doubles __attribute__((vector_size(16)));
    doubles x = (doubles)a, y = (doubles)b;
    return vbslq_u8((bytes16)((y > x) | (y != y)), b, a);
}

INLINE void transpose_halves(bytes16 *a, bytes16 *b) {
    bytes16 x = *a, y = *b;
    *a = vcombine_u8(vget_low_u8(x), vget_low_u8(y));
    *b = vcombine_u8(vget_high_u8(x), vget_high_u8(y));
}

#define FOR_EACH_WIDE_STRUCTURE(apply)

INLINE void add_tile_products(f32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                              const float *const a[], size_t k, const float *b) {
    float32x2_t row[TILE_ROWS];
    UNROLLED (i, rows) row[i] = vld1_f32(a[i] + k);
    UNROLLED (lane, TILE_DEPTH)
        UNROLLED (j, vectors) {
            f32v weights = vld1q_f32(b + (lane * PANEL_VECTORS + j) * LANES);
            UNROLLED (i, rows)
                sums[i][j] = lane ? vmlaq_lane_f32(sums[i][j], weights, row[i], 1)
                                  : vmlaq_lane_f32(sums[i][j], weights, row[i], 0);
        }
}
