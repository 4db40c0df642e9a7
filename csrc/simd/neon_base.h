/* The steps that every NEON back end shares. scalar.h says what each one does. */
#pragma once

#include <arm_neon.h>

#include "common.h"

enum { LANES = 4, INT8_INPUT_OFFSET = 0 };

typedef float32x4_t f32v;
typedef int32x4_t i32v;
typedef uint8x16_t bytes16;

#ifdef __aarch64__
#include "aarch64.h"
#else
#include "armv7.h"
#endif

INLINE f32v f32_splat(float x) { return vdupq_n_f32(x); }
INLINE f32v f32_load(const float *from) { return vld1q_f32(from); }
INLINE void f32_store(float *to, f32v x) { vst1q_f32(to, x); }

INLINE f32v f32_load_part(const float *from, size_t count) {
    f32v x = vdupq_n_f32(0);
    if (count > 0) x = vld1q_lane_f32(from, x, 0);
    if (count > 1) x = vld1q_lane_f32(from + 1, x, 1);
    if (count > 2) x = vld1q_lane_f32(from + 2, x, 2);
    return x;
}

INLINE void f32_store_part(float *to, f32v x, size_t count) {
    if (count > 0) vst1q_lane_f32(to, x, 0);
    if (count > 1) vst1q_lane_f32(to + 1, x, 1);
    if (count > 2) vst1q_lane_f32(to + 2, x, 2);
}

INLINE f32v f32_add(f32v a, f32v b) { return vaddq_f32(a, b); }
INLINE f32v f32_sub(f32v a, f32v b) { return vsubq_f32(a, b); }
INLINE f32v f32_mul(f32v a, f32v b) { return vmulq_f32(a, b); }

/* Two Newton steps pipeline, where a division does not. */
INLINE f32v f32_quick_div(f32v a, f32v b) {
    f32v estimate = vrecpeq_f32(b);
    estimate = vmulq_f32(estimate, vrecpsq_f32(b, estimate));
    return vmulq_f32(vmulq_f32(a, estimate), vrecpsq_f32(b, estimate));
}

INLINE f32v f32_abs(f32v x) { return vabsq_f32(x); }
INLINE f32v f32_max(f32v a, f32v b) { return vmaxq_f32(a, b); }
INLINE f32v f32_min(f32v a, f32v b) { return vminq_f32(a, b); }
INLINE f32v f32_at_least(f32v x, f32v low) { return vmaxq_f32(x, low); }
INLINE f32v f32_clamp(f32v x, f32v low, f32v high) { return vminq_f32(vmaxq_f32(x, low), high); }
INLINE f32v f32_if_greater(f32v a, f32v b, f32v yes, f32v no) {
    return vbslq_f32(vcgtq_f32(a, b), yes, no);
}

INLINE i32v i32_splat(int32_t x) { return vdupq_n_s32(x); }
INLINE i32v i32_load(const int32_t *from) { return vld1q_s32(from); }
INLINE void i32_store(int32_t *to, i32v x) { vst1q_s32(to, x); }
INLINE i32v i32_sub(i32v a, i32v b) { return vsubq_s32(a, b); }
INLINE i32v i32_mul(i32v a, i32v b) { return vmulq_s32(a, b); }
INLINE i32v i32_to_exponent(i32v x) { return vshlq_n_s32(x, 23); }
INLINE i32v i32_from_exponent(i32v x) { return vshrq_n_s32(x, 23); }
INLINE f32v i32_to_f32(i32v x) { return vcvtq_f32_s32(x); }
INLINE i32v f32_bits(f32v x) { return vreinterpretq_s32_f32(x); }
INLINE f32v f32_from_bits(i32v x) { return vreinterpretq_f32_s32(x); }

/* ---- Between bytes and floats ---- */

INLINE void load_int8(f32v to[4], const int8_t *from, int32_t zero_point, bool flip) {
    int8x16_t x = vld1q_s8(from), zero = vdupq_n_s8((int8_t)zero_point);
    if (flip) x = veorq_s8(x, vdupq_n_s8(INT8_MIN));
    int16x8_t halves[2] = {vsubl_s8(vget_low_s8(x), vget_low_s8(zero)), vsubl_high_s8(x, zero)};
    UNROLLED (i, 2) {
        to[2 * i] = vcvtq_f32_s32(vmovl_s16(vget_low_s16(halves[i])));
        to[2 * i + 1] = vcvtq_f32_s32(vmovl_high_s16(halves[i]));
    }
}

typedef struct {
    int16x8_t zero_point;
    int8x16_t lowest, highest;
} int8_range;

INLINE int8_range make_int8_range(int32_t zero_point, int32_t lowest, int32_t highest) {
    return (int8_range){vdupq_n_s16((int16_t)zero_point), vdupq_n_s8((int8_t)lowest),
                        vdupq_n_s8((int8_t)highest)};
}

/* Every step saturates, so the clamp can wait until one instruction covers sixteen values. */
INLINE int16x8_t round_to_int16(f32v low, f32v high, int8_range range) {
    int16x8_t x = vqmovn_high_s32(vqmovn_s32(nearest_i32(low)), nearest_i32(high));
    return vqaddq_s16(x, range.zero_point);
}

INLINE void store_int8(int8_t *to, const f32v from[], size_t vectors, int8_range range, bool flip) {
    int8x8_t low = vqmovn_s16(round_to_int16(from[0], from[vectors > 1], range));
    if (vectors <= 2) {
        low = vmin_s8(vmax_s8(low, vget_low_s8(range.lowest)), vget_low_s8(range.highest));
        if (flip) low = veor_s8(low, vdup_n_s8(INT8_MIN));
        vectors == 2 ? vst1_s8(to, low) : (void)memcpy(to, &low, LANES);
        return;
    }
    int8x16_t x = vqmovn_high_s16(low, round_to_int16(from[2], from[3], range));
    x = vminq_s8(vmaxq_s8(x, range.lowest), range.highest);
    vst1q_s8(to, flip ? veorq_s8(x, vdupq_n_s8(INT8_MIN)) : x);
}

/* ---- Products ---- */

INLINE void add_wide_products(i32v sums[], const int8_t *x, const int16_t *w) {
    int16x8_t wide = vmovl_s8(vld1_s8(x)), weights = vld1q_s16(w);
    sums[0] = vmlal_s16(sums[0], vget_low_s16(wide), vget_low_s16(weights));
    sums[1] = vmlal_high_s16(sums[1], wide, weights);
}

/* ---- Sixteen bytes ---- */

INLINE bytes16 bytes_load(const void *from) { return vld1q_u8(from); }
INLINE void bytes_store(void *to, bytes16 x) { vst1q_u8(to, x); }
INLINE bytes16 bytes_xor(bytes16 x, uint8_t mask) { return veorq_u8(x, vdupq_n_u8(mask)); }
INLINE bytes16 bytes_and(bytes16 a, bytes16 b) { return vandq_u8(a, b); }

INLINE bytes16 bytes_merge(merging how, bytes16 a, bytes16 b) {
    switch (how) {
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
    case MAX_FLOAT16: return (bytes16)vmaxq_f16((float16x8_t)a, (float16x8_t)b);
#endif
    case MAX_FLOAT32: return (bytes16)vmaxq_f32((f32v)a, (f32v)b);
    case MAX_FLOAT64: return larger_doubles(a, b);
    case MAX_INT8: return (bytes16)vmaxq_s8((int8x16_t)a, (int8x16_t)b);
    case MAX_UINT8: return vmaxq_u8(a, b);
    default: return (bytes16)vaddq_f32((f32v)a, (f32v)b);
    }
}

/* Swaps the odd items of a with the even items of b. */
INLINE void transpose_pairs(bytes16 *a, bytes16 *b, size_t item) {
#define TRANSPOSE_PAIRS(bits, lanes)                                                               \
    if (item * 8 == bits) {                                                                        \
        uint##bits##x##lanes##x2_t pair =                                                          \
            vtrnq_u##bits((uint##bits##x##lanes##_t) * a, (uint##bits##x##lanes##_t) * b);         \
        *a = (bytes16)pair.val[0], *b = (bytes16)pair.val[1];                                      \
    }
    TRANSPOSE_PAIRS(8, 16);
    TRANSPOSE_PAIRS(16, 8);
    TRANSPOSE_PAIRS(32, 4);
#undef TRANSPOSE_PAIRS
    if (item == 8) transpose_halves(a, b);
}

/* Transposes 2x2 blocks of items, then 2x2 blocks of those, and so on. */
INLINE void transpose_square(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                             size_t item) {
    const size_t side = 16 / item;
    bytes16 rows[16];
    UNROLLED (i, side) rows[i] = bytes_load(from + i * from_stride);
    UNROLLED (round, 4)
        UNROLLED (i, side) {
            size_t apart = (size_t)1 << round;
            if (apart < side && !(i & apart))
                transpose_pairs(&rows[i], &rows[i + apart], item * apart);
        }
    UNROLLED (i, side) bytes_store(to + i * to_stride, rows[i]);
}

#define FOR_EACH_WAYS(apply, bits, lanes)                                                          \
    apply(2, bits, lanes) apply(3, bits, lanes) apply(4, bits, lanes)
#define FOR_EACH_STRUCTURE(apply)                                                                  \
    FOR_EACH_WAYS(apply, 8, 16)                                                                    \
    FOR_EACH_WAYS(apply, 16, 8) FOR_EACH_WAYS(apply, 32, 4) FOR_EACH_WIDE_STRUCTURE(apply)

#define STORE_STRUCTURES(n, bits, lanes)                                                           \
    if (ways == n && item * 8 == bits) {                                                           \
        uint##bits##x##lanes##x##n##_t rows;                                                       \
        UNROLLED (i, n) rows.val[i] = (uint##bits##x##lanes##_t)bytes_load(from + i * stride);     \
        vst##n##q_u##bits((void *)to, rows);                                                       \
        return;                                                                                    \
    }

#define LOAD_STRUCTURES(n, bits, lanes)                                                            \
    if (ways == n && item * 8 == bits) {                                                           \
        uint##bits##x##lanes##x##n##_t rows = vld##n##q_u##bits((const void *)from);               \
        UNROLLED (i, n) bytes_store(to + i * stride, (bytes16)rows.val[i]);                        \
        return;                                                                                    \
    }

INLINE void interleave(char *to, const char *from, ptrdiff_t stride, size_t ways, size_t item) {
    FOR_EACH_STRUCTURE(STORE_STRUCTURES);
    interleave_items(to, from, stride, ways, item);
}

INLINE void deinterleave(char *to, ptrdiff_t stride, const char *from, size_t ways, size_t item) {
    FOR_EACH_STRUCTURE(LOAD_STRUCTURES);
    deinterleave_items(to, stride, from, ways, item);
}

typedef struct {
    uint16x8_t low, high;
} byte_sums;

INLINE byte_sums no_byte_sums(void) { return (byte_sums){vdupq_n_u16(0), vdupq_n_u16(0)}; }

INLINE byte_sums add_bytes(byte_sums sums, bytes16 x) {
    return (byte_sums){vaddw_u8(sums.low, vget_low_u8(x)), vaddw_high_u8(sums.high, x)};
}

INLINE uint32_t total_byte_sums(byte_sums sums) {
    return total_of_lanes(vpadalq_u16(vpaddlq_u16(sums.low), sums.high));
}

INLINE void spill_byte_sums(uint32_t totals[16], byte_sums sums) {
    vst1q_u32(totals, vaddw_u16(vld1q_u32(totals), vget_low_u16(sums.low)));
    vst1q_u32(totals + 4, vaddw_high_u16(vld1q_u32(totals + 4), sums.low));
    vst1q_u32(totals + 8, vaddw_u16(vld1q_u32(totals + 8), vget_low_u16(sums.high)));
    vst1q_u32(totals + 12, vaddw_high_u16(vld1q_u32(totals + 12), sums.high));
}
