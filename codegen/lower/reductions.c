/* The calls of the kernels that work along an axis. They take it wherever it lies in memory. */
#include "codegen/lower/lowering.h"
#include "symshape/evaluate.h"

enum { OUTER, REDUCED, INNER };

/* The elements before, in and after the reduced axes. False if those do not lie together. */
static bool split_around(tg_shapes *s, const tg_shape *shape, unsigned axes, tg_order order,
                         tg_expr counts[3])
{
    counts[OUTER] = counts[REDUCED] = counts[INNER] = tg_expr_int(s, 1);
    for (int i = 0, part = OUTER; i < shape->rank; i++) {
        int axis = order.axes[i];
        bool is_reduced = axes >> axis & 1;
        if (tg_expr_is(shape->sizes[axis], 1))
            continue;
        if (is_reduced && part == INNER)
            return false;
        part = is_reduced ? REDUCED : part == OUTER ? OUTER : INNER;
        counts[part] = tg_expr_mul(s, counts[part], shape->sizes[axis]);
    }
    return true;
}

/* Brings the reduced axes together, and keeps the innermost axis where it is. */
static tg_order gathered(const tg_shape *shape, unsigned axes, tg_order given)
{
    int innermost = (int)shape->rank - 1;
    while (innermost > 0 && tg_expr_is(shape->sizes[given.axes[innermost]], 1))
        innermost--;
    const unsigned last = axes >> given.axes[innermost] & 1;
    tg_order order = given;
    for (unsigned part = 0, next = 0; part < 2; part++)
        for (int i = 0; i < shape->rank; i++)
            if (((axes >> given.axes[i] & 1) == last) == part)
                order.axes[next++] = given.axes[i];
    return order;
}

/* What a reduction reads: the elements in `order`, from memory or as a loop makes them. */
static tg_field elements_field(tg_lowering *l, tg_value node, tg_source *source, tg_order order)
{
    tg_value x = node->operands[0];
    const tg_place *place = l->sinks[x->id] ? NULL : source->loop.operands.items[1].place;
    if (place && tg_layout_is_dense(l->s, &place->layout, order))
        return tg_address_field("x", place);
    if (!tg_has_vector_form(node->as.reduce.kind, x->dtype, node->as.reduce.scans))
        return tg_address_field("x", tg_copy_in_order(l, place, order));
    const tg_layout layout = tg_layout_dense(l->s, &x->shape, order);
    source->loop.operands.items[0] = (tg_loop_operand){
        .layout = tg_duplicate(l->arena, &layout, 1, sizeof layout), .dtype = x->dtype};
    return (tg_field){"source", TG_LOOP_FIELD,
                      .as.loop = tg_duplicate(l->arena, &source->loop, 1, sizeof source->loop)};
}

static bool is_product(const tg_fused_loop *loop)
{
    const tg_instruction *only = loop->instructions.items;
    return loop->instructions.count == 1 && only->function.op == TG_MUL &&
           only->operands[0].kind == TG_OPERAND_STRIP && only->operands[1].kind == TG_OPERAND_STRIP;
}

tg_place *tg_lower_reduce(tg_lowering *l, tg_value node)
{
    tg_value x = node->operands[0];
    const unsigned axes = (unsigned)node->as.reduce.axes;
    tg_source source = tg_source_of(l, x);
    tg_order order = tg_order_like(source.places, TG_LOOP_OPERANDS);
    tg_expr counts[3];
    if (!split_around(l->s, &x->shape, axes, order, counts))
        split_around(l->s, &x->shape, axes, order = gathered(&x->shape, axes, order), counts);
    const tg_field elements = elements_field(l, node, &source, order);
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, order);
    const char *kind = TG_ROWS(TG_REDUCTIONS)[node->as.reduce.kind].enumerator;
    tg_add_call(l, "reduce",
                TG_FIELDS(l, tg_enum_field("kind", kind), tg_dtype_field("type", x),
                          tg_integer_field("scans", node->as.reduce.scans),
                          tg_size_field("outer", counts[OUTER]),
                          tg_size_field("count", counts[REDUCED]),
                          tg_size_field("inner", counts[INNER]), elements,
                          tg_integer_field("multiplies", is_product(&source.loop)),
                          tg_address_field("y", y)));
    return y;
}

/* Whether a softmax is to be taken across the rows of `x`, as it lies. */
static bool goes_across(tg_lowering *l, tg_value node, const tg_place *x, tg_expr counts[3])
{
    enum { FEWEST_COLUMNS = 8, MOST_TERMS = 4096 }; /* its sums are not in blocks */
    const tg_order order = tg_layout_order(&x->layout);
    const bool is_softmax =
        node->as.norm.kind == TG_SOFTMAX || node->as.norm.kind == TG_LOG_SOFTMAX;
    split_around(l->s, &node->shape, 1U << (tg_rank(node) - 1), order, counts);
    return is_softmax && tg_layout_is_dense(l->s, &x->layout, order) &&
           tg_hint(counts[INNER]) >= FEWEST_COLUMNS && tg_expr_is_int(counts[REDUCED]) &&
           counts[REDUCED]->value > 1 && counts[REDUCED]->value <= MOST_TERMS;
}

static tg_place *lower_group_norm(tg_lowering *l, tg_value node)
{
    const tg_order channels_last = {{0, 3, 1, 2}};
    tg_place *x[3] = {tg_place_of(l, node->operands[0])};
    const bool is_last = !tg_layout_is_dense(l->s, &x[0]->layout, tg_row_major()) &&
                         tg_layout_is_dense(l->s, &x[0]->layout, channels_last);
    for (int i = is_last; i < 3; i++)
        x[i] = tg_dense_place(l, node->operands[i]);
    tg_place *y =
        tg_place_new(l, node->dtype, &node->shape, is_last ? channels_last : tg_row_major());
    const tg_expr *size = node->shape.sizes;
    tg_add_call(l, "group_norm",
                TG_FIELDS(l, tg_size_field("batch", size[0]), tg_size_field("groups", size[1]),
                          tg_size_field("channels", size[2]), tg_size_field("pixels", size[3]),
                          tg_integer_field("has_channels_last", is_last),
                          tg_float_field("epsilon", tg_expr_real(l->s, node->as.norm.epsilon)),
                          tg_address_field("x", x[0]), tg_address_field("weight", x[1]),
                          tg_address_field("bias", x[2]), tg_address_field("y", y)));
    return y;
}

tg_place *tg_lower_norm(tg_lowering *l, tg_value node)
{
    if (node->as.norm.kind == TG_GROUP_NORM)
        return lower_group_norm(l, node);
    tg_place *x[3] = {tg_place_of(l, node->operands[0])};
    tg_expr counts[3];
    const bool is_across = goes_across(l, node, x[0], counts);
    for (int i = is_across; i < 3; i++)
        x[i] = tg_dense_place(l, node->operands[i]);
    tg_place *y = tg_place_new(l, node->dtype, &node->shape,
                               is_across ? tg_layout_order(&x[0]->layout) : tg_row_major());
    const int last = tg_rank(node) - 1;
    const char *kind = TG_ROWS(TG_NORMALISATIONS)[node->as.norm.kind].enumerator;
    tg_add_call(
        l, "norm",
        TG_FIELDS(l, tg_enum_field("kind", kind),
                  tg_size_field("rows", is_across ? counts[OUTER]
                                                  : tg_shape_product(l->s, &node->shape, 0, last)),
                  tg_size_field("columns", node->shape.sizes[last]),
                  tg_float_field("epsilon", tg_expr_real(l->s, node->as.norm.epsilon)),
                  tg_address_field("x", x[0]), tg_address_field("weight", x[1]),
                  tg_address_field("bias", x[2]), tg_address_field("y", y),
                  tg_integer_field("is_across", is_across),
                  is_across ? tg_size_field("inner", counts[INNER]) : (tg_field){0}));
    return y;
}
