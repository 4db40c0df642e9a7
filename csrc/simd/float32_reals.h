/* The layers' kernels compute in `real`, so that neon_f16.h can build them again in float16.
 * Everywhere else a real is a float. */
#pragma once

#define IS_FLOAT16 0

typedef float real;
typedef f32v realv;

enum { REAL_LANES = LANES, REAL_TILE_DEPTH = TILE_DEPTH };

#define REAL_TYPE AO_FLOAT32

#define real_splat f32_splat
#define real_load f32_load
#define real_store f32_store
#define real_load_part f32_load_part
#define real_store_part f32_store_part
#define real_add f32_add
#define real_sub f32_sub
#define real_mul f32_mul
#define real_div f32_div
#define real_mul_add f32_mul_add
#define real_max f32_max
#define real_min f32_min
#define real_at_least f32_at_least
#define real_clamp f32_clamp
#define real_if_greater f32_if_greater
#define add_real_tile_products add_tile_products

/* For what needs float32's precision whatever a real is: sums, and functions of a vector. */
#define f32_load_reals f32_load
#define f32_load_reals_part f32_load_part
#define floats_of_real(x, part) (x)
#define real_of_floats(parts) (*(parts))
