/* AVX2 with FMA, for the machines that people develop on. scalar.h says what each step does. */
#pragma once

#include "x86_bytes.h"

#define HAS_DOT_PRODUCT 0
#define PAIRS_INT8_PRODUCTS 0

enum {
    LANES = 8,
    PANEL_VECTORS = 2,
    TILE_ROWS = 6,
    TILE_DEPTH = 4,
    DEPTHWISE_PIXELS = 4,
    INT8_TILE_ROWS = 4,
    INT8_DEPTH_GROUP = 2,
    INT8_INPUT_OFFSET = 0,
};

typedef __m256 f32v;
typedef __m256i i32v;

INLINE f32v f32_splat(float x) { return _mm256_set1_ps(x); }
INLINE f32v f32_load(const float *from) { return _mm256_loadu_ps(from); }
INLINE void f32_store(float *to, f32v x) { _mm256_storeu_ps(to, x); }

INLINE f32v f32_load_part(const float *from, size_t count) {
    i32v lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
    return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), lanes));
}

/* Masked stores are microcoded on AMD's cores. */
INLINE void f32_store_part(float *to, f32v x, size_t count) {
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) _mm_storeu_ps(to, rest), to += 4, rest = _mm256_extractf128_ps(x, 1);
    if (count & 2) _mm_storel_pi((__m64 *)to, rest), to += 2, rest = _mm_movehl_ps(rest, rest);
    if (count & 1) _mm_store_ss(to, rest);
}

INLINE f32v f32_add(f32v a, f32v b) { return _mm256_add_ps(a, b); }
INLINE f32v f32_sub(f32v a, f32v b) { return _mm256_sub_ps(a, b); }
INLINE f32v f32_mul(f32v a, f32v b) { return _mm256_mul_ps(a, b); }
INLINE f32v f32_div(f32v a, f32v b) { return _mm256_div_ps(a, b); }
INLINE f32v f32_mul_add(f32v a, f32v b, f32v c) { return _mm256_fmadd_ps(a, b, c); }
INLINE f32v f32_quick_div(f32v a, f32v b) { return _mm256_div_ps(a, b); }
INLINE f32v f32_sqrt(f32v x) { return _mm256_sqrt_ps(x); }
INLINE f32v f32_abs(f32v x) { return _mm256_andnot_ps(f32_splat(-0.0f), x); }
INLINE f32v f32_round(f32v x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE f32v f32_floor(f32v x) { return _mm256_floor_ps(x); }

/* x86's max and min give their second operand if either is NaN. All ones is a NaN too. */
INLINE f32v nan_lanes(f32v x) { return _mm256_cmp_ps(x, x, _CMP_UNORD_Q); }
INLINE f32v f32_max(f32v a, f32v b) { return _mm256_or_ps(_mm256_max_ps(a, b), nan_lanes(a)); }
INLINE f32v f32_min(f32v a, f32v b) { return _mm256_or_ps(_mm256_min_ps(a, b), nan_lanes(a)); }
INLINE f32v f32_at_least(f32v x, f32v low) { return _mm256_max_ps(low, x); }
INLINE f32v f32_clamp(f32v x, f32v low, f32v high) {
    return _mm256_min_ps(high, _mm256_max_ps(low, x));
}
INLINE f32v f32_if_greater(f32v a, f32v b, f32v yes, f32v no) {
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_GT_OQ));
}

INLINE i32v i32_splat(int32_t x) { return _mm256_set1_epi32(x); }
INLINE i32v i32_load(const int32_t *from) { return _mm256_loadu_si256((const void *)from); }
INLINE void i32_store(int32_t *to, i32v x) { _mm256_storeu_si256((void *)to, x); }
INLINE i32v i32_sub(i32v a, i32v b) { return _mm256_sub_epi32(a, b); }
INLINE i32v i32_mul(i32v a, i32v b) { return _mm256_mullo_epi32(a, b); }
INLINE i32v i32_to_exponent(i32v x) { return _mm256_slli_epi32(x, 23); }
INLINE i32v i32_from_exponent(i32v x) { return _mm256_srai_epi32(x, 23); }
INLINE f32v i32_to_f32(i32v x) { return _mm256_cvtepi32_ps(x); }
INLINE i32v f32_bits(f32v x) { return _mm256_castps_si256(x); }
INLINE f32v f32_from_bits(i32v x) { return _mm256_castsi256_ps(x); }

/* ---- Between bytes and floats ---- */

INLINE void load_int8(f32v to[4], const int8_t *from, int32_t zero_point, bool flip) {
    UNROLLED (i, 4) {
        bytes16 x = load_eight_bytes(from + 8 * i);
        i32v wide = flip ? _mm256_cvtepu8_epi32(x) : _mm256_cvtepi8_epi32(x);
        to[i] = i32_to_f32(i32_sub(wide, i32_splat(zero_point + (flip ? 128 : 0))));
    }
}

typedef struct {
    f32v low, high; /* before the zero point is added */
    __m128i zero_point;
} int8_range;

INLINE int8_range make_int8_range(int32_t zero_point, int32_t lowest, int32_t highest) {
    return (int8_range){f32_splat((float)(lowest - zero_point)),
                        f32_splat((float)(highest - zero_point)),
                        _mm_set1_epi16((short)zero_point)};
}

INLINE void store_int8(int8_t *to, const f32v from[], size_t vectors, int8_range range, bool flip) {
    UNROLLED (i, vectors) {
        f32v x = f32_clamp(_mm256_andnot_ps(nan_lanes(from[i]), from[i]), range.low, range.high);
        i32v whole = _mm256_cvtps_epi32(x);
        __m128i words =
            _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
        words = _mm_add_epi16(words, range.zero_point);
        _mm_storel_epi64((void *)(to + 8 * i),
                         bytes_xor(_mm_packs_epi16(words, words), flip ? 0x80 : 0));
    }
}

/* ---- Products ---- */

#include "broadcast_tiles.h"

INLINE i32v repeat_pair(i32v row, size_t pair) {
    switch (pair) {
    case 0: return _mm256_shuffle_epi32(row, 0x00);
    case 1: return _mm256_shuffle_epi32(row, 0x55);
    case 2: return _mm256_shuffle_epi32(row, 0xAA);
    default: return _mm256_shuffle_epi32(row, 0xFF);
    }
}

/* The empty statement stops the compiler from regrouping a tile's sums, which spills them. */
INLINE i32v add_pair_products(i32v sums, i32v x, i32v w) {
    sums = _mm256_add_epi32(sums, _mm256_madd_epi16(x, w));
    __asm__("" : "+x"(sums));
    return sums;
}

/* Widened to 16 bits, since the byte multiply saturates. */
INLINE void add_int8_tile_products(i32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                                   const int8_t *const a[], size_t k, const int8_t *b,
                                   bool paired) {
    (void)paired;
    i32v row[INT8_TILE_ROWS];
    UNROLLED (i, rows)
        row[i] = _mm256_cvtepi8_epi16(_mm_broadcastq_epi64(load_eight_bytes(a[i] + k)));
    UNROLLED (pair, 4)
        UNROLLED (i, rows)
            UNROLLED (j, vectors) {
                i32v weights =
                    _mm256_cvtepi8_epi16(bytes_load(b + (pair * PANEL_VECTORS + j) * 16));
                sums[i][j] = add_pair_products(sums[i][j], repeat_pair(row[i], pair), weights);
            }
}

/* The upper half of each lane of the weights is zero, so it cancels the sign bits of x. */
INLINE void add_wide_products(i32v sums[], const int8_t *x, const int16_t *w) {
    i32v wide = _mm256_cvtepi8_epi32(load_eight_bytes(x));
    sums[0] = add_pair_products(sums[0], wide, _mm256_cvtepu16_epi32(bytes_load(w)));
}
