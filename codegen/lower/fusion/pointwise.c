/* Makes a loop of each group of pointwise ops and gathers. A loop's body works on strips that stay
 * in the first-level cache, one op after another, and calls a prebuilt vector routine for each op
 * that has one. So it is the same C, and about as fast, whether gcc or libtcc compiles it. */
#include <string.h>

#include "codegen/lower/lowering.h"

enum { COST_OF_VECTOR_OP = 1, COST_OF_SERIES = 8, COST_OF_SCALAR_OP = 8, COST_OF_LIBM = 128 };

static const char *typed_routine(tg_arena *arena, tg_value node)
{
#define QUOTED(name, ...) #name,
    static const char *const names[] = {TG_EACH_TYPED_ROUTINE(QUOTED)};
    const char *name = tg_format(arena, "%s_%s", tg_pointwise_ops[node->as.pointwise.op].name,
                                 tg_dtypes[node->operands[node->operand_count - 1]->dtype].name);
    name = tg_is_op(node, TG_CAST) ? tg_format(arena, "%s_%s", name, tg_dtypes[node->dtype].name)
                                   : name;
    for (size_t i = 0; i < TG_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return name;
    return NULL;
}

/* One number of float64 is left to libm: it may stand for Python's, and then be rounded to a size.
 */
static bool has_real_routine(tg_shapes *s, tg_value node)
{
    const tg_pointwise_info *op = &tg_pointwise_ops[node->as.pointwise.op];
    if (node->dtype == TG_FLOAT64 &&
        (op->types == TG_WIDENED || tg_expr_is(tg_shape_count(s, &node->shape), 1)))
        return false;
    return op->routine != TG_NO_ROUTINE && (node->dtype == TG_FLOAT32 || node->dtype == TG_FLOAT64);
}

/* Whether the routine for `node` takes its second operand as a number. */
static bool takes_scalar(tg_shapes *s, tg_value node)
{
    return has_real_routine(s, node) && tg_is_number(node->operands[node->operand_count - 1]) &&
           tg_pointwise_ops[node->as.pointwise.op].routine == TG_ARITHMETIC;
}

/* Its name in the table of kernels, or NULL if there is none. */
static const char *routine_for(tg_shapes *s, tg_value node)
{
    const tg_dtype from = node->operands[0]->dtype, to = node->dtype;
    if (tg_dtype_is_half(from) != tg_dtype_is_half(to))
        return tg_format(s->arena, "%s_%s", to == TG_FLOAT32 ? "from" : "to",
                         tg_dtypes[to == TG_FLOAT32 ? from : to].name);
    if (has_real_routine(s, node))
        return tg_format(s->arena, "%s%s%s", tg_pointwise_ops[node->as.pointwise.op].name,
                         takes_scalar(s, node) ? "_scalar" : "",
                         to == TG_FLOAT64 ? "_float64" : "");
    return tg_is_number(node->operands[0]) && tg_is_op(node, TG_CAST)
               ? NULL
               : typed_routine(s->arena, node);
}

static int cost_of(const tg_instruction *instruction)
{
    const bool is_costly = tg_pointwise_ops[instruction->function.op].traits & TG_IS_COSTLY &&
                           tg_dtype_is_float(instruction->result.dtype);
    if (instruction->routine || instruction->suits_tape)
        return is_costly ? COST_OF_SERIES : COST_OF_VECTOR_OP;
    return is_costly ? COST_OF_LIBM : COST_OF_SCALAR_OP;
}

typedef struct {
    tg_value node;
    tg_strip strip;
    size_t uses_left; /* of a temporary */
} held;

typedef struct {
    tg_lowering *l;
    tg_value leader;
    TG_LIST(held) values;
    TG_LIST(tg_strip) spare; /* temporaries that are free again */
    tg_values sources;       /* operands 1 and on */
    tg_fused_loop loop;
} fusion;

static tg_strip temporary(fusion *f, tg_dtype dtype)
{
    TG_EACH(spare, f->spare) {
        if (spare->dtype == dtype) {
            const tg_strip strip = *spare;
            *spare = f->spare.items[--f->spare.count];
            return strip;
        }
    }
    TG_PUSH(f->l->arena, f->loop.temporaries, dtype);
    return (tg_strip){TG_TEMPORARY_STRIP, dtype, f->loop.temporaries.count - 1};
}

static held *holder_of(const fusion *f, tg_value x)
{
    TG_EACH(known, f->values)
        if (known->node == x)
            return known;
    return NULL;
}

/* Routines take arrays, so a literal is spread over one. */
static tg_strip filled_with(fusion *f, tg_strip literal)
{
    tg_arena *arena = f->l->arena;
    const tg_strip strip = temporary(f, literal.dtype);
    const char *routine = tg_format(arena, "fill_%s", tg_dtypes[literal.dtype].name);
    TG_PUSH(arena, f->loop.instructions, {{TG_NONE}, routine, strip, 1, {literal}});
    return strip;
}

static void compute(fusion *f, tg_value node);

/* Gives `x` a strip. */
static void provide(fusion *f, tg_value x)
{
    if (holder_of(f, x))
        return;
    if (f->l->loop_leaders[x->id] == f->leader && x->primitive == TG_POINTWISE) {
        compute(f, x);
        return;
    }
    TG_PUSH(f->l->arena, f->sources, x);
    TG_PUSH(f->l->arena, f->values, {x, {TG_OPERAND_STRIP, x->dtype, f->sources.count}});
}

/* Whether `node` chooses between reals by a comparison of such, which then needs no strip. */
static bool picks(const fusion *f, tg_value node)
{
    tg_value test = node->operands[0];
    return tg_is_op(node, TG_WHERE) && (node->dtype == TG_FLOAT32 || node->dtype == TG_FLOAT64) &&
           tg_is_comparison_of(test, node->dtype) && test->uses == 1 &&
           f->l->loop_leaders[test->id] == f->leader && !f->l->is_side_result[test->id] &&
           !(tg_is_number(test->operands[0]) && tg_is_number(test->operands[1]));
}

/* All but its strips. */
static tg_instruction instruction_for(const fusion *f, tg_value node, tg_value out_operands[4])
{
    if (!picks(f, node)) {
        memcpy(out_operands, node->operands, node->operand_count * sizeof(tg_value));
        return (tg_instruction){node->as.pointwise, routine_for(f->l->s, node),
                                .operand_count = node->operand_count,
                                .suits_tape = tg_suits_tape(node->as.pointwise.op, node->dtype)};
    }
    tg_value test = node->operands[0];
    memcpy(out_operands,
           (tg_value[]){test->operands[0], test->operands[1], node->operands[1], node->operands[2]},
           4 * sizeof(tg_value));
    return (tg_instruction){test->as.pointwise, .operand_count = 4, .suits_tape = true};
}

static void compute(fusion *f, tg_value node)
{
    tg_arena *arena = f->l->arena;
    tg_value operands[4] = {0};
    tg_instruction next = instruction_for(f, node, operands);
    for (size_t i = 0; i < next.operand_count; i++)
        if (!tg_is_number(operands[i]))
            provide(f, operands[i]);
    tg_strip done[4]; /* the temporaries that this op is the last to read, and so may overwrite */
    size_t done_count = 0;
    for (size_t i = 0; i < next.operand_count; i++) {
        tg_value x = operands[i];
        held *known = holder_of(f, x);
        next.operands[i] =
            known ? known->strip
                  : (tg_strip){TG_LITERAL_STRIP, x->dtype, .literal = tg_uniform_value(x)};
        const bool lacks_array = !known && next.routine && !(i == 1 && takes_scalar(f->l->s, node));
        if (known && known->uses_left && --known->uses_left == 0)
            done[done_count++] = known->strip;
        else if (lacks_array && next.suits_tape)
            next.routine = NULL;
        else if (lacks_array)
            done[done_count++] = next.operands[i] = filled_with(f, next.operands[i]);
    }
    while (done_count)
        TG_PUSH(arena, f->spare, done[--done_count]);
    const bool is_side = f->l->is_side_result[node->id];
    if (is_side)
        TG_PUSH(arena, f->sources, node);
    const bool is_kept = is_side || node == f->leader;
    next.result = is_kept
                      ? (tg_strip){TG_OPERAND_STRIP, node->dtype, is_side ? f->sources.count : 0}
                      : temporary(f, node->dtype);
    f->loop.cost += cost_of(&next);
    TG_PUSH(arena, f->loop.instructions, next);
    TG_PUSH(arena, f->values, {node, next.result, is_kept ? 0 : node->uses});
}

static tg_loop_operand operand_for(const fusion *f, tg_value x)
{
    tg_lowering *l = f->l;
    if (f->leader && l->loop_leaders[x->id] == f->leader) /* a gather, or a side result */
        return l->is_side_result[x->id] ? (tg_loop_operand){.is_written = true}
                                        : (tg_loop_operand){tg_place_of(l, x->operands[0]),
                                                            tg_place_of(l, x->operands[1])};
    if (f->leader && tg_uniform_value(x))
        return (tg_loop_operand){.scalar = tg_uniform_value(x), .dtype = x->dtype};
    return (tg_loop_operand){tg_place_of(l, x)};
}

tg_source tg_source_of(tg_lowering *l, tg_value x)
{
    const bool is_computed = x == l->node || (l->sinks[x->id] && !l->places[x->id]);
    fusion f = {l, is_computed ? x : NULL, .loop.shape = x->shape};
    if (is_computed)
        provide(&f, x);
    else
        TG_PUSH(l->arena, f.sources, x);
    tg_source source = {x->primitive == TG_POINTWISE ? tg_pointwise_ops[x->as.pointwise.op].name
                                                     : "gather"};
    TG_PUSH(l->arena, f.loop.operands, {0});
    for (size_t i = 0; i < f.sources.count; i++) {
        const tg_loop_operand operand = operand_for(&f, f.sources.items[i]);
        source.places[i] = operand.index ? NULL : (tg_place *)operand.place;
        source.sides[i + 1] = operand.is_written ? f.sources.items[i] : NULL;
        TG_PUSH(l->arena, f.loop.operands, operand);
    }
    const char *sink = tg_primitives[l->node->primitive].name;
    source.title = !is_computed   ? sink
                   : x == l->node ? source.title
                                  : tg_format(l->arena, "%s + %s", source.title, sink);
    tg_record_tapes(l->s, &f.loop);
    source.loop = f.loop;
    return source;
}

tg_step *tg_add_loop(tg_lowering *l, tg_loop_operand to, const tg_source *source)
{
    source->loop.operands.items[0] = to;
    return tg_add_step(l, (tg_step){TG_LOOP_STEP, source->title, .as.loop = source->loop});
}

static tg_place *computed(tg_lowering *l, tg_value x)
{
    const tg_source source = tg_source_of(l, x);
    const tg_order order = tg_order_like(source.places, TG_LOOP_OPERANDS);
    tg_place *y = tg_place_new(l, x->dtype, &x->shape, order);
    for (size_t i = 0; i < source.loop.operands.count; i++) {
        tg_value side = source.sides[i];
        if (side)
            source.loop.operands.items[i].place = l->places[side->id] =
                tg_place_new(l, side->dtype, &x->shape, order);
    }
    tg_add_loop(l, (tg_loop_operand){y}, &source);
    return y;
}

tg_place *tg_settled_place(tg_lowering *l, tg_value x)
{
    return l->sinks[x->id] ? l->places[x->id] = computed(l, x) : tg_place_of(l, x);
}

tg_place *tg_lower_pointwise(tg_lowering *l, tg_value node)
{
    return l->loop_leaders[node->id] == node && !l->sinks[node->id] ? computed(l, node) : NULL;
}
