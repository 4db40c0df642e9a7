/* Copies and fills of many equal runs of bytes. Most runs are too short to repay a call to memcpy,
 * so each size class gets a loop of fixed moves, the last of which overlaps the one before. */
#pragma once

typedef struct {
    char *to;
    const char *from;
    ptrdiff_t to_stride, from_stride;
    size_t count, bytes;
} runs;

INLINE void move_runs(runs r, size_t width, size_t moves) {
    size_t last = r.bytes - width;
#pragma GCC unroll 2
    for (; r.count; r.count--, r.to += r.to_stride, r.from += r.from_stride) {
        UNROLLED (i, moves - 1) memcpy(r.to + i * width, r.from + i * width, width);
        memcpy(r.to + (moves > 1 ? last : 0), r.from + (moves > 1 ? last : 0), width);
    }
}

INLINE void move_long_runs(runs r) {
    for (; r.count; r.count--, r.to += r.to_stride, r.from += r.from_stride) {
        for (size_t at = 0; at + 64 < r.bytes; at += 64) memcpy(r.to + at, r.from + at, 64);
        memcpy(r.to + r.bytes - 64, r.from + r.bytes - 64, 64);
    }
}

NOINLINE void copy_runs(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                        size_t count, size_t bytes) {
    if (to_stride == (ptrdiff_t)bytes && from_stride == to_stride) bytes *= count, count = 1;
    runs r = {to, from, to_stride, from_stride, count, bytes};
    switch (bytes) {
    case 0: return;
    case 1: move_runs(r, 1, 1); return;
    case 2: move_runs(r, 2, 1); return;
    case 3: move_runs(r, 2, 2); return;
    case 4: move_runs(r, 4, 1); return;
    case 5 ... 7: move_runs(r, 4, 2); return;
    case 8: move_runs(r, 8, 1); return;
    case 9 ... 15: move_runs(r, 8, 2); return;
    case 16: move_runs(r, 16, 1); return;
    case 17 ... 32: move_runs(r, 16, 2); return;
    case 33 ... 48: move_runs(r, 16, 3); return;
    case 49 ... 64: move_runs(r, 16, 4); return;
    case 65 ... 1024: move_long_runs(r); return;
    }
    for (; count; count--, to += to_stride, from += from_stride) memcpy(to, from, bytes);
}

/* Repeats an item whose size divides 16. */
NOINLINE void fill_runs(char *to, ptrdiff_t stride, size_t count, size_t bytes, const void *item,
                        size_t item_bytes) {
    if (!count || !bytes) return;
    char pattern[64];
    copy_runs(pattern, (ptrdiff_t)item_bytes, item, 0, 16 / item_bytes, item_bytes);
    UNROLLED (i, 3) memcpy(pattern + 16 * (i + 1), pattern, 16);
    if (bytes <= sizeof pattern) {
        copy_runs(to, stride, pattern, 0, count, bytes);
        return;
    }
    bytes16 x = bytes_load(pattern);
    for (; count; count--, to += stride) {
        for (size_t at = 0; at + 64 < bytes; at += 64)
            UNROLLED (i, 4) bytes_store(to + at + 16 * i, x);
        UNROLLED (i, 4) bytes_store(to + bytes - 64 + 16 * i, x);
    }
}

/* Where the block of `size` at `at` starts once it is moved back to end within `length`. Kernels
 * whose output is apart from their input redo a few items this way, instead of having a tail. */
INLINE size_t within(size_t at, size_t size, size_t length) { return min_size(at, length - size); }
