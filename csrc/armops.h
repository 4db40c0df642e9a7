/* The interface between Python and the kernels. build_ffi.py derives cffi's declarations from it.
 *
 * Python checks every size and allocates every buffer; C trusts what it is given. A step applies
 * one kernel to a grid of rows and columns, and any rectangle of that grid can run on its own.
 * Strides are in bytes.
 */
#ifndef ARMOPS_H
#define ARMOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AO_MAX_AXES 32
#define AO_MAX_OPERANDS 7
#define AO_MAX_THREADS 256
#define AO_MAX_LINKS 8
#define AO_INT8_DEPTH_STEP 8
#define AO_ARG_MAX_LENGTH 256
#define AO_IMAGE_BLOCK 256
#define AO_SUM_OFFSET 1262485504

/* ---- Shared descriptions ---- */

typedef enum { AO_FLOAT32, AO_FLOAT16, AO_FLOAT64, AO_INT8, AO_UINT8, AO_INT32 } ao_type;

/* Integers load as (x - zero_point) * scale, and store as rint(x * scale) + zero_point. */
typedef struct {
    ao_type type;
    float scale;
    int32_t zero_point;
} ao_format;

typedef enum {
    AO_IDENTITY,
    AO_CLAMP,
    AO_LEAKY_RELU,
    AO_HARDSIGMOID,
    AO_HARDSWISH, /* the last that is computed in float16 where the arrays are */
    AO_ELU,
    AO_SIGMOID,
    AO_SILU,
    AO_TANH,
    AO_GELU,
    AO_GELU_TANH,
    AO_SOFTPLUS,
    AO_ERF,
    AO_EXP,
    AO_LOG,
    AO_SQRT,
    AO_ABS,
    AO_ROUND,
    AO_FLOOR
} ao_function;

typedef struct {
    ao_function kind;
    float alpha, beta;
} ao_activation;

/* How a sum of products is computed. */
typedef enum {
    AO_FLOAT_PRODUCTS,
    AO_INT8_PRODUCTS,
    /* On a back end that `pairs_products`: no weight is -128, so two products fit in 16 bits. */
    AO_PAIRED_INT8_PRODUCTS,
    /* Depthwise, on a back end that `has_dot_product`: */
    AO_DOT_PRODUCTS,      /* a weight is four lines of one column */
    AO_SPLIT_DOT_PRODUCTS /* the same, with weights of nine bits as the sum of two */
} ao_products;

/* What becomes of a finished sum. */
typedef struct {
    ao_activation activation; /* for float sums */
    bool requantizes;         /* int32 sums to int8, with one scale for each channel */
    int8_t zero_point, lowest, highest;
    /* On a back end that `has_dot_product`: sums are below 2^22, scaled sums below 2^15 - 128, the
     * zero point is even, there is no clamp, and the bias includes AO_SUM_OFFSET. */
    bool is_bounded;
} ao_epilogue;

/* A kernel's walk over channels-last images, as (depth, height, width). A line is one (z, y). */
typedef struct {
    ptrdiff_t input[3], output[3], kernel[3], stride[3], dilation[3], before[3];
    ptrdiff_t pixel_stride;
    size_t ring_lines; /* if not 0, the input holds only so many lines, and they wrap round */
} ao_window;

/* Up to three strided arrays, walked together as a stack of planes. The grid's rows run through
 * every plane. */
typedef struct {
    size_t outer_axes, outer_sizes[AO_MAX_AXES], plane_rows;
    ptrdiff_t outer_strides[3][AO_MAX_AXES], row_strides[3], column_strides[3];
} ao_planes;

/* ---- Kernels: their parameters, operands and grids ---- */

typedef enum {
    AO_COPY,
    AO_MAP_BYTES,
    AO_ELEMENTWISE,
    AO_REDUCE,
    AO_ARG_MAX,
    AO_IM2COL,
    AO_GEMM,
    AO_DEPTHWISE,
    AO_WINOGRAD,
    AO_POOL,
    AO_POOL_INDICES,
    AO_RESIZE,
    AO_SOFTMAX_INT8,
    AO_IMAGE,
    AO_KERNEL_COUNT,
    AO_CHAIN /* no kernel, but several steps run depth first */
} ao_kernel;

/* Operands: out, in. */
typedef struct {
    ao_planes planes;
    size_t item_bytes;
} ao_copy;

/* Operands: out, in, and a table of 256 bytes. With no table, flips each byte's top bit. */
typedef struct {
    ao_planes planes;
} ao_map_bytes;

typedef enum {
    AO_FIRST,
    AO_ADD,
    AO_SUBTRACT,
    AO_MULTIPLY,
    AO_DIVIDE,
    AO_MAXIMUM,
    AO_MINIMUM,
    AO_PRELU
} ao_binary;

/* Operands: out, a, b. Columns are contiguous, or for one of a and b have stride 0. */
typedef struct {
    ao_planes planes;
    ao_format formats[3];
    ao_binary binary;
    ao_activation activation;
} ao_elementwise;

typedef enum { AO_SUM, AO_MAX, AO_MIN, AO_DOT } ao_reduction;

/* Operands: out (rows, inner), in (rows, length, inner), and for AO_DOT a vector of `length`.
 * Bytes sum to int32, and have AO_MAX only for an `inner` of 1 and a `length` of 64 or more. */
typedef struct {
    ao_type type;
    ao_reduction kind;
    size_t length, inner;
    float divisor;
} ao_reduce;

/* Operands: out, of int32 or int64, and in (rows, length), with a length of AO_ARG_MAX_LENGTH at
 * most. */
typedef struct {
    ao_type type;
    size_t length;
    bool is_wide;
} ao_arg_max;

/* Operands: out, in. A row is one output pixel's patch, in the order (kz, ky, kx, channel). */
typedef struct {
    ao_window window;
    size_t tap_bytes;
    ptrdiff_t patch_stride;
    uint8_t fill;
} ao_im2col;

/* Operands: out, a, packed b, bias, then residual (float) or scales, weight zero points (int8).
 * The grid's columns are the panels of b, through every group; bias and the like are padded to
 * whole panels. Scratch: gathered rows, then partial sums, then row sums. */
typedef struct {
    ao_products products;
    size_t depth, columns; /* of one group; an int8 depth is whole steps */
    ptrdiff_t a_stride, a_group_stride, out_stride, out_group_stride, residual_stride;
    size_t block_rows, block_depth, block_panels;
    size_t partials_offset, row_sums_offset;
    int32_t weight_zero_point; /* if all columns share one, in place of the operand */
    bool gathers;              /* a is an image, whose patches are copied out a block at a time */
    ao_im2col patches;
    ao_epilogue epilogue;
} ao_gemm;

/* Operands: out, in, weights, bias, one pixel of padding, scales. Rows are output pixels. Weights
 * are (channel blocks, kx, kz, ky, channel_block), and int16 for AO_INT8_PRODUCTS.
 * Scratch: a pointer for each tap of `chunk_pixels`. */
typedef struct {
    ao_products products;
    ao_window window;
    size_t channels, chunk_pixels;
    ptrdiff_t out_stride;
    ao_epilogue epilogue;
} ao_depthwise;

/* Operands: out, in, packed weights for each point, bias, residual, one pixel of zeros. Rows are
 * squares of `tile` x `tile` output pixels, and columns are panels. Scratch: the points of a block
 * of tiles, their products, a spare pixel, then the GEMM's. */
typedef struct {
    ao_window window;
    size_t tile, channels;
    ptrdiff_t out_stride, residual_stride;
    ptrdiff_t inputs_stride, products_stride; /* between points, in scratch */
    size_t products_offset, spare_offset;
    ao_gemm gemm; /* of one point */
    ao_activation activation;
} ao_winograd;

/* Operands: out, in, both dense. Rows are output pixels. Scratch: tap offsets, merged lines,
 * phases. */
typedef struct {
    ao_window window;
    ao_type type;
    bool averages;
    float numerator; /* an average is sum * (numerator / count) */
    ptrdiff_t counted_begin[3], counted_end[3];
    size_t chunk_pixels, chunk_lines, line_offset, phases_offset;
} ao_pool;

typedef struct {
    int32_t first, second;
    float weight; /* of the second */
} ao_sample;

/* Operands: out, in, and an ao_sample for each output line and each output pixel of a line. Rows
 * are output lines. Without the second table, lines keep their width. Scratch: three lines. */
typedef struct {
    bool linear;
    ao_format formats[2];
    size_t height, width, out_height, out_width, pixel_items, item_bytes, scratch_line_bytes;
    size_t repeats; /* if not 0, the second table takes each pixel so many times */
} ao_resize;

/* Operands: out, in, exp(-d * input scale) for d in 0..255. Each row sums to 1. */
typedef struct {
    size_t length;
    ao_format format;
} ao_softmax_int8;

/* A line of a picture, between two of the frame's. Offsets are in bytes. */
typedef struct {
    ptrdiff_t upper, lower, out;
    float weight;
    uint32_t plane;
} ao_image_line;

/* Operands: out, frame, an ao_image_line for each row, and for each item of a line: its (left,
 * right) offsets in the frame, the right one's weight, and by plane its gain, then its bias. An
 * item is a weighted sum of up to three of the frame's channels. */
typedef struct {
    size_t items, terms;
    ptrdiff_t term_offsets[3];
    float term_weights[3];
    ao_format format;
} ao_image;

/* ---- Back ends and plans ---- */

typedef struct ao_task ao_task;

typedef struct {
    const char *name;
    size_t tile_rows, int8_tile_rows, panel_columns;
    size_t int8_depth_group;   /* consecutive weights of one column that lie together in a panel */
    size_t channel_block;      /* the fewest channels that depthwise and Winograd layers can take */
    int32_t int8_input_offset; /* the GEMM adds this to each item of a */
    bool has_dot_product, pairs_products;
    void (*kernels[AO_KERNEL_COUNT])(const void *parameters, const ao_task *task);
} ao_backend;

/* The back ends that this CPU can run, best first, then NULL. */
const ao_backend *ao_usable_backend(size_t index);

/* The same kernels on float16 arrays, if the back end and this CPU have them; otherwise NULL. */
const ao_backend *ao_float16_backend(const ao_backend *backend);

/* An address, as an offset from one of a run's buffers. */
typedef struct {
    size_t buffer;
    uintptr_t offset;
} ao_place;

typedef struct {
    const ao_backend *backend;
    ao_kernel kernel;
    const void *parameters;
    ao_place operands[AO_MAX_OPERANDS];
    size_t rows, columns;
    size_t pieces;                  /* how many shares the work is worth */
    size_t row_grain, column_grain; /* threads get multiples of these */
    bool splits_columns_first;
    size_t first_row, first_column; /* not 0 where a long step is cut into several */
} ao_step;

/* One layer of a chain. Its grid's rows are the pixels of images `width` by `height`, and its line
 * y reads `extent` lines of the layer before, from y * stride - before on. */
typedef struct {
    ao_step step;
    size_t width, height, stride, extent;
    ptrdiff_t before;
    bool has_window; /* so the kernel finds its input in a ring by itself */
    size_t band;     /* the most lines to make at once */
    size_t ring_lines, ring_offset, line_bytes; /* its result, in scratch; not for the last */
} ao_link;

/* The grid's rows are the lines of the last link. */
typedef struct {
    size_t count;
    const ao_link *links;
} ao_chain;

typedef struct {
    const ao_step *steps;
    size_t count;
    size_t scratch_offset, scratch_bytes; /* in the workspace, for each thread */
    size_t inputs;
    const uint8_t *alignments; /* of the inputs */
} ao_plan;

/* Buffer 0 is address 0, for constants; `buffers` lists the rest: the workspace, the inputs, then
 * the outputs. If an input is misaligned, does nothing and gives false. */
bool ao_run(const ao_plan *plan, void *const *buffers, size_t threads);

#endif
