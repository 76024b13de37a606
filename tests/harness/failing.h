/* Allocations and new threads that fail on demand, also within libraries. */
#ifndef TG_TESTS_HARNESS_FAILING_H
#define TG_TESTS_HARNESS_FAILING_H

/* The one that brings its thread's count to 0 fails. Preloaded into a program, it starts at
 * $TG_FAIL_AT. */
extern _Thread_local int failure_countdown;

#endif
