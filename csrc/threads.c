/* One pool for the process. Workers spin between the layers of a network, and sleep soon after. */
#include "threads.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "armops.h"

enum {
    SPIN_NANOSECONDS = 300000,
    SPINS_BETWEEN_YIELDS = 128,
    STACK_BYTES = 512 << 10,
    THREADS_SHIFT = 16,
};

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_bool asleep;
} worker;

/* `offer` is (threads allowed << THREADS_SHIFT | pieces unclaimed). A job cannot end while a piece
 * is claimed, so whoever takes one from `offer` may then read the job's other fields. */
static struct {
    _Alignas(64) atomic_uint offer;
    ao_piece *run;
    const void *job;
    size_t count, threads;
    _Alignas(64) atomic_bool claimed[AO_MAX_PIECES];
    _Alignas(64) atomic_size_t finished;
    _Alignas(64) atomic_bool taken;
    size_t started;
    worker workers[AO_MAX_THREADS]; /* by thread; the first is unused */
} pool;

static void relax(void) {
#if defined(__aarch64__)
    __asm__ volatile("yield");
#elif defined(__x86_64__)
    __builtin_ia32_pause();
#endif
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static bool has_piece_for(unsigned offer, size_t thread) {
    return (offer & AO_MAX_PIECES) && thread < offer >> THREADS_SHIFT;
}

/* A thread starts at its own part of the grid, whose input it wrote in the layer before and still
 * has in its cache. Having taken one from the offer, it is sure to find a piece. */
static size_t claim_piece(size_t thread) {
    size_t piece = pool.count * thread / pool.threads;
    while (atomic_load(&pool.claimed[piece]) || atomic_exchange(&pool.claimed[piece], true))
        piece = piece + 1 < pool.count ? piece + 1 : 0;
    return piece;
}

static void run_pieces(size_t thread) {
    unsigned offer = atomic_load(&pool.offer);
    while (has_piece_for(offer, thread)) {
        if (!atomic_compare_exchange_weak(&pool.offer, &offer, offer - 1)) continue;
        pool.run(pool.job, claim_piece(thread), thread);
        atomic_fetch_add(&pool.finished, 1);
        offer = atomic_load(&pool.offer);
    }
}

static bool spin_for_piece(size_t thread) {
    for (int64_t deadline = nanoseconds() + SPIN_NANOSECONDS; nanoseconds() < deadline;) {
        for (int spin = 0; spin < SPINS_BETWEEN_YIELDS; spin++, relax())
            if (has_piece_for(atomic_load(&pool.offer), thread)) return true;
        sched_yield(); /* there may be more threads than cores */
    }
    return false;
}

/* The worker sets `asleep` before it reads the offer, and the caller sets the offer before it reads
 * `asleep`, so one of them sees the other. */
static void sleep_until_woken(size_t thread) {
    worker *self = &pool.workers[thread];
    pthread_mutex_lock(&self->lock);
    atomic_store(&self->asleep, true);
    if (!has_piece_for(atomic_load(&pool.offer), thread))
        pthread_cond_wait(&self->wake, &self->lock);
    atomic_store(&self->asleep, false);
    pthread_mutex_unlock(&self->lock);
}

static void wake(worker *other) {
    if (!atomic_load(&other->asleep)) return;
    pthread_mutex_lock(&other->lock);
    pthread_cond_signal(&other->wake);
    pthread_mutex_unlock(&other->lock);
}

static void *work(void *argument) {
    for (size_t thread = (size_t)argument;;) {
        if (spin_for_piece(thread))
            run_pieces(thread);
        else
            sleep_until_woken(thread);
    }
    return NULL;
}

/* The child of a fork has none of the workers, and starts its own on first need. */
static void forget_workers(void) {
    pool.started = 0;
    atomic_store(&pool.offer, 0);
    atomic_store(&pool.taken, false);
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

static bool start_worker(size_t thread) {
    pool.workers[thread] = (worker){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes)) return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, previous; /* signals are for Python's threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t handle;
    bool started = !pthread_create(&handle, &attributes, work, (void *)thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void ao_parallel_for(ao_piece *run, const void *job, size_t count, size_t threads) {
    if (threads > count) threads = count;
    if (threads < 2 || atomic_exchange(&pool.taken, true)) {
        for (size_t piece = 0; piece < count; piece++) run(job, piece, 0);
        return;
    }
    while (pool.started + 1 < threads && start_worker(pool.started + 1)) pool.started++;
    pool.run = run, pool.job = job, pool.count = count, pool.threads = threads;
    for (size_t piece = 0; piece < count; piece++)
        atomic_store_explicit(&pool.claimed[piece], false, memory_order_relaxed);
    atomic_store(&pool.finished, 0);
    atomic_store(&pool.offer, (unsigned)(threads << THREADS_SHIFT | count));
    for (size_t thread = 1; thread < threads && thread <= pool.started; thread++)
        wake(&pool.workers[thread]);
    run_pieces(0);
    for (unsigned spin = 1; atomic_load(&pool.finished) < count; spin++, relax())
        if (spin % SPINS_BETWEEN_YIELDS == 0) sched_yield();
    atomic_store(&pool.taken, false);
}
