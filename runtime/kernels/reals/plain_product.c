/* Matrix products whose factors stay as they lie: those of float64, those of integers as wide as a
 * `real`, and batches of tiny ones. */
#include "runtime/kernels/isa.h"

enum {
    ROWS = 4, /* of a tile */
    VECTORS = REGISTERS / 8,
    COLUMNS = VECTORS * LANES,
    BLOCK_ROWS = 16 * ROWS,
    PIECE_DEPTH = 128, /* whose weights stay in L1; each piece is summed by itself */
};

typedef struct {
    const real *x, *w;
    real *y;
    int64_t rows, depth, columns;
    bool has_integers; /* which wrap around */
} product;

INLINE vec plus_product(const product *p, vec sum, const real *element, vec weights)
{
    lane_bits integer;
    memcpy(&integer, element, sizeof integer);
    return p->has_integers ? (vec)((uvec)sum + integer * (uvec)weights)
                           : multiply_add(splat(*element), weights, sum);
}

INLINE vec plus(const product *p, vec a, vec b)
{
    return p->has_integers ? (vec)((uvec)a + (uvec)b) : a + b;
}

/* `p` has been moved to the tile's corner, and `left` columns remain from there. */
INLINE void run_tile(product p, tg_span piece, int64_t left, int rows, int vectors)
{
    vec sums[ROWS][VECTORS] = {0};
    for (int64_t k = piece.begin; k < piece.end; k++) {
        vec weights[VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            weights[v] = load_up_to(p.w + k * p.columns + v * LANES, vectors > 1 ? LANES : left);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = plus_product(&p, sums[r][v], p.x + r * p.depth + k, weights[v]);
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

INLINE void descend(product p, tg_span piece, int64_t column, int vectors)
{
    const int64_t left = p.columns - column;
    p.w += column, p.y += column;
    for (; p.rows >= ROWS; p.rows -= ROWS, p.x += ROWS * p.depth, p.y += ROWS * p.columns)
        run_tile(p, piece, left, ROWS, vectors);
    for (; p.rows; p.rows--, p.x += p.depth, p.y += p.columns)
        run_tile(p, piece, left, 1, vectors);
}

INLINE void multiply_blocks_of(product all, bool has_integers, tg_span span)
{
    all.has_integers = has_integers;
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
        multiply_blocks_of(*p, true, span);
    else
        multiply_blocks_of(*p, false, span);
}

tg_status REAL(plain_product)(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[0].tensor, *w = &call->arguments[1].tensor;
    const product p = {x->data,     w->data,     tg_expected_result(call, 0), x->shape[1],
                       w->shape[1], w->shape[2], x->dtype.code != kDLFloat};
    const double steps = (double)(x->shape[0] * p.rows) * (double)p.depth;
    tg_run_tally(call->context, NULL, 2 * steps * (double)p.columns, 0);
    if (p.y && p.columns)
        tg_run_spans(call->context, multiply_blocks, &p,
                     x->shape[0] * tg_divide_up(p.rows, BLOCK_ROWS),
                     2 * steps * (double)tg_larger(p.columns, LANES), 0);
    return TG_OK;
}
