/* The calls of matmuls, convolutions and pools, alone or as a chain. */
#include <inttypes.h>
#include <math.h>

#include "codegen/lower/chains.h"
#include "codegen/lower/lowering.h"
#include "codegen/passes/passes.h"
#include "symshape/print.h"

static const char *kernel_of(tg_value node)
{
    return tg_is_depthwise(node) ? "depthwise" : tg_primitive_name(node->primitive);
}

static void precision_field(tg_lowering *l, tg_value node)
{
    static const char *const names[] = {"FP32", "BF16X3", "BF16", "FLOAT16_WEIGHTS",
                                        "BFLOAT16_WEIGHTS"};
    if (node->as.layer.precision != TG_FP32)
        tg_line(l, "    .precision = TG_%s,", names[node->as.layer.precision]);
}

static void window_field(tg_lowering *l, tg_value node)
{
    const tg_sliding *w = &node->as.layer.sliding;
    tg_line(l, "    .window = {.input = %s, .output = %s%s",
            tg_sizes_c(l, node->operands[0]->shape.sizes + 1, 3),
            tg_sizes_c(l, node->shape.sizes + 1, 3), node->as.layer.adaptive ? "}," : ",");
    if (!node->as.layer.adaptive)
        tg_line(l, "               .kernel = %s, .stride = %s, .dilation = %s, .padding = %s},",
                tg_sizes_c(l, w->kernel, 3), tg_sizes_c(l, w->stride, 3),
                tg_sizes_c(l, w->dilation, 3), tg_sizes_c(l, w->padding, 3));
}

static void epilogue_field(tg_lowering *l, const tg_place *bias, const tg_place *residual,
                           tg_function activation)
{
    const char *rest = "";
    if (activation.op == TG_CLAMP)
        rest = tg_format(l->arena, ", .clamps = 1, .min = %s, .max = %s",
                         tg_float_c(l, activation.min), tg_float_c(l, activation.max));
    else if (activation.op != TG_NONE)
        rest = tg_format(l->arena, ", .activation = run->kernels->%s",
                         tg_pointwise_name(activation.op));
    if (bias || residual || *rest)
        tg_line(l, "    .epilogue = {.bias = %s, .residual = %s%s},", tg_address_c(l, bias),
                tg_address_c(l, residual), rest);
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
        places.of[RESULT] = tg_place_new(l, node->dtype, &node->shape, tg_row_major());
    return places;
}

/* A pool within a chain has the members of a convolution. */
static void layer_fields(tg_lowering *l, tg_value node, const layer_places *places, bool is_alone)
{
    static const char *const poolings[] = {"MAX", "MEAN", "MEAN_WITH_PADDING", "SUM"};
    const tg_expr *x = node->operands[TG_X]->shape.sizes, *y = node->shape.sizes;
    if (node->primitive == TG_MATMUL)
        tg_line(l, "    .count = %s, .rows = %s, .depth = %s, .columns = %s, .strides = %s,",
                tg_size_c(l, x[0]), tg_size_c(l, x[1]), tg_size_c(l, x[2]), tg_size_c(l, y[2]),
                tg_sizes_c(l, places->of[TG_X]->layout.strides, 2));
    else if (node->primitive == TG_POOL && is_alone)
        tg_line(l, "    .kind = TG_POOL_%s, .adaptive = %d, .batch = %s, .channels = %s,",
                poolings[node->as.layer.pooling], node->as.layer.adaptive, tg_size_c(l, x[0]),
                tg_size_c(l, x[4]));
    else
        tg_line(l, "    .batch = %s, .channels = %s, .filters = %s, .groups = %" PRId64 ",",
                tg_size_c(l, x[0]), tg_size_c(l, x[4]), tg_size_c(l, y[4]), tg_groups_of(node));
    if (node->primitive != TG_MATMUL)
        window_field(l, node);
    tg_place_field(l, "x", places->of[TG_X]);
    tg_place_field(l, "w", places->of[TG_W]);
    tg_place_field(l, "y", places->of[RESULT]);
    epilogue_field(l, places->of[TG_BIAS], places->of[TG_RESIDUAL], node->as.layer.activation);
    precision_field(l, node);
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

static void write_methods(tg_lowering *l, tg_value node)
{
    static const char *const algorithms[] = {"ANY_ALGORITHM", "DIRECT", "WINOGRAD", "BANDS"};
    TG_EACH(choice, l->choices) {
        tg_method m = choice->work.method;
        if (choice->node != node || !(m.algorithm || m.rows || m.depth))
            continue;
        tg_expr rows = tg_rows_of(l->s, node);
        int64_t min, max;
        reach_of(l, choice, &min, &max);
        if (!tg_expr_is_int(rows))
            tg_line(l, "if (%s >= %" PRId64 " && %s <= %" PRId64 ")", tg_size_c(l, rows), min,
                    tg_size_c(l, rows), max);
        tg_line(l, "%scall.method = (tg_method){TG_%s, .rows = %d, .depth = %d}; /* tuned */",
                tg_expr_is_int(rows) ? "" : "    ", algorithms[m.algorithm], m.rows, m.depth);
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
    static const char *const kinds[] = {"CONV", "DEPTHWISE", "MAX_POOL"};
    if (l->is_inner_stage[node->id])
        return NULL;
    const tg_stages stages = tg_stages_up_to(l->is_inner_stage, node);
    const bool is_alone = stages.count == 1;
    layer_places places[TG_CHAIN_STAGES] = {0};
    for (int i = 0; i < stages.count; i++)
        places[i] = places_for(l, stages.nodes[i]);
    tg_begin_step(l, title_of(l, &stages));
    if (is_alone) {
        tg_line(l, "tg_%s call = {", tg_primitive_name(node->primitive));
        layer_fields(l, node, places, true);
        tg_line(l, "};");
    } else {
        tg_line(l, "tg_chain call = {%d, {", stages.count);
        for (int i = 0; i < stages.count; i++) {
            tg_line(l, "  {TG_STAGE_%s, {", kinds[tg_stage_kind_of(stages.nodes[i])]);
            layer_fields(l, stages.nodes[i], &places[i], false);
            tg_line(l, "  }},");
        }
        tg_line(l, "}};");
    }
    write_methods(l, node);
    tg_line(l, "run->kernels->%s(run, &call);", is_alone ? kernel_of(node) : "chain");
    return places[stages.count - 1].of[RESULT];
}

tg_place *tg_lower_pack(tg_lowering *l, tg_value node)
{
    tg_place *x = tg_place_of(l, node->operands[0]);
    tg_place *y = tg_place_new(l, node->dtype, &node->shape, tg_row_major());
    const tg_expr *size = node->operands[0]->shape.sizes;
    tg_begin_step(l, tg_format(l->arena, "pack -> %s", tg_type_text(l->arena, node)));
    tg_line(l, "const tg_pack call = {");
    tg_line(l, "    .count = %s, .depth = %s, .columns = %s, .strides = %s,", tg_size_c(l, size[0]),
            tg_size_c(l, size[1]), tg_size_c(l, size[2]), tg_sizes_c(l, x->layout.strides, 3));
    tg_place_field(l, "x", x);
    tg_place_field(l, "y", y);
    precision_field(l, node);
    tg_line(l, "};");
    tg_line(l, "run->kernels->pack(run, &call);");
    return y;
}
