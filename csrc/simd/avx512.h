/* AVX-512 with VNNI. scalar.h says what each step does. */
#pragma once

#include "x86_bytes.h"

#define HAS_DOT_PRODUCT 0 /* VNNI serves only the GEMM */
#define PAIRS_INT8_PRODUCTS 0

enum {
    LANES = 16,
    PANEL_VECTORS = 2,
    TILE_ROWS = 6,
    TILE_DEPTH = 4,
    DEPTHWISE_PIXELS = 4,
    INT8_TILE_ROWS = 6,
    INT8_DEPTH_GROUP = 4,
    INT8_INPUT_OFFSET = 128,
};

typedef __m512 f32v;
typedef __m512i i32v;

INLINE __mmask16 first_lanes(size_t count) { return (__mmask16)((1u << count) - 1); }

INLINE f32v f32_splat(float x) { return _mm512_set1_ps(x); }
INLINE f32v f32_load(const float *from) { return _mm512_loadu_ps(from); }
INLINE void f32_store(float *to, f32v x) { _mm512_storeu_ps(to, x); }
INLINE f32v f32_load_part(const float *from, size_t count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
INLINE void f32_store_part(float *to, f32v x, size_t count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

INLINE f32v f32_add(f32v a, f32v b) { return _mm512_add_ps(a, b); }
INLINE f32v f32_sub(f32v a, f32v b) { return _mm512_sub_ps(a, b); }
INLINE f32v f32_mul(f32v a, f32v b) { return _mm512_mul_ps(a, b); }
INLINE f32v f32_div(f32v a, f32v b) { return _mm512_div_ps(a, b); }
INLINE f32v f32_mul_add(f32v a, f32v b, f32v c) { return _mm512_fmadd_ps(a, b, c); }
INLINE f32v f32_quick_div(f32v a, f32v b) { return _mm512_div_ps(a, b); }
INLINE f32v f32_sqrt(f32v x) { return _mm512_sqrt_ps(x); }
INLINE f32v f32_abs(f32v x) { return _mm512_abs_ps(x); }
INLINE f32v f32_round(f32v x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE f32v f32_floor(f32v x) { return _mm512_floor_ps(x); }

/* x86's max and min give their second operand if either is NaN. */
INLINE __mmask16 numbers(f32v x) { return _mm512_cmp_ps_mask(x, x, _CMP_ORD_Q); }
INLINE f32v f32_max(f32v a, f32v b) { return _mm512_mask_max_ps(a, numbers(a), a, b); }
INLINE f32v f32_min(f32v a, f32v b) { return _mm512_mask_min_ps(a, numbers(a), a, b); }
INLINE f32v f32_at_least(f32v x, f32v low) { return _mm512_max_ps(low, x); }
INLINE f32v f32_clamp(f32v x, f32v low, f32v high) {
    return _mm512_min_ps(high, _mm512_max_ps(low, x));
}
INLINE f32v f32_if_greater(f32v a, f32v b, f32v yes, f32v no) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), no, yes);
}

INLINE i32v i32_splat(int32_t x) { return _mm512_set1_epi32(x); }
INLINE i32v i32_load(const int32_t *from) { return _mm512_loadu_si512(from); }
INLINE void i32_store(int32_t *to, i32v x) { _mm512_storeu_si512(to, x); }
INLINE i32v i32_sub(i32v a, i32v b) { return _mm512_sub_epi32(a, b); }
INLINE i32v i32_mul(i32v a, i32v b) { return _mm512_mullo_epi32(a, b); }
INLINE i32v i32_to_exponent(i32v x) { return _mm512_slli_epi32(x, 23); }
INLINE i32v i32_from_exponent(i32v x) { return _mm512_srai_epi32(x, 23); }
INLINE f32v i32_to_f32(i32v x) { return _mm512_cvtepi32_ps(x); }
INLINE i32v f32_bits(f32v x) { return _mm512_castps_si512(x); }
INLINE f32v f32_from_bits(i32v x) { return _mm512_castsi512_ps(x); }

/* ---- Between bytes and floats ---- */

INLINE void load_int8(f32v to[4], const int8_t *from, int32_t zero_point, bool flip) {
    UNROLLED (i, 4) {
        bytes16 x = bytes_load(from + 16 * i);
        i32v wide = flip ? _mm512_cvtepu8_epi32(x) : _mm512_cvtepi8_epi32(x);
        to[i] = i32_to_f32(i32_sub(wide, i32_splat(zero_point + (flip ? 128 : 0))));
    }
}

typedef struct {
    f32v low, high; /* before the zero point is added */
    __m128i zero_point;
} int8_range;

INLINE int8_range make_int8_range(int32_t zero_point, int32_t lowest, int32_t highest) {
    return (int8_range){f32_splat((float)(lowest - zero_point)),
                        f32_splat((float)(highest - zero_point)), _mm_set1_epi8((char)zero_point)};
}

/* The clamp comes first, so the bytes may wrap. */
INLINE void store_int8(int8_t *to, const f32v from[], size_t vectors, int8_range range, bool flip) {
    bytes16 zero_point = bytes_xor(range.zero_point, flip ? 0x80 : 0);
    UNROLLED (i, vectors) {
        f32v x = f32_clamp(_mm512_maskz_mov_ps(numbers(from[i]), from[i]), range.low, range.high);
        bytes16 bytes = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(x));
        bytes_store(to + 16 * i, _mm_add_epi8(bytes, zero_point));
    }
}

/* ---- Products ---- */

#include "broadcast_tiles.h"

/* Through the intrinsic, GCC 12 copies the sums from register to register. */
INLINE i32v add_byte_dots(i32v sums, i32v unsigned_bytes, i32v bytes) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(bytes));
    return sums;
}

/* One of VNNI's operands must be unsigned, hence INT8_INPUT_OFFSET. */
INLINE void add_int8_tile_products(i32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                                   const int8_t *const a[], size_t k, const int8_t *b,
                                   bool paired) {
    (void)paired;
    UNROLLED (quad, 2)
        UNROLLED (i, rows) {
            i32v x = _mm512_broadcastd_epi32(_mm_loadu_si32(a[i] + k + 4 * quad));
            x = _mm512_xor_si512(x, _mm512_set1_epi8(INT8_MIN));
            UNROLLED (j, vectors) {
                i32v weights = _mm512_loadu_si512(b + (quad * PANEL_VECTORS + j) * 64);
                sums[i][j] = add_byte_dots(sums[i][j], x, weights);
            }
        }
}

/* The upper half of each lane of the weights is zero, so it cancels the sign bits of x. */
INLINE void add_wide_products(i32v sums[], const int8_t *x, const int16_t *w) {
    i32v weights = _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)w));
    sums[0] = _mm512_dpwssd_epi32(sums[0], _mm512_cvtepi8_epi32(bytes_load(x)), weights);
}
