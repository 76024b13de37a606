/* What the parts of the quantiser share. */
#ifndef TG_CODEGEN_QUANTISE_QUANTISER_H
#define TG_CODEGEN_QUANTISE_QUANTISER_H

#include "codegen/quantise/coded.h"
#include "codegen/quantise/quantise.h"

#define TG_OBSERVER "tgexport::observe"
#define TG_COMPARER "tgexport::compare"

/* What some tensors that may become bytes have held, in each channel. */
typedef struct tg_ranges {
    struct tg_ranges *same_as;     /* if others have to have the same coding */
    float *lows, *highs, *actives; /* the last counts those that are not 0 */
    double pixels;
    tg_coding coding; /* without steps until it is chosen */
} tg_ranges;

/* All the layers and lookups that have the same weights share one. */
typedef struct {
    tg_value first_user;
    int64_t depth, columns;
    const float *panels;
    tg_ranges *input; /* of a convolution; others take floats */
    bool is_looked_up, is_multiplied;
    tg_moments moments;
    double cost;

    tg_weight_format format; /* TG_FP32 if it stays as it is */
    tg_bytes stored;         /* empty until it is rounded in that format */
    struct {
        double differences, results; /* as sums of squares */
    } error;
} tg_matrix;

/* Of a node that has a matrix. */
typedef struct {
    tg_value node;
    tg_matrix *matrix;
    tg_ranges *residual;
} tg_use;

/* By the id of a node; each may be NULL. */
typedef struct {
    const tg_graph *graph;
    tg_use **uses;
    tg_ranges **ranges;
} tg_surveyed_entry;

struct tg_quantiser {
    tg_arena *arena;
    tg_run *run;
    tg_precision precision;
    TG_LIST(tg_surveyed_entry) entries;
    TG_LIST(tg_matrix *) matrices;
    tg_map by_contents;
    TG_LIST(tg_use *) watched; /* by the number that a host's op is given */
};

static inline tg_ranges *tg_joint_ranges(tg_ranges *ranges)
{
    while (ranges && ranges->same_as)
        ranges = ranges->same_as;
    return ranges;
}

/* cache.c: the states that only attention reads, in all the entry points. */
bool tg_halve_caches(tg_graph *graph, tg_error *error);

#endif
