/* Chooses the coding of each tensor and the format of each matrix. */
#include <math.h>
#include <stdlib.h>

#include "codegen/quantise/quantiser.h"
#include "support/json.h"

/* An input unlike the samples must not be cut off. So a channel has the range of the widest, unless
 * it has often been other than 0 and is far narrower. Then it has a few times its own. */
static double limit_for(const tg_ranges *ranges, int64_t channel, double own, double widest)
{
    const double often = 0.1, room = 3, narrowest = 0.125;
    if (ranges->actives[channel] <= often * ranges->pixels)
        return widest;
    return fmin(widest, fmax(room * own, narrowest * widest));
}

/* False if the samples do not tell. */
static bool choose_coding(tg_arena *arena, tg_ranges *ranges)
{
    tg_coding *c = &ranges->coding;
    double below = 0, above = 0;
    for (int64_t i = 0; i < c->channels; i++) {
        below = fmax(below, -ranges->lows[i]);
        above = fmax(above, ranges->highs[i]);
    }
    if (c->steps || !(below + above > 0x1p-40 && below + above < 0x1p40))
        return c->steps;
    c->steps = TG_NEW(arena, float, c->channels);
    c->zeros = TG_NEW(arena, float, c->channels);
    for (int64_t i = 0; i < c->channels; i++) {
        const double low = limit_for(ranges, i, -ranges->lows[i], below),
                     high = limit_for(ranges, i, ranges->highs[i], above);
        c->steps[i] = (float)((low + high) / UINT8_MAX);
        c->zeros[i] = (float)rint(low / c->steps[i]);
    }
    return true;
}

static void choose_codings(tg_quantiser *q)
{
    TG_EACH(e, q->entries) {
        for (size_t id = 0; id < e->graph->nodes.count; id++) {
            const tg_use *use = e->uses[id];
            if (use && use->matrix->input &&
                !choose_coding(q->arena, tg_joint_ranges(use->matrix->input)))
                use->matrix->format = TG_FP32;
            if (use && use->residual)
                choose_coding(q->arena, tg_joint_ranges(use->residual));
        }
    }
}

static void round_one(tg_quantiser *q, tg_matrix *m)
{
    tg_arena passing = {0};
    tg_integers integers = {m->columns, m->depth, tg_round_up(m->depth, TG_ROTATED), m->format,
                            .input = m->input ? &tg_joint_ranges(m->input)->coding : NULL};
    tg_finish_moments(q->run, &m->moments);
    tg_round_matrix(&passing, q->run,
                    tg_unpacked(&passing, m->panels, m->depth, m->columns, integers.stride),
                    &m->moments, &integers);
    m->stored = tg_store_integers(q->arena, &integers);
    tg_arena_free(&passing);
}

void tg_round_weights(tg_quantiser *q)
{
    choose_codings(q);
    TG_EACH(m, q->matrices)
        if ((*m)->format != TG_FP32 && !(*m)->stored.size)
            round_one(q, *m);
}

static double error_of(const tg_matrix *m)
{
    return m->error.results > 0 ? sqrt(m->error.differences / m->error.results) : 0;
}

/* Small weights save memory and the time to read it; int8 saves arithmetic too. */
static double cost_of(const tg_quantiser *q, const tg_matrix *m)
{
    const double weights = (double)(m->depth * m->columns);
    return q->precision == TG_AT_INT8 ? fmax(m->cost, weights) : weights;
}

typedef struct {
    tg_matrix *matrix;
    double key;
    size_t position;
} ranked;

static int by_falling_key(const void *first, const void *second)
{
    const ranked *a = first, *b = second;
    return a->key != b->key ? (a->key < b->key ? 1 : -1) : a->position < b->position ? -1 : 1;
}

bool tg_promote_layers(tg_quantiser *q, double times, double share)
{
    TG_LIST(ranked) list = {0};
    double budget = 0;
    TG_EACH(m, q->matrices) {
        budget += share * cost_of(q, *m);
        if ((*m)->format != TG_FP32 && error_of(*m) > 0)
            TG_PUSH(q->arena, list, {*m, error_of(*m), list.count});
    }
    if (!list.count)
        return false;
    qsort(list.items, list.count, sizeof *list.items, by_falling_key);
    const double least = times * list.items[list.count / 2].key;
    TG_EACH(each, list)
        each->key = each->key < least ? 0 : each->key * each->key / cost_of(q, each->matrix);
    qsort(list.items, list.count, sizeof *list.items, by_falling_key);
    bool has_changed = false;
    TG_EACH(each, list) {
        tg_matrix *m = each->matrix;
        if (each->key <= 0 || cost_of(q, m) > budget)
            continue;
        budget -= cost_of(q, m);
        m->format = m->format == TG_NIBBLE_WEIGHTS ? TG_BYTE_WEIGHTS : TG_FP32;
        m->stored.size = 0;
        has_changed = true;
    }
    return has_changed;
}

json_t *tg_describe_layers(const tg_quantiser *q)
{
    json_t *list = json_array();
    TG_EACH(at, q->matrices) {
        const tg_matrix *m = *at;
        const char *kind = !m->is_multiplied ? "embedding"
                           : m->is_looked_up ? "matmul and embedding"
                                             : tg_primitives[m->first_user->primitive].name;
        json_array_append_new(
            list,
            json_pack("{ss s[II] ss so so}", "kind", kind, "shape", (json_int_t)m->columns,
                      (json_int_t)m->depth, "format", tg_formats[m->format].name, "error",
                      m->format == TG_FP32 || m->error.results > 0 ? json_real(error_of(m))
                                                                   : json_null(),
                      "origin",
                      tg_json_string(q->arena, tg_origin_text(q->arena, m->first_user->origin))));
    }
    return list;
}
