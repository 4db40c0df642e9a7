/* Every pure move: transposes, slices, fills, concatenation and the packing of panels. */
#pragma once

#include "planes.h"
#include "transpose.h"

INLINE void copy_plane(const void *parameters, const ao_task *task, const plane *part) {
    (void)task;
    const ao_copy *p = parameters;
    char *to = part->at[0];
    const char *from = part->at[1];
    ptrdiff_t to_strides[] = {p->planes.row_strides[0], p->planes.column_strides[0]};
    ptrdiff_t from_strides[] = {p->planes.row_strides[1], p->planes.column_strides[1]};
    size_t item = p->item_bytes, rows = part->rows, columns = part->columns;
    bool dense = to_strides[1] == (ptrdiff_t)item;
    if (dense && from_strides[1] == (ptrdiff_t)item)
        copy_runs(to, to_strides[0], from, from_strides[0], rows, columns * item);
    else if (dense && !from_strides[0] && !from_strides[1] && 16 % item == 0)
        fill_runs(to, to_strides[0], rows, columns * item, from, item);
    else if (dense && from_strides[0] == (ptrdiff_t)item)
        transpose(to, to_strides[0], from, from_strides[1], rows, columns, item);
    else
        copy_items(to, to_strides, from, from_strides, rows, columns, item);
}

static void copy_kernel(const void *parameters, const ao_task *task) {
    const ao_copy *p = parameters;
    for_each_plane(&p->planes, 2, p, task, copy_plane);
}

INLINE void map_vector(uint8_t *to, const uint8_t *from, const byte_table *table) {
    if (table)
        look_up_bytes(to, from, table);
    else
        bytes_store(to, bytes_xor(bytes_load(from), 0x80));
}

INLINE void map_rows(const ao_planes *p, plane part, const uint8_t *entries,
                     const byte_table *table) {
    ptrdiff_t to_stride = p->row_strides[0], from_stride = p->row_strides[1];
    uint8_t *to = (uint8_t *)part.at[0];
    const uint8_t *from = (const uint8_t *)part.at[1];
    for (size_t n = part.columns; part.rows--; to += to_stride, from += from_stride) {
        if (n < 16) {
            for (size_t i = 0; i < n; i++) to[i] = table ? entries[from[i]] : from[i] ^ 0x80;
            continue;
        }
#pragma GCC unroll 2
        for (size_t i = 0; i < n - 16; i += 16) map_vector(to + i, from + i, table);
        map_vector(to + n - 16, from + n - 16, table);
    }
}

INLINE void map_plane(const void *parameters, const ao_task *task, const plane *part) {
    const ao_map_bytes *p = parameters;
    const uint8_t *entries = (const uint8_t *)task->operands[2];
    if (entries) {
        byte_table table = load_byte_table(entries);
        map_rows(&p->planes, *part, entries, &table);
    } else {
        map_rows(&p->planes, *part, NULL, NULL);
    }
}

static void map_bytes_kernel(const void *parameters, const ao_task *task) {
    const ao_map_bytes *p = parameters;
    for_each_plane(&p->planes, 2, p, task, map_plane);
}
