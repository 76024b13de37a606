/* The calls of matmuls, convolutions and pools, alone or as a chain. */
#include <math.h>

#include "codegen/layers.h"
#include "codegen/lower/chains.h"
#include "codegen/lower/lowering.h"
#include "symshape/print.h"

static const char *kernel_of(tg_value node)
{
    return tg_is_depthwise(node) ? "depthwise" : tg_primitives[node->primitive].name;
}

static tg_field format_field(tg_value node)
{
    if (node->as.layer.format == TG_FP32)
        return (tg_field){0};
    return tg_enum_field("format", TG_ROWS(TG_WEIGHT_FORMATS)[node->as.layer.format].enumerator);
}

static tg_field window_field(tg_lowering *l, tg_value node)
{
    const tg_sliding *w = &node->as.layer.sliding;
    const tg_field input = tg_sizes_field("input", node->operands[0]->shape.sizes + 1, 3),
                   output = tg_sizes_field("output", node->shape.sizes + 1, 3);
    if (node->as.layer.adaptive)
        return tg_group_field("window", TG_FIELDS(l, input, output));
    return tg_group_field("window",
                          TG_FIELDS(l, input, output, tg_sizes_field("kernel", w->kernel, 3),
                                    tg_sizes_field("stride", w->stride, 3),
                                    tg_sizes_field("dilation", w->dilation, 3),
                                    tg_sizes_field("padding", w->padding, 3)));
}

/* By TG_X and the rest, and then the result. What stays within a chain has no place. */
enum { RESULT = TG_RESIDUAL + 1 };
typedef struct {
    tg_place *of[RESULT + 1];
} layer_places;

static layer_places places_for(tg_lowering *l, tg_value node)
{
    layer_places places = {0};
    for (size_t i = 0; i < node->operand_count; i++) {
        tg_value x = node->operands[i];
        if (i == TG_X && node->primitive == TG_MATMUL)
            places.of[i] = tg_place_in_rows(l, x);
        else if (x && !l->is_inner_stage[x->id])
            places.of[i] = tg_dense_place(l, x);
    }
    if (!l->is_inner_stage[node->id])
        places.of[RESULT] = tg_place_for(l, node);
    return places;
}

/* Of a place that holds this type. Any other gives no field. */
static tg_field address_if(tg_dtype dtype, const char *name, const tg_place *place)
{
    return tg_address_field(name, place && place->buffer->dtype == dtype ? place : NULL);
}

static tg_field floats_field(const char *name, const tg_place *place)
{
    return address_if(TG_FLOAT32, name, place);
}

static tg_field bytes_field(tg_lowering *l, tg_value node, tg_place *const *places)
{
    if (node->operands[TG_X]->dtype != TG_UINT8)
        return (tg_field){0};
    return tg_group_field("bytes", TG_FIELDS(l, tg_address_field("x", places[TG_X]),
                                             address_if(TG_UINT8, "residual", places[TG_RESIDUAL]),
                                             address_if(TG_UINT8, "y", places[RESULT]),
                                             address_if(TG_INT32, "sums", places[RESULT])));
}

static tg_field epilogue_field(tg_lowering *l, tg_value node, tg_place *const *places)
{
    const tg_function *f = &node->as.layer.activation;
    const tg_field bias = tg_address_field("bias", places[TG_BIAS]),
                   residual = floats_field("residual", places[TG_RESIDUAL]);
    if (f->op == TG_CLAMP)
        return tg_group_field("epilogue",
                              TG_FIELDS(l, bias, residual, tg_integer_field("clamps", 1),
                                        tg_float_field("min", tg_expr_real(l->s, f->min)),
                                        tg_float_field("max", tg_expr_real(l->s, f->max))));
    const tg_field activation = {"activation", f->op == TG_NONE ? TG_NO_FIELD : TG_ROUTINE_FIELD,
                                 .as.word = tg_pointwise_ops[f->op].name};
    return tg_group_field("epilogue", TG_FIELDS(l, bias, residual, activation));
}

static tg_fields matmul_fields(tg_lowering *l, tg_value node, tg_place *const *places)
{
    const tg_expr *x = node->operands[TG_X]->shape.sizes;
    return TG_FIELDS(
        l, tg_size_field("count", x[0]), tg_size_field("rows", x[1]), tg_size_field("depth", x[2]),
        tg_size_field("columns", node->shape.sizes[2]), floats_field("x", places[TG_X]),
        tg_sizes_field("strides", places[TG_X]->layout.strides, 2),
        tg_address_field("w", places[TG_W]), floats_field("y", places[RESULT]),
        epilogue_field(l, node, places), format_field(node), bytes_field(l, node, places));
}

static tg_field method_field(tg_lowering *l, tg_value node)
{
    if (!node->as.layer.sums_plainly)
        return (tg_field){0};
    return tg_group_field("method", TG_FIELDS(l, tg_enum_field("algorithm", "TG_DIRECT")));
}

static tg_fields conv_fields(tg_lowering *l, tg_value node, tg_place *const *places)
{
    const tg_expr *x = node->operands[TG_X]->shape.sizes;
    return TG_FIELDS(l, tg_size_field("batch", x[0]), tg_size_field("channels", x[4]),
                     tg_size_field("filters", node->shape.sizes[4]),
                     tg_integer_field("groups", tg_groups_of(node)), window_field(l, node),
                     floats_field("x", places[TG_X]), tg_address_field("w", places[TG_W]),
                     floats_field("y", places[RESULT]), epilogue_field(l, node, places),
                     format_field(node), method_field(l, node), bytes_field(l, node, places));
}

static tg_fields pool_fields(tg_lowering *l, tg_value node, tg_place *const *places)
{
    const tg_expr *x = node->operands[TG_X]->shape.sizes;
    return TG_FIELDS(
        l, tg_enum_field("kind", TG_ROWS(TG_POOLINGS)[node->as.layer.pooling].enumerator),
        tg_integer_field("adaptive", node->as.layer.adaptive), tg_size_field("batch", x[0]),
        tg_size_field("channels", x[4]), window_field(l, node), floats_field("x", places[TG_X]),
        floats_field("y", places[RESULT]), bytes_field(l, node, places));
}

/* A pool within a chain has the members of a convolution. */
static tg_fields chain_fields(tg_lowering *l, const tg_stages *stages, const layer_places *places)
{
    tg_field *items = TG_NEW(l->arena, tg_field, stages->count);
    for (int i = 0; i < stages->count; i++) {
        tg_value node = stages->nodes[i];
        const char *kind = TG_ROWS(TG_STAGE_KINDS)[tg_stage_kind_of(node)].enumerator;
        const tg_field layer = tg_group_field("layer", conv_fields(l, node, places[i].of));
        items[i] = tg_group_field(NULL, TG_FIELDS(l, tg_enum_field("kind", kind), layer));
    }
    return TG_FIELDS(l, tg_integer_field("count", stages->count),
                     tg_group_field("stages", (tg_fields){items, stages->count}));
}

/* The rows for which a choice holds: those near its own, and nearer than to another's. */
static void reach_of(const tg_lowering *l, const tg_choice *choice, int64_t *out_min,
                     int64_t *out_max)
{
    *out_min = (choice->rows + 1) / 2;
    *out_max = choice->rows < INT64_MAX / 2 ? 2 * choice->rows : INT64_MAX;
    TG_EACH(other, l->choices) {
        int64_t middle = (int64_t)sqrt((double)other->rows * (double)choice->rows);
        if (other->node == choice->node && other->rows < choice->rows && middle >= *out_min)
            *out_min = middle + 1;
        if (other->node == choice->node && other->rows > choice->rows && middle < *out_max)
            *out_max = middle;
    }
}

static void add_methods(tg_lowering *l, tg_value node, tg_kernel_call *call)
{
    TG_EACH(choice, l->choices) {
        tg_tuned_method tuned = {.method = choice->work.method};
        if (choice->node != node || node->as.layer.sums_plainly ||
            !(tuned.method.algorithm || tuned.method.rows || tuned.method.depth))
            continue;
        reach_of(l, choice, &tuned.min_rows, &tuned.max_rows);
        call->rows = tg_rows_of(l->s, node);
        TG_PUSH(l->arena, call->methods, tuned);
    }
}

/* Such as "conv 1x1 + depthwise 3x3/2 -> float32[...]". */
static const char *title_of(tg_lowering *l, const tg_stages *stages)
{
    tg_text title = {.arena = l->arena};
    for (int i = 0; i < stages->count; i++) {
        tg_value node = stages->nodes[i];
        const tg_sliding *w = &node->as.layer.sliding;
        tg_text_printf(&title, "%s%s", i ? " + " : "", kernel_of(node));
        if (node->primitive == TG_MATMUL || node->as.layer.adaptive)
            continue;
        for (int first = tg_expr_is(w->kernel[0], 1), axis = first; axis < 3; axis++)
            tg_text_printf(&title, "%c%s", axis > first ? 'x' : ' ',
                           tg_expr_text(l->arena, w->kernel[axis]));
        if (!tg_expr_is(w->stride[2], 1))
            tg_text_printf(&title, "/%s", tg_expr_text(l->arena, w->stride[2]));
    }
    tg_text_printf(&title, " -> %s", tg_type_text(l->arena, stages->nodes[stages->count - 1]));
    return title.data;
}

tg_place *tg_lower_layer(tg_lowering *l, tg_value node)
{
    if (l->is_inner_stage[node->id])
        return NULL;
    const tg_stages stages = tg_stages_up_to(l->is_inner_stage, node);
    layer_places places[TG_CHAIN_STAGES] = {0};
    for (int i = 0; i < stages.count; i++)
        places[i] = places_for(l, stages.nodes[i]);
    tg_kernel_call call = {stages.count > 1 ? "chain" : kernel_of(node)};
    call.fields = stages.count > 1               ? chain_fields(l, &stages, places)
                  : node->primitive == TG_MATMUL ? matmul_fields(l, node, places->of)
                  : node->primitive == TG_CONV   ? conv_fields(l, node, places->of)
                                                 : pool_fields(l, node, places->of);
    add_methods(l, node, &call);
    tg_add_step(l, (tg_step){TG_CALL_STEP, title_of(l, &stages), .as.call = call});
    return places[stages.count - 1].of[RESULT];
}

tg_place *tg_lower_pack(tg_lowering *l, tg_value node)
{
    tg_place *x = tg_place_of(l, node->operands[0]);
    tg_place *y = tg_place_for(l, node);
    const tg_expr *size = node->operands[0]->shape.sizes;
    tg_add_call(l, "pack",
                TG_FIELDS(l, tg_size_field("count", size[0]), tg_size_field("depth", size[1]),
                          tg_size_field("columns", size[2]), tg_address_field("x", x),
                          tg_sizes_field("strides", x->layout.strides, 3), tg_address_field("y", y),
                          format_field(node)));
    return y;
}
