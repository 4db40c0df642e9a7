/* Byte steps in plain C, for back ends with no instruction for them. */
#pragma once

#include "common.h"

/* Takes 16 bytes from each of `ways` rows, and stores their items in turn. */
INLINE void interleave(char *restrict to, const char *restrict from, ptrdiff_t stride, size_t ways,
                       size_t item) {
    for (size_t i = 0; i < 16 / item; i++)
        UNROLLED (way, ways)
            memcpy(to + (i * ways + way) * item, from + way * stride + i * item, item);
}

/* The inverse of `interleave`. */
INLINE void deinterleave(char *restrict to, ptrdiff_t stride, const char *restrict from,
                         size_t ways, size_t item) {
    UNROLLED (way, ways)
        for (size_t i = 0; i < 16 / item; i++)
            memcpy(to + way * stride + i * item, from + (i * ways + way) * item, item);
}

typedef const uint8_t *byte_table;

INLINE byte_table load_byte_table(const uint8_t *entries) { return entries; }

/* Replaces 16 bytes by their entries. */
INLINE void look_up_bytes(uint8_t *to, const uint8_t *from, const byte_table *table) {
    UNROLLED (i, 16) to[i] = (*table)[from[i]];
}
