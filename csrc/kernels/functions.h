/* Transcendental functions of a bundle, to about a part in a million. NaN gives NaN. */
#pragma once

#include "bundles.h"

#define POLYNOMIAL(x, ...)                                                                         \
    polynomial(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* Coefficients run from the highest power down. */
INLINE bundle polynomial(bundle x, const float coefficients[], size_t count) {
    bundle sum = all(coefficients[0]);
    UNROLLED (i, count - 1) sum = mul_add(sum, x, all(coefficients[i + 1]));
    return sum;
}

#define LN2 0.693147181f
/* Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits. */
#define ROUNDER (0x1.8p23f + 127)

INLINE bundle power_of_two(bundle rounded) {
    return EACH(f32_from_bits(i32_to_exponent(f32_bits(rounded.at[i]))));
}

/* exp(x) = power * (1 + fraction), where power is 2^(n - less) for the nearest whole n. */
typedef struct {
    bundle power, fraction;
} exponential;

/* n - less must be from -127, where the power is 0, to 128, where it is infinite. */
INLINE exponential split_exp(bundle x, bundle less) {
    bundle rounded = mul_add(x, all(1 / LN2), all(ROUNDER));
    bundle n = shifted(rounded, -ROUNDER);
    /* ln 2 in two parts, the first so short that its product with n is exact. */
    bundle r = mul_add(n, all(2.12194440e-4f), mul_add(n, all(-0.693359375f), x));
    bundle curve = POLYNOMIAL(r, 0.00831247799f, 0.0418905511f, 0.166671163f, 0.499992288f);
    bundle power = power_of_two(sub(rounded, less));
    return (exponential){power, mul_add(mul(r, r), curve, r)};
}

/* Scaling in two steps reaches the denormals and the largest floats. */
INLINE bundle exp_of(bundle x) {
    bundle zero = all(0);
    exponential e = split_exp(clamped(x, -104, 89), if_greater(x, zero, all(32), all(-32)));
    bundle rest = if_greater(x, zero, all(0x1p32f), all(0x1p-32f));
    return mul(mul_add(e.power, e.fraction, e.power), rest);
}

/* For x <= 0. Results too small to be normal floats are 0, which spares the sums that follow. */
INLINE bundle exp_of_negative(bundle x) {
    exponential e = split_exp(clamped(x, -88, 0), all(0));
    return mul_add(e.power, e.fraction, e.power);
}

/* exp(x) - 1, accurate near 0, for x from -87 to 87. */
INLINE bundle exp_less_one(bundle x) {
    exponential e = split_exp(x, all(0));
    return mul_add(e.power, e.fraction, shifted(e.power, -1));
}

/* exp(-x) = power * (q - u) / (q + u) within 4.4e-7, a ratio that shares the sigmoid's own
 * division. At -88.5 the power is infinite, so a large negative x gives exactly 0. */
INLINE bundle sigmoid_of(bundle x) {
    x = clamped(x, -88.5f, 87);
    bundle rounded = mul_add(x, all(-1 / LN2), all(ROUNDER));
    bundle power = power_of_two(rounded);
    bundle r = mul_add(shifted(rounded, -ROUNDER), all(LN2), x);
    bundle q = mul_add(r, r, all(12.030133f)), u = scaled(r, 6.0150288f);
    bundle sum = add(q, u);
    return quick_divide(sum, mul_add(power, sub(q, u), sum));
}

INLINE bundle tanh_of(bundle x) {
    bundle e = exp_less_one(clamped(add(x, x), -20, 20));
    return divide(e, shifted(e, 2));
}

/* erfc(|x|), within 1.5e-7: Abramowitz and Stegun's formula 7.1.26. */
INLINE bundle erfc_of_magnitude(bundle x) {
    bundle t = quick_divide(all(1), mul_add(magnitude(x), all(0.3275911f), all(1)));
    bundle curve =
        POLYNOMIAL(t, 1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f);
    return mul(mul(curve, t), exp_of_negative(mul(x, scaled(x, -1))));
}

/* Near 0, 1 - erfc would cancel, so the Taylor series takes over. */
INLINE bundle erf_of(bundle x) {
    bundle below = shifted(erfc_of_magnitude(x), -1);
    bundle far = if_greater(x, all(0), scaled(below, -1), below);
    bundle near = POLYNOMIAL(mul(x, x), 0.00522397763f, -0.0268661706f, 0.112837917f, -0.376126389f,
                             1.12837917f);
    return if_greater(magnitude(x), all(0.4f), far, mul(x, near));
}

INLINE bundle gelu_of(bundle x) {
    bundle tail = scaled(erfc_of_magnitude(scaled(x, 0.707106781f)), 0.5f);
    return mul(x, if_greater(x, all(0), sub(all(1), tail), tail));
}

/* 0.5 (1 + tanh z) is sigmoid(2 z). */
INLINE bundle gelu_tanh_of(bundle x) {
    bundle twice_z = mul(x, POLYNOMIAL(mul(x, x), 0.0713548163f, 1.59576912f));
    return mul(x, sigmoid_of(twice_z));
}

/* log(1 + x) = 2 artanh(x / (2 + x)), for x from -0.3 to 1. */
INLINE bundle log_of_one_plus(bundle x) {
    bundle s = divide(x, shifted(x, 2));
    return mul(s, POLYNOMIAL(mul(s, s), 2 / 13.f, 2 / 11.f, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f, 2));
}

/* x = 2^n m, with m from sqrt(1/2) to sqrt(2). */
INLINE i32v exponent_near_one(f32v x) {
    return i32_from_exponent(i32_sub(f32_bits(x), f32_bits(f32_splat(0.707106781f))));
}

INLINE f32v mantissa_near_one(f32v x) {
    return f32_from_bits(i32_sub(f32_bits(x), i32_to_exponent(exponent_near_one(x))));
}

INLINE bundle log_of(bundle x) {
    bundle zero = all(0), least_normal = all(0x1p-126f);
    bundle normal = if_greater(least_normal, x, scaled(x, 0x1p24f), x);
    bundle m = EACH(mantissa_near_one(normal.at[i])),
           n = EACH(i32_to_f32(exponent_near_one(normal.at[i])));
    bundle power = sub(n, if_greater(least_normal, x, all(24), zero));
    bundle ordinary = mul_add(power, all(LN2), log_of_one_plus(shifted(m, -1)));
    bundle not_positive = if_greater(zero, x, all(NAN), shifted(x, -INFINITY));
    return if_greater(x, zero, if_greater(all(INFINITY), x, ordinary, x), not_positive);
}

INLINE bundle softplus_of(bundle x) {
    return add(clamped(x, 0, INFINITY), log_of_one_plus(exp_of_negative(scaled(magnitude(x), -1))));
}
