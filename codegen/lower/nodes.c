/* The steps for each primitive. Most are one call of a kernel: their operands are put in a layout
 * that it takes, and its structure from runtime/program.h is filled in. */
#include "codegen/lower/lowering.h"
#include "export/graph/movement.h"

static tg_place *lower_filling(tg_lowering *l, tg_value node, tg_step_kind kind)
{
    tg_place *y = tg_place_for(l, node);
    tg_add_step(l, (tg_step){kind, tg_primitives[node->primitive].name, .as.place = y});
    return y;
}

static void lower_item(tg_lowering *l, tg_value node)
{
    const tg_place *x = tg_place_of(l, node->operands[0]);
    const tg_symbol *symbol = node->as.scalar->symbol;
    tg_add_step(l, (tg_step){TG_LOAD_STEP, tg_format(l->arena, "item -> %s", symbol->name),
                             .as = {.place = x, .symbol = symbol}});
}

static void lower_check(tg_lowering *l, tg_value node)
{
    const tg_place *x = tg_dense_place(l, node->operands[0]);
    tg_add_step(l, (tg_step){TG_CHECK_STEP, "check", .as.place = x});
}

typedef struct {
    tg_view view; /* of the result */
    tg_source source;
} cat_part;
typedef TG_LIST(cat_part) cat_parts;

/* `view` starts where `cat` does. */
static void list_parts(tg_lowering *l, tg_value cat, tg_view view, cat_parts *parts)
{
    const int64_t axis = cat->as.axis;
    for (size_t i = 0; i < cat->operand_count; i++) {
        tg_value x = cat->operands[i];
        view.shape = x->shape;
        if (x->primitive == TG_CAT && l->sinks[x->id])
            list_parts(l, x, view, parts);
        else
            TG_PUSH(l->arena, *parts, {view, tg_source_of(l, x)});
        view.start[axis] = tg_expr_extend_sum(l->s, view.start[axis], view.shape.sizes[axis]);
    }
}

static tg_place *lower_cat(tg_lowering *l, tg_value node)
{
    cat_parts parts = {0};
    list_parts(l, node, tg_view_whole(l->b, node), &parts);
    TG_LIST(tg_place *) read = {0};
    TG_EACH(part, parts)
        for (size_t own = 0; own + 1 < part->source.loop.operands.count; own++)
            TG_PUSH(l->arena, read, part->source.places[own]);
    tg_place *y = tg_extended_state(l, node);
    const size_t first = y != NULL; /* a state's own part is there */
    if (!y)
        y = tg_place_new(l, node->dtype, &node->shape, tg_order_like(read.items, read.count));
    for (size_t i = parts.count; i-- > first;) {
        tg_source *source = &parts.items[i].source;
        const tg_loop_operand target = {tg_place_viewed(l, y, &parts.items[i].view)};
        if ((i - first) % TG_LOOP_PARTS == 0) {
            tg_add_loop(l, target, source);
            continue;
        }
        tg_source *before = &parts.items[i - 1].source;
        source->loop.operands.items[0] = target;
        before->loop.next = &source->loop;
        before->title = before->loop.instructions.count ? before->title : source->title;
    }
    return y;
}

static tg_field heads_field(tg_lowering *l, const char *name, const tg_place *place)
{
    if (!place)
        return (tg_field){0};
    return tg_group_field(name, TG_FIELDS(l, tg_address_field("data", place),
                                          tg_sizes_field("strides", place->layout.strides, 3)));
}

static tg_place *lower_attention(tg_lowering *l, tg_value node)
{
    tg_place *x[TG_ATTENTION_OPERANDS], *y = tg_place_for(l, node);
    for (int i = 0; i < TG_ATTENTION_OPERANDS; i++)
        x[i] = tg_place_in_rows(l, node->operands[i]);
    const tg_expr *q = node->operands[0]->shape.sizes, *v = node->operands[2]->shape.sizes;
    tg_add_call(l, "attention",
                TG_FIELDS(l, tg_size_field("batch", q[0]), tg_size_field("heads", q[1]),
                          tg_size_field("key_heads", v[1]), tg_size_field("queries", q[2]),
                          tg_size_field("keys", v[2]), tg_size_field("depth", q[3]),
                          tg_size_field("value_depth", v[3]),
                          tg_integer_field("causal", node->as.attention.causal),
                          tg_float_field("scale", node->as.attention.scale),
                          heads_field(l, "q", x[TG_QUERIES]), heads_field(l, "k", x[TG_KEYS]),
                          heads_field(l, "v", x[TG_VALUES]), heads_field(l, "mask", x[TG_MASK]),
                          heads_field(l, "first", x[TG_FIRST_KEY]),
                          heads_field(l, "last", x[TG_LAST_KEY]), tg_address_field("y", y),
                          node->operands[TG_KEYS]->dtype == TG_FLOAT16
                              ? tg_integer_field("has_halves", 1)
                              : (tg_field){0}));
    return y;
}

static tg_place *lower_sort(tg_lowering *l, tg_value node)
{
    tg_place *x = tg_dense_place(l, node->operands[0]),
             *places = tg_dense_place(l, node->operands[1]), *y = tg_place_for(l, node);
    const tg_expr *size = node->operands[0]->shape.sizes;
    tg_add_call(l, "sort",
                TG_FIELDS(l, tg_dtype_field("type", node->operands[0]),
                          tg_integer_field("descends", node->as.descends),
                          tg_size_field("count", size[0]), tg_size_field("rows", size[1]),
                          tg_size_field("keys", size[2]),
                          tg_size_field("kept", node->shape.sizes[1]), tg_address_field("x", x),
                          tg_address_field("y", y), tg_address_field("places", places)));
    return y;
}

/* Channels that are last stay so. Otherwise each is an image of its own. */
static tg_place *lower_resize(tg_lowering *l, tg_value node)
{
    const tg_order channels_last = {{0, 2, 3, 1}};
    const tg_shape *shape = &node->shape;
    tg_value operand = node->operands[0];
    tg_place *x = tg_place_of(l, operand);
    const bool is_planar = !tg_layout_is_dense(l->s, &x->layout, channels_last);
    x = is_planar ? tg_dense_place(l, operand) : x;
    tg_place *y = tg_place_new(l, node->dtype, shape, is_planar ? tg_row_major() : channels_last);
    const char *mode = TG_ROWS(TG_INTERPOLATIONS)[node->as.resize.mode].enumerator;
    tg_add_call(
        l, "resize",
        TG_FIELDS(l, tg_enum_field("mode", mode), tg_dtype_field("x_type", operand),
                  tg_dtype_field("y_type", node),
                  tg_integer_field("aligns_corners", node->as.resize.aligns_corners),
                  tg_integer_field("antialiases", node->as.resize.antialiases),
                  tg_integer_field("is_2d", node->as.resize.axes == 2),
                  tg_size_field("count", tg_shape_product(l->s, shape, 0, 1 + is_planar)),
                  tg_size_field("channels", tg_shape_product(l->s, shape, 1 + is_planar, 2)),
                  tg_sizes_field("input", operand->shape.sizes + 2, 2),
                  tg_sizes_field("output", shape->sizes + 2, 2),
                  tg_sizes_field("factors", node->as.resize.factors, 2), tg_address_field("x", x),
                  tg_address_field("y", y)));
    return y;
}

/* There is no default, so that a new primitive does not compile until it has a case. */
tg_place *tg_lower_node(tg_lowering *l, tg_value node)
{
    // clang-format off
    switch (node->primitive) {
    case TG_POINTWISE: case TG_GATHER:
        return tg_lower_pointwise(l, node);
    case TG_IOTA:      return lower_filling(l, node, TG_IOTA_STEP);
    case TG_RANDOM:    return lower_filling(l, node, TG_RANDOM_STEP);
    case TG_CAT:       return l->sinks[node->id] ? NULL : lower_cat(l, node);
    case TG_PASTE:     return tg_lower_paste(l, node);
    case TG_REDUCE:    return tg_lower_reduce(l, node);
    case TG_NORM:      return tg_lower_norm(l, node);
    case TG_ATTENTION: return lower_attention(l, node);
    case TG_RESIZE:    return lower_resize(l, node);
    case TG_SORT:      return lower_sort(l, node);
    case TG_STATE:     return l->places[node->id];
    case TG_PACK:      return tg_lower_pack(l, node);
    case TG_MATMUL: case TG_CONV: case TG_POOL:
        return tg_lower_layer(l, node);

    case TG_INVOKE:  tg_lower_invocation(l, node); break;
    case TG_CHECK:   lower_check(l, node); break;
    case TG_REQUIRE: tg_add_step(l, (tg_step){TG_REQUIRE_STEP, "guard"}); break;
    case TG_ITEM:    lower_item(l, node); break;
    case TG_IF:      tg_lower_if(l, node); break;
    case TG_ELSE:    tg_lower_else(l, node); break;
    case TG_LOOP:    tg_lower_loop(l, node); break;
    case TG_WHILE:   tg_lower_while(l, node); break;
    case TG_END:     tg_lower_end(l, node); break;
    case TG_INPUT: case TG_CONSTANT: case TG_SCALAR:
    case TG_VIEW: case TG_RESHAPE: case TG_RESULT: case TG_MISSING:
    case TG_REINTERPRET: case TG_CONJUGATE: /* which no graph has any more */
        break;
    }
    // clang-format on
    return NULL;
}
