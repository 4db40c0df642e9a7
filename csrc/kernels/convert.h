/* Runs of stored values to floats and back. No step is fused, so every back end gives equal bits.
 */
#pragma once

enum { CONVERTED = 4 * LANES };

INLINE size_t type_bytes(ao_type type) {
    if (type == AO_INT8 || type == AO_UINT8) return 1;
    return type == AO_FLOAT16 ? 2 : type == AO_FLOAT64 ? 8 : 4;
}

/* uint8 is int8 with the top bit flipped. */
INLINE int32_t signed_zero_point(ao_format format) {
    return format.zero_point - (format.type == AO_UINT8 ? 128 : 0);
}

INLINE void load_group(ao_type type, float *to, const char *from, int32_t zero_point, f32v scale) {
    f32v x[4];
    if (type == AO_INT32) {
        UNROLLED (i, 4)
            x[i] = i32_to_f32(
                i32_sub(i32_load((const int32_t *)from + i * LANES), i32_splat(zero_point)));
    } else {
        load_int8(x, (const int8_t *)from, zero_point, type == AO_UINT8);
    }
    UNROLLED (i, 4) f32_store(to + i * LANES, f32_mul(x[i], scale));
}

INLINE void store_group(ao_type type, char *to, const float *from, int8_range range, f32v scale) {
    f32v x[4];
    UNROLLED (i, 4) x[i] = f32_mul(f32_load(from + i * LANES), scale);
    store_int8((int8_t *)to, x, 4, range, type == AO_UINT8);
}

INLINE void load_as(ao_type type, ao_format format, float *to, const char *from, size_t count) {
    int32_t zero_point = signed_zero_point(format);
    f32v scale = f32_splat(format.scale);
    size_t last = count - CONVERTED;
    for (size_t i = 0; i < last; i += CONVERTED)
        load_group(type, to + i, from + i * type_bytes(type), zero_point, scale);
    load_group(type, to + last, from + last * type_bytes(type), zero_point, scale);
}

INLINE void store_as(ao_type type, ao_format format, char *to, const float *from, size_t count) {
    int8_range range = make_int8_range(signed_zero_point(format), INT8_MIN, INT8_MAX);
    f32v scale = f32_splat(format.scale);
    size_t last = count - CONVERTED;
    for (size_t i = 0; i < last; i += CONVERTED) store_group(type, to + i, from + i, range, scale);
    store_group(type, to + last, from + last, range, scale);
}

/* From int8, uint8 or int32. */
NOINLINE void load_integers(const ao_format *format, float *to, const char *from, size_t count) {
    if (count < CONVERTED) {
        int32_t stored[CONVERTED] = {0};
        float real[CONVERTED];
        memcpy(stored, from, count * type_bytes(format->type));
        load_integers(format, real, (const char *)stored, CONVERTED);
        memcpy(to, real, count * sizeof(float));
    } else if (format->type == AO_INT8) {
        load_as(AO_INT8, *format, to, from, count);
    } else if (format->type == AO_UINT8) {
        load_as(AO_UINT8, *format, to, from, count);
    } else {
        load_as(AO_INT32, *format, to, from, count);
    }
}

/* To int8 or uint8. */
NOINLINE void store_integers(const ao_format *format, char *to, const float *from, size_t count) {
    if (count < CONVERTED) {
        float real[CONVERTED] = {0};
        char stored[CONVERTED];
        memcpy(real, from, count * sizeof(float));
        store_integers(format, stored, real, CONVERTED);
        memcpy(to, stored, count);
    } else if (format->type == AO_INT8) {
        store_as(AO_INT8, *format, to, from, count);
    } else {
        store_as(AO_UINT8, *format, to, from, count);
    }
}

/* From and to the formats that are not `real`: float32 for float16, and otherwise integers. */
#if IS_FLOAT16
#define load_reals(format, to, from, count) narrow_floats(to, (const float *)(from), count)
#define store_reals(format, to, from, count) widen_reals((float *)(to), from, count)
#else
#define load_reals load_integers
#define store_reals store_integers
#endif
