/* A product in integers, as tasks. Each takes a block of rows, which it stages, through some of the
 * panels. */
#include "runtime/kernels/products/integers.h"

enum {
    BLOCK_BYTES = 320 << 10,         /* of staged rows, which stay in L2 */
    CACHED_WEIGHT_BYTES = 256 << 10, /* up to which reading them again costs nothing, */
    SHORT_BLOCK = 96,                /* and so blocks are this short */
    ROWS_FOR_THREAD = 48,            /* from which each has rows of its own, rather than panels */
    TILES_IN_CALL = 4,
    TASKS_PER_THREAD = 4,
};

/* A thread's scratch begins with this. */
typedef struct {
    _Alignas(TG_CACHE_LINE) int64_t block_plus_one; /* that is staged */
} scratch_head;

typedef struct {
    const product *p;
    const tg_dot_engine *engine;
    int64_t depth, panel_bytes, panels; /* as stored */
    int64_t tiles, row_blocks, column_blocks, panels_in_unit;
    bool is_in_place; /* the rows need no staging */
    int64_t stride;   /* of the rows */
    struct {
        int64_t sums, more_sums, unpacked, scales, spare, rows, end;
    } at; /* in the scratch */
} blocking;

static int64_t plain_panel_bytes(const blocking *b)
{
    return tg_strip_bytes(TG_BYTE_WEIGHTS, b->depth);
}

static tg_span rows_in(const blocking *b, tg_span tiles)
{
    return (tg_span){tiles.begin * b->engine->tile_rows,
                     tg_smaller(tiles.end * b->engine->tile_rows, b->p->rows)};
}

/* Whether the engine has to take the even depths and the odd ones by themselves. */
static bool is_split(const blocking *b)
{
    return b->p->format == TG_FULL_BYTE_WEIGHTS && b->engine->adds_pairs_in_16_bits;
}

/* Makes panels that the engine can read of those of `d`: twice as many if they are split. */
static void unpack(const blocking *b, tg_dot_product *d, char *to)
{
    const int64_t bytes = plain_panel_bytes(b);
    for (int64_t i = 0; i < d->panels; i++) {
        const tg_panel_head *from = (const void *)(d->w + i * b->panel_bytes);
        tg_panel_head *own = (void *)(to + i * bytes),
                      *odd = (void *)(to + (i + d->panels) * bytes);
        *own = *from;
        if (!is_split(b)) {
            ISA(formats)[b->p->format].unpack(own + 1, from, b->depth, (tg_span){0, b->depth});
            continue;
        }
        *odd = (tg_panel_head){0};
        for (int64_t at = 0; at < b->depth / 4 * TG_PANEL; at += LANES) {
            const uvec words = (uvec)load((const float *)(from + 1) + at);
            store((float *)(own + 1) + at, (vec)(words & 0x00ff00ff));
            store((float *)(odd + 1) + at, (vec)(words & 0xff00ff00));
        }
    }
    d->w = to;
    d->panel_bytes = bytes;
}

static void add_odd_depths(const blocking *b, tg_dot_product d, int32_t *more)
{
    int32_t *sums = d.sums;
    d.w += d.panels * d.panel_bytes;
    d.sums = more;
    b->engine->multiply(&d);
    for (int64_t at = 0; at < d.rows * TG_DOT_COLUMNS; at += LANES)
        store((float *)sums + at,
              (vec)((uvec)load((float *)sums + at) + (uvec)load((float *)more + at)));
}

/* Takes a block's rows through at most TG_DOT_PANELS, and fetches as many after those. */
static void sweep(const blocking *b, tg_span tiles, const uint8_t *x, tg_span panels, char *scratch)
{
    const product *p = b->p;
    const int64_t first_row = rows_in(b, tiles).begin, count = panels.end - panels.begin,
                  calls = tg_divide_up(tiles.end - tiles.begin, TILES_IN_CALL);
    const char *w = (const char *)p->w + panels.begin * b->panel_bytes;
    tg_dot_product d = {.panels = count,
                        .depth = b->depth,
                        .x_stride = b->stride,
                        .w = w,
                        .panel_bytes = b->panel_bytes,
                        .has_nibbles = p->format == TG_NIBBLE_WEIGHTS && p->rows == 1,
                        .sums = (int32_t *)(scratch + b->at.sums),
                        .ahead = w + count * b->panel_bytes,
                        .ahead_bytes = count * b->panel_bytes / calls};
    if (is_split(b) || (ISA(formats)[p->format].unpack && !d.has_nibbles))
        unpack(b, &d, scratch + b->at.unpacked);
    finishing f;
    ISA(prepare_finishing)
    (p, (tg_span){panels.begin * TG_PANEL, tg_smaller(panels.end * TG_PANEL, p->columns)},
     b->panel_bytes, &f);
    for (int64_t call = 0; call < calls; call++, d.ahead += d.ahead_bytes) {
        const tg_span own = tg_share(tiles.end - tiles.begin, calls, call),
                      rows = rows_in(b, (tg_span){tiles.begin + own.begin, tiles.begin + own.end});
        d.rows = rows.end - rows.begin;
        d.x = x + (rows.begin - first_row) * b->stride;
        b->engine->multiply(&d);
        if (is_split(b))
            add_odd_depths(b, d, (int32_t *)(scratch + b->at.more_sums));
        ISA(finish_sums)
        (p, &f, d.sums,
         p->bytes.x ? NULL : (float *)(scratch + b->at.scales) + rows.begin - first_row, rows);
    }
}

static const uint8_t *staged(const blocking *b, int64_t block, tg_span rows, char *scratch)
{
    const product *p = b->p;
    if (b->is_in_place)
        return p->bytes.x + rows.begin * b->stride;
    scratch_head *head = (scratch_head *)scratch;
    const void *inputs = (const char *)p->w + b->panels * b->panel_bytes;
    const staged_rows to = {(uint8_t *)scratch + b->at.rows, b->stride,
                            (float *)(scratch + b->at.scales), (float *)(scratch + b->at.spare)};
    if (head->block_plus_one != block + 1 && p->bytes.x)
        ISA(stage_windows)(p, inputs, rows, &to);
    else if (head->block_plus_one != block + 1)
        ISA(stage_floats)(p, inputs, rows, &to);
    head->block_plus_one = block + 1;
    return to.bytes;
}

static void run_block(const void *context, int64_t task, void *scratch)
{
    const blocking *b = context;
    const product *p = b->p;
    const int64_t block = task / b->column_blocks, unit = b->panels_in_unit;
    const tg_span tiles = tg_share(b->tiles, b->row_blocks, block), rows = rows_in(b, tiles),
                  units = tg_share(tg_divide_up(b->panels, unit), b->column_blocks,
                                   task % b->column_blocks);
    const int64_t first = units.begin * unit, end = tg_smaller(units.end * unit, b->panels);
    const uint8_t *x = staged(b, block, rows, scratch);
    for (int64_t panel = first; panel < end; panel += TG_DOT_PANELS)
        sweep(b, tiles, x, (tg_span){panel, tg_smaller(panel + TG_DOT_PANELS, end)}, scratch);
    if (p->epilogue.activation)
        activate(p->epilogue.activation, p->y, p->y_stride, rows,
                 (tg_span){first * TG_PANEL, tg_smaller(end * TG_PANEL, p->columns)});
}

static int64_t take(int64_t *used, int64_t bytes)
{
    const int64_t start = *used;
    *used += tg_round_up(bytes, TG_CACHE_LINE);
    return start;
}

static void lay_out_scratch(blocking *b)
{
    const int64_t word = sizeof(float),
                  rows = tg_smaller(tg_divide_up(b->tiles, b->row_blocks) * b->engine->tile_rows,
                                    b->p->rows),
                  sums = TILES_IN_CALL * b->engine->tile_rows * TG_DOT_COLUMNS * word,
                  copies = is_split(b) ? 2 : ISA(formats)[b->p->format].unpack != NULL;
    b->at.end = sizeof(scratch_head);
    b->at.sums = take(&b->at.end, sums);
    b->at.more_sums = take(&b->at.end, is_split(b) * sums);
    b->at.unpacked = take(&b->at.end, copies * TG_DOT_PANELS * plain_panel_bytes(b));
    b->at.scales = take(&b->at.end, rows * word);
    b->at.spare = take(&b->at.end, b->depth * word);
    b->at.rows = take(&b->at.end, b->is_in_place ? 0 : rows * b->stride);
}

static void divide(blocking *b, int64_t threads)
{
    const int64_t rows = b->p->rows, tile_rows = b->engine->tile_rows;
    const int64_t tallest = b->panels * b->panel_bytes <= CACHED_WEIGHT_BYTES
                                ? SHORT_BLOCK
                                : tg_larger(BLOCK_BYTES / b->stride, ROWS_FOR_THREAD);
    b->tiles = tg_divide_up(rows, tile_rows);
    b->row_blocks =
        tg_larger(tg_divide_up(rows, tallest), tg_smaller(threads, rows / ROWS_FOR_THREAD));
    if (b->row_blocks >= threads)
        b->row_blocks = tg_round_up(b->row_blocks, threads);
    b->row_blocks = tg_smaller(b->row_blocks, b->tiles);
    b->panels_in_unit = rows <= 2 ? 2 : TG_DOT_PANELS; /* memory sets their pace, not the tile */
    b->column_blocks =
        tg_smaller(tg_divide_up(b->panels, b->panels_in_unit),
                   tg_divide_up(threads > 1 ? threads * TASKS_PER_THREAD : 1, b->row_blocks));
}

void ISA(multiply_integers)(tg_run *run, const product *p)
{
    blocking b = {p, tg_run_dots(run), tg_stored_depth(p->taps * p->depth, !p->bytes.x)};
    b.panel_bytes = tg_strip_bytes(p->format, b.depth);
    b.panels = tg_divide_up(p->columns, TG_PANEL);
    b.is_in_place =
        p->bytes.x && !p->source.window && p->depth % TG_LINE == 0 && p->source.channels > 0;
    /* An odd number of lines, so that the rows of a tile fall in different sets of the cache. */
    b.stride = b.is_in_place ? p->source.channels : tg_round_up(b.depth, TG_LINE) | TG_LINE;
    const double cost = cost_of(p) / 2;
    divide(&b, tg_run_threads(run, cost));
    lay_out_scratch(&b);
    tg_run_job(run,
               (tg_job){run_block, &b, b.row_blocks * b.column_blocks, cost, (double)b.at.end});
}
