/* The command line, and the commands. */
#ifndef TG_AOT_COMMAND_H
#define TG_AOT_COMMAND_H

#include <jansson.h>

#include "aot/toolchain.h"
#include "export/verify/verify.h"

typedef enum { TG_SHOW_SUMMARY, TG_SHOW_JSON, TG_SHOW_GRAPH, TG_SHOW_SOURCE } tg_showing;

typedef struct {
    tg_arena *arena;
    tg_error *error;
    TG_LIST(const char *) operands; /* the model or package, then any inputs */
    const char *output;
    tg_dynamics dynamics;
    bool is_strict, trusts_trace, shows_all_frames;
    tg_backend backend;
    tg_showing showing;
    int threads;
} tg_command;

/* Runs a whole command line, and gives the exit status. */
int tg_main(int argc, char **argv);

bool tg_command_export(const tg_command *command);
bool tg_command_check(const tg_command *command);
bool tg_command_explain(const tg_command *command);
bool tg_command_inspect(const tg_command *command);
bool tg_command_run(const tg_command *command);
bool tg_command_bench(const tg_command *command);

/* The lines that describe a manifest, with at most `most_guards` of its guards. */
const char *tg_summary_text(tg_arena *arena, const json_t *manifest, size_t most_guards);

/* The file that MODEL names, or NULL. */
const char *tg_find_model(const tg_command *command);
/* False if it cannot be read or derived. */
bool tg_judge_model(const tg_command *command, const char *path, bool needs_weights,
                    tg_verdict *out);
/* Prints the violations, and fails, or else the warnings. */
bool tg_announce(const tg_command *command, const tg_verdict *verdict);

/* The members of a .tgx that only the tool reads. */
#define TG_PACKAGE_HEADER "model.h"
#define TG_PACKAGE_GRAPH "model.tg"
#define TG_PACKAGE_SOURCE "model.c"

#endif
