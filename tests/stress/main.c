/* Threads with an instance each call model.tg at mixed sizes, and one call in ten is invalid. Each
 * result must be that of one thread alone, bit for bit, and memory must stay flat.
 *
 * usage: stress THREADS CALLS_OF_EACH */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/tgabi.h"

enum { MOST_ROWS = 64, WIDTH = 64, MOST_CALLERS = 64, WORKERS = 3 };
enum { MOST_GROWTH = 64 << 10 }; /* for workers that start late */

typedef enum { VALID, TOO_LONG, BAD_INDEX, BAD_DTYPE } flaw;

static float x[(MOST_ROWS + 1) * WIDTH], expected[MOST_ROWS + 1][MOST_ROWS * WIDTH];
static long calls;
static pthread_barrier_t barrier;

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "stress: %s\n", what);
        _exit(1);
    }
}

static tg_instance *new_instance(int threads)
{
    tg_instance *instance;
    require(tg_instance_new(&(tg_options){sizeof(tg_options), threads}, &instance) == TG_OK,
            "no instance");
    return instance;
}

/* NULL if it is refused. */
static const void *call(tg_instance *instance, int64_t rows, flaw kind)
{
    int64_t ids[MOST_ROWS + 1], shape[] = {kind == TOO_LONG ? MOST_ROWS + 1 : rows, WIDTH};
    for (int64_t i = 0; i < shape[0]; i++)
        ids[i] = kind == BAD_INDEX && i == rows - 1 ? WIDTH : (7 * i + rows) % WIDTH;
    DLTensor inputs[] = {{x, {kDLCPU, 0}, 2, {kind == BAD_DTYPE ? kDLInt : kDLFloat, 32, 1}, shape},
                         {ids, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, shape}},
             output;
    tg_status status = tg_instance_run(instance, inputs, 2, &output, 1);
    require(status == (kind == VALID ? TG_OK : TG_GUARD_FAILED), "a call has the wrong status");
    require(!status == !*tg_instance_error(instance), "a call has the wrong message");
    return status ? NULL : output.data;
}

static void make_calls(tg_instance *instance, long count, unsigned *seed)
{
    for (long i = 0; i < count; i++) {
        int64_t rows = 1 + rand_r(seed) % (rand_r(seed) % 4 ? 8 : MOST_ROWS);
        const void *y = call(instance, rows, i % 10 ? VALID : (flaw)(1 + rand_r(seed) % 3));
        require(!y || memcmp(y, (const void *)expected[rows], rows * WIDTH * sizeof(float)) == 0,
                "a result differs");
    }
}

/* The main thread measures between each two waits. */
static void pause_for_measuring(void)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
}

static void *serve(void *seed)
{
    tg_instance *instance = new_instance(WORKERS);
    make_calls(instance, calls / 4, seed);
    pause_for_measuring();
    make_calls(instance, calls - calls / 4, seed);
    pause_for_measuring();
    tg_instance_free(instance);
    return NULL;
}

/* ThreadSanitizer's count of the heap, which leaves out its own histories. */
size_t heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

static long measured_bytes(void)
{
    pthread_barrier_wait(&barrier);
    long bytes = (long)heap_bytes();
    pthread_barrier_wait(&barrier);
    return bytes;
}

int main(int argc, char **argv)
{
    const long callers = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    require(callers > 0 && callers <= MOST_CALLERS, "usage: stress THREADS CALLS_OF_EACH");
    calls = strtol(argv[2], NULL, 10);
    for (size_t i = 0; i < sizeof x / sizeof *x; i++)
        x[i] = (float)(i * 37 % 101) / 101 - 0.5f;
    tg_instance *alone = new_instance(1);
    for (int64_t rows = 1; rows <= MOST_ROWS; rows++)
        memcpy(expected[rows], call(alone, rows, VALID), rows * WIDTH * sizeof(float));
    tg_instance_free(alone);

    pthread_t threads[MOST_CALLERS];
    unsigned seeds[MOST_CALLERS];
    pthread_barrier_init(&barrier, NULL, callers + 1);
    for (long i = 0; i < callers; i++) {
        seeds[i] = i;
        require(pthread_create(&threads[i], NULL, serve, &seeds[i]) == 0, "no thread");
    }
    const long early = measured_bytes(), late = measured_bytes();
    for (long i = 0; i < callers; i++)
        pthread_join(threads[i], NULL);
    printf("%ld x %ld calls agree; the heap held %ld bytes after a quarter of them, and %ld at the "
           "end\n",
           callers, calls, early, late);
    require(late - early < MOST_GROWTH, "memory grew");
    return 0;
}
