/* The part of neon_base.h that needs 64-bit ARM's instructions, or its 32 registers. */
#pragma once

/* A 6x16 tile is 24 sums, with six registers for rows of a and two for b. */
enum { PANEL_VECTORS = 4, TILE_ROWS = 6, TILE_DEPTH = 4, DEPTHWISE_PIXELS = 4 };

INLINE f32v f32_mul_add(f32v a, f32v b, f32v c) { return vfmaq_f32(c, a, b); }
INLINE f32v f32_div(f32v a, f32v b) { return vdivq_f32(a, b); }
INLINE f32v f32_sqrt(f32v x) { return vsqrtq_f32(x); }
INLINE f32v f32_round(f32v x) { return vrndnq_f32(x); }
INLINE f32v f32_floor(f32v x) { return vrndmq_f32(x); }
/* Ties go to even and NaN to 0. Beyond 2^22, the result need only be as large. */
INLINE i32v nearest_i32(f32v x) { return vcvtnq_s32_f32(x); }
INLINE uint32_t total_of_lanes(uint32x4_t x) { return vaddvq_u32(x); }

INLINE bytes16 larger_doubles(bytes16 a, bytes16 b) {
    return (bytes16)vmaxq_f64((float64x2_t)a, (float64x2_t)b);
}

INLINE void transpose_halves(bytes16 *a, bytes16 *b) {
    uint64x2_t x = (uint64x2_t)*a, y = (uint64x2_t)*b;
    *a = (bytes16)vtrn1q_u64(x, y), *b = (bytes16)vtrn2q_u64(x, y);
}

#define FOR_EACH_WIDE_STRUCTURE(apply) FOR_EACH_WAYS(apply, 64, 2)

/* Through the intrinsic, GCC 12 spills one of a full tile's registers. */
INLINE f32v add_lane_product(f32v sum, f32v b, f32v a, size_t lane) {
#define LANE(n)                                                                                    \
    if (lane == n) __asm__("fmla %0.4s, %1.4s, %2.s[" #n "]" : "+w"(sum) : "w"(b), "w"(a))
    LANE(0);
    LANE(1);
    LANE(2);
    LANE(3);
#undef LANE
    return sum;
}

INLINE void add_tile_products(f32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                              const float *const a[], size_t k, const float *b) {
    f32v row[TILE_ROWS], next = vld1q_f32(b);
    UNROLLED (i, rows) row[i] = vld1q_f32(a[i] + k);
    /* Each load is a step ahead of its use, or an in-order core would wait for it. */
    UNROLLED (step, TILE_DEPTH * vectors) {
        size_t lane = step / vectors, j = step % vectors, ahead = step + 1;
        f32v weights = next;
        if (ahead < TILE_DEPTH * vectors)
            next = vld1q_f32(b + (ahead / vectors * PANEL_VECTORS + ahead % vectors) * LANES);
        UNROLLED (i, rows) sums[i][j] = add_lane_product(sums[i][j], weights, row[i], lane);
    }
}

typedef struct {
    uint8x16x4_t first, second, third, fourth;
} byte_table;

INLINE byte_table load_byte_table(const uint8_t *entries) {
    return (byte_table){vld1q_u8_x4(entries), vld1q_u8_x4(entries + 64), vld1q_u8_x4(entries + 128),
                        vld1q_u8_x4(entries + 192)};
}

/* TBL reaches 64 entries, and gives zero for an index beyond them. */
INLINE void look_up_bytes(uint8_t *to, const uint8_t *from, const byte_table *table) {
    bytes16 x = vld1q_u8(from);
    bytes16 low = vorrq_u8(vqtbl4q_u8(table->first, x),
                           vqtbl4q_u8(table->second, veorq_u8(x, vdupq_n_u8(64))));
    bytes16 high = vorrq_u8(vqtbl4q_u8(table->third, veorq_u8(x, vdupq_n_u8(128))),
                            vqtbl4q_u8(table->fourth, veorq_u8(x, vdupq_n_u8(192))));
    vst1q_u8(to, vorrq_u8(low, high));
}
