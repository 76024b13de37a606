/* The graph, and its parts, as text for people. */
#include <inttypes.h>

#include "export/graph/graph.h"
#include "symshape/print.h"

const char *tg_primitive_name(tg_primitive primitive)
{
    static const char *const names[] = {
        [TG_INPUT] = "input",
        [TG_STATE] = "state",
        [TG_CONSTANT] = "constant",
        [TG_SCALAR] = "scalar",
        [TG_IOTA] = "iota",
        [TG_POINTWISE] = "pointwise",
        [TG_VIEW] = "view",
        [TG_RESHAPE] = "reshape",
        [TG_CAT] = "cat",
        [TG_GATHER] = "gather",
        [TG_PASTE] = "paste",
        [TG_REDUCE] = "reduce",
        [TG_NORM] = "norm",
        [TG_MATMUL] = "matmul",
        [TG_CONV] = "conv",
        [TG_POOL] = "pool",
        [TG_PACK] = "pack",
        [TG_CHECK] = "check",
        [TG_ATTENTION] = "attention",
        [TG_MISSING] = "missing",
        [TG_RANDOM] = "random",
        [TG_RESIZE] = "resize",
        [TG_SORT] = "sort",
        [TG_RESULT] = "result",
        [TG_REQUIRE] = "require",
        [TG_ITEM] = "item",
        [TG_INVOKE] = "invoke",
        [TG_IF] = "if",
        [TG_ELSE] = "else",
        [TG_LOOP] = "loop",
        [TG_WHILE] = "while",
        [TG_END] = "end",
    };
    return names[primitive];
}

const char *tg_pointwise_name(tg_pointwise op)
{
#define AS_NAME(upper, lower) #lower,
    static const char *const names[] = {TG_POINTWISE_OPS(AS_NAME)};
    return names[op];
}

static const char *list_text(tg_arena *arena, const tg_expr *items, int64_t count)
{
    tg_text text = {.arena = arena};
    for (int64_t i = 0; i < count; i++)
        tg_text_printf(&text, "%s%s", i ? ", " : "", tg_expr_text(arena, items[i]));
    return tg_format(arena, "[%s]", tg_text_string(&text));
}

const char *tg_shape_text(tg_arena *arena, const tg_shape *shape)
{
    return list_text(arena, shape->sizes, shape->rank);
}

const char *tg_type_text(tg_arena *arena, tg_value x)
{
    return tg_format(arena, "%s%s", tg_dtypes[x->dtype].name, tg_shape_text(arena, &x->shape));
}

const char *tg_binding_text(const tg_graph *graph, const tg_binding *binding)
{
    const char *name = graph->inputs.items[binding->input].name;
    if (binding->axis == TG_NO_AXIS)
        return name;
    return tg_format(graph->arena, "%s.shape[%d]", name, binding->axis);
}

/* As the operand's index, in terms of the view's own i0, i1 and so on. */
static void print_view(tg_text *text, const tg_view *view)
{
    for (int axis = 0; axis < TG_MAX_RANK && view->start[axis]; axis++) {
        const char *joint = axis ? ", " : " at=[";
        for (int own = 0; own < view->shape.rank; own++) {
            if (view->source[own] != axis)
                continue;
            if (tg_expr_is(view->step[own], 1))
                tg_text_printf(text, "%si%d", joint, own);
            else
                tg_text_printf(text, "%s(%s)*i%d", joint,
                               tg_expr_text(text->arena, view->step[own]), own);
            joint = " + ";
        }
        if (joint[1] != '+' || !tg_expr_is(view->start[axis], 0))
            tg_text_printf(text, "%s%s", joint, tg_expr_text(text->arena, view->start[axis]));
    }
    tg_text_printf(text, "%s", view->start[0] ? "]" : "");
}

static void print_function(tg_text *text, const char *label, tg_function function)
{
    if (function.op != TG_NONE)
        tg_text_printf(text, " %s=%s", label, tg_pointwise_name(function.op));
    if (function.op == TG_CLAMP)
        tg_text_printf(text, "(%g, %g)", function.min, function.max);
}

static void print_layer(tg_text *text, tg_value node)
{
    static const char *const poolings[] = {"max", "mean", "mean_with_padding", "sum"};
    const tg_sliding *sliding = &node->as.layer.sliding;
    if (node->primitive == TG_POOL)
        tg_text_printf(text, " kind=%s%s", node->as.layer.adaptive ? "adaptive_" : "",
                       poolings[node->as.layer.pooling]);
    if (node->primitive != TG_MATMUL && !node->as.layer.adaptive)
        tg_text_printf(text, " kernel=%s stride=%s padding=%s dilation=%s",
                       list_text(text->arena, sliding->kernel, 3),
                       list_text(text->arena, sliding->stride, 3),
                       list_text(text->arena, sliding->padding, 3),
                       list_text(text->arena, sliding->dilation, 3));
    if (node->as.layer.groups > 1)
        tg_text_printf(text, " groups=%" PRId64, node->as.layer.groups);
    print_function(text, "then", node->as.layer.activation);
}

static void print_attributes(tg_text *text, tg_value node)
{
    static const char *const reductions[] = {"sum",    "product", "max",    "min",
                                             "argmax", "argmin",  "log_sum"};
    static const char *const norms[] = {"layer", "rms", "softmax", "log_softmax"};
    static const char *const modes[] = {"nearest", "nearest_exact", "linear",
                                        "cubic",   "lanczos",       "area"};
    const tg_attributes *as = &node->as;
    tg_arena *arena = text->arena;
    switch (node->primitive) {
    case TG_INPUT:
    case TG_STATE:
    case TG_RESULT:
    case TG_CAT:
        tg_text_printf(text, " %s=%" PRId64, node->primitive == TG_CAT ? "axis" : "index",
                       as->index);
        break;
    case TG_SCALAR:
    case TG_ITEM:
    case TG_IF:
    case TG_WHILE:
        tg_text_printf(text, " value=%s", tg_expr_text(arena, as->scalar));
        break;
    case TG_POINTWISE:
        print_function(text, "op", as->pointwise);
        break;
    case TG_VIEW:
    case TG_PASTE:
        print_view(text, &as->view);
        break;
    case TG_REDUCE:
        tg_text_printf(text, " %s=%s", as->reduce.scans ? "scan" : "kind",
                       reductions[as->reduce.kind]);
        for (int axis = 0; axis < tg_rank(node); axis++)
            if (as->reduce.axes >> axis & 1)
                tg_text_printf(text, " axis=%d", axis);
        break;
    case TG_NORM:
        tg_text_printf(text, " kind=%s epsilon=%g", norms[as->norm.kind], as->norm.epsilon);
        break;
    case TG_MATMUL:
    case TG_CONV:
    case TG_POOL:
        print_layer(text, node);
        break;
    case TG_ATTENTION:
        tg_text_printf(text, " scale=%s%s", tg_expr_text(arena, as->attention.scale),
                       as->attention.causal ? " causal" : "");
        break;
    case TG_RESIZE:
        tg_text_printf(text, " mode=%s%s%s", modes[as->resize.mode],
                       as->resize.aligns_corners ? " align_corners" : "",
                       as->resize.antialiases ? " antialias" : "");
        break;
    case TG_SORT:
        tg_text_printf(text, " %s", as->descends ? "descending" : "ascending");
        break;
    case TG_REQUIRE:
        tg_text_printf(text, " %s", tg_expr_text(arena, as->guard->condition));
        break;
    case TG_INVOKE:
        tg_text_printf(text, " %s", tg_quote_c(arena, as->callee->name));
        break;
    case TG_CHECK:
        tg_text_printf(text, " range=%s",
                       list_text(arena, (tg_expr[]){as->check.min, as->check.max}, 2));
        break;
    default:
        break;
    }
}

static void print_node(tg_text *text, tg_value node)
{
    tg_text_printf(text, "%%%zu: %s = %s(", node->id, tg_type_text(text->arena, node),
                   tg_primitive_name(node->primitive));
    for (size_t i = 0; i < node->operand_count; i++) {
        if (node->operands[i])
            tg_text_printf(text, "%s%%%zu", i ? ", " : "", node->operands[i]->id);
        else
            tg_text_printf(text, ", _");
    }
    tg_text_printf(text, ")");
    print_attributes(text, node);
    const char *place = tg_origin_text(text->arena, node->origin);
    tg_text_printf(text, "%s%s\n", *place ? "  # " : "", tg_quote_comment(text->arena, place));
}

static void print_terminals(tg_text *text, const char *role, const tg_terminals *terminals)
{
    TG_EACH(terminal, *terminals) {
        tg_text_printf(text, "%s %s is %%%zu", role, tg_quote_c(text->arena, terminal->name),
                       terminal->value->id);
        if (terminal->update)
            tg_text_printf(text, ", and becomes %%%zu", terminal->update->id);
        tg_text_printf(text, "\n");
    }
}

const char *tg_graph_text(const tg_graph *graph)
{
    tg_text text = {.arena = graph->arena};
    TG_EACH(guard, graph->shapes->guards)
        tg_text_printf(&text, "guard %s\n", tg_expr_text(graph->arena, (*guard)->condition));
    TG_EACH(node, graph->nodes)
        print_node(&text, *node);
    print_terminals(&text, "input", &graph->inputs);
    print_terminals(&text, "state", &graph->states);
    print_terminals(&text, "output", &graph->outputs);
    return tg_text_string(&text);
}
