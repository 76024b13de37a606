/* The kernels that are called as custom ops are. No pass needs to understand them, so they take no
 * primitive of their own, and their results may be as long as their data says. */
#ifndef TG_TABLES_INVOKED_H
#define TG_TABLES_INVOKED_H

#include "tables/kinds.h"

/* A call of a pure kernel is dropped if nothing needs its results or their sizes. */
typedef enum { TG_PURE, TG_MAY_REFUSE } tg_purity;

/* A PORTABLE kernel is the tg_custom_function tg_portable_NAME, and a VECTOR one is ISA(NAME). Its
 * context is the run. A tensor has one axis unless it shows others. */
// clang-format off
#define TG_INVOKED_KERNELS(PORTABLE, VECTOR) \
    /* (bools) -> where they are true */ \
    PORTABLE(TG_TRUE_POSITIONS, true_positions, TG_PURE) \
    /* (counts) -> each position, as often as its count says */ \
    PORTABLE(TG_REPEAT_POSITIONS, repeat_positions, TG_PURE) \
    /* (values, weights or None, the fewest bins) -> each value's count, or its total weight */ \
    PORTABLE(TG_BINCOUNT, bincount, TG_PURE) \
    /* (boxes[][4], best first; a threshold) -> where those are that no kept one overlaps by more */ \
    PORTABLE(TG_SUPPRESS_OVERLAPS, suppress_overlaps, TG_PURE) \
    /* (sorted[rows][n], values[rows][m], whether after equals) -> where each value would go */ \
    PORTABLE(TG_SEARCH_SORTED, search_sorted, TG_PURE) \
    /* (x[batch][groups][channels][3 axes], w[groups][filters][channels][3 axes], the strides of the \
     *  first two axes, three dilations) -> [batch][groups][filters][3 axes], without padding */ \
    VECTOR(TG_CORRELATE, correlate, TG_PURE) \
    /* (x[count][rows][depth], w[count][depth][columns], the tg_terms) -> [count][rows][columns] */ \
    VECTOR(TG_PLAIN_PRODUCT, plain_product, TG_PURE) \
    /* (x[batch][channels][2 or 3 axes], grid[batch][points][axes], a tg_sampling, a tg_outside, \
     *  whether it aligns corners) -> [batch][channels][points] */ \
    VECTOR(TG_SAMPLE, sample, TG_PURE) \
    /* (table[][width] of float32, indices, weights or None, where each bag starts, an index to pass \
     *  over, whether to average) -> the sum of the rows in each bag that is expected */ \
    VECTOR(TG_SUM_BAGS, sum_bags, TG_PURE) \
    /* (a packed matrix, its tg_weight_format, its columns, indices) -> those columns, as rows */ \
    VECTOR(TG_GATHER_COLUMNS, gather_columns, TG_PURE) \
    /* (inputs[rows][gates], packed weights, their bias or None, a packed projection or None, \
     *  hidden[batch][width], cells[batch][size], a tg_recurrence, whether backwards, the rows of \
     *  each step or None for the whole batch) -> each row's hidden state, the last hidden \
     * states, and the last cells. Only an LSTM changes those. */ \
    PORTABLE(TG_RECUR, recur, TG_MAY_REFUSE) \
    /* (values, min, max) -> how many fall in each of the expected number of bins */ \
    VECTOR(TG_HISTOGRAM, histogram, TG_MAY_REFUSE) \
    /* (images[batch][height][width][channels], regions[count][5], scale, sampling ratio, whether \
     *  aligned) -> [count][rows][columns][channels] */ \
    VECTOR(TG_ROI_ALIGN, roi_align, TG_MAY_REFUSE)
// clang-format on

typedef enum { TG_INVOKED_KERNELS(TG_ENUMERATOR, TG_ENUMERATOR) } tg_invoked_kernel;

#endif
