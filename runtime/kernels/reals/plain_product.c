/* Matrix products whose factors stay as they lie: those of float64, those of integers as wide as a
 * `real`, and batches of tiny ones. Distances between points are summed in the same way. */
#include "runtime/kernels/isa.h"

enum {
    ROWS = 6, /* of a tile */
    FEWER_ROWS = 4,
    VECTORS = REGISTERS / 8,
    COLUMNS = VECTORS * LANES,
    BLOCK_ROWS = 16 * ROWS,
    PIECE_DEPTH = 128, /* whose weights stay in L1; each piece is summed by itself */
};

typedef struct {
    const real *x, *w;
    real *y;
    int64_t rows, depth, columns, w_stride;
    tg_terms terms;
    bool has_integers; /* which wrap around */
} product;

INLINE vec plus_term(const product *p, vec sum, const real *element, vec weights)
{
    lane_bits integer;
    memcpy(&integer, element, sizeof integer);
    if (p->has_integers)
        return (vec)((uvec)sum + integer * (uvec)weights);
    const vec x = splat(*element);
    return p->terms == TG_PRODUCTS      ? multiply_add(x, weights, sum)
           : p->terms == TG_DIFFERENCES ? sum + absolute(x - weights)
                                        : multiply_add(x - weights, x - weights, sum);
}

INLINE vec plus(const product *p, vec a, vec b)
{
    return p->has_integers ? (vec)((uvec)a + (uvec)b) : a + b;
}

/* `p` has been moved to the corner of the tile and of the piece. `left` columns remain from there.
 */
INLINE void run_tile(product p, tg_span piece, int64_t left, int rows, int vectors)
{
    vec sums[ROWS][VECTORS] = {0};
    for (int64_t k = piece.begin; k < piece.end; k++, p.w += p.w_stride) {
        vec weights[VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            weights[v] = load_up_to(p.w + v * LANES, vectors > 1 ? LANES : left);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = plus_term(&p, sums[r][v], p.x + r * p.depth + k, weights[v]);
        }
    }
    UNROLLED
    for (int r = 0; r < rows; r++) {
        UNROLLED
        for (int64_t v = 0; v < vectors; v++) {
            real *y = p.y + r * p.columns + v * LANES;
            const int64_t own = vectors > 1 ? LANES : left;
            store_up_to(y, piece.begin ? plus(&p, load_up_to(y, own), sums[r][v]) : sums[r][v],
                        own);
        }
    }
}

INLINE void run_tiles(product *p, tg_span piece, int64_t left, int rows, int vectors)
{
    for (; p->rows >= rows; p->rows -= rows, p->x += rows * p->depth, p->y += rows * p->columns)
        run_tile(*p, piece, left, rows, vectors);
}

INLINE void descend(product p, tg_span piece, int64_t column, int vectors)
{
    const int64_t left = p.columns - column;
    p.w += piece.begin * p.columns + column, p.y += column;
    /* Rows that lie far apart would evict each other from L1. */
    _Alignas(TG_CACHE_LINE) real near[PIECE_DEPTH][COLUMNS];
    if (vectors > 1 && p.rows > (int64_t)2 * ROWS) {
        for (int64_t k = 0; k < piece.end - piece.begin; k++)
            memcpy(near[k], p.w + k * p.columns, sizeof near[k]);
        p.w = *near, p.w_stride = COLUMNS;
    }
    run_tiles(&p, piece, left, ROWS, vectors);
    run_tiles(&p, piece, left, FEWER_ROWS, vectors);
    run_tiles(&p, piece, left, 1, vectors);
}

INLINE void multiply_blocks_of(product all, tg_terms terms, bool has_integers, tg_span span)
{
    all.terms = terms, all.has_integers = has_integers;
    const int64_t blocks = tg_divide_up(all.rows, BLOCK_ROWS);
    for (int64_t i = span.begin; i < span.end; i++) {
        const int64_t which = blocks > 1 ? i / blocks : i,
                      first = (i - which * blocks) * BLOCK_ROWS;
        product p = all;
        p.x += (which * all.rows + first) * p.depth;
        p.w += which * p.depth * p.columns;
        p.y += (which * all.rows + first) * p.columns;
        p.rows = tg_smaller(BLOCK_ROWS, all.rows - first);
        for (int64_t k = 0; k < p.depth || !k; k += PIECE_DEPTH) {
            const tg_span piece = {k, tg_smaller(k + PIECE_DEPTH, p.depth)};
            int64_t column = 0;
            for (; column + COLUMNS <= p.columns; column += COLUMNS)
                descend(p, piece, column, VECTORS);
            for (; column < p.columns; column += LANES)
                descend(p, piece, column, 1);
        }
    }
}

static void multiply_blocks(const void *context, tg_span span, void *scratch)
{
    (void)scratch;
    const product *p = context;
    if (p->has_integers)
        multiply_blocks_of(*p, TG_PRODUCTS, true, span);
    else if (p->terms == TG_PRODUCTS)
        multiply_blocks_of(*p, TG_PRODUCTS, false, span);
    else if (p->terms == TG_DIFFERENCES)
        multiply_blocks_of(*p, TG_DIFFERENCES, false, span);
    else
        multiply_blocks_of(*p, TG_SQUARED_DIFFERENCES, false, span);
}

tg_status REAL(plain_product)(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor, *w = &call->arguments[1].tensor;
    const product p = {.x = x->data,
                       .w = w->data,
                       .y = tg_expected_result(call, 0),
                       .rows = x->shape[1],
                       .depth = w->shape[1],
                       .columns = w->shape[2],
                       .w_stride = w->shape[2],
                       .terms = (tg_terms)call->arguments[2].integer,
                       .has_integers = x->dtype.code != kDLFloat};
    const double steps = (double)(x->shape[0] * p.rows) * (double)p.depth;
    tg_run_tally(call->context, NULL, 2 * steps * (double)p.columns, 0);
    if (p.y && p.columns)
        tg_run_spans(call->context, multiply_blocks, &p,
                     x->shape[0] * tg_divide_up(p.rows, BLOCK_ROWS),
                     2 * steps * (double)tg_larger(p.columns, LANES), 0);
    return TG_OK;
}
