/* A table of bytes, for back ends with no instruction that reaches far enough. */
#pragma once

#include "common.h"

typedef const uint8_t *byte_table;

INLINE byte_table load_byte_table(const uint8_t *entries) { return entries; }

/* Replaces 16 bytes by their entries. */
INLINE void look_up_bytes(uint8_t *to, const uint8_t *from, const byte_table *table) {
    UNROLLED (i, 16) to[i] = (*table)[from[i]];
}
