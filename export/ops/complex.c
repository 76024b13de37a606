/* Making complex numbers, and views of them. */
#include "export/ops/op.h"

static tg_value complex_self(tg_builder *b, const tg_call *call)
{
    tg_value z = tg_arg_self(b, call);
    tg_expect(b, tg_is_complex(z), "a complex tensor");
    return z;
}

static tg_value real_part(tg_builder *b, tg_call *call)
{
    tg_value z = tg_arg_self(b, call);
    return tg_is_complex(z) ? tg_part_view(b, z, false) : z;
}

static tg_value imaginary_part(tg_builder *b, tg_call *call)
{
    return tg_part_view(b, complex_self(b, call), true);
}

static tg_value as_pairs(tg_builder *b, tg_call *call)
{
    return tg_as_pairs(b, complex_self(b, call));
}

static tg_value from_pairs(tg_builder *b, tg_call *call)
{
    return tg_from_pairs(b, tg_arg_self(b, call));
}

static tg_value made(tg_builder *b, tg_call *call)
{
    tg_value first = tg_arg_self(b, call),
             second = tg_arg_tensor(b, call, call->args.items[1].name);
    return (call->op->variant ? tg_polar : tg_complex)(b, first, second);
}

/* Even the physical conjugate of a real tensor is that tensor. */
static tg_value conjugate(tg_builder *b, tg_call *call)
{
    tg_value z = tg_arg_self(b, call);
    if (call->op->variant && call->aliasing == TG_COPIES && !tg_is_complex(z))
        call->aliasing = TG_ALIASES;
    return tg_conjugate(b, z);
}

/* It copies a view that is conjugated, and gives any other tensor as it is. */
static tg_value resolve(tg_builder *b, tg_call *call)
{
    tg_value z = tg_arg_self(b, call);
    bool is_conjugated = false;
    for (tg_value view = z; tg_is_view(view); view = view->operands[0])
        is_conjugated ^= view->primitive == TG_CONJUGATE;
    if (is_conjugated && tg_is_complex(z) == call->op->variant)
        call->aliasing = TG_COPIES;
    return z;
}

static tg_value adjoint(tg_builder *b, tg_call *call)
{
    return tg_adjoint(b, tg_arg_self(b, call));
}

static tg_value is_real(tg_builder *b, tg_call *call)
{
    const tg_parts parts = tg_both_parts(b, tg_arg_self(b, call));
    return parts.im ? tg_equal(b, parts.im, tg_int(b, 0))
                    : tg_full(b, TG_BOOL, &parts.re->shape, tg_fixed(b, 1));
}

const tg_op tg_complex_ops[] = {
    {"complex(real, imag)", made, false},
    {"polar(abs, angle)", made, true},
    {"real(self)", real_part, 0, TG_ALIASES},
    {"imag(self)", imaginary_part, 0, TG_ALIASES},
    {"view_as_real(self)", as_pairs, 0, TG_ALIASES},
    {"view_as_complex(self)", from_pairs, 0, TG_ALIASES},
    {"conj(self)", conjugate, false, TG_ALIASES},
    {"_conj(self)", conjugate, false, TG_ALIASES},
    {"conj_physical(self)", conjugate, true},
    {"_conj_physical(self)", conjugate, false},
    {"resolve_conj(self)", resolve, true, TG_ALIASES},
    {"resolve_neg(self)", resolve, false, TG_ALIASES},
    {"mH(self)", adjoint, 0, TG_ALIASES},
    {"matrix_H(self)", adjoint, 0, TG_ALIASES},
    {"adjoint(self)", adjoint, 0, TG_ALIASES},
    {"isreal(self)", is_real},
    {0},
};
