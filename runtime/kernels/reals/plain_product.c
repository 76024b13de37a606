/* Matrix products whose factors stay as they lie: those of float64, those of integers as wide as a
 * `real`, batches of tiny ones, and deep ones with a small result. Distances between points are
 * summed in the same way. */
#include "runtime/kernels/isa.h"

enum {
    ROWS = 6, /* of a tile */
    FEWER_ROWS = 4,
    VECTORS = REGISTERS / 8,
    COLUMNS = VECTORS * LANES,
    BLOCK_ROWS = 16 * ROWS,
    PIECE_DEPTH = 128, /* whose weights stay in L1; each piece is summed by itself */
    /* With too few blocks for the threads, a deep product is cut into segments by its sizes. */
    ENOUGH_TASKS = 32,
    SEGMENT_DEPTH = 8 * PIECE_DEPTH,
    MOST_CUT_RESULTS = 1 << 14,
};

typedef struct {
    const real *x, *w;
    real *y; /* [segments][count][rows][columns] */
    int64_t count, rows, depth, columns, segments;
    int64_t row_stride, depth_stride, w_stride; /* the first two are of x */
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
    for (int64_t k = piece.begin; k < piece.end; k++, p.x += p.depth_stride, p.w += p.w_stride) {
        vec weights[VECTORS];
        UNROLLED
        for (int64_t v = 0; v < vectors; v++)
            weights[v] = load_up_to(p.w + v * LANES, vectors > 1 ? LANES : left);
        UNROLLED
        for (int r = 0; r < rows; r++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[r][v] = plus_term(&p, sums[r][v], p.x + r * p.row_stride, weights[v]);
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
    for (; p->rows >= rows;
         p->rows -= rows, p->x += rows * p->row_stride, p->y += rows * p->columns)
        run_tile(*p, piece, left, rows, vectors);
}

INLINE void descend(product p, tg_span piece, int64_t column, int vectors)
{
    const int64_t left = p.columns - column;
    p.x += piece.begin * p.depth_stride, p.w += piece.begin * p.columns + column, p.y += column;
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
        const int64_t matrix = blocks > 1 ? i / blocks : i,
                      first = (i - matrix * blocks) * BLOCK_ROWS,
                      which = all.segments > 1 ? matrix % all.count : matrix;
        product p = all;
        p.x += which * all.rows * all.depth + first * p.row_stride;
        p.w += which * all.depth * p.columns;
        p.y += (matrix * all.rows + first) * p.columns;
        if (all.segments > 1) {
            const tg_span own = tg_share(all.depth, all.segments, matrix / all.count);
            p.x += own.begin * p.depth_stride, p.w += own.begin * p.columns;
            p.depth = own.end - own.begin;
        }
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

static void add_segments(const product *p, real *y)
{
    const int64_t size = p->count * p->rows * p->columns;
    for (int64_t at = 0, left = size; left > 0; at += LANES, left -= LANES) {
        vec sum = {0};
        for (int64_t i = 0; i < p->segments; i++)
            sum = plus(p, sum, load_up_to(p->y + i * size + at, left));
        store_up_to(y + at, sum, left);
    }
}

enum { FIRST_FACTOR, SECOND_FACTOR, TERMS, IS_TURNED };

tg_status REAL(plain_product)(tg_custom_call *call)
{
    const DLTensor *x = &call->arguments[FIRST_FACTOR].tensor,
                   *w = &call->arguments[SECOND_FACTOR].tensor;
    const bool is_turned = call->arguments[IS_TURNED].integer; /* x is [count, depth, rows] */
    real *y = tg_expected_result(call, 0);
    product p = {.x = x->data,
                 .w = w->data,
                 .y = y,
                 .count = x->shape[0],
                 .rows = x->shape[1 + is_turned],
                 .depth = w->shape[1],
                 .columns = w->shape[2],
                 .segments = 1,
                 .row_stride = is_turned ? 1 : x->shape[2],
                 .depth_stride = is_turned ? x->shape[2] : 1,
                 .w_stride = w->shape[2],
                 .terms = (tg_terms)call->arguments[TERMS].integer,
                 .has_integers = x->dtype.code != kDLFloat};
    const int64_t blocks = p.count * tg_divide_up(p.rows, BLOCK_ROWS);
    const double steps = (double)(p.count * p.rows) * (double)p.depth;
    tg_run_tally(call->context, NULL, 2 * steps * (double)p.columns, 0);
    if (!y || !p.columns || !blocks)
        return TG_OK;
    if (p.rows * p.columns <= MOST_CUT_RESULTS)
        p.segments = tg_larger(1, tg_smaller(ENOUGH_TASKS / blocks, p.depth / SEGMENT_DEPTH));
    const int64_t results = p.segments * p.count * p.rows * p.columns;
    if (p.segments > 1 && !(p.y = tg_run_shared(call->context, (double)results * sizeof *y)))
        return TG_OK;
    tg_run_spans(call->context, multiply_blocks, &p, p.segments * blocks,
                 2 * steps * (double)tg_larger(p.columns, LANES), 0);
    if (p.segments > 1)
        add_segments(&p, y);
    return TG_OK;
}
