/* The flags of the command line. This table feeds the parser, --help, the man page, the completion
 * and the options of Python's `export`. */
#ifndef TG_AOT_COMMANDS_FLAGS_H
#define TG_AOT_COMMANDS_FLAGS_H

#include "aot/toolchain/toolchain.h"

/* The commands that take a flag. `check`, `explain` and `report` take those of an export. */
enum {
    TG_FOR_EXPORT = 1 << 0,
    TG_FOR_TOOLS = 1 << 1, /* those that can give their result as JSON */
    TG_FOR_INSPECT = 1 << 2,
    TG_FOR_RUN = 1 << 3,
    TG_FOR_BENCH = 1 << 4,
    TG_FOR_OPCHECK = 1 << 5,
    TG_FOR_REPORT = 1 << 8,
    TG_FOR_CALLS = TG_FOR_RUN | TG_FOR_BENCH | TG_FOR_REPORT,

    TG_FOR_TRIALS = 1 << 6,  /* it decides what a package computes, so verification needs it too */
    TG_FOR_TRACING = 1 << 7, /* Python acts on it, and does not pass it on with the archive */
};

#define TG_AS_CHOICE(enumerator, name, ...) "|" name

/* X(member, name, type, what its value is called, who takes it, help)
 * A CHOICE is one of the words between bars. A TEXTS may be repeated. */
// clang-format off
#define TG_FLAGS(X) \
    X(output, "output", TEXT, "OUT", TG_FOR_EXPORT | TG_FOR_RUN, \
      "x.tgx (the default), x.so or x.a with x.h, or x.tg with x.safetensors; for run, a folder; for report, x.html") \
    X(specs, "dynamic", TEXTS, "SPEC", TG_FOR_EXPORT | TG_FOR_TRACING, \
      "an axis that must be dynamic: dim0, x.dim1=length, dim0=batch:1..64, y.dim0=2*n+1, " \
      "x.dim2=auto or x.dim2=static; a range promises that every size in it works") \
    X(backend, "backend", CHOICE, "cc|tcc", TG_FOR_EXPORT | TG_FOR_OPCHECK | TG_FOR_TRIALS, \
      "the system's compiler (the default), or the one that is built in") \
    X(is_strict, "strict", SWITCH, NULL, TG_FOR_EXPORT | TG_FOR_TRIALS, \
      "refuse whatever is not proved") \
    X(trusts_trace, "trust-trace", SWITCH, NULL, TG_FOR_EXPORT | TG_FOR_TRIALS, \
      "take an archive to hold at sizes 0 and 1, and along its static axes") \
    X(precision_name, "precision", CHOICE, &TG_PRECISIONS(TG_AS_CHOICE)[1], TG_FOR_EXPORT | TG_FOR_TRIALS, \
      "of large layers: reals of 24 bits (the default), 16 or 8; integers of 8 bits throughout; " \
      "or weights of 8 or 4 bits") \
    X(max_error, "max-error", REAL, "SHARE", TG_FOR_EXPORT, \
      "how far integers may move the results: 0.1 by default, and 0.25 for w4") \
    X(tunes, "tune", SWITCH, NULL, TG_FOR_EXPORT, \
      "time the methods for each heavy op, and keep the best") \
    X(tune_at, "tune-at", TEXTS, "SIZES", TG_FOR_EXPORT, \
      "tune at these sizes, such as batch=1,length=128") \
    X(tune_seconds, "tune-seconds", COUNT, "N", TG_FOR_EXPORT, \
      "tune for about this long at most (60)") \
    X(tuning, "tuning", TEXT, "BUNDLE", TG_FOR_EXPORT, \
      "take the methods from a bundle or a tuned .tgx, and time nothing") \
    X(target, "target", TEXT, "x86_64-linux-gnu|aarch64-linux-gnu", TG_FOR_EXPORT, \
      "the machine to build for; the second takes a cross compiler") \
    X(source_folder, "emit-source", TEXT, "DIR", TG_FOR_EXPORT, \
      "write C, weights and a Makefile that build the library") \
    X(prefix, "prefix", TEXT, "NAME", TG_FOR_EXPORT, \
      "call the functions NAME_instance_new and so on, to link several models") \
    X(metadata, "metadata", TEXTS, "KEY=VALUE", TG_FOR_EXPORT, \
      "a key of your own for the manifest, such as version=1.2") \
    X(python, "python", TEXT, "PATH", TG_FOR_EXPORT | TG_FOR_TRACING, \
      "the Python that traces a model.py; else that of the environment or PATH") \
    X(skips_verifying, "no-verify", SWITCH, NULL, TG_FOR_EXPORT | TG_FOR_TRACING, \
      "do not compare the package with the model of a model.py") \
    X(samples, "samples", TEXT, "DIR", TG_FOR_EXPORT | TG_FOR_TRACING, \
      "real calls, each a .npz in DIR: to compare them on too, and to calibrate integers on") \
    X(max_traces, "max-traces", COUNT, "N", TG_FOR_EXPORT | TG_FOR_TRACING, \
      "how many ways through the branches of a model.py may be traced (1000)") \
    X(stacks, "stacks", CHOICE, "short|full", TG_FOR_EXPORT | TG_FOR_TRIALS, \
      "whether reports show every frame") \
    X(op_sources, "op-source", TEXTS, "FILE.c", TG_FOR_EXPORT | TG_FOR_OPCHECK | TG_FOR_TRIALS, \
      "compile in your own functions for ops that tgexport does not know") \
    X(allows_fallback, "allow-fallback", SWITCH, NULL, TG_FOR_EXPORT | TG_FOR_TRIALS, \
      "leave such ops to functions that the host registers") \
    X(threads, "threads", COUNT, "N", TG_FOR_CALLS | TG_FOR_EXPORT, \
      "by default, the CPUs that the process may use; an export takes it for tuning") \
    X(entry, "entry", TEXT, "NAME", TG_FOR_CALLS, "the entry point to call, if not the first") \
    X(seed, "seed", SEED, "N", TG_FOR_CALLS, \
      "of the model's random numbers; without one, each run draws others") \
    X(max_pixels, "max-pixels", SIZE, "N", TG_FOR_CALLS, "the limit on a decoded image") \
    X(max_bytes, "max-bytes", SIZE, "N", TG_FOR_CALLS, "the limit on the instance's memory") \
    X(max_seconds, "max-seconds", REAL, "S", TG_FOR_CALLS, "stop a call that takes longer") \
    X(flushes_denormals, "flush-denormals", SWITCH, NULL, TG_FOR_CALLS, \
      "take subnormal numbers as 0") \
    X(profiles, "profile", SWITCH, NULL, TG_FOR_BENCH | TG_FOR_REPORT, "time each step, on made-up inputs if none are given") \
    X(timeline, "timeline", TEXT, "FILE.json", TG_FOR_BENCH, "write the steps of a call as a trace for Perfetto") \
    X(shows_json, "json", SWITCH, NULL, TG_FOR_INSPECT | TG_FOR_TOOLS, "print the result, or the failure, as JSON") \
    X(shows_graph, "graph", SWITCH, NULL, TG_FOR_INSPECT, "the model as text") \
    X(shows_source, "source", SWITCH, NULL, TG_FOR_INSPECT, "the generated C")

#define TG_SWITCH_FLAG bool
#define TG_TEXT_FLAG const char *
#define TG_CHOICE_FLAG const char *
#define TG_TEXTS_FLAG tg_paths
#define TG_COUNT_FLAG int32_t
#define TG_SIZE_FLAG int64_t
#define TG_SEED_FLAG uint64_t
#define TG_REAL_FLAG double
#define TG_FLAG_VALUE(member, name, type, ...) TG_##type##_FLAG member;
#define TG_FLAG_PRESENCE(member, ...) bool member;
// clang-format on

/* A flag that is not given is zero. */
typedef struct { // NOLINT(clang-analyzer-optin.performance.Padding): in the order of the help
    TG_FLAGS(TG_FLAG_VALUE)
    struct {
        TG_FLAGS(TG_FLAG_PRESENCE)
    } given;
    tg_paths operands;
    tg_paths passed_on; /* for Python to give back with the archive, as --name or --name=value */
    const char *help;   /* the form that is asked for: "", "man" or "table"; or NULL */
    bool shows_version;
} tg_flags;

bool tg_flags_read(tg_arena *arena, int argc, char **argv, tg_flags *out, tg_error *error);
/* The name of one that is given, though none of `commands` takes it; or NULL. */
const char *tg_flag_not_for(const tg_flags *flags, unsigned commands);
/* The list for --help, the same in roff, or a line for each with tabs between its columns. */
const char *tg_flags_text(tg_arena *arena, const char *form);

#endif
