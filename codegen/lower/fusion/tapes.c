/* Puts the runs of cheap ops in a loop's body on tapes. One value stays in the registers from op to
 * op, and is stored only if something else reads it. */
#include <math.h>

#include "codegen/lower/lowering.h"

/* The move for an op when its first operand is in hand, and when its second is. */
static const tg_move_kind moves_of[TG_POINTWISE_COUNT][2] = {
    [TG_ADD] = {TG_PLUS, TG_PLUS},
    [TG_SUB] = {TG_MINUS, TG_TAKEN_FROM},
    [TG_MUL] = {TG_TIMES, TG_TIMES},
    [TG_DIV] = {TG_OVER, TG_UNDER},
    [TG_MIN] = {TG_LESSER, TG_LESSER},
    [TG_MAX] = {TG_GREATER, TG_GREATER},
    [TG_NEG] = {TG_NEGATED},
    [TG_ABS] = {TG_SIZE},
    [TG_CLAMP] = {TG_FLOORED},
    [TG_EQ] = {TG_IS_EQUAL, TG_IS_EQUAL},
    [TG_NE] = {TG_IS_EQUAL, TG_IS_EQUAL},
    [TG_LT] = {TG_IS_BELOW, TG_IS_ABOVE},
    [TG_LE] = {TG_IS_AT_MOST, TG_IS_AT_LEAST},
};

bool tg_suits_tape(tg_pointwise op, tg_dtype result)
{
    return moves_of[op][0] && (result == TG_FLOAT32 || result == TG_FLOAT64);
}

typedef struct {
    tg_shapes *s;
    const tg_instruction *next, *end; /* those of the body that have not yet given their result */
    tg_strip held;                    /* a literal if nothing is */
    bool is_stored;
    tg_instruction tape;
} recorder;

static bool is_literal(tg_strip strip)
{
    return strip.kind == TG_LITERAL_STRIP;
}

static bool is_same(tg_strip a, tg_strip b)
{
    return !is_literal(a) && a.kind == b.kind && a.index == b.index;
}

static bool is_needed_from(const recorder *r, const tg_instruction *first)
{
    for (const tg_instruction *later = first; later < r->end; later++) {
        for (size_t i = 0; i < later->operand_count; i++)
            if (is_same(r->held, later->operands[i]))
                return true;
        if (is_same(r->held, later->result))
            return false;
    }
    return r->held.kind == TG_OPERAND_STRIP;
}

static void store(recorder *r)
{
    if (!r->is_stored)
        TG_PUSH(r->s->arena, r->tape.moves, {TG_STORE, {r->held}, 1});
    r->is_stored = true;
}

static void add_move(recorder *r, tg_taped_move move)
{
    for (size_t i = 0; i < move.strip_count; i++)
        if (is_same(r->held, move.strips[i]))
            store(r);
    move.kind += move.strip_count && is_literal(move.strips[0]);
    TG_PUSH(r->s->arena, r->tape.moves, move);
}

/* Comes before the move that changes what is in hand. `other` is what that one reads. */
static void take_in_hand(recorder *r, tg_strip strip, tg_strip other)
{
    if (is_same(r->held, other) ||
        (!is_same(r->held, r->next->result) && is_needed_from(r, r->next + 1)))
        store(r);
    if (!is_same(r->held, strip))
        add_move(r, (tg_taped_move){TG_LOAD, {strip}, 1});
}

static void record_pick(recorder *r, const tg_strip *operands, tg_pointwise comparison)
{
    const bool swaps = is_literal(operands[0]);
    add_move(r,
             (tg_taped_move){moves_of[comparison][swaps], {operands[!swaps], operands[swaps]}, 2});
    const bool holds_yes = is_same(r->held, operands[2]);
    const tg_strip other = operands[2 + holds_yes];
    take_in_hand(r, operands[3 - holds_yes], other);
    add_move(
        r, (tg_taped_move){holds_yes == (comparison == TG_NE) ? TG_IF_SO : TG_IF_NOT, {other}, 1});
}

static void record_bound(recorder *r, tg_move_kind kind, double bound, double none)
{
    const tg_strip number = {TG_LITERAL_STRIP, r->held.dtype, .literal = tg_expr_real(r->s, bound)};
    if (bound != none)
        add_move(r, (tg_taped_move){kind, {number}, 1});
}

static void record(recorder *r)
{
    const tg_function *function = &r->next->function;
    const tg_strip *operands = r->next->operands, nothing = {TG_LITERAL_STRIP};
    const bool squares = function->op == TG_MUL && is_same(operands[0], operands[1]);
    if (r->next->operand_count == 4) {
        record_pick(r, operands, function->op);
    } else if (function->op == TG_CLAMP) {
        take_in_hand(r, operands[0], nothing);
        record_bound(r, TG_FLOORED, function->min, -INFINITY);
        record_bound(r, TG_CAPPED, function->max, INFINITY);
    } else if (r->next->operand_count == 1 || squares) {
        take_in_hand(r, operands[0], nothing);
        add_move(r, (tg_taped_move){squares ? TG_SQUARED : moves_of[function->op][0]});
    } else {
        const bool swaps = is_same(r->held, operands[1]);
        take_in_hand(r, operands[swaps], operands[!swaps]);
        add_move(r, (tg_taped_move){moves_of[function->op][swaps], {operands[!swaps]}, 1});
    }
    r->held = r->next++->result;
    r->is_stored = false;
}

void tg_record_tapes(tg_shapes *s, tg_fused_loop *loop)
{
    tg_instruction *items = loop->instructions.items;
    const tg_instruction *end = items + loop->instructions.count;
    size_t kept = 0;
    for (const tg_instruction *first = items, *last; first < end; first = last + 1) {
        const tg_dtype dtype = first->result.dtype;
        for (last = first; last->suits_tape && last + 1 < end && last[1].suits_tape &&
                           last[1].result.dtype == dtype;)
            last++;
        if (last == first && (first->routine || !first->suits_tape)) {
            items[kept++] = *first;
            continue;
        }
        recorder r = {s, first, end, {TG_LITERAL_STRIP, dtype}, true, {.result = last->result}};
        while (r.next <= last)
            record(&r);
        store(&r);
        items[kept++] = r.tape;
    }
    loop->instructions.count = kept;
}
