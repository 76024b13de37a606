#include <string.h>

#include "codegen/codegen.h"

static const char *const names[] = {[TG_FP32] = "fp32",
                                    [TG_BF16X3] = "bf16x3",
                                    [TG_BF16] = "bf16",
                                    [TG_FLOAT16_WEIGHTS] = "float16 weights",
                                    [TG_BFLOAT16_WEIGHTS] = "bfloat16 weights"};

const char *tg_precision_name(tg_precision precision)
{
    return names[precision];
}

bool tg_precision_named(const char *name, tg_precision *out)
{
    for (size_t i = 0; name && i <= TG_BF16; i++) {
        if (strcmp(name, names[i]) == 0) {
            *out = (tg_precision)i;
            return true;
        }
    }
    return false;
}
