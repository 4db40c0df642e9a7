/* AVX2 with FMA, for the machines that people develop on. scalar.h says what each step does. */
#pragma once

#include <immintrin.h>

#include "portable_moves.h"

#define HAS_DOT_PRODUCT 0

enum {
    LANES = 8,
    PANEL_VECTORS = 2,
    TILE_ROWS = 6,
    TILE_DEPTH = 4,
    INT8_TILE_ROWS = 4,
    INT8_DEPTH_GROUP = 2,
    PAIRS_INT8_PRODUCTS = false,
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

/* ---- Sixteen bytes ---- */

typedef __m128i bytes16;

INLINE bytes16 bytes_load(const void *from) { return _mm_loadu_si128(from); }
INLINE bytes16 load_eight_bytes(const void *from) { return _mm_loadl_epi64(from); }
INLINE void bytes_store(void *to, bytes16 x) { _mm_storeu_si128(to, x); }
INLINE bytes16 bytes_xor(bytes16 x, uint8_t mask) {
    return _mm_xor_si128(x, _mm_set1_epi8((char)mask));
}
INLINE bytes16 bytes_and(bytes16 a, bytes16 b) { return _mm_and_si128(a, b); }

INLINE bytes16 bytes_merge(merging how, bytes16 a, bytes16 b) {
    __m128 x = (__m128)a, y = (__m128)b;
    __m128d p = (__m128d)a, q = (__m128d)b;
    switch (how) {
    case MAX_FLOAT32: return (bytes16)_mm_or_ps(_mm_max_ps(y, x), _mm_cmpunord_ps(y, y));
    case MAX_FLOAT64: return (bytes16)_mm_or_pd(_mm_max_pd(q, p), _mm_cmpunord_pd(q, q));
    case MAX_INT8: return _mm_max_epi8(a, b);
    case MAX_UINT8: return _mm_max_epu8(a, b);
    default: return (bytes16)_mm_add_ps(x, y);
    }
}

INLINE void zip_items(bytes16 to[2], bytes16 a, bytes16 b, size_t item) {
    if (item == 1) to[0] = _mm_unpacklo_epi8(a, b), to[1] = _mm_unpackhi_epi8(a, b);
    if (item == 2) to[0] = _mm_unpacklo_epi16(a, b), to[1] = _mm_unpackhi_epi16(a, b);
    if (item == 4) to[0] = _mm_unpacklo_epi32(a, b), to[1] = _mm_unpackhi_epi32(a, b);
    if (item == 8) to[0] = _mm_unpacklo_epi64(a, b), to[1] = _mm_unpackhi_epi64(a, b);
}

/* A perfect shuffle of the rows rotates each item's index by one bit. */
INLINE void transpose_square(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                             size_t item) {
    const size_t side = 16 / item, rounds = (size_t)__builtin_ctz((unsigned)side);
    bytes16 rows[5][16];
    UNROLLED (i, side) rows[0][i] = bytes_load(from + i * from_stride);
    UNROLLED (round, rounds)
        UNROLLED (i, side / 2)
            zip_items(&rows[round + 1][2 * i], rows[round][i], rows[round][i + side / 2], item);
    UNROLLED (i, side) bytes_store(to + i * to_stride, rows[rounds][i]);
}

typedef __m256i byte_sums;

INLINE byte_sums no_byte_sums(void) { return _mm256_setzero_si256(); }

INLINE byte_sums add_bytes(byte_sums sums, bytes16 x) {
    return _mm256_add_epi16(sums, _mm256_cvtepu8_epi16(x));
}

INLINE i32v widen_half(byte_sums sums, size_t half) {
    return _mm256_cvtepu16_epi32(half ? _mm256_extracti128_si256(sums, 1)
                                      : _mm256_castsi256_si128(sums));
}

INLINE uint32_t total_byte_sums(byte_sums sums) {
    i32v eight = _mm256_add_epi32(widen_half(sums, 0), widen_half(sums, 1));
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    __m128i two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
    return (uint32_t)(_mm_cvtsi128_si32(two) + _mm_extract_epi32(two, 1));
}

INLINE void spill_byte_sums(uint32_t totals[16], byte_sums sums) {
    UNROLLED (half, 2) {
        int32_t *at = (int32_t *)totals + 8 * half;
        i32_store(at, _mm256_add_epi32(i32_load(at), widen_half(sums, half)));
    }
}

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

INLINE void add_tile_products(f32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                              const float *const a[], size_t k, const float *b) {
    UNROLLED (step, TILE_DEPTH)
        UNROLLED (i, rows)
            UNROLLED (j, vectors) {
                f32v weights = f32_load(b + (step * PANEL_VECTORS + j) * LANES);
                sums[i][j] = f32_mul_add(f32_splat(a[i][k + step]), weights, sums[i][j]);
            }
}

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

/* The upper half of each lane of `weights` is zero, so it cancels the sign bits of x. */
INLINE void add_word_products(i32v sums[], const int8_t *x, bytes16 weights) {
    i32v wide = _mm256_cvtepi8_epi32(load_eight_bytes(x));
    sums[0] = add_pair_products(sums[0], wide, _mm256_cvtepu16_epi32(weights));
}

INLINE void add_wide_products(i32v sums[], const int8_t *x, const int16_t *w) {
    add_word_products(sums, x, bytes_load(w));
}

INLINE void add_int8_products(i32v sums[], const int8_t *x, const int8_t *w) {
    add_word_products(sums, x, _mm_cvtepi8_epi16(load_eight_bytes(w)));
}

INLINE void add_paired_products(i32v sums[], const int8_t *x0, const int8_t *w0, const int8_t *x1,
                                const int8_t *w1) {
    add_int8_products(sums, x0, w0);
    add_int8_products(sums, x1, w1);
}
