/* A product as blocks of register tiles. A task takes a block of rows and a piece of their depth,
 * which stays in L2, and sweeps it with one group of panels after another, fetching the next
 * meanwhile. */
#include "runtime/kernels/products/product.h"

enum {
    ROW_BLOCK_BYTES = 256 << 10, /* half of the smallest L2 in use */
    PIECE_DEPTH = 1024,          /* of AVX-512's four panels, as much again */
    LONGEST_SUM = 8 * PIECE_DEPTH,
    MOST_ROWS = 48 * TILE_ROWS,
    SHORT_BLOCK = (LANES == 16 ? 8 : 24) * TILE_ROWS, /* as timed on Ice Lake and Zen 3 */
    CACHED_WEIGHT_BYTES = 128 << 10,
    WIDENED_FLOATS = 4096,
    TASKS_PER_THREAD = 8,
    ADDRESSES_ON_STACK = MOST_TAPS_ALONE * 4 * TILE_ROWS,
};

typedef struct {
    const product *p;
    int64_t sweep_panels, sweeps; /* across the columns */
    int64_t pieces;               /* along the depth */
    int64_t row_blocks, column_blocks;
    bool columns_first; /* whether neighbouring tasks share their rows, rather than their weights */
} blocking;

/* A thread's scratch: the addresses of the block that it worked on last. */
typedef struct {
    _Alignas(TG_CACHE_LINE) int64_t block_plus_one;
    const float *taps[];
} aimed_rows;

/* A stretch of the depth: some of the taps or, if there is only one, a part of that. */
typedef struct {
    tg_span taps, depth;
} piece;

/* That so much of a panel's depth takes up. */
static int64_t floats_in(const product *p, int64_t depth)
{
    return p->format == TG_FP32 ? depth * TG_PANEL
                                : tg_strip_bytes(p->format, depth) / (int64_t)sizeof(float);
}

static int64_t panel_floats(const product *p)
{
    return floats_in(p, p->taps * p->depth);
}

/* Each piece of such a sum is summed by itself, so its pieces go by its sizes alone. */
static bool is_long(const product *p)
{
    return p->taps * p->depth > LONGEST_SUM;
}

static product product_of(const product *p, int64_t which)
{
    return one_product(p, which, tg_divide_up(p->columns, TG_PANEL) * panel_floats(p));
}

static piece piece_of(const product *p, int64_t pieces, int64_t index)
{
    if (p->taps == 1)
        return (piece){{0, 1}, tg_share(p->depth, pieces, index)};
    return (piece){tg_share(p->taps, pieces, index), {0, p->depth}};
}

static const float *weights_of(const product *p, piece part, int64_t panel)
{
    return p->w + panel * panel_floats(p) +
           floats_in(p, part.taps.begin * p->depth + part.depth.begin);
}

typedef struct {
    const float *w; /* in float32 */
    int64_t panel_stride;
    const float *next; /* as it is stored */
} weights;

/* Takes the rows through one piece of `panels` panels. They do so in turns, and each turn fetches
 * one panel of `next`, so that memory is busy all the time. */
static void sweep(const product *p, tg_span rows, const float *const *taps, piece part,
                  tg_span panels, weights w)
{
    const int64_t height = rows.end - rows.begin, column = panels.begin * TG_PANEL;
    const int64_t corner = rows.begin * p->y_stride + column, width = panels.end - panels.begin;
    const bool is_first = !part.taps.begin && !part.depth.begin;
    bool is_last = part.taps.end == p->taps && part.depth.end == p->depth;
    tile t = {.x = taps + part.taps.begin * height,
              .x_stride = height,
              .taps = part.taps.end - part.taps.begin,
              .first = part.depth.begin,
              .depth = part.depth.end - part.depth.begin,
              .w = w.w,
              .panel_stride = w.panel_stride,
              .resumes = !is_first && !is_long(p),
              .adds = !is_first && is_long(p),
              .y = p->y + corner,
              .y_stride = p->y_stride,
              .columns = p->columns - column,
              .epilogue = is_last ? p->epilogue : (tg_epilogue){0}};
    t.epilogue.bias = t.epilogue.bias ? t.epilogue.bias + column : NULL;
    t.epilogue.residual = t.epilogue.residual ? t.epilogue.residual + corner : NULL;
    const int64_t tiles = tg_divide_up(height, TILE_ROWS), turns = tg_smaller(width, tiles);
    for (int64_t turn = 0, done = 0; turn < turns; turn++) {
        int64_t end =
            turn == turns - 1 ? height : height * tg_share(tiles, turns, turn).end / tiles;
        t.ahead = (const char *)(w.next + turn * panel_floats(p));
        ISA(descend)
        (&t, end - done, width, floats_in(p, t.taps * t.depth) * (int64_t)sizeof(float));
        done = end;
    }
}

/* The same for narrower weights, as much at a time as stays in L1 once it is widened. */
static void sweep_widening(const product *p, tg_span rows, const float *const *taps, piece part,
                           tg_span panels)
{
    _Alignas(TG_CACHE_LINE) float wide[WIDENED_FLOATS];
    const int64_t most =
        WIDENED_FLOATS / TG_PANEL / (is_long(p) ? TILE_PANELS : panels.end - panels.begin);
    for (int64_t tap = part.taps.begin; tap < part.taps.end; tap++) {
        for (int64_t first = part.depth.begin; first < part.depth.end; first += most) {
            const piece own = {{tap, tap + 1}, {first, tg_smaller(first + most, part.depth.end)}};
            const int64_t count = (own.depth.end - first) * TG_PANEL;
            for (int64_t panel = panels.begin; panel < panels.end; panel++)
                ISA(formats)
            [p->format].unpack(wide + (panel - panels.begin) * count,
                               p->w + panel * panel_floats(p), p->taps * p->depth,
                               (tg_span){tap * p->depth + first, tap * p->depth + own.depth.end});
            sweep(
                p, rows, taps, own, panels,
                (weights){wide, count,
                          weights_of(p, own, panels.begin) + floats_in(p, own.depth.end - first)});
        }
    }
}

/* Of one product, whose rows have been aimed at. */
static void multiply_block(const blocking *b, const product *p, tg_span rows, tg_span sweeps,
                           const float *const *taps)
{
    const int64_t first = sweeps.begin * b->sweep_panels;
    const int64_t end =
        tg_smaller(sweeps.end * b->sweep_panels, tg_divide_up(p->columns, TG_PANEL));
    for (int64_t i = 0; i < b->pieces; i++) {
        piece part = piece_of(p, b->pieces, i);
        const float *after = i + 1 < b->pieces ? weights_of(p, piece_of(p, b->pieces, i + 1), first)
                                               : p->w + end * panel_floats(p);
        for (int64_t panel = first; panel < end; panel += b->sweep_panels) {
            tg_span panels = {panel, tg_smaller(panel + b->sweep_panels, end)};
            const float *next = panels.end < end ? weights_of(p, part, panels.end) : after;
            if (!ISA(formats)[p->format].unpack || !p->depth)
                sweep(p, rows, taps, part, panels,
                      (weights){weights_of(p, part, panel), panel_floats(p), next});
            else
                sweep_widening(p, rows, taps, part, panels);
        }
    }
    activate(p->epilogue.activation, p->y, p->y_stride, rows,
             (tg_span){first * TG_PANEL, tg_smaller(end * TG_PANEL, p->columns)});
}

/* Blocks end where tiles of the whole would. */
static tg_span rows_of(const blocking *b, int64_t block)
{
    int64_t tiles = tg_divide_up(b->p->rows, TILE_ROWS);
    tg_span own = tg_share(tiles, b->row_blocks, block);
    return (tg_span){tg_share(b->p->rows, tiles, own.begin).begin,
                     tg_share(b->p->rows, tiles, own.end - 1).end};
}

static void run_block(const void *context, int64_t task, void *scratch)
{
    const blocking *b = context;
    int64_t blocks = b->row_blocks * b->column_blocks, which = task / blocks;
    int64_t row_block = b->columns_first ? task % blocks / b->column_blocks : task % b->row_blocks;
    int64_t column_block =
        b->columns_first ? task % b->column_blocks : task % blocks / b->row_blocks;
    const product p = product_of(b->p, which);
    aimed_rows *aimed = scratch;
    tg_span rows = rows_of(b, row_block);
    if (aimed->block_plus_one != which * b->row_blocks + row_block + 1)
        ISA(aim_taps)(&p.source, rows, aimed->taps);
    aimed->block_plus_one = which * b->row_blocks + row_block + 1;
    multiply_block(b, &p, rows, tg_share(b->sweeps, b->column_blocks, column_block), aimed->taps);
}

/* Every block of rows reads all the weights. So blocks are tall when the weights are too large to
 * stay in cache, and short otherwise, which writes the result nearly in order. */
static int64_t tallest_block(const product *p, int64_t pieces)
{
    if (p->method.rows > 0)
        return tg_smaller(p->method.rows, MOST_ROWS);
    int64_t weight_bytes = p->taps * p->depth * p->columns * (int64_t)sizeof(float);
    int64_t row_bytes =
        tg_larger(p->depth / (p->taps == 1 ? pieces : 1), 1) * (int64_t)sizeof(float);
    int64_t tallest = weight_bytes <= CACHED_WEIGHT_BYTES ? SHORT_BLOCK : MOST_ROWS;
    return tg_larger((int64_t)4 * TILE_ROWS, tg_smaller(ROW_BLOCK_BYTES / row_bytes, tallest));
}

static blocking blocked(const product *p, int64_t most_rows, int64_t threads)
{
    blocking b = {p, panels_for(p->rows)};
    b.sweeps = tg_divide_up(p->columns, b.sweep_panels * TG_PANEL);
    int64_t tiles = tg_divide_up(p->rows, TILE_ROWS);
    int64_t pieces = tg_divide_up(
        p->taps * p->depth, p->method.depth > 0 && !is_long(p) ? p->method.depth : PIECE_DEPTH);
    b.pieces = tiles == 1 && !is_long(p)
                   ? 1
                   : tg_larger(1, p->taps == 1 ? pieces : tg_smaller(pieces, p->taps));
    b.row_blocks = tg_divide_up(
        tiles, tg_divide_up(tg_smaller(tallest_block(p, b.pieces), most_rows), TILE_ROWS));
    /* Threads that keep to their own rows from layer to layer pass nothing between their caches,
     * but each reads all the weights. */
    b.columns_first = 5 * p->rows * (p->depth + p->columns) > 2 * p->taps * p->depth * p->columns;
    if (b.columns_first && p->count == 1)
        b.row_blocks = tg_smaller(tg_divide_up(b.row_blocks, threads) * threads, tiles);
    int64_t wanted = threads > 1 ? threads * TASKS_PER_THREAD : 1;
    b.column_blocks = tg_smaller(b.sweeps, tg_divide_up(wanted, p->count * b.row_blocks));
    b.row_blocks = tg_larger(b.row_blocks,
                             tg_smaller(tiles, tg_divide_up(threads, p->count * b.column_blocks)));
    return b;
}

void ISA(multiply_directly)(tg_run *run, const product *p)
{
    const blocking b = blocked(p, MOST_ROWS, tg_run_threads(run, cost_of(p)));
    int64_t rows = tg_divide_up(tg_divide_up(p->rows, TILE_ROWS), b.row_blocks) * TILE_ROWS;
    tg_run_job(run, (tg_job){run_block, &b, p->count * b.row_blocks * b.column_blocks, cost_of(p),
                             (double)(sizeof(aimed_rows) + rows * p->taps * sizeof(float *))});
}

void ISA(multiply_alone)(const product *p)
{
    const float *taps[ADDRESSES_ON_STACK];
    const blocking b = blocked(p, ADDRESSES_ON_STACK / p->taps / TILE_ROWS * TILE_ROWS, 1);
    for (int64_t which = 0; which < p->count; which++) {
        const product one = product_of(p, which);
        for (int64_t block = 0; block < b.row_blocks; block++) {
            tg_span rows = rows_of(&b, block);
            ISA(aim_taps)(&one.source, rows, taps);
            multiply_block(&b, &one, rows, (tg_span){0, b.sweeps}, taps);
        }
    }
}
