/* Runs a list of steps, sharing each one's grid among the threads. */
#include "task.h"
#include "threads.h"

/* More shares than threads, so that a core that is busy elsewhere delays the step less. */
enum { PIECES_PER_THREAD = 2 };

typedef struct {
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
    ao_task task = {.row_begin = step->first_row,
                    .row_end = step->first_row + step->rows,
                    .column_begin = step->first_column,
                    .column_end = step->first_column + step->columns};
    for (size_t i = 0; i < AO_MAX_OPERANDS; i++) {
        ao_place place = step->operands[i];
        uintptr_t base = place.buffer ? (uintptr_t)run->buffers[place.buffer - 1] : 0;
        task.operands[i] = (char *)(base + place.offset);
    }
    task.scratch = run->scratch + thread * run->scratch_bytes;
    return task;
}

/* ---- Chains: each link makes lines only as the next one needs them ---- */

typedef struct {
    const run *run;
    const ao_link *links;
    size_t thread;
    size_t made[AO_MAX_LINKS]; /* the next line of each link */
} chain_state;

/* The line of the link before at `tap` lines into the window of `line`, kept within its image. */
static size_t line_read(const ao_link *link, size_t line, size_t tap) {
    size_t height = link[-1].height, image = line / link->height;
    ptrdiff_t y = (ptrdiff_t)(line % link->height * link->stride + tap) - link->before;
    return image * height + (y < 0 ? 0 : min_size((size_t)y, height));
}

static size_t next_multiple(size_t at, size_t period) { return at - at % period + period; }

/* An address from which the lines up to the ring's next wrap seem to lie in order. */
static char *unwrapped(const ao_link *link, char *scratch, size_t line) {
    size_t skipped = (line - line % link->ring_lines) * link->line_bytes;
    return (char *)((uintptr_t)scratch + link->ring_offset - skipped);
}

static void make_lines(chain_state *state, size_t index, size_t end) {
    const ao_link *link = &state->links[index];
    for (size_t line; (line = state->made[index]) < end;) {
        ao_task task = whole_task(state->run, &link->step, state->thread);
        size_t stop = min_size(min_size(end, line + link->band), next_multiple(line, link->height));
        if (link->ring_lines) {
            stop = min_size(stop, next_multiple(line, link->ring_lines));
            task.operands[0] = unwrapped(link, task.scratch, line);
        }
        if (index) {
            if (!link->has_window) stop = min_size(stop, next_multiple(line, link[-1].ring_lines));
            task.operands[1] = unwrapped(link - 1, task.scratch, link->has_window ? 0 : line);
            make_lines(state, index - 1, line_read(link, stop - 1, link->extent));
        }
        task.row_begin = line * link->width, task.row_end = stop * link->width;
        link->step.backend->kernels[link->step.kernel](link->step.parameters, &task);
        state->made[index] = stop;
    }
}

static void run_chain(const run *run, const ao_chain *chain, const ao_task *task, size_t thread) {
    chain_state state = {run, chain->links, thread, {0}};
    size_t last = chain->count - 1;
    state.made[last] = task->row_begin;
    for (size_t i = last; i; i--) state.made[i - 1] = line_read(&chain->links[i], state.made[i], 0);
    make_lines(&state, last, task->row_end);
}

/* ---- Steps ---- */

static void run_task(const run *run, const ao_step *step, const ao_task *task, size_t thread) {
    if (step->kernel == AO_CHAIN)
        run_chain(run, step->parameters, task, thread);
    else
        step->backend->kernels[step->kernel](step->parameters, task);
}

/* Narrows [begin, end) to piece `index` of `pieces`, in whole grains. */
static void take_piece(size_t *begin, size_t *end, size_t grain, size_t index, size_t pieces) {
    uint64_t grains = divide_up(*end - *begin, grain);
    *end = min_size(*end, *begin + (size_t)(grains * (index + 1) / pieces) * grain);
    *begin += (size_t)(grains * index / pieces) * grain;
}

static void run_piece(const void *job, size_t piece, size_t thread) {
    const shared_step *shared = job;
    const ao_step *step = shared->step;
    size_t row = piece / shared->column_pieces, column = piece % shared->column_pieces;
    ao_task task = whole_task(shared->run, step, thread);
    take_piece(&task.row_begin, &task.row_end, step->row_grain, row, shared->row_pieces);
    take_piece(&task.column_begin, &task.column_end, step->column_grain, column,
               shared->column_pieces);
    run_task(shared->run, step, &task, thread);
}

static void run_step(const run *run, const ao_step *step) {
    if (run->threads == 1 || step->pieces < 2) {
        ao_task task = whole_task(run, step, 0);
        run_task(run, step, &task, 0);
        return;
    }
    /* Every further share of a chain repeats some lines. */
    size_t pieces = run->threads * (step->kernel == AO_CHAIN ? 1 : PIECES_PER_THREAD);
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

bool ao_run(const ao_plan *plan, void *const *buffers, size_t threads) {
    for (size_t i = 0; i < plan->inputs; i++)
        if ((uintptr_t)buffers[1 + i] & (plan->alignments[i] - 1u)) return false;
    char *scratch = (char *)((uintptr_t)buffers[0] + plan->scratch_offset);
    run run = {buffers, scratch, plan->scratch_bytes, threads};
    for (size_t i = 0; i < plan->count; i++) run_step(&run, &plan->steps[i]);
    return true;
}
