/* The graph, and its parts, as text for people. */
#include <inttypes.h>
#include <string.h>

#include "export/graph/graph.h"
#include "symshape/print.h"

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

const char *tg_axis_text(tg_arena *arena, const char *input, int axis)
{
    return axis == TG_NO_AXIS ? input : tg_format(arena, "%s.shape[%d]", input, axis);
}

const char *tg_binding_text(const tg_graph *graph, const tg_binding *binding)
{
    return tg_axis_text(graph->arena, graph->inputs.items[binding->input].name, binding->axis);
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

static void print_function(tg_text *text, const char *label, const tg_function *function)
{
    tg_text_printf(text, " %s=%s", label, tg_pointwise_ops[function->op].name);
    if (function->op == TG_CLAMP)
        tg_text_printf(text, "(%g, %g)", function->min, function->max);
}

/* One that is all zeros is left out, unless it is a kind. */
static void print_attribute(tg_text *text, const tg_attribute *attribute, const tg_attributes *as)
{
    static const tg_attributes zeros;
    const void *value = (const char *)as + attribute->offset;
    const char *dot = strrchr(attribute->path, '.'), *label = dot ? dot + 1 : attribute->path;
    if (!attribute->kinds && memcmp(value, &zeros, attribute->bytes) == 0)
        return;
    switch (attribute->type) {
    case TG_INTEGER_MEMBER:
        if (attribute->kinds)
            tg_text_printf(text, " %s=%s", label, attribute->kinds[*(const int64_t *)value].name);
        else
            tg_text_printf(text, " %s=%" PRId64, label, *(const int64_t *)value);
        break;
    case TG_REAL_MEMBER:
        tg_text_printf(text, " %s=%g", label, *(const double *)value);
        break;
    case TG_SIZES_MEMBER:
        tg_text_printf(
            text, " %s=%s", label,
            attribute->bytes == sizeof(tg_expr)
                ? tg_expr_text(text->arena, *(const tg_expr *)value)
                : list_text(text->arena, value, (int64_t)(attribute->bytes / sizeof(tg_expr))));
        break;
    case TG_FUNCTION_MEMBER:
        print_function(text, dot ? label : "op", value);
        break;
    case TG_VIEW_MEMBER:
        print_view(text, value);
        break;
    case TG_GUARD_MEMBER:
        tg_text_printf(text, " %s", tg_expr_text(text->arena, as->guard->condition));
        break;
    case TG_CALLEE_MEMBER:
        tg_text_printf(text, " %s", tg_quote_c(text->arena, as->callee->name));
        break;
    case TG_POINTER_MEMBER:
        break;
    }
}

static void print_node(tg_text *text, tg_value node)
{
    tg_text_printf(text, "%%%zu: %s = %s(", node->id, tg_type_text(text->arena, node),
                   tg_primitives[node->primitive].name);
    for (size_t i = 0; i < node->operand_count; i++) {
        if (node->operands[i])
            tg_text_printf(text, "%s%%%zu", i ? ", " : "", node->operands[i]->id);
        else
            tg_text_printf(text, ", _");
    }
    tg_text_printf(text, ")");
    for (const tg_attribute *each = tg_primitives[node->primitive].attributes; each->path; each++)
        print_attribute(text, each, &node->as);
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
