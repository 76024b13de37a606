/* The command line, and the commands. */
#ifndef TG_AOT_COMMANDS_COMMAND_H
#define TG_AOT_COMMANDS_COMMAND_H

#include <jansson.h>

#include "aot/commands/flags.h"
#include "export/verify/verify.h"
#include "runtime/tgabi.h"
#include "support/zip.h"

typedef struct {
    tg_arena *arena;
    tg_error *error;
    tg_flags flags;
    tg_paths operands;      /* the model or package, then any inputs */
    const char *subcommand; /* NULL for an export */
    const char *part;       /* the NAME of MODEL:NAME, or NULL */
    json_t *result;         /* with --json, an object that is printed in the place of all text */

    /* What the flags amount to. */
    tg_dynamics dynamics;
    tg_customs customs;
    tg_toolchain toolchain;
    tg_precision precision;
    tg_options options;
} tg_command;

/* Runs a whole command line, and gives the exit status. */
int tg_main(int argc, char **argv);

bool tg_command_export(const tg_command *command);
bool tg_command_check(const tg_command *command);
bool tg_command_explain(const tg_command *command);
bool tg_command_inspect(const tg_command *command);
bool tg_command_run(const tg_command *command);
bool tg_command_bench(const tg_command *command);
bool tg_command_diff(const tg_command *command);
bool tg_command_report(const tg_command *command);
bool tg_command_opcheck(const tg_command *command);
bool tg_command_serve(const tg_command *command);
bool tg_command_cache(const tg_command *command);
/* Any command on a MODEL, for the Python file at `path`. It takes over the printing of the result.
 */
bool tg_command_trace(tg_command *command, const char *path);
/* A report that has only the error, of a model that could not be traced. */
bool tg_report_failure(const tg_command *command, const char *message);

/* Prints a line for people, unless the result is JSON. */
void tg_say(const tg_command *command, const char *format, ...) TG_PRINTF(2);
/* Adds the keys of `object`, which it takes over, to that result. */
void tg_add_result(const tg_command *command, json_t *object);

/* Of a .tgx; or of a .so, which has only a manifest. None of its code is run. */
typedef struct {
    tg_members members;
    json_t *manifest; /* the caller's */
} tg_package_texts;
bool tg_read_package(const tg_command *command, const char *path, tg_package_texts *out);

/* The lines that describe a manifest, with at most `most_guards` of its guards. */
const char *tg_summary_text(tg_arena *arena, const json_t *manifest, size_t most_guards);

/* Makes the first operand the file that it names, without any :NAME. */
bool tg_find_model(tg_command *command);
/* With the options of the command. NULL on failure. */
tg_trace *tg_read_model(const tg_command *command, const char *path, bool needs_weights);
/* One for each entry point. Their graphs are linked as the traces are. */
typedef TG_LIST(tg_verdict) tg_verdicts;
/* False if it cannot be read or derived. */
bool tg_judge_model(const tg_command *command, const char *path, bool needs_weights,
                    tg_verdicts *out);
/* The same for a trace. After a failure, the last verdict is of as much as was derived. */
bool tg_judge_trace(const tg_command *command, tg_trace *first, tg_verdicts *out);
tg_report_style tg_style_for(const tg_command *command, FILE *stream);
/* Gives the violations, and fails, or else prints the warnings. */
bool tg_announce(const tg_command *command, tg_verdicts verdicts);

static inline tg_array tg_as_array(const DLTensor *tensor)
{
    return (tg_array){NULL,         tensor->dtype.code, tensor->dtype.bits,
                      tensor->ndim, tensor->shape,      tensor->data};
}

static inline DLTensor tg_as_tensor(tg_array array)
{
    return (DLTensor){
        array.data, {kDLCPU, 0}, array.rank, {array.code, array.bits, 1}, array.shape};
}

/* A copy of `array` in `dtype`. One of the two is float32, and the other has 16 bits. */
tg_array tg_array_converted(tg_arena *arena, tg_array array, tg_dtype dtype);

/* Decodes an image file, upright, to suit `input`, which is from a manifest. */
bool tg_image_as_input(const tg_command *command, tg_bytes file, const char *path,
                       const json_t *input, tg_array *out);

/* The members of a .tgx that only the tool reads. */
#define TG_PACKAGE_HEADER "model.h"
#define TG_PACKAGE_GRAPH "model.tg"
#define TG_PACKAGE_SOURCE "model.c"
#define TG_PACKAGE_MEMORY "memory.json"
#define TG_PACKAGE_TUNING "tuning.json"

#endif
