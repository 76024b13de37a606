#include "tests/harness/failing.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name, ...)                                                                   \
    void *asan_##name(__VA_ARGS__) __asm__("__interceptor_" #name) __attribute__((weak)); \
    void *libc_##name(__VA_ARGS__) __asm__("__libc_" #name);
NEXT(malloc, size_t size)
NEXT(calloc, size_t nmemb, size_t size)
NEXT(realloc, void *ptr, size_t size)
NEXT(memalign, size_t alignment, size_t size)
#define CALL_NEXT(name, ...) \
    (fails() ? NULL : (asan_##name ? asan_##name : libc_##name)(__VA_ARGS__))

/* The first allocations come before the sanitizers are ready. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define INTERPOSED __attribute__((visibility("default"))) UNCHECKED

_Thread_local int failure_countdown;

static UNCHECKED bool fails(void)
{
    if (!failure_countdown || --failure_countdown)
        return false;
    errno = ENOMEM;
    return true;
}

INTERPOSED void *malloc(size_t size)
{
    return CALL_NEXT(malloc, size);
}

INTERPOSED void *calloc(size_t nmemb, size_t size)
{
    return CALL_NEXT(calloc, nmemb, size);
}

INTERPOSED void *realloc(void *ptr, size_t size)
{
    return CALL_NEXT(realloc, ptr, size);
}

INTERPOSED void *aligned_alloc(size_t alignment, size_t size)
{
    return CALL_NEXT(memalign, alignment, size);
}

INTERPOSED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    return (*memptr = CALL_NEXT(memalign, alignment, size)) ? 0 : ENOMEM;
}

/* What it allocates itself is left alone: AddressSanitizer cannot take a failure there. */
INTERPOSED int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                              void *(*start_routine)(void *), void *arg)
{
    if (fails())
        return EAGAIN;
    int countdown = failure_countdown;
    failure_countdown = 0;
    __typeof__(pthread_create) *next;
    memcpy(&next, &(void *){dlsym(RTLD_NEXT, "pthread_create")}, sizeof next);
    int problem = next(newthread, attr, start_routine, arg);
    failure_countdown = countdown;
    return problem;
}

static __attribute__((constructor)) void start_counting(void)
{
    const char *first = getenv("TG_FAIL_AT");
    failure_countdown = first ? (int)strtol(first, NULL, 10) : 0;
    unsetenv("LD_PRELOAD"); /* it is not for the program's children */
}

static __attribute__((destructor)) void say_what_is_left(void)
{
    if (failure_countdown && getenv("TG_FAIL_AT"))
        fprintf(stderr, "countdown %d\n", failure_countdown);
}
