/* The kernels that take several types hand each to its own. */
#include <string.h>

#include "runtime/kernels/isa.h"

static bool scan(tg_run *run, const tg_reduce *r)
{
    return r->type != TG_INT64 &&
           (r->type == TG_FLOAT32 ? ISA(scan_float32) : ISA(scan_float64))(run, r);
}

void ISA(reduce)(tg_run *run, const tg_reduce *r)
{
    const double elements = (double)r->outer * (double)r->count * (double)r->inner;
    tg_run_tally(run, NULL, elements, elements * (r->type == TG_FLOAT32 ? 4 : 8));
    if (!tg_has_vector_form(r->kind, r->type, r->scans)) {
        if (elements == 0 || !(r->scans ? scan(run, r) : ISA(fold)(run, r)))
            tg_portable_reduce(run, r);
    } else if (elements > 0) {
        (r->type == TG_FLOAT32 ? ISA(reduce_float32) : ISA(reduce_float64))(run, r);
    } else if (r->kind == TG_SUM && r->outer && r->inner) { /* nothing has no largest element */
        memset(r->y, 0, r->outer * r->inner * (r->type == TG_FLOAT32 ? 4 : 8));
    }
}

static bool is_narrow(const tg_custom_call *call)
{
    return call->arguments[0].tensor.dtype.bits == 32;
}

tg_status ISA(plain_product)(tg_custom_call *call)
{
    return (is_narrow(call) ? ISA(plain_product_float32) : ISA(plain_product_float64))(call);
}

tg_status ISA(sample)(tg_custom_call *call)
{
    return (is_narrow(call) ? ISA(sample_float32) : ISA(sample_float64))(call);
}
