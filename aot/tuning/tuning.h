/* Tuning.
 *
 * A record says which method was fastest for one op: at one shape and format, on one CPU, with
 * one number of threads and one version of the kernels. Those are its key.
 *
 * The cache is a folder with a file for each record, named by the hash of its key. `--tune` looks
 * there first, and adds what it has had to time. A file is put in place by renaming, so exports may
 * share the folder without a lock. One that is damaged, or has another key, is a miss.
 *
 * A bundle is the records of one model, and the sizes it was tuned at, in one file. A tuned .tgx
 * has it as a member. `--tuning` takes the methods from a bundle whatever machine they were timed
 * on, and neither times anything nor reads the cache. `cache import` and `cache export` copy
 * between the two.
 *
 * Every method gives a right result for every op, so a record can cost time but no more. */
#ifndef TG_AOT_TUNING_TUNING_H
#define TG_AOT_TUNING_TUNING_H

#include "aot/commands/command.h"
#include "runtime/instance/instance.h"

typedef struct {
    const char *op;  /* as tg_work_text gives it */
    const char *cpu; /* with the instruction set in use */
    int64_t threads, kernel_version;
    tg_method method;
    int64_t nanoseconds, default_nanoseconds;
    int64_t budget; /* if that left candidates untimed, --tune-seconds; otherwise 0 */
} tg_record;

typedef TG_LIST(tg_record) tg_records;

typedef struct {
    tg_paths sizes; /* each as --tune-at takes it */
    tg_records records;
} tg_bundle;

/* records.c */
const char *tg_record_key(tg_arena *arena, const tg_record *r);
const char *tg_method_text(tg_arena *arena, tg_method m);
json_t *tg_record_json(tg_arena *arena, const tg_record *r);
/* False if it is damaged. */
bool tg_record_from(tg_arena *arena, json_t *json, tg_record *out);

/* cache.c */
/* Fills in the rest of a record from its op, cpu, threads and kernel version. False for a miss. */
bool tg_cache_find(tg_arena *arena, tg_record *record);
bool tg_cache_store(tg_arena *arena, const tg_record *record, tg_error *error);
/* Appends the paths of the entries whose names end so. */
bool tg_cache_entries(const tg_command *command, const char *extension, tg_paths *out);
bool tg_cache_read(const tg_command *command, tg_records *out);

/* bundles.c. From a bundle's file, or a .tgx. */
bool tg_bundle_read(tg_arena *arena, const char *path, tg_bundle *out, tg_error *error);
const char *tg_bundle_text(tg_arena *arena, const tg_bundle *bundle);

/* trials.c */
typedef struct {
    tg_arena *arena;
    tg_instance *instance;
    double model_bytes; /* of its weights, which decide how cold each op finds its own */
    tg_block weights;
} tg_bench;

const char *tg_work_text(tg_arena *arena, const tg_chain *work);
const char *tg_cpu_text(tg_arena *arena, tg_instance *instance, tg_weight_format format);
double tg_weight_bytes(const tg_chain *work);
/* Tries the methods for `work` for about `seconds` at most, and fills in the record's method and
 * times. Says whether there was time for all of them. */
bool tg_try_methods(tg_bench *bench, const tg_chain *work, double seconds, tg_record *record,
                    bool *out_is_complete, tg_error *error);

/* tune.c. What --tune or --tuning makes of an optimised graph. */
typedef struct {
    tg_choices choices;
    const char *bundle, *summary; /* NULL with neither flag */
} tg_tuning;

bool tg_tune(const tg_command *command, const tg_graph *graph, tg_tuning *out);

#endif
