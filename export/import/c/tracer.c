/* Each call becomes a line of .tg, which is read into the trace and derived at once. */
#pragma GCC visibility push(default)
#include "export/import/c/tgexport.h"
#pragma GCC visibility pop

#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "export/derive/derive.h"
#include "export/import/text/text.h"
#include "support/log.h"
#include "support/process.h"
#include "support/temporary.h"
#include "symshape/evaluate.h"

struct tg_tracer {
    tg_arena arena;
    tg_error error;
    tg_trace trace;
    tg_derivation *derivation;
    tg_symboliser symboliser;
    size_t value_count;
    locale_t c_locale;
};

static void restore_locale(const locale_t *host)
{
    uselocale(*host);
}

/* To the end of the function, numbers have a decimal point, whatever the host's locale. */
#define IN_C_LOCALE(tracer)                                                       \
    __attribute__((cleanup(restore_locale), unused)) const locale_t host_locale = \
        uselocale((tracer)->c_locale)

/* Sets `text` from the arguments after `format`. */
#define FORMATTED(tracer, text, format)         \
    IN_C_LOCALE(tracer);                        \
    tg_text text = {.arena = &(tracer)->arena}; \
    va_list arguments;                          \
    va_start(arguments, format);                \
    tg_text_vprintf(&text, format, arguments);  \
    va_end(arguments)

tg_tracer *tg_tracer_new(void)
{
    tg_tracer *t = calloc(1, sizeof *t);
    if (!t || !(t->c_locale = newlocale(LC_ALL_MASK, "C", NULL)))
        tg_out_of_memory();
    t->error.message.arena = t->symboliser.known.arena = &t->arena;
    t->trace.name = "<trace>";
    t->derivation = tg_derivation_new(&t->arena, &t->trace, &t->trace.dynamics);
    return t;
}

void tg_tracer_free(tg_tracer *tracer)
{
    if (!tracer)
        return;
    tg_symboliser_close(&tracer->symboliser);
    tg_arena_free(&tracer->arena);
    freelocale(tracer->c_locale);
    free(tracer);
}

const char *tg_tracer_error(const tg_tracer *tracer)
{
    return tg_text_string(&tracer->error.message);
}

/* The caller's stack, down to the function of this library that it called. */
static const tg_origin *here(tg_tracer *t)
{
    tg_frames frames = tg_stack_frames(&t->symboliser, tg_stack_capture(&t->arena));
    size_t count = 0;
    while (count < frames.count && !tg_starts_with(frames.items[count++].function, "tg_tracer_"))
        continue;
    return tg_duplicate(&t->arena, &(tg_origin){NULL, "", count, frames.items}, 1,
                        sizeof(tg_origin));
}

static void derive_last(tg_builder *b, void *tracer)
{
    tg_tracer *t = tracer;
    tg_derive_statement(b, t->derivation,
                        &t->trace.statements.items[t->trace.statements.count - 1]);
}

/* A syntax error points into the line that was made, so the caller's place goes in front. */
static void fail_at(tg_tracer *t, const tg_origin *origin, const tg_error *error)
{
    bool has_place = !tg_starts_with(error->message.data, t->trace.name);
    tg_error_set(&t->error, error->status, "%s%s%s",
                 has_place ? "" : tg_origin_text(&t->arena, origin), has_place ? "" : ": in ",
                 error->message.data);
}

static void record(tg_tracer *t, const tg_origin *origin, const char *line, tg_bytes data)
{
    IN_C_LOCALE(t);
    tg_error error = {.message.arena = &t->arena};
    if (!t->error.status && (!tg_text_add(&t->arena, &t->trace, line, origin, &data, &error) ||
                             !tg_build(t->derivation->graph, derive_last, t, &error)))
        fail_at(t, origin, &error);
}

static const char *declare(tg_tracer *t, const tg_origin *origin, const char *keyword,
                           const char *name, const char *rest, tg_bytes data)
{
    if (tg_map_get(&t->derivation->names, name))
        tg_error_set(&t->error, TG_BAD_ARGUMENT, "%s: the name %s is taken",
                     tg_origin_text(&t->arena, origin), name);
    record(t, origin, tg_format(&t->arena, "%s %s%s", keyword, name, rest), data);
    return tg_format(&t->arena, "%s", name);
}

const char *tg_tracer_dim(tg_tracer *tracer, const char *name, int64_t example, int64_t min,
                          int64_t max)
{
    const char *rest = tg_format(&tracer->arena, " = %" PRId64 " in %s", example,
                                 tg_range_spelled(&tracer->arena, (tg_range){min, max}));
    return declare(tracer, here(tracer), "dim", name, rest, (tg_bytes){0});
}

const char *tg_tracer_input(tg_tracer *tracer, const char *name, const char *type)
{
    return declare(tracer, here(tracer), "input", name, tg_format(&tracer->arena, ": %s", type),
                   (tg_bytes){0});
}

const char *tg_tracer_weight(tg_tracer *tracer, const char *name, const char *type,
                             const void *data, size_t bytes)
{
    return declare(tracer, here(tracer), "weight", name, tg_format(&tracer->arena, ": %s", type),
                   (tg_bytes){data, data ? bytes : 0});
}

void tg_tracer_output(tg_tracer *tracer, const char *name, const char *value)
{
    record(tracer, here(tracer),
           tg_format(&tracer->arena, "output %s as %s", value, tg_text_quote(&tracer->arena, name)),
           (tg_bytes){0});
}

static void compute(tg_tracer *t, const tg_origin *origin, const char **results, size_t count,
                    const char *text)
{
    tg_text line = {.arena = &t->arena};
    for (size_t i = 0; i < count; i++) {
        do
            results[i] = tg_format(&t->arena, "v%zu", ++t->value_count);
        while (tg_map_get(&t->derivation->names, results[i]));
        tg_text_printf(&line, "%s%s", results[i], i + 1 < count ? ", " : " = ");
    }
    tg_text_printf(&line, "%s", *text ? text : "()");
    record(t, origin, line.data, (tg_bytes){0});
}

const char *tg_tracer_op(tg_tracer *tracer, const char *format, ...)
{
    FORMATTED(tracer, text, format);
    const char *result;
    compute(tracer, here(tracer), &result, 1, tg_text_string(&text));
    return result;
}

void tg_tracer_ops(tg_tracer *tracer, const char **results, size_t count, const char *format, ...)
{
    FORMATTED(tracer, text, format);
    compute(tracer, here(tracer), results, count, tg_text_string(&text));
}

typedef struct {
    tg_tracer *t;
    const tg_origin *origin;
    const char *formula;
    int64_t answer;
} question;

static void ask(tg_builder *b, void *context)
{
    question *q = context;
    tg_note tensor;
    b->origin = q->origin;
    tg_expr e =
        tg_formula_value(b, q->t->derivation, &(tg_phrase){TG_FORMULA, q->formula}, &tensor);
    tg_expect(b, !e || !tg_expr_is_real(e), "an integer or a condition");
    q->answer = e ? tg_hint(e) : 1;
}

static int64_t value_of(tg_tracer *t, const tg_origin *origin, const char *formula)
{
    question q = {t, origin, formula};
    if (!t->error.status)
        tg_build(t->derivation->graph, ask, &q, &t->error);
    return q.answer;
}

int tg_tracer_branch(tg_tracer *tracer, const char *format, ...)
{
    FORMATTED(tracer, text, format);
    const tg_origin *origin = here(tracer);
    bool holds = value_of(tracer, origin, tg_text_string(&text)) != 0;
    record(tracer, origin,
           tg_format(&tracer->arena, holds ? "guard %s" : "guard not (%s)", tg_text_string(&text)),
           (tg_bytes){0});
    return holds;
}

int64_t tg_tracer_size(tg_tracer *tracer, const char *format, ...)
{
    FORMATTED(tracer, text, format);
    const tg_origin *origin = here(tracer);
    int64_t size = value_of(tracer, origin, tg_text_string(&text));
    record(tracer, origin,
           tg_format(&tracer->arena, "guard (%s) == %" PRId64, tg_text_string(&text), size),
           (tg_bytes){0});
    return size;
}

void tg_tracer_check(tg_tracer *tracer, const char *message, const char *format, ...)
{
    FORMATTED(tracer, text, format);
    record(tracer, here(tracer),
           tg_format(&tracer->arena, "check %s, %s", tg_text_string(&text),
                     tg_text_quote(&tracer->arena, message)),
           (tg_bytes){0});
}

int tg_tracer_save(tg_tracer *tracer, const char *path)
{
    IN_C_LOCALE(tracer);
    if (!tracer->error.status)
        tg_text_save(&tracer->arena, &tracer->trace, path, &tracer->error);
    tg_temporary_remove_all();
    return tracer->error.status;
}

int tg_tracer_export(tg_tracer *tracer, const char *const *arguments)
{
    IN_C_LOCALE(tracer);
    tg_arena *arena = &tracer->arena;
    const char *folder = tg_temporary_folder(arena, NULL, &tracer->error),
               *tool = getenv("TGEXPORT");
    const char *path = tg_format(arena, "%s/model.tg", folder ? folder : "");
    TG_LIST(const char *) command = {0};
    TG_PUSH(arena, command, tool && *tool ? tool : "tgexport");
    while (arguments && *arguments)
        TG_PUSH(arena, command, *arguments++);
    TG_PUSH(arena, command, path);
    TG_PUSH(arena, command, NULL);
    int status = TG_FAILED;
    fflush(NULL);
    if (!tracer->error.status && tg_text_save(arena, &tracer->trace, path, &tracer->error))
        tg_process_run(command.items, NULL, &status, &tracer->error);
    tg_temporary_remove_all();
    if (tracer->error.status)
        tg_print(stderr, tg_format(arena, "error: %s", tg_tracer_error(tracer)));
    return tracer->error.status ? (int)tracer->error.status : status < 0 ? TG_FAILED : status;
}
