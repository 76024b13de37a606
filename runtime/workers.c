/* Each thread starts on its own share of a job's tasks, so that data tends to stay in its cache
 * from layer to layer, and then helps with the others'. The caller waits only for threads that have
 * joined the job: one that is asleep, descheduled or lost in a fork holds nobody up. */
#include "runtime/workers.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A pause takes 20 to 50 ns. So a worker spins for a few hundred microseconds, which outlasts the
 * serial stretches of a model, and offers its core to others every few. */
enum { SPINS_BEFORE_SLEEP = 1 << 14, SPINS_PER_YIELD = 1 << 9 };

typedef struct {
    _Alignas(TG_CACHE_LINE) _Atomic int64_t next;
    int64_t end;
    tg_workers *workers;
    pthread_t thread;
} share;

struct tg_workers {
    int threads, started;
    pid_t process; /* that started them, or 0 */
    const tg_job *job;
    char *scratch;
    size_t scratch_stride;
    _Alignas(TG_CACHE_LINE) atomic_uint generation; /* odd while a job may be joined */
    atomic_bool stopping;
    _Alignas(TG_CACHE_LINE) atomic_int joined;
    atomic_int sleeping;
    share shares[];
};

#ifdef __x86_64__
unsigned tg_float_modes_reset(void)
{
    enum { ROUND_TO_NEAREST_NO_TRAPS = 0x1f80 };
    unsigned modes = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(ROUND_TO_NEAREST_NO_TRAPS);
    return modes;
}

void tg_float_modes_restore(unsigned modes)
{
    __builtin_ia32_ldmxcsr(modes);
}

static void pause_briefly(void)
{
    __builtin_ia32_pause();
}
#else
#error "tgexport runs on x86-64"
#endif

static void spin(unsigned count)
{
    if (count % SPINS_PER_YIELD == 0)
        sched_yield();
    pause_briefly();
}

static void take_tasks(tg_workers *w, int thread)
{
    const tg_job *job = w->job;
    void *scratch = w->scratch ? w->scratch + thread * w->scratch_stride : NULL;
    for (int i = 0; i < w->threads; i++) {
        share *from = &w->shares[(thread + i) % w->threads];
        for (int64_t task; (task = atomic_fetch_add(&from->next, 1)) < from->end;)
            job->task(job->context, task, scratch);
    }
}

static unsigned await_change(tg_workers *w, unsigned seen)
{
    unsigned now;
    for (unsigned spins = 1; (now = atomic_load(&w->generation)) == seen; spins++) {
        if (spins < SPINS_BEFORE_SLEEP) {
            spin(spins);
            continue;
        }
        atomic_fetch_add(&w->sleeping, 1);
        syscall(SYS_futex, &w->generation, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
        atomic_fetch_sub(&w->sleeping, 1);
    }
    return now;
}

static void *serve(void *own_share)
{
    tg_workers *w = ((share *)own_share)->workers;
    tg_float_modes_reset();
    for (unsigned seen = 0;;) {
        seen = await_change(w, seen);
        if (atomic_load(&w->stopping))
            return NULL;
        if (seen % 2 == 0)
            continue;
        /* Either the caller sees that we joined, or we see that it closed the job. */
        atomic_fetch_add(&w->joined, 1);
        if (atomic_load(&w->generation) == seen)
            take_tasks(w, (int)((share *)own_share - w->shares));
        atomic_fetch_sub(&w->joined, 1);
    }
}

static void announce(tg_workers *w)
{
    atomic_fetch_add(&w->generation, 1);
    if (atomic_load(&w->sleeping))
        syscall(SYS_futex, &w->generation, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* The host's signals are not ours to receive, so the workers start with all of them blocked. */
static void start(tg_workers *w)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    for (share *next = w->shares + 1; next < w->shares + w->threads; next++) {
        next->workers = w;
        if (pthread_create(&next->thread, NULL, serve, next))
            break;
        w->started++;
    }
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    w->process = getpid();
}

void tg_workers_run(tg_workers *w, const tg_job *job, char *scratch, size_t scratch_stride)
{
    if (!w->process)
        start(w);
    w->job = job;
    w->scratch = scratch;
    w->scratch_stride = scratch_stride;
    for (int i = 0; i < w->threads; i++) {
        tg_span span = tg_share(job->count, w->threads, i);
        atomic_store_explicit(&w->shares[i].next, span.begin, memory_order_relaxed);
        w->shares[i].end = span.end;
    }
    announce(w);
    take_tasks(w, 0);
    atomic_fetch_add(&w->generation, 1);
    for (unsigned spins = 1; atomic_load(&w->joined); spins++)
        spin(spins);
}

tg_workers *tg_workers_new(int threads)
{
    size_t bytes = sizeof(tg_workers) + threads * sizeof(share);
    tg_workers *w = aligned_alloc(TG_CACHE_LINE, bytes);
    if (w) {
        memset(w, 0, bytes);
        w->threads = threads;
    }
    return w;
}

void tg_workers_free(tg_workers *w)
{
    if (w && w->process == getpid()) {
        atomic_store(&w->stopping, true);
        announce(w);
        for (int i = 1; i <= w->started; i++)
            pthread_join(w->shares[i].thread, NULL);
    }
    free(w);
}

int tg_usable_cpus(void)
{
    cpu_set_t cpus;
    long count =
        sched_getaffinity(0, sizeof cpus, &cpus) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&cpus);
    return count > 0 ? (int)count : 1;
}
