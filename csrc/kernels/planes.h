/* Walks a task's rectangle of an ao_planes, one plane at a time. */
#pragma once

typedef struct {
    char *at[3];
    size_t rows, columns;
} plane;

typedef void plane_function(const void *parameters, const ao_task *task, const plane *part);

INLINE void for_each_plane(const ao_planes *p, size_t arrays, const void *parameters,
                           const ao_task *task, plane_function *apply) {
    size_t index[AO_MAX_AXES];
    size_t row = task->row_begin % p->plane_rows, rest = task->row_begin / p->plane_rows;
    char *origin[3];
    UNROLLED (n, arrays) origin[n] = task->operands[n] + task->column_begin * p->column_strides[n];
    for (size_t axis = p->outer_axes; axis--; rest /= p->outer_sizes[axis]) {
        index[axis] = rest % p->outer_sizes[axis];
        UNROLLED (n, arrays) origin[n] += index[axis] * p->outer_strides[n][axis];
    }
    for (size_t left = task->row_end - task->row_begin; left; row = 0) {
        plane part = {.rows = min_size(left, p->plane_rows - row),
                      .columns = task->column_end - task->column_begin};
        UNROLLED (n, arrays) part.at[n] = origin[n] + row * p->row_strides[n];
        apply(parameters, task, &part);
        left -= part.rows;
        for (size_t axis = p->outer_axes; axis--;) {
            UNROLLED (n, arrays) origin[n] += p->outer_strides[n][axis];
            if (++index[axis] < p->outer_sizes[axis]) break;
            UNROLLED (n, arrays) origin[n] -= index[axis] * p->outer_strides[n][axis];
            index[axis] = 0;
        }
    }
}
