/* The part of the ABI that knows which model this library holds. */
#include "runtime/instance/instance.h"

extern const tg_module tg_model; /* generated */
extern const char tg_model_manifest[];
/* Holds how many bytes further on the weights begin, so that they can be added after linking. */
extern const int64_t tg_model_weights[];

uint32_t tg_abi_version(void)
{
    return TG_ABI_VERSION;
}

const char *tg_manifest(void)
{
    return tg_model_manifest;
}

tg_status tg_instance_new(const tg_options *options, tg_instance **out)
{
    const char *weights = (const char *)tg_model_weights + *tg_model_weights;
    return tg_instance_open(&tg_model, weights, NULL, options, out);
}

/* An export puts this in the place of each kernel that its model cannot reach. */
void tg_left_out(void);
void tg_left_out(void)
{
    __builtin_trap();
}
