/* Compiled once for each back end, with BACKEND naming its header in simd/. */
#define QUOTED(text) #text
#define QUOTE(text) QUOTED(text)
#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

// clang-format off
#include QUOTE(simd/BACKEND.h)
// clang-format on

#include "kernels/copy.h"
#include "kernels/depthwise.h"
#include "kernels/elementwise.h"
#include "kernels/gemm.h"
#include "kernels/im2col.h"
#include "kernels/image.h"
#include "kernels/pool.h"
#include "kernels/pool_indices.h"
#include "kernels/reduce.h"
#include "kernels/resize.h"
#include "kernels/softmax.h"
#include "kernels/winograd.h"

const ao_backend JOIN(ao_backend_, BACKEND) = {
    .name = QUOTE(BACKEND),
    .tile_rows = TILE_ROWS,
    .int8_tile_rows = INT8_TILE_ROWS,
    .panel_columns = PANEL_COLUMNS,
    .int8_depth_group = INT8_DEPTH_GROUP,
    .has_dot_product = HAS_DOT_PRODUCT,
    .kernels =
        {
            [AO_COPY] = copy_kernel,
            [AO_MAP_BYTES] = map_bytes_kernel,
            [AO_ELEMENTWISE] = elementwise_kernel,
            [AO_REDUCE] = reduce_kernel,
            [AO_IM2COL] = im2col_kernel,
            [AO_GEMM] = gemm_kernel,
            [AO_DEPTHWISE] = depthwise_kernel,
            [AO_WINOGRAD] = winograd_kernel,
            [AO_POOL] = pool_kernel,
            [AO_POOL_INDICES] = pool_indices_kernel,
            [AO_RESIZE] = resize_kernel,
            [AO_SOFTMAX_INT8] = softmax_int8_kernel,
            [AO_IMAGE] = image_kernel,
        },
};
