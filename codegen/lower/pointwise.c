/* Fuses pointwise ops into loops. A loop's body works on strips that stay in the first-level cache,
 * one op after another, and calls a prebuilt vector routine for each op that has one. So it is the
 * same C, and about as fast, whether gcc or libtcc compiles it. */
#include <string.h>

#include "codegen/lower/lowering.h"
#include "codegen/passes/passes.h"

enum {
    MOST_OPS = 32,
    COST_OF_VECTOR_OP = 1,
    COST_OF_ROUTINE = 8,
    COST_OF_SCALAR_OP = 8,
    COST_OF_LIBM = 128
};

bool tg_has_unary_routine(tg_pointwise op)
{
    return op == TG_NEG || op == TG_ABS || op == TG_ROUND || op == TG_SQRT || op == TG_EXP ||
           op == TG_ERF || op == TG_TANH || op >= TG_SIGMOID;
}

static bool is_literal(tg_value x)
{
    return tg_uniform_value(x) && tg_expr_is_number(tg_uniform_value(x));
}

static int array_operands(tg_value node)
{
    int count = 0;
    for (size_t i = 0; i < node->operand_count; i++)
        count += !is_literal(node->operands[i]);
    return count;
}

/* Until `x` is reached, its entry holds the loop of its users so far, or `x` if there is no one. */
static void note_user(tg_value *leaders, tg_value x, tg_value leader)
{
    if (x)
        leaders[x->id] = leader && (!leaders[x->id] || leaders[x->id] == leader) ? leader : x;
}

/* A node joins the loop of its users if they are all in one, there is room in it, and no region
 * begins or ends between them. */
void tg_group_pointwise(tg_lowering *l)
{
    const tg_graph *graph = l->graph;
    tg_value *leaders = l->loop_leaders = TG_NEW(l->arena, tg_value, graph->nodes.count);
    struct {
        int ops, arrays;
    } *loads = tg_alloc(l->arena, graph->nodes.count, sizeof *loads);
    tg_values ends = tg_graph_ends(graph);
    TG_EACH(end, ends)
        note_user(leaders, *end, NULL);
    for (size_t id = graph->nodes.count; id--;) {
        tg_value node = graph->nodes.items[id], leader = NULL;
        if (node->primitive == TG_POINTWISE) {
            size_t host = leaders[id]->id;
            bool has_room = loads[host].ops < MOST_OPS &&
                            loads[host].arrays + array_operands(node) <= TG_LOOP_OPERANDS;
            leader = has_room && leaders[id]->stretch == node->stretch ? leaders[id] : node;
            loads[leader->id].ops++;
            loads[leader->id].arrays += array_operands(node) - (leader != node);
        }
        leaders[id] = leader;
        for (size_t i = 0; i < node->operand_count; i++)
            note_user(leaders, node->operands[i], leader);
    }
}

typedef struct {
    tg_value node;
    const char *name;
    size_t uses_left; /* of a temporary; 0 for a strip of the loop */
} array;

typedef struct {
    tg_lowering *l;
    tg_value leader;
    TG_LIST(array) arrays;
    TG_LIST(array) spare; /* temporaries that are free again */
    tg_values sources;    /* strips 1 and on */
    int temporaries, cost;
    tg_text declarations, statements;
} body;

static const char *temporary(body *f, tg_value like)
{
    TG_EACH(spare, f->spare) {
        if (spare->node->dtype == like->dtype) {
            const char *name = spare->name;
            *spare = f->spare.items[--f->spare.count];
            return name;
        }
    }
    const char *name = tg_format(f->l->arena, "t%d", f->temporaries++);
    tg_text_printf(&f->declarations, "    %s %s[TG_STRIP];\n", tg_dtypes[like->dtype].c_type, name);
    return name;
}

static array *array_of(const body *f, tg_value x)
{
    TG_EACH(known, f->arrays)
        if (known->node == x)
            return known;
    return NULL;
}

static const char *literal(const body *f, tg_value x)
{
    return tg_scalar_c(f->l, x->dtype, tg_uniform_value(x));
}

/* In terms of the operands $0, $1 and $2. NULL where libm has a function of the op's name. */
static const char *formula(tg_value node)
{
    static const char *const always[TG_POINTWISE_COUNT] = {
        [TG_CAST] = "$0",     [TG_WHERE] = "$0 ? $1 : $2", [TG_EQ] = "$0 == $1",
        [TG_NE] = "$0 != $1", [TG_LT] = "$0 < $1",         [TG_LE] = "$0 <= $1",
        [TG_AND] = "$0 & $1", [TG_OR] = "$0 | $1",         [TG_XOR] = "$0 ^ $1",
        [TG_ADD] = "$0 + $1", [TG_SUB] = "$0 - $1",        [TG_MUL] = "$0 * $1",
    };
    static const char *const of_integers[TG_POINTWISE_COUNT] = {
        [TG_DIV] = "tg_truncdiv($0, $1)",
        [TG_FMOD] = "tg_truncmod($0, $1)",
        [TG_POW] = "tg_power($0, $1)",
        [TG_MIN] = "$0 < $1 ? $0 : $1",
        [TG_MAX] = "$0 > $1 ? $0 : $1",
        [TG_NEG] = "-$0",
        [TG_ABS] = "$0 < 0 ? -$0 : $0",
        [TG_GCD] = "tg_gcd($0, $1)",
        [TG_SHIFT_LEFT] = "tg_shift_left($0, $1)",
        [TG_SHIFT_RIGHT] = "tg_shift_right($0, $1)",
    };
    static const char *const of_reals[TG_POINTWISE_COUNT] = {
        [TG_DIV] = "$0 / $1",
        [TG_MIN] = "$0 != $0 || $0 < $1 ? $0 : $1",
        [TG_MAX] = "$0 != $0 || $0 > $1 ? $0 : $1",
        [TG_NEG] = "-$0",
        [TG_ABS] = "fabs($0)",
        [TG_ERFINV] = "tg_erfinv($0)",
        [TG_I0] = "tg_i0($0)",
        [TG_SIGMOID] = "1 / (1 + exp(-$0))",
        [TG_SILU] = "$0 / (1 + exp(-$0))",
        [TG_GELU] = "0.5 * $0 * (1 + erf($0 * 0.70710678118654752))",
        [TG_GELU_TANH] =
            "0.5 * $0 * (1 + tanh(0.79788456080286536 * ($0 + 0.044715 * $0 * $0 * $0)))",
        [TG_HARDSWISH] = "$0 * fmin(fmax($0 + 3, 0), 6) / 6",
    };
    tg_pointwise op = node->as.pointwise.op;
    if (op == TG_CAST &&
        (node->dtype == TG_UINT8 ||
         node->dtype == TG_UINT16)) /* as PyTorch does, so that -1.0 wraps around */
        return "(int64_t)$0";
    return always[op] ? always[op] : (tg_dtype_is_float(node->dtype) ? of_reals : of_integers)[op];
}

static void write_scalar_op(body *f, tg_value node, const char *result, const char *const *operands)
{
    tg_arena *arena = f->l->arena;
    tg_pointwise op = node->as.pointwise.op;
    const char *pattern = formula(node);
    f->cost += pattern ? COST_OF_SCALAR_OP : COST_OF_LIBM;
    if (!pattern)
        pattern = tg_format(arena, "%s%s(%s)", tg_pointwise_name(op),
                            node->dtype == TG_FLOAT32 ? "f" : "",
                            node->operand_count == 1 ? "$0" : "$0, $1");
    if (node->dtype == TG_BOOL && (op < TG_EQ || op > TG_XOR) && op != TG_WHERE)
        pattern = tg_format(arena, op == TG_CAST ? "%s != 0" : "(%s) != 0", pattern);
    tg_text_printf(&f->statements, "    for (int64_t i = 0; i < n; i++)\n        %s[i] = ", result);
    for (const char *at = pattern; *at; at++) {
        int which = *at == '$' ? *++at - '0' : -1;
        if (which < 0)
            tg_text_append(&f->statements, at, 1);
        else if (operands[which])
            tg_text_printf(&f->statements, "%s[i]", operands[which]);
        else
            tg_text_printf(&f->statements, "%s", literal(f, node->operands[which]));
    }
    tg_text_printf(&f->statements, ";\n");
}

static const char *typed_routine(tg_arena *arena, tg_value node)
{
#define QUOTED(name, ...) #name,
    static const char *const names[] = {TG_EACH_TYPED_ROUTINE(QUOTED)};
    const char *name = tg_format(arena, "%s_%s", tg_pointwise_name(node->as.pointwise.op),
                                 tg_dtypes[node->operands[node->operand_count - 1]->dtype].name);
    name = tg_is_op(node, TG_CAST) ? tg_format(arena, "%s_%s", name, tg_dtypes[node->dtype].name)
                                   : name;
    for (size_t i = 0; i < TG_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return name;
    return NULL;
}

/* Whether the routine for `node` takes its second operand as a number. */
static bool takes_scalar(tg_value node)
{
    tg_pointwise op = node->as.pointwise.op;
    return node->dtype == TG_FLOAT32 && op >= TG_ADD && op <= TG_DIV &&
           is_literal(node->operands[1]);
}

/* Its name in the table of kernels, or NULL if there is none. */
static const char *routine_for(tg_arena *arena, tg_value node)
{
    const tg_pointwise op = node->as.pointwise.op;
    const tg_dtype from = node->operands[0]->dtype, to = node->dtype;
    if (tg_dtype_is_half(from) != tg_dtype_is_half(to))
        return tg_format(arena, "%s_%s", to == TG_FLOAT32 ? "from" : "to",
                         tg_dtypes[to == TG_FLOAT32 ? from : to].name);
    bool is_binary = (op >= TG_ADD && op <= TG_DIV) || op == TG_MIN || op == TG_MAX;
    if (to == TG_FLOAT32 && (is_binary || op == TG_CLAMP || tg_has_unary_routine(op)))
        return tg_format(arena, "%s%s", tg_pointwise_name(op), takes_scalar(node) ? "_scalar" : "");
    return is_literal(node->operands[0]) && op == TG_CAST ? NULL : typed_routine(arena, node);
}

static void write_routine(body *f, tg_value node, const char *result, const char *const *operands)
{
    const tg_function *function = &node->as.pointwise;
    tg_text_printf(&f->statements, "    k->%s(n, %s", routine_for(f->l->arena, node), result);
    for (size_t i = 0; i < node->operand_count; i++)
        tg_text_printf(&f->statements, ", %s",
                       operands[i] ? operands[i] : literal(f, node->operands[i]));
    if (function->op == TG_CLAMP)
        tg_text_printf(&f->statements, ", %s, %s", tg_float_c(f->l, function->min),
                       tg_float_c(f->l, function->max));
    tg_text_printf(&f->statements, ");\n");
    f->cost += function->op >= TG_EXP ? COST_OF_ROUTINE : COST_OF_VECTOR_OP;
}

static void compute(body *f, tg_value node);

/* Makes `x` an array of the body. */
static void provide(body *f, tg_value x)
{
    if (array_of(f, x))
        return;
    if (f->l->loop_leaders[x->id] == f->leader) {
        compute(f, x);
        return;
    }
    const char *name = tg_format(f->l->arena, "x%zu", f->sources.count);
    TG_PUSH(f->l->arena, f->sources, x);
    TG_PUSH(f->l->arena, f->arrays, {x, name});
    tg_text_printf(&f->declarations, "    const %s *%s = strip[%zu];\n", tg_dtypes[x->dtype].c_type,
                   name, f->sources.count);
}

static void compute(body *f, tg_value node)
{
    tg_arena *arena = f->l->arena;
    const char *operands[3] = {0};
    const bool has_routine = routine_for(arena, node);
    for (size_t i = 0; i < node->operand_count; i++)
        if (!is_literal(node->operands[i]))
            provide(f, node->operands[i]);
    array done[3]; /* the temporaries that this op is the last to read, and so may overwrite */
    size_t done_count = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        tg_value x = node->operands[i];
        array *known = array_of(f, x);
        if (known) {
            operands[i] = known->name;
            if (known->uses_left && --known->uses_left == 0)
                done[done_count++] = *known;
        } else if (has_routine && !(i == 1 && takes_scalar(node))) {
            operands[i] = temporary(f, x);
            done[done_count++] = (array){x, operands[i]};
            tg_text_printf(
                &f->statements, "    k->fill%s%s(n, %s, %s);\n", x->dtype == TG_FLOAT32 ? "" : "_",
                x->dtype == TG_FLOAT32 ? "" : tg_dtypes[x->dtype].name, operands[i], literal(f, x));
        }
    }
    while (done_count)
        TG_PUSH(arena, f->spare, done[--done_count]);
    const char *result = node == f->leader ? "y" : temporary(f, node);
    (has_routine ? write_routine : write_scalar_op)(f, node, result, operands);
    TG_PUSH(arena, f->arrays, {node, result, node->uses});
}

/* Loops that compute the same share one function. */
static const char *body_name(const body *f)
{
    tg_lowering *l = f->l;
    const char *text = tg_format(l->arena, "%s%s", f->declarations.data, f->statements.data);
    if (!tg_map_get(&l->body_names, text)) {
        char *name = tg_format(l->arena, "body_%zu", l->body_names.count);
        tg_map_put(&l->body_names, text, name);
        tg_text_printf(
            &l->bodies,
            "static void %s(const tg_kernels *k, int64_t n, void *const *strip)\n{\n%s}\n\n", name,
            text);
    }
    return tg_map_get(&l->body_names, text);
}

tg_place *tg_lower_pointwise(tg_lowering *l, tg_value leader)
{
    body f = {l, leader, .declarations.arena = l->arena, .statements.arena = l->arena};
    tg_text_printf(&f.declarations, "    %s *y = strip[0];\n", tg_dtypes[leader->dtype].c_type);
    tg_begin_function(l); /* literals name no dimension, so nothing is noted in it */
    compute(&f, leader);

    tg_place *places[TG_LOOP_OPERANDS] = {0};
    for (size_t i = 0; i < f.sources.count; i++)
        places[i] =
            tg_uniform_value(f.sources.items[i]) ? NULL : tg_place_of(l, f.sources.items[i]);
    tg_place *result =
        tg_place_new(l, leader->dtype, &leader->shape, tg_order_like(places, f.sources.count));
    tg_loop_operand operands[TG_LOOP_OPERANDS] = {{result}};
    tg_begin_step(l, tg_pointwise_name(leader->as.pointwise.op));
    for (size_t i = 0; i < f.sources.count; i++) {
        tg_value x = f.sources.items[i];
        operands[1 + i] = (tg_loop_operand){
            places[i], .local = places[i] ? NULL : tg_format(l->arena, "scalar%zu", i)};
        if (!places[i])
            tg_line(l, "const %s scalar%zu = %s;", tg_dtypes[x->dtype].c_type, i, literal(&f, x));
    }
    tg_write_loop(l, &leader->shape, operands, 1 + f.sources.count, body_name(&f), f.cost);
    return result;
}
