/* What the caller and the environment ask of a new instance. */
#include <stdlib.h>
#include <string.h>

#include "runtime/instance/instance.h"

#define POLL_SECONDS 0.1

enum { MAX_OPTIONS_BYTES = 4096 };

static bool take_isa_cap(tg_instance *instance)
{
    static const struct {
        const char *name;
        tg_isa isa;
    } caps[] = {{"", TG_ISA_AMX},      {"amx", TG_ISA_AMX},         {"avx512", TG_ISA_AVX512},
                {"avx2", TG_ISA_AVX2}, {"generic", TG_ISA_GENERIC}, {"neon", TG_ISA_GENERIC}};
    const char *name = getenv("TG_ISA");
    for (size_t i = 0; i < sizeof caps / sizeof *caps; i++) {
        if (strcmp(name ? name : "", caps[i].name) == 0) {
            instance->isa_cap = caps[i].isa;
            return true;
        }
    }
    return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                            "TG_ISA is \"%s\", but must be generic, avx2, avx512, amx or neon",
                            name);
}

static bool copy_known(tg_instance *instance, const tg_options *given, tg_options *out)
{
    if (given->size < offsetof(tg_options, seed) || given->size > MAX_OPTIONS_BYTES)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                "options.size is %u: set it to sizeof(tg_options)", given->size);
    for (size_t i = sizeof *out; i < given->size; i++)
        if (((const char *)given)[i])
            return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                    "the option at byte %zu is newer than this library", i);
    memcpy(out, given, tg_smaller(given->size, sizeof *out));
    return true;
}

static bool is_duration(tg_instance *instance, const char *name, double value)
{
    return value >= 0 || tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                          "options.%s is %g, but must be at least 0", name, value);
}

static bool is_natural(tg_instance *instance, const char *name, int64_t value)
{
    return value >= 0 || tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                          "options.%s is %ld, but cannot be negative", name, value);
}

bool tg_options_take(tg_instance *instance, const tg_options *given)
{
    tg_options options = {0};
    if ((!instance->run.kernels && !take_isa_cap(instance)) ||
        (given && !copy_known(instance, given, &options)) ||
        !is_natural(instance, "max_pixels", options.max_pixels) ||
        !is_natural(instance, "max_bytes", options.max_bytes) ||
        !is_duration(instance, "max_seconds", options.max_seconds) ||
        !is_duration(instance, "poll_seconds", options.poll_seconds))
        return false;
    if (options.threads < 0 || options.threads > TG_MAX_THREADS)
        return tg_instance_fail(instance, TG_BAD_ARGUMENT,
                                "options.threads is %d, but must be in 0..%d", options.threads,
                                TG_MAX_THREADS);
    options.size = sizeof options;
    options.max_pixels = options.max_pixels ? options.max_pixels : TG_DEFAULT_MAX_PIXELS;
    options.max_bytes = options.max_bytes ? options.max_bytes : INT64_MAX;
    options.has_seed = options.has_seed || options.seed;
    options.poll_seconds = options.poll_seconds > 0 ? options.poll_seconds : POLL_SECONDS;
    instance->options = options;
    tg_seed_if_unseeded(instance);
    return tg_host_ops_take(instance);
}
