#ifndef ARMOPS_THREADS_H
#define ARMOPS_THREADS_H

#include <stddef.h>

typedef void ao_piece(const void *job, size_t piece, size_t thread);

enum { AO_MAX_PIECES = 0x3FF };

/* Runs pieces 0 to count - 1 on up to `threads` threads, of which the caller is thread 0. If
 * another caller has the pool, or no thread can be started, the caller runs them all. */
void ao_parallel_for(ao_piece *run, const void *job, size_t count, size_t threads);

#endif
