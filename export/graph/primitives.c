#include "export/graph/primitives.h"

#include <stddef.h>

// clang-format off
#define MEMBER(path) (((tg_attributes *)0)->path)
#define TYPE_OF(path) _Generic(MEMBER(path), \
    int64_t: TG_INTEGER_MEMBER, double: TG_REAL_MEMBER, \
    tg_expr: TG_SIZES_MEMBER, tg_expr *: TG_SIZES_MEMBER, \
    tg_function: TG_FUNCTION_MEMBER, tg_view: TG_VIEW_MEMBER, \
    const tg_guard *: TG_GUARD_MEMBER, const tg_callee *: TG_CALLEE_MEMBER, \
    const void *: TG_POINTER_MEMBER, const char *: TG_POINTER_MEMBER, tg_value: TG_POINTER_MEMBER)
#define PLACE_OF(path) #path, offsetof(tg_attributes, path), sizeof(__typeof__(MEMBER(path)))
#define HAS(path) {PLACE_OF(path), TYPE_OF(path)}
#define KIND(path, list) {PLACE_OF(path), TYPE_OF(path), TG_ROWS(list)}
#define NOTHING {0}
#define SLIDING HAS(layer.sliding.kernel), HAS(layer.sliding.stride), \
                HAS(layer.sliding.padding), HAS(layer.sliding.dilation)
#define PRIMITIVE(primitive, name, operands, optional, traits, mixed_axes, ...) \
    [primitive] = {name, operands, optional, traits, mixed_axes, (const tg_attribute[]){__VA_ARGS__, {0}}},

#define OP(op, name, operands, traits, of_integers, of_reals, routine, types, value) \
    [op] = {#name, operands, traits, of_integers, of_reals, TG_##routine, TG_##types},
#define OPERANDS_1 "$f($0)"
#define OPERANDS_2 "$f($0, $1)"
#define LIBM(op, name, operands, routine, types, value) \
    OP(op, name, operands, TG_IS_COSTLY, NULL, #name OPERANDS_##operands, routine, types, value)
// clang-format on

const tg_primitive_info tg_primitives[] = {TG_PRIMITIVES(PRIMITIVE)};
const tg_pointwise_info tg_pointwise_ops[TG_POINTWISE_COUNT] = {TG_POINTWISE_OPS(OP, LIBM)};

static bool any_of(const tg_expr *sizes, size_t count, tg_expr_test *test, void *context)
{
    for (size_t i = 0; i < count; i++)
        if (sizes[i] && test(sizes[i], context))
            return true;
    return false;
}

static bool any_in(const tg_attribute *attribute, const tg_attributes *as, tg_expr_test *test,
                   void *context)
{
    const tg_expr *sizes = (const tg_expr *)((const char *)as + attribute->offset);
    const tg_view *view = (const tg_view *)sizes;
    switch (attribute->type) {
    case TG_SIZES_MEMBER:
        return any_of(sizes, attribute->bytes / sizeof(tg_expr), test, context);
    case TG_VIEW_MEMBER:
        return any_of(view->shape.sizes, view->shape.rank, test, context) ||
               any_of(view->step, view->shape.rank, test, context) ||
               any_of(view->start, TG_MAX_RANK, test, context);
    case TG_GUARD_MEMBER:
        return test(as->guard->condition, context);
    case TG_CALLEE_MEMBER:
        return any_of(as->callee->numbers.items, as->callee->numbers.count, test, context);
    case TG_INTEGER_MEMBER:
    case TG_REAL_MEMBER:
    case TG_FUNCTION_MEMBER:
    case TG_POINTER_MEMBER:
        break;
    }
    return false;
}

bool tg_any_attribute(tg_primitive primitive, const tg_attributes *as, tg_expr_test *test,
                      void *context)
{
    for (const tg_attribute *each = tg_primitives[primitive].attributes; each->path; each++)
        if (any_in(each, as, test, context))
            return true;
    return false;
}
