/* What the fuzzers call. test_fuzzing.c calls the same on each input that ever broke one. */
#ifndef TG_TESTS_FUZZ_TARGETS_H
#define TG_TESTS_FUZZ_TARGETS_H

#include "support/error.h"

/* False if there is no such target. It may refuse the input, but must not crash, hang or leak. */
bool fuzz(const char *target, tg_bytes input, tg_error *error);

#endif
