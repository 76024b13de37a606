/* Each thread starts on its own share of a job's tasks, so that data tends to stay in its cache
 * from layer to layer, and then helps with the others'. The caller waits only for threads that have
 * joined the job: one that is asleep or descheduled holds nobody up.
 *
 * While several instances are in a call, each invites only as many threads as its part of the CPUs.
 */
#include "runtime/instance/workers.h"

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

#include "runtime/instance/cpus.h"
#include "runtime/instance/machines/machine.h"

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
    tg_run *run;
    int threads, cpus;
    bool flushes_denormals;
    int started;                   /* beside the caller */
    pid_t process;                 /* that started them */
    bool is_in_call, cannot_start; /* the second holds to the end of the call */
    const tg_job *job;
    int share_count;
    char *scratch;
    size_t scratch_stride;
    _Alignas(TG_CACHE_LINE) atomic_uint generation; /* odd while a job may be joined */
    atomic_uint
        invited; /* the threads below this index wait for jobs; the others, for it to grow */
    atomic_bool stopping;
    atomic_int callers_cpu; /* -1 if the threads cannot each have their own */
    _Alignas(TG_CACHE_LINE) atomic_int joined;
    atomic_int sleeping;
    share shares[];
};

/* How many instances are in a call that hands out jobs. The upper half says in which process, since
 * the calls of a parent never end in its child. */
static _Atomic uint64_t calls;

static void count_call(pid_t process, int change)
{
    const uint64_t none = (uint64_t)process << 32;
    uint64_t seen = atomic_load(&calls);
    while (!atomic_compare_exchange_weak(&calls, &seen,
                                         (seen >> 32 == none >> 32 ? seen : none) + change))
        continue;
}

static void sleep_while(atomic_uint *word, unsigned value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL, NULL, 0);
}

static void wake_all(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void spin(unsigned count)
{
    if (count % SPINS_PER_YIELD == 0)
        sched_yield();
    tg_pause();
}

static bool stops(const tg_workers *w, int thread)
{
    return !w->job->must_finish && (thread ? tg_run_is_stopping(w->run) : tg_run_stops(w->run));
}

/* Only the caller fails the call. So a worker stops between tasks, but never drops one that it has
 * taken: the caller finds the rest, and with them the reason. */
static void take_tasks(tg_workers *w, int thread)
{
    const tg_job *job = w->job;
    void *scratch = w->scratch ? w->scratch + thread * w->scratch_stride : NULL;
    for (int i = 0; i < w->share_count; i++) {
        share *from = &w->shares[(thread + i) % w->share_count];
        for (int64_t task; (task = atomic_fetch_add(&from->next, 1)) < from->end;) {
            job->task(job->context, task, scratch);
            if (stops(w, thread))
                return;
        }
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
        sleep_while(&w->generation, seen);
        atomic_fetch_sub(&w->sleeping, 1);
    }
    return now;
}

static void *serve(void *own_share)
{
    tg_workers *w = ((share *)own_share)->workers;
    const int thread = (int)((share *)own_share - w->shares);
    tg_float_state_reset(w->flushes_denormals);
    for (unsigned seen = 0;;) {
        for (unsigned invited; (invited = atomic_load(&w->invited)) <= (unsigned)thread;)
            sleep_while(&w->invited, invited);
        seen = await_change(w, seen);
        if (atomic_load(&w->stopping))
            return NULL;
        if (seen % 2 == 0)
            continue;
        /* Where another pool's threads spin on the other CPUs, as OpenMP's do for 200 ms, Linux
         * wakes us on the caller's, and we would only take turns with it. */
        tg_leave_cpu(atomic_load(&w->callers_cpu));
        /* Either the caller sees that we joined, or we see that it closed the job. */
        atomic_fetch_add(&w->joined, 1);
        if (atomic_load(&w->generation) == seen)
            take_tasks(w, thread);
        atomic_fetch_sub(&w->joined, 1);
    }
}

static void announce(tg_workers *w)
{
    atomic_fetch_add(&w->generation, 1);
    if (atomic_load(&w->sleeping))
        wake_all(&w->generation);
}

static void invite(tg_workers *w, unsigned count)
{
    if (atomic_load(&w->invited) != count && atomic_exchange(&w->invited, count) < count)
        wake_all(&w->invited);
}

/* The host's signals are not ours to receive, so a worker starts with all of them blocked. */
static void start_one(tg_workers *w)
{
    share *next = &w->shares[w->started + 1];
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    next->workers = w;
    w->cannot_start = pthread_create(&next->thread, NULL, serve, next) != 0;
    w->started += !w->cannot_start;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

/* A fork copies the counts of the workers, but not the workers. */
static void notice_fork(tg_workers *w)
{
    pid_t process = getpid();
    if (w->process == process)
        return;
    w->process = process;
    w->started = 0;
    atomic_store(&w->joined, 0);
    atomic_store(&w->sleeping, 0);
}

/* Gives how many threads the next job has. */
static int gather(tg_workers *w)
{
    if (!w->is_in_call) {
        notice_fork(w);
        count_call(w->process, 1);
        w->is_in_call = true;
    }
    uint32_t rivals = (uint32_t)atomic_load(&calls);
    int wanted =
        rivals > 1 ? (int)tg_larger(1, tg_smaller(w->threads, w->cpus / rivals)) : w->threads;
    atomic_store_explicit(&w->callers_cpu, wanted <= w->cpus ? sched_getcpu() : -1,
                          memory_order_relaxed);
    while (w->started + 1 < wanted && !w->cannot_start)
        start_one(w);
    invite(w, wanted);
    return (int)tg_smaller(wanted, w->started + 1);
}

void tg_workers_dismiss(tg_workers *w)
{
    if (!w->is_in_call)
        return;
    count_call(w->process, -1);
    w->is_in_call = w->cannot_start = false;
}

void tg_workers_run(tg_workers *w, const tg_job *job, char *scratch, size_t scratch_stride)
{
    w->share_count = gather(w);
    w->job = job;
    w->scratch = scratch;
    w->scratch_stride = scratch_stride;
    for (int i = 0; i < w->share_count; i++) {
        tg_span span = tg_share(job->count, w->share_count, i);
        atomic_store_explicit(&w->shares[i].next, span.begin, memory_order_relaxed);
        w->shares[i].end = span.end;
    }
    announce(w);
    take_tasks(w, 0);
    atomic_fetch_add(&w->generation, 1);
    for (unsigned spins = 1; atomic_load(&w->joined); spins++)
        spin(spins);
}

tg_workers *tg_workers_new(tg_run *run, int threads, int cpus, bool flushes_denormals)
{
    size_t bytes = sizeof(tg_workers) + threads * sizeof(share);
    tg_workers *w = aligned_alloc(TG_CACHE_LINE, bytes);
    if (w) {
        memset(w, 0, bytes);
        w->threads = threads;
        w->cpus = cpus;
        w->run = run;
        w->flushes_denormals = flushes_denormals;
    }
    return w;
}

void tg_workers_free(tg_workers *w)
{
    if (w && w->started && w->process == getpid()) {
        atomic_store(&w->stopping, true);
        invite(w, w->threads);
        announce(w);
        for (int i = 1; i <= w->started; i++)
            pthread_join(w->shares[i].thread, NULL);
    }
    free(w);
}
