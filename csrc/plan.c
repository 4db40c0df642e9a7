/* Runs a list of steps, sharing each one's grid among the threads. */
#include "task.h"
#include "threads.h"

/* More shares than threads, so that a core that is busy elsewhere delays the step less. */
enum { PIECES_PER_THREAD = 2 };

typedef struct {
    const ao_backend *backend;
    void *const *buffers;
    char *scratch;
    size_t scratch_bytes, threads;
} run;

typedef struct {
    const run *run;
    const ao_step *step;
    size_t row_pieces, column_pieces;
} shared_step;

static ao_task whole_task(const run *run, const ao_step *step, size_t thread) {
    ao_task task = {.row_end = step->rows, .column_end = step->columns};
    for (size_t i = 0; i < AO_MAX_OPERANDS; i++) {
        ao_place place = step->operands[i];
        uintptr_t base = place.buffer ? (uintptr_t)run->buffers[place.buffer - 1] : 0;
        task.operands[i] = (char *)(base + place.offset);
    }
    task.scratch = run->scratch + thread * run->scratch_bytes;
    return task;
}

/* Where piece `index` of `pieces` starts, among `size` items in whole grains. */
static size_t boundary(size_t size, size_t grain, size_t index, size_t pieces) {
    return min_size(size, (size_t)((uint64_t)divide_up(size, grain) * index / pieces) * grain);
}

static void run_piece(const void *job, size_t piece, size_t thread) {
    const shared_step *shared = job;
    const ao_step *step = shared->step;
    size_t row = piece / shared->column_pieces, column = piece % shared->column_pieces;
    ao_task task = whole_task(shared->run, step, thread);
    task.row_begin = boundary(step->rows, step->row_grain, row, shared->row_pieces);
    task.row_end = boundary(step->rows, step->row_grain, row + 1, shared->row_pieces);
    task.column_begin = boundary(step->columns, step->column_grain, column, shared->column_pieces);
    task.column_end = boundary(step->columns, step->column_grain, column + 1, shared->column_pieces);
    shared->run->backend->kernels[step->kernel](step->parameters, &task);
}

static void run_step(const run *run, const ao_step *step) {
    if (run->threads == 1 || step->pieces < 2) {
        ao_task task = whole_task(run, step, 0);
        run->backend->kernels[step->kernel](step->parameters, &task);
        return;
    }
    size_t pieces = run->threads * PIECES_PER_THREAD;
    if (step->pieces < pieces) pieces = min_size(step->pieces, run->threads);
    size_t rows = divide_up(step->rows, step->row_grain);
    size_t columns = divide_up(step->columns, step->column_grain);
    if (step->splits_columns_first) {
        columns = min_size(columns, pieces);
        rows = min_size(rows, pieces / columns);
    } else {
        rows = min_size(rows, pieces);
        columns = min_size(columns, pieces / rows);
    }
    shared_step shared = {run, step, rows, columns};
    ao_parallel_for(run_piece, &shared, rows * columns, run->threads);
}

void ao_run(const ao_backend *backend, const ao_step *steps, size_t count, void *const *buffers,
            size_t scratch_offset, size_t scratch_bytes, size_t threads) {
    run run = {backend, buffers, (char *)buffers[0] + scratch_offset, scratch_bytes, threads};
    for (size_t i = 0; i < count; i++) run_step(&run, &steps[i]);
}
