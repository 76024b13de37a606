#include "aot/tuning/measure.h"

#include <stdlib.h>

static int compare_reals(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double tg_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_reals);
    return values[count / 2];
}

tg_instance *tg_bare_instance(int threads, tg_error *error)
{
    static const char *const no_ops[] = {NULL};
    static const tg_module empty = {.host_ops = no_ops};
    tg_instance *instance;
    tg_status status =
        tg_instance_open(&empty, NULL, NULL, &(tg_options){sizeof(tg_options), threads}, &instance);
    if (!status)
        return instance;
    tg_error_set(error, status, "%s", tg_instance_error(instance));
    tg_instance_free(instance);
    return NULL;
}
