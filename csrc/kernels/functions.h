/* Transcendental functions of a vector, to a few units in the last place. NaN gives NaN. */
#pragma once

#define POLYNOMIAL(x, ...)                                                                         \
    polynomial(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* Coefficients run from the highest power down. */
INLINE f32v polynomial(f32v x, const float coefficients[], size_t count) {
    f32v sum = f32_splat(coefficients[0]);
    UNROLLED (i, count - 1) sum = f32_mul_add(sum, x, f32_splat(coefficients[i + 1]));
    return sum;
}

INLINE f32v clamp_between(f32v x, float low, float high) {
    return f32_clamp(x, f32_splat(low), f32_splat(high));
}

INLINE f32v scaled(f32v x, float factor) { return f32_mul(x, f32_splat(factor)); }
INLINE f32v shifted(f32v x, float offset) { return f32_add(x, f32_splat(offset)); }

#define LN2 0.693147181f
/* Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits. */
#define ROUNDER (0x1.8p23f + 127)

/* exp(x) = power * (1 + fraction), where power is 2^(n - less) for the nearest whole n. */
typedef struct {
    f32v power, fraction;
} exponential;

/* n - less must be from -127, where the power is 0, to 128, where it is infinite. */
INLINE exponential split_exp(f32v x, f32v less) {
    f32v rounded = f32_mul_add(x, f32_splat(1 / LN2), f32_splat(ROUNDER));
    f32v n = shifted(rounded, -ROUNDER);
    /* ln 2 in two parts, the first so short that its product with n is exact. */
    f32v r = f32_mul_add(n, f32_splat(2.12194440e-4f), f32_mul_add(n, f32_splat(-0.693359375f), x));
    f32v curve = POLYNOMIAL(r, 0.00831247799f, 0.0418905511f, 0.166671163f, 0.499992288f);
    f32v power = f32_from_bits(i32_to_exponent(f32_bits(f32_sub(rounded, less))));
    return (exponential){power, f32_mul_add(f32_mul(r, r), curve, r)};
}

/* Scaling in two steps reaches the denormals and the largest floats. */
INLINE f32v f32_exp(f32v x) {
    f32v zero = f32_splat(0);
    exponential e = split_exp(clamp_between(x, -104, 89),
                              f32_if_greater(x, zero, f32_splat(32), f32_splat(-32)));
    f32v rest = f32_if_greater(x, zero, f32_splat(0x1p32f), f32_splat(0x1p-32f));
    return f32_mul(f32_mul_add(e.power, e.fraction, e.power), rest);
}

/* For x <= 0. Results too small to be normal floats are 0, which spares the sums that follow. */
INLINE f32v exp_of_negative(f32v x) {
    exponential e = split_exp(clamp_between(x, -88, 0), f32_splat(0));
    return f32_mul_add(e.power, e.fraction, e.power);
}

/* exp(x) - 1, accurate near 0, for x from -87 to 87. */
INLINE f32v exp_less_one(f32v x) {
    exponential e = split_exp(x, f32_splat(0));
    return f32_mul_add(e.power, e.fraction, shifted(e.power, -1));
}

/* exp(-x) = power * (q - u) / (q + u), the Pade approximant of order 3, which shares the sigmoid's
 * own division. At -88.5 the power is infinite, so a large negative x gives exactly 0. */
INLINE f32v f32_sigmoid(f32v x) {
    x = clamp_between(x, -88.5f, 87);
    f32v rounded = f32_mul_add(x, f32_splat(-1 / LN2), f32_splat(ROUNDER));
    f32v power = f32_from_bits(i32_to_exponent(f32_bits(rounded)));
    f32v r = f32_mul_add(shifted(rounded, -ROUNDER), f32_splat(LN2), x);
    f32v square = f32_mul(r, r);
    f32v q = POLYNOMIAL(square, 12, 120), u = f32_mul(r, shifted(square, 60));
    f32v sum = f32_add(q, u);
    return f32_quick_div(sum, f32_mul_add(power, f32_sub(q, u), sum));
}

INLINE f32v f32_tanh(f32v x) {
    f32v e = exp_less_one(clamp_between(f32_add(x, x), -20, 20));
    return f32_div(e, shifted(e, 2));
}

/* erfc(|x|), within 1.5e-7: Abramowitz and Stegun's formula 7.1.26. */
INLINE f32v erfc_of_magnitude(f32v x) {
    f32v t =
        f32_quick_div(f32_splat(1), f32_mul_add(f32_abs(x), f32_splat(0.3275911f), f32_splat(1)));
    f32v curve =
        POLYNOMIAL(t, 1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f);
    return f32_mul(f32_mul(curve, t), exp_of_negative(f32_mul(x, scaled(x, -1))));
}

/* Near 0, 1 - erfc would cancel, so the Taylor series takes over. */
INLINE f32v f32_erf(f32v x) {
    f32v below = shifted(erfc_of_magnitude(x), -1);
    f32v far = f32_if_greater(x, f32_splat(0), scaled(below, -1), below);
    f32v near = POLYNOMIAL(f32_mul(x, x), 0.00522397763f, -0.0268661706f, 0.112837917f,
                           -0.376126389f, 1.12837917f);
    return f32_if_greater(f32_abs(x), f32_splat(0.4f), far, f32_mul(x, near));
}

INLINE f32v f32_gelu(f32v x) {
    f32v tail = scaled(erfc_of_magnitude(scaled(x, 0.707106781f)), 0.5f);
    return f32_mul(x, f32_if_greater(x, f32_splat(0), f32_sub(f32_splat(1), tail), tail));
}

/* 0.5 (1 + tanh z) is sigmoid(2 z). */
INLINE f32v f32_gelu_tanh(f32v x) {
    f32v twice_z = f32_mul(x, POLYNOMIAL(f32_mul(x, x), 0.0713548163f, 1.59576912f));
    return f32_mul(x, f32_sigmoid(twice_z));
}

/* log(1 + x) = 2 artanh(x / (2 + x)), for x from -0.3 to 1. */
INLINE f32v log_of_one_plus(f32v x) {
    f32v s = f32_div(x, shifted(x, 2));
    return f32_mul(
        s, POLYNOMIAL(f32_mul(s, s), 2 / 13.f, 2 / 11.f, 2 / 9.f, 2 / 7.f, 2 / 5.f, 2 / 3.f, 2));
}

INLINE f32v f32_log(f32v x) {
    f32v zero = f32_splat(0), least_normal = f32_splat(0x1p-126f);
    i32v bits = f32_bits(f32_if_greater(least_normal, x, scaled(x, 0x1p24f), x));
    /* x = 2^n m, with m from sqrt(1/2) to sqrt(2). */
    i32v n = i32_from_exponent(i32_sub(bits, f32_bits(f32_splat(0.707106781f))));
    f32v m = f32_from_bits(i32_sub(bits, i32_to_exponent(n)));
    f32v power = f32_sub(i32_to_f32(n), f32_if_greater(least_normal, x, f32_splat(24), zero));
    f32v ordinary = f32_mul_add(power, f32_splat(LN2), log_of_one_plus(shifted(m, -1)));
    f32v not_positive = f32_if_greater(zero, x, f32_splat(NAN), shifted(x, -INFINITY));
    return f32_if_greater(x, zero, f32_if_greater(f32_splat(INFINITY), x, ordinary, x),
                          not_positive);
}

INLINE f32v f32_softplus(f32v x) {
    return f32_add(clamp_between(x, 0, INFINITY),
                   log_of_one_plus(exp_of_negative(scaled(f32_abs(x), -1))));
}
