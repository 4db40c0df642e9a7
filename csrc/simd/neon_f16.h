/* ARMv8.2's float16 arithmetic. This table has only the kernels that compute in `real`, and serves
 * neon_dot's models under precision="float16". float32_reals.h lists the steps. */
#pragma once

#include "neon_dot.h"

#define IS_FLOAT16 1

typedef float16_t real;
typedef float16x8_t realv;

enum { REAL_LANES = 8, REAL_TILE_DEPTH = 8 };

#define REAL_TYPE AO_FLOAT16

INLINE realv real_splat(float x) { return vdupq_n_f16((real)x); }
INLINE realv real_load(const real *from) { return vld1q_f16(from); }
INLINE void real_store(real *to, realv x) { vst1q_f16(to, x); }

INLINE realv real_load_part(const real *from, size_t count) {
    real lanes[REAL_LANES] = {0};
    return real_load(memcpy(lanes, from, count * sizeof(real)));
}

INLINE void real_store_part(real *to, realv x, size_t count) {
    memcpy(to, &x, count * sizeof(real));
}

INLINE realv real_add(realv a, realv b) { return vaddq_f16(a, b); }
INLINE realv real_sub(realv a, realv b) { return vsubq_f16(a, b); }
INLINE realv real_mul(realv a, realv b) { return vmulq_f16(a, b); }
INLINE realv real_div(realv a, realv b) { return vdivq_f16(a, b); }
INLINE realv real_mul_add(realv a, realv b, realv c) { return vfmaq_f16(c, a, b); }
INLINE realv real_max(realv a, realv b) { return vmaxq_f16(a, b); }
INLINE realv real_min(realv a, realv b) { return vminq_f16(a, b); }
INLINE realv real_at_least(realv x, realv low) { return vmaxq_f16(x, low); }
INLINE realv real_clamp(realv x, realv low, realv high) {
    return vminq_f16(vmaxq_f16(x, low), high);
}
INLINE realv real_if_greater(realv a, realv b, realv yes, realv no) {
    return vbslq_f16(vcgtq_f16(a, b), yes, no);
}

INLINE f32v floats_of_real(realv x, size_t part) {
    return part ? vcvt_high_f32_f16(x) : vcvt_f32_f16(vget_low_f16(x));
}
INLINE realv real_of_floats(const f32v parts[2]) {
    return vcvt_high_f16_f32(vcvt_f16_f32(parts[0]), parts[1]);
}
INLINE f32v f32_load_reals(const real *from) { return vcvt_f32_f16(vld1_f16(from)); }
INLINE f32v f32_load_reals_part(const real *from, size_t count) {
    return floats_of_real(real_load_part(from, count), 0);
}

/* Through the intrinsic, GCC 12 broadcasts the lane with an instruction of its own. */
INLINE realv add_real_lane_product(realv sum, realv b, realv a, size_t lane) {
#define LANE(n)                                                                                    \
    if (lane == n) __asm__("fmla %0.8h, %1.8h, %2.h[" #n "]" : "+w"(sum) : "w"(b), "x"(a))
    LANE(0);
    LANE(1);
    LANE(2);
    LANE(3);
    LANE(4);
    LANE(5);
    LANE(6);
    LANE(7);
#undef LANE
    return sum;
}

INLINE void add_real_tile_products(realv sums[][PANEL_VECTORS / 2], size_t rows, size_t vectors,
                                   const real *const a[], size_t k, const real *b) {
    realv row[TILE_ROWS];
    UNROLLED (i, rows) row[i] = real_load(a[i] + k);
    UNROLLED (lane, REAL_TILE_DEPTH)
        UNROLLED (j, vectors) {
            realv weights = real_load(b + (lane * 2 + j) * REAL_LANES);
            UNROLLED (i, rows)
                sums[i][j] = add_real_lane_product(sums[i][j], weights, row[i], lane);
        }
}

INLINE void narrow_floats(real *to, const float *from, size_t count) {
    for (; count >= 8; count -= 8, to += 8, from += 8)
        real_store(to, real_of_floats((f32v[]){f32_load(from), f32_load(from + 4)}));
    while (count--) *to++ = (real)*from++;
}

INLINE void widen_reals(float *to, const real *from, size_t count) {
    for (; count >= 4; count -= 4, to += 4, from += 4) f32_store(to, f32_load_reals(from));
    while (count--) *to++ = *from++;
}
