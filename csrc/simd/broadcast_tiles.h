/* The float tile for back ends that load each item of a into every lane. */
#pragma once

/* Adds TILE_DEPTH products to each sum of a tile, from a[row][k...] and a panel's rows at b. */
INLINE void add_tile_products(f32v sums[][PANEL_VECTORS], size_t rows, size_t vectors,
                              const float *const a[], size_t k, const float *b) {
    UNROLLED (step, TILE_DEPTH)
        UNROLLED (i, rows)
            UNROLLED (j, vectors) {
                f32v weights = f32_load(b + (step * PANEL_VECTORS + j) * LANES);
                sums[i][j] = f32_mul_add(f32_splat(a[i][k + step]), weights, sums[i][j]);
            }
}
