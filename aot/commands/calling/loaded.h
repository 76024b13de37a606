/* A package that a command has opened to call. It uses libtgrt, as any program would. */
#ifndef TG_AOT_COMMANDS_LOADED_H
#define TG_AOT_COMMANDS_LOADED_H

#include "aot/commands/command.h"
#include "runtime/tgrt.h"

typedef struct {
    const tg_command *command;
    tg_arena *arena;
    tg_error *error;
    void *context;
    tg_package *package;
    const tg_functions *model;
    tg_instance *instance;
    size_t entry;
    json_t *manifest; /* with that entry point at its top */
    size_t input_count, output_count;
    DLTensor *inputs, *outputs;
    tg_paths input_files;
} tg_loaded;

/* Opens the command's package and an instance of it, for as long as `use` takes. */
bool tg_with_package(const tg_command *command, bool (*use)(tg_loaded *), void *context);
/* NULL leaves it as it is. */
bool tg_choose_entry(tg_loaded *m, const char *name);
/* From the files that the command names. */
bool tg_read_inputs(tg_loaded *m);
/* Those or, if it names none, some of the traced sizes. */
bool tg_find_inputs(tg_loaded *m);
bool tg_loaded_call(const tg_loaded *m);

/* A string of the manifest, such as the "name" of one of the "inputs". "" if there is none. */
const char *tg_loaded_field(const tg_loaded *m, const char *list, size_t index, const char *key);
/* Such as "x: float32[2, 3]". */
const char *tg_tensor_text(const tg_loaded *m, const char *list, size_t index,
                           const DLTensor *tensor);
json_t *tg_tensor_json(const tg_loaded *m, const char *list, size_t index, const DLTensor *tensor);
/* Fails with `problem` and the names of the inputs. */
bool tg_wrong_inputs(const tg_loaded *m, const char *problem);

/* Calls the package on its inputs for a while, and says where the time goes. NULL on failure. */
json_t *tg_profile(const tg_loaded *m);
const char *tg_profile_text(tg_arena *arena, const json_t *all);

#endif
