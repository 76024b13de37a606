/* The command line, and the commands. */
#ifndef TG_AOT_COMMAND_H
#define TG_AOT_COMMAND_H

#include <jansson.h>

#include "aot/toolchain.h"
#include "export/pt2/pt2.h"

typedef enum { TG_SHOW_SUMMARY, TG_SHOW_JSON, TG_SHOW_GRAPH, TG_SHOW_SOURCE } tg_showing;

typedef struct {
    tg_arena *arena;
    tg_error *error;
    TG_LIST(const char *) operands; /* the model or package, then any inputs */
    const char *output;
    tg_import_options import;
    tg_backend backend;
    tg_showing showing;
    int threads;
} tg_command;

/* Runs a whole command line, and gives the exit status. */
int tg_main(int argc, char **argv);

bool tg_command_export(const tg_command *command);
bool tg_command_inspect(const tg_command *command);
bool tg_command_run(const tg_command *command);
bool tg_command_bench(const tg_command *command);

/* The lines that describe a manifest, with at most `most_guards` of its guards. */
const char *tg_summary_text(tg_arena *arena, const json_t *manifest, size_t most_guards);
/* Prints lines that may hold a model's own text. */
void tg_print(tg_arena *arena, FILE *stream, const char *text);
double tg_seconds(void);

/* The members of a .tgx that only the tool reads. */
#define TG_PACKAGE_HEADER "model.h"
#define TG_PACKAGE_GRAPH "graph.txt"
#define TG_PACKAGE_SOURCE "model.c"

#endif
