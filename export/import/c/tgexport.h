/* libtgexport records a model as a C program runs it, with the C stack of each step.
 *
 * Values go by their names, and each call is a piece of the .tg format, written as by printf:
 *
 *     tg_tracer *t = tg_tracer_new();
 *     tg_tracer_dim(t, "n", 8, 1, 64);
 *     const char *x = tg_tracer_input(t, "x", "float32[n, 3]");
 *     if (tg_tracer_branch(t, "%s.shape[0] > 4", x))
 *         x = tg_tracer_op(t, "mul(%s, %g)", x, 0.5);
 *     tg_tracer_output(t, "y", x);
 *     int status = tg_tracer_export(t, (const char *[]){"-o", "model.so", NULL});
 *
 * The first failure sticks, and later calls do nothing, so check once, at the end. A name is never
 * NULL, and lives as long as its tracer. Compile with -g for files and lines in reports. Use
 * tracers from one thread. If memory runs out, the process exits with status 6. */
#ifndef TG_EXPORT_H
#define TG_EXPORT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TG_FORMAT(index) __attribute__((format(printf, index, (index) + 1)))

typedef struct tg_tracer tg_tracer;

tg_tracer *tg_tracer_new(void);
void tg_tracer_free(tg_tracer *tracer);
/* The first failure, or "". */
const char *tg_tracer_error(const tg_tracer *tracer);

/* A size that may vary within min..max, and is `example` for now. INT64_MAX is no upper bound. */
const char *tg_tracer_dim(tg_tracer *tracer, const char *name, int64_t example, int64_t min,
                          int64_t max);
/* A type is such as "float32[n, 3]". */
const char *tg_tracer_input(tg_tracer *tracer, const char *name, const char *type);
/* The data, which is dense and row-major, is copied. */
const char *tg_tracer_weight(tg_tracer *tracer, const char *name, const char *type,
                             const void *data, size_t bytes);
void tg_tracer_output(tg_tracer *tracer, const char *name, const char *value);

/* The result of an op, as in "linear(%s, %s)", or of arithmetic, as in "%s.shape[0] * 2". */
const char *tg_tracer_op(tg_tracer *tracer, const char *format, ...) TG_FORMAT(2);
/* For an op with several results, or none. */
void tg_tracer_ops(tg_tracer *tracer, const char **results, size_t count, const char *format, ...)
    TG_FORMAT(4);

/* Whether a condition on sizes holds for the examples. The answer becomes a guard. A condition on a
 * tensor's data counts as true, and is reported as a violation on export. */
int tg_tracer_branch(tg_tracer *tracer, const char *format, ...) TG_FORMAT(2);
/* A size as a plain number, which fixes it by a guard. */
int64_t tg_tracer_size(tg_tracer *tracer, const char *format, ...) TG_FORMAT(2);
/* A call that breaks the condition, which is on sizes or is a tensor, is refused with `message`. */
void tg_tracer_check(tg_tracer *tracer, const char *message, const char *format, ...) TG_FORMAT(3);

/* These give tgexport's exit status: 0 for success. */

/* Writes NAME.tg, and NAME.safetensors if there are weights. */
int tg_tracer_save(tg_tracer *tracer, const char *path);
/* Runs tgexport, or the program that TGEXPORT names, on the trace. `arguments` ends with NULL. The
 * tool prints its own report; a failure before that is printed to standard error too. */
int tg_tracer_export(tg_tracer *tracer, const char *const *arguments);

#undef TG_FORMAT

#ifdef __cplusplus
}
#endif

#endif
