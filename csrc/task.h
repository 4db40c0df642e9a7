/* What a kernel is handed: one rectangle of a step's grid. */
#ifndef ARMOPS_TASK_H
#define ARMOPS_TASK_H

#include "armops.h"

struct ao_task {
    size_t row_begin, row_end, column_begin, column_end;
    char *operands[AO_MAX_OPERANDS];
    char *scratch; /* this thread's own */
};

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t divide_up(size_t a, size_t b) { return (a + b - 1) / b; }

#endif
