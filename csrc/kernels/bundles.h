/* Several vectors that take each step together. A long function of one vector would wait on itself
 * at every step, and ARM's cores look too few instructions ahead to start on the next. */
#pragma once

enum { BUNDLE_VECTORS = PANEL_VECTORS };

typedef struct {
    f32v at[BUNDLE_VECTORS];
} bundle;

/* The bundle whose vector i is `step`. */
#define EACH(step)                                                                                 \
    ({                                                                                             \
        bundle each;                                                                               \
        UNROLLED (i, BUNDLE_VECTORS) each.at[i] = step;                                            \
        each;                                                                                      \
    })

INLINE bundle all(float x) { return EACH(f32_splat(x)); }
INLINE bundle add(bundle a, bundle b) { return EACH(f32_add(a.at[i], b.at[i])); }
INLINE bundle sub(bundle a, bundle b) { return EACH(f32_sub(a.at[i], b.at[i])); }
INLINE bundle mul(bundle a, bundle b) { return EACH(f32_mul(a.at[i], b.at[i])); }
INLINE bundle divide(bundle a, bundle b) { return EACH(f32_div(a.at[i], b.at[i])); }
INLINE bundle quick_divide(bundle a, bundle b) { return EACH(f32_quick_div(a.at[i], b.at[i])); }
INLINE bundle magnitude(bundle x) { return EACH(f32_abs(x.at[i])); }
INLINE bundle at_most(bundle x, float high) { return EACH(f32_min(x.at[i], f32_splat(high))); }
INLINE bundle scaled(bundle x, float factor) { return mul(x, all(factor)); }
INLINE bundle shifted(bundle x, float offset) { return add(x, all(offset)); }

INLINE bundle mul_add(bundle a, bundle b, bundle c) {
    return EACH(f32_mul_add(a.at[i], b.at[i], c.at[i]));
}

INLINE bundle clamped(bundle x, float low, float high) {
    return EACH(f32_clamp(x.at[i], f32_splat(low), f32_splat(high)));
}

INLINE bundle if_greater(bundle a, bundle b, bundle yes, bundle no) {
    return EACH(f32_if_greater(a.at[i], b.at[i], yes.at[i], no.at[i]));
}
