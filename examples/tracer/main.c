/* Traces a model from C, and has tgexport export it with the arguments that are given here:
 *
 *     build/examples/tracer --dynamic dim0 -o noisy.so
 *
 * That fails, with the line at fault. With MENDED set in the environment, it passes. */
#include <stdlib.h>

#include "tgexport.h"

static const char *add_noise(tg_tracer *t, const char *x)
{
    const char *size = getenv("MENDED") ? tg_tracer_op(t, "%s.shape[0]", x) : "5";
    const char *noise = tg_tracer_op(t, "randn([%s])", size);
    const char *noisy = tg_tracer_op(t, "mul(%s, %s)", noise, x);
    return tg_tracer_op(t, "relu(%s)", noisy);
}

int main(int argc, char **argv)
{
    tg_tracer *t = tg_tracer_new();
    const char *x = tg_tracer_input(t, "x", "float32[5]");
    tg_tracer_output(t, "y", add_noise(t, x));
    int status = tg_tracer_export(t, (const char *const *)argv + (argc > 0));
    tg_tracer_free(t);
    return status;
}
