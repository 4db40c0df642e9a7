/* The steps on sixteen bytes, which both x86 back ends share. */
#pragma once

#include <immintrin.h>

#include "portable_lookup.h"

#define interleave interleave_items
#define deinterleave deinterleave_items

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

INLINE __m256i widen_half(byte_sums sums, size_t half) {
    return _mm256_cvtepu16_epi32(half ? _mm256_extracti128_si256(sums, 1)
                                      : _mm256_castsi256_si128(sums));
}

INLINE uint32_t total_byte_sums(byte_sums sums) {
    __m256i eight = _mm256_add_epi32(widen_half(sums, 0), widen_half(sums, 1));
    __m128i four = _mm_add_epi32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256(eight, 1));
    __m128i two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
    return (uint32_t)(_mm_cvtsi128_si32(two) + _mm_extract_epi32(two, 1));
}

INLINE void spill_byte_sums(uint32_t totals[16], byte_sums sums) {
    UNROLLED (half, 2) {
        __m256i *at = (__m256i *)totals + half;
        _mm256_storeu_si256(at, _mm256_add_epi32(_mm256_loadu_si256(at), widen_half(sums, half)));
    }
}
