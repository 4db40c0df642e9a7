/* Compiled once for each back end, with BACKEND naming its header in simd/. */
#define QUOTED(text) #text
#define QUOTE(text) QUOTED(text)
#define JOINED(a, b) a##b
#define JOIN(a, b) JOINED(a, b)

// clang-format off
#include QUOTE(simd/BACKEND.h)
// clang-format on

#ifndef IS_FLOAT16
#include "simd/float32_reals.h"
#endif

#include "kernels/depthwise.h"
#include "kernels/elementwise.h"
#include "kernels/gemm.h"
#include "kernels/pool.h"
#include "kernels/reduce.h"
#include "kernels/winograd.h"

#if !IS_FLOAT16
#include "kernels/arg_max.h"
#include "kernels/copy.h"
#include "kernels/image.h"
#include "kernels/pool_indices.h"
#include "kernels/resize.h"
#include "kernels/softmax.h"
#endif

/* A symbol, by which the check of a wheel tells one back end's functions from another's. */
__attribute__((used)) static const char JOIN(name_of_, BACKEND)[] = QUOTE(BACKEND);

const ao_backend JOIN(ao_backend_, BACKEND) = {
    .name = JOIN(name_of_, BACKEND),
    .tile_rows = TILE_ROWS,
    .int8_tile_rows = INT8_TILE_ROWS,
    .panel_columns = PANEL_COLUMNS,
    .int8_depth_group = INT8_DEPTH_GROUP,
    .channel_block = CHANNELS,
    .int8_input_offset = INT8_INPUT_OFFSET,
    .has_dot_product = HAS_DOT_PRODUCT,
    .pairs_products = PAIRS_INT8_PRODUCTS,
    .kernels[AO_ELEMENTWISE] = elementwise_kernel,
    .kernels[AO_REDUCE] = reduce_kernel,
    .kernels[AO_IM2COL] = im2col_kernel,
    .kernels[AO_GEMM] = gemm_kernel,
    .kernels[AO_DEPTHWISE] = depthwise_kernel,
    .kernels[AO_WINOGRAD] = winograd_kernel,
    .kernels[AO_POOL] = pool_kernel,
#if !IS_FLOAT16
    .kernels[AO_ARG_MAX] = arg_max_kernel,
    .kernels[AO_COPY] = copy_kernel,
    .kernels[AO_MAP_BYTES] = map_bytes_kernel,
    .kernels[AO_POOL_INDICES] = pool_indices_kernel,
    .kernels[AO_RESIZE] = resize_kernel,
    .kernels[AO_SOFTMAX_INT8] = softmax_int8_kernel,
    .kernels[AO_IMAGE] = image_kernel,
#endif
};
