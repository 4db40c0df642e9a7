/* The portable back end, and the definition of each step that the kernels are written in. */
#pragma once

#include "portable_lookup.h"

#define interleave interleave_items
#define deinterleave deinterleave_items

#define HAS_DOT_PRODUCT 0     /* neon_dot.h has the steps that this adds */
#define PAIRS_INT8_PRODUCTS 0 /* and neon.h has these */

enum {
    LANES = 1,
    PANEL_VECTORS = 4,
    TILE_ROWS = 4,
    TILE_DEPTH = 1,
    DEPTHWISE_PIXELS = 4,
    INT8_TILE_ROWS = 2,
    INT8_DEPTH_GROUP = 1,
    INT8_INPUT_OFFSET = 0, /* what a tile adds to each item of a; the bias takes it back */
};

/* ---- Vectors of LANES floats or ints ---- */

typedef float f32v;
typedef int32_t i32v;

INLINE f32v f32_splat(float x) { return x; }
INLINE f32v f32_load(const float *from) { return *from; }
INLINE void f32_store(float *to, f32v x) { *to = x; }
/* Touch only the first `count` lanes, fewer than LANES. The others load as zero. */
INLINE f32v f32_load_part(const float *from, size_t count) { return count ? *from : 0; }
INLINE void f32_store_part(float *to, f32v x, size_t count) { memcpy(to, &x, count * sizeof x); }

INLINE f32v f32_add(f32v a, f32v b) { return a + b; }
INLINE f32v f32_sub(f32v a, f32v b) { return a - b; }
INLINE f32v f32_mul(f32v a, f32v b) { return a * b; }
INLINE f32v f32_div(f32v a, f32v b) { return a / b; }
/* a * b + c. Some back ends round once and some twice, so 8-bit results never depend on it. */
INLINE f32v f32_mul_add(f32v a, f32v b, f32v c) { return a * b + c; }
/* Within three units in the last place, for b of 1 or more. */
INLINE f32v f32_quick_div(f32v a, f32v b) { return a / b; }
INLINE f32v f32_sqrt(f32v x) { return sqrtf(x); }
INLINE f32v f32_abs(f32v x) { return fabsf(x); }
INLINE f32v f32_round(f32v x) { return rintf(x); }
INLINE f32v f32_floor(f32v x) { return floorf(x); }
/* NaN in either operand gives NaN. */
INLINE f32v f32_max(f32v a, f32v b) { return a > b || a != a ? a : b; }
INLINE f32v f32_min(f32v a, f32v b) { return a < b || a != a ? a : b; }
/* NaN in x gives NaN. */
INLINE f32v f32_at_least(f32v x, f32v low) { return x < low ? low : x; }
INLINE f32v f32_clamp(f32v x, f32v low, f32v high) {
    x = f32_at_least(x, low);
    return x > high ? high : x;
}
INLINE f32v f32_if_greater(f32v a, f32v b, f32v yes, f32v no) { return a > b ? yes : no; }

INLINE i32v i32_splat(int32_t x) { return x; }
INLINE i32v i32_load(const int32_t *from) { return *from; }
INLINE void i32_store(int32_t *to, i32v x) { *to = x; }
/* Integer arithmetic wraps. */
INLINE i32v i32_sub(i32v a, i32v b) { return (i32v)((uint32_t)a - (uint32_t)b); }
INLINE i32v i32_mul(i32v a, i32v b) { return (i32v)((uint32_t)a * (uint32_t)b); }
/* Shifts between the lowest bits and a float's exponent field. */
INLINE i32v i32_to_exponent(i32v x) { return (i32v)((uint32_t)x << 23); }
INLINE i32v i32_from_exponent(i32v x) { return x >> 23; }
INLINE f32v i32_to_f32(i32v x) { return (float)x; }
INLINE i32v f32_bits(f32v x) {
    return (union {
               f32v f;
               i32v i;
           }){.f = x}
        .i;
}
INLINE f32v f32_from_bits(i32v x) {
    return (union {
               f32v f;
               i32v i;
           }){.i = x}
        .f;
}

/* ---- Between bytes and floats. `flip` is for uint8, whose top bit is flipped to give int8 ---- */

/* Loads 4 * LANES int8 values, less their zero point. */
INLINE void load_int8(f32v to[4], const int8_t *from, int32_t zero_point, bool flip) {
    UNROLLED (i, 4) to[i] = (float)((int8_t)(from[i] ^ (flip ? 0x80 : 0)) - zero_point);
}

typedef struct {
    int32_t zero_point, lowest, highest;
} int8_range;

INLINE int8_range make_int8_range(int32_t zero_point, int32_t lowest, int32_t highest) {
    return (int8_range){zero_point, lowest, highest};
}

/* Rounds ties to even (NaN to 0), adds the zero point, clamps, and stores vectors * LANES bytes. */
INLINE void store_int8(int8_t *to, const f32v from[], size_t vectors, int8_range range, bool flip) {
    const float whole = 0x1.8p23f; /* adding it leaves no bits for a fraction */
    float low = (float)(range.lowest - range.zero_point);
    float high = (float)(range.highest - range.zero_point);
    UNROLLED (i, vectors) {
        float x = f32_clamp(from[i] == from[i] ? from[i] : 0, low, high);
        int32_t stored = f32_bits(x + whole) - f32_bits(whole) + range.zero_point;
        to[i] = (int8_t)(stored ^ (flip ? 0x80 : 0));
    }
}

/* ---- Products ---- */

#include "broadcast_tiles.h"

/* The same for AO_INT8_DEPTH_STEP products. b is (depth / group, columns, INT8_DEPTH_GROUP). */
INLINE void add_int8_tile_products(i32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                                   const int8_t *const a[], size_t k, const int8_t *b,
                                   bool paired) {
    (void)paired;
    for (size_t step = 0; step < AO_INT8_DEPTH_STEP; step++, b += PANEL_VECTORS)
        UNROLLED (i, rows)
            UNROLLED (j, vectors) sums[i][j] = i32_sub(sums[i][j], -a[i][k + step] * b[j]);
}

/* Adds x * w to the sums of eight channels, or of a whole vector if that is more. */
INLINE void add_wide_products(i32v sums[], const int8_t *x, const int16_t *w) {
    UNROLLED (i, 8) sums[i] = i32_sub(sums[i], -x[i] * w[i]);
}

/* ---- Sixteen bytes, whatever LANES is ---- */

typedef union {
    uint8_t u8[16];
    int8_t i8[16];
    float f32[4];
    double f64[2];
} bytes16;

INLINE bytes16 bytes_load(const void *from) {
    bytes16 x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void bytes_store(void *to, bytes16 x) { memcpy(to, &x, sizeof x); }

INLINE bytes16 bytes_xor(bytes16 x, uint8_t mask) {
    for (size_t i = 0; i < 16; i++) x.u8[i] ^= mask;
    return x;
}

INLINE bytes16 bytes_and(bytes16 a, bytes16 b) {
    for (size_t i = 0; i < 16; i++) a.u8[i] &= b.u8[i];
    return a;
}

INLINE bytes16 bytes_merge(merging how, bytes16 a, bytes16 b) {
    for (size_t i = 0; how == MAX_INT8 && i < 16; i++)
        a.i8[i] = a.i8[i] > b.i8[i] ? a.i8[i] : b.i8[i];
    for (size_t i = 0; how == MAX_UINT8 && i < 16; i++)
        a.u8[i] = a.u8[i] > b.u8[i] ? a.u8[i] : b.u8[i];
    for (size_t i = 0; how == MAX_FLOAT32 && i < 4; i++) a.f32[i] = f32_max(a.f32[i], b.f32[i]);
    for (size_t i = 0; how == ADD_FLOAT32 && i < 4; i++) a.f32[i] += b.f32[i];
    for (size_t i = 0; how == MAX_FLOAT64 && i < 2; i++)
        if (b.f64[i] > a.f64[i] || b.f64[i] != b.f64[i]) a.f64[i] = b.f64[i];
    return a;
}

/* Transposes a square of items whose sides are 16 bytes. */
INLINE void transpose_square(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                             size_t item) {
    for (size_t i = 0; i < 16 / item; i++)
        for (size_t j = 0; j < 16 / item; j++)
            memcpy(to + i * to_stride + j * item, from + j * from_stride + i * item, item);
}

/* Sixteen 16-bit sums of unsigned bytes: good for 257 additions. */
typedef struct {
    uint16_t lanes[16];
} byte_sums;

INLINE byte_sums no_byte_sums(void) { return (byte_sums){{0}}; }

INLINE byte_sums add_bytes(byte_sums sums, bytes16 x) {
    for (size_t i = 0; i < 16; i++) sums.lanes[i] += x.u8[i];
    return sums;
}

INLINE uint32_t total_byte_sums(byte_sums sums) {
    uint32_t total = 0;
    for (size_t i = 0; i < 16; i++) total += sums.lanes[i];
    return total;
}

/* Adds each lane to its own total. */
INLINE void spill_byte_sums(uint32_t totals[16], byte_sums sums) {
    for (size_t i = 0; i < 16; i++) totals[i] += sums.lanes[i];
}
