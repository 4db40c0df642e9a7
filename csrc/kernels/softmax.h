/* Softmax of int8 rows. The exponentials come from a table and are summed in order, so that every
 * back end gives the same bits. Float softmax is made of reductions and elementwise steps. */
#pragma once

#include "convert.h"

static void softmax_int8_kernel(const void *parameters, const ao_task *task) {
    enum { BLOCK = 512 };
    const ao_softmax_int8 *p = parameters;
    const float *exponentials = (const float *)task->operands[2];
    float block[BLOCK];
    size_t waiting = 0;
    char *to = task->operands[0] + task->row_begin * p->length;
    for (size_t row = task->row_begin; row < task->row_end; row++) {
        const int8_t *x = (const int8_t *)task->operands[1] + row * p->length;
        int largest = INT8_MIN;
        for (size_t i = 0; i < p->length; i++) largest = x[i] > largest ? x[i] : largest;
        double total = 0;
        for (size_t i = 0; i < p->length; i++) total += exponentials[largest - x[i]];
        float share = (float)(1 / total);
        for (size_t i = 0; i < p->length; i++) {
            block[waiting++] = exponentials[largest - x[i]] * share;
            if (waiting == BLOCK)
                store_integers(&p->format, to, block, BLOCK), to += BLOCK, waiting = 0;
        }
    }
    if (waiting) store_integers(&p->format, to, block, waiting);
}
