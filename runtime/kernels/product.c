/* Matrix products and convolutions, as blocks of register tiles.
 *
 * A convolution is a product whose rows are output pixels and whose depth comes in one piece for
 * each tap. A task takes a block of rows that stays in L2 and sweeps it with one piece of the
 * weights after another, fetching the next meanwhile. */
#include "runtime/kernels/tile.h"

enum {
    ROW_BLOCK_BYTES = 256 << 10, /* half of the smallest L2 in use */
    PIECE_BYTES = 256 << 10,     /* of weights: one piece is in use while the next arrives */
    MOST_TILES_PER_BLOCK = 48,
    CACHED_WEIGHT_BYTES = 128 << 10,
    TASKS_PER_THREAD = 8,
};

typedef struct {
    int64_t count; /* of independent products: the matrices of a batch, or the groups */
    int64_t rows, taps, depth, columns;
    window_source source; /* without a window, the rows are source.channels apart */
    const float *w;
    float *y;
    int64_t y_stride;
    int64_t x_step, y_step, bias_step; /* from one product to the next */
    tg_epilogue epilogue;

    int64_t tiles, sweep_panels, sweeps; /* down the rows, and across the columns */
    int64_t pieces;                      /* along the depth */
    int64_t row_blocks, column_blocks;
    bool columns_first; /* whether neighbouring tasks share their rows, rather than their weights */
} product;

/* A thread's scratch: the addresses of the block that it worked on last. */
typedef struct {
    _Alignas(TG_CACHE_LINE) int64_t block_plus_one;
    const float *taps[];
} aimed_rows;

static int64_t panel_floats(const product *p)
{
    return p->taps * p->depth * TG_PANEL;
}

static void aim_tile(const product *p, int64_t which, tg_span rows, const float **taps)
{
    window_source source = p->source;
    source.x += which * p->x_step;
    if (source.window)
        ISA(aim_taps)(&source, rows.begin, rows.end - rows.begin, taps, TILE_ROWS);
    else
        for (int64_t row = rows.begin; row < rows.end; row++)
            *taps++ = source.x + row * source.channels;
}

/* A stretch of the depth: some of the taps or, if there is only one, a part of that. */
typedef struct {
    tg_span taps, depth;
} piece;

static piece piece_of(const product *p, int64_t index)
{
    if (p->taps == 1)
        return (piece){{0, 1}, tg_share(p->depth, p->pieces, index)};
    return (piece){tg_share(p->taps, p->pieces, index), {0, p->depth}};
}

/* Where a piece begins in a panel. */
static int64_t piece_offset(const product *p, piece part)
{
    return (part.taps.begin * p->depth + part.depth.begin) * TG_PANEL;
}

/* The tiles of a block take turns at the panels of what comes next, and each fetches its share of
 * one, so that memory is busy all the time. */
static void aim_prefetch(tile *t, const float *next, int64_t panels, int64_t index, int64_t tiles)
{
    int64_t panel = index % panels, shares = tg_divide_up(tiles - panel, panels);
    t->ahead_step =
        tg_smaller(tg_divide_up(TG_CACHE_LINE, shares), TG_CACHE_LINE / STEPS_PER_PREFETCH);
    t->ahead = (const char *)(next + panel * t->panel_stride) +
               index / panels * t->ahead_step * t->taps * t->depth;
}

/* Takes the tiles whose first rows are `edges` through one piece of one group of panels. */
static void sweep(const product *p, int64_t which, int64_t first_panel, int64_t piece_index,
                  const int64_t *edges, int64_t tiles, const float *const *taps)
{
    int64_t all_panels = tg_divide_up(p->columns, TG_PANEL), column = first_panel * TG_PANEL;
    int64_t panels = tg_smaller(p->sweep_panels, all_panels - first_panel);
    const float *group = p->w + (which * all_panels + first_panel) * panel_floats(p);
    piece part = piece_of(p, piece_index);
    bool is_last = piece_index == p->pieces - 1;
    const float *next = group + (is_last ? panels * panel_floats(p)
                                         : piece_offset(p, piece_of(p, piece_index + 1)));
    tile t = {.taps = part.taps.end - part.taps.begin,
              .first = part.depth.begin,
              .depth = part.depth.end - part.depth.begin,
              .w = group + piece_offset(p, part),
              .panel_stride = panel_floats(p),
              .y_stride = p->y_stride,
              .columns = p->columns - column,
              .resumes = piece_index > 0,
              .epilogue = is_last ? p->epilogue : (tg_epilogue){p->epilogue.bias}};
    if (t.epilogue.bias)
        t.epilogue.bias += which * p->bias_step + column;
    for (int64_t i = 0; i < tiles; i++) {
        int64_t corner = which * p->y_step + edges[i] * p->y_stride + column;
        t.x = taps + (i * p->taps + part.taps.begin) * TILE_ROWS;
        t.y = p->y + corner;
        t.epilogue.residual = t.epilogue.residual ? p->epilogue.residual + corner : NULL;
        aim_prefetch(&t, next, panels, i, tiles);
        ISA(tiles)[edges[i + 1] - edges[i] - 1][panels - 1](&t);
    }
}

static void activate(const product *p, int64_t which, tg_span rows, tg_span sweeps)
{
    int64_t first = sweeps.begin * p->sweep_panels * TG_PANEL;
    int64_t count = tg_smaller(sweeps.end * p->sweep_panels * TG_PANEL, p->columns) - first;
    float *y = p->y + which * p->y_step + first;
    for (int64_t row = rows.begin; row < rows.end; row++)
        p->epilogue.activation(count, y + row * p->y_stride, y + row * p->y_stride);
}

/* `taps` is room for the addresses of the block's rows, and may hold them already. */
static void multiply_block(const product *p, int64_t which, int64_t row_block, int64_t column_block,
                           const float **taps, bool is_aimed)
{
    tg_span tiles = tg_share(p->tiles, p->row_blocks, row_block);
    tg_span sweeps = tg_share(p->sweeps, p->column_blocks, column_block);
    int64_t edges[MOST_TILES_PER_BLOCK + 1] = {0}, count = tiles.end - tiles.begin;
    for (int64_t i = 0; i < count; i++) {
        tg_span rows = tg_share(p->rows, p->tiles, tiles.begin + i);
        edges[i] = rows.begin;
        edges[i + 1] = rows.end;
        if (!is_aimed)
            aim_tile(p, which, rows, taps + i * p->taps * TILE_ROWS);
    }
    for (int64_t i = sweeps.begin; i < sweeps.end; i++)
        for (int64_t j = 0; j < p->pieces; j++)
            sweep(p, which, i * p->sweep_panels, j, edges, count, taps);
    if (p->epilogue.activation)
        activate(p, which, (tg_span){edges[0], edges[count]}, sweeps);
}

static void run_block(const void *context, int64_t task, void *scratch)
{
    const product *p = context;
    int64_t blocks = p->row_blocks * p->column_blocks, which = task / blocks;
    int64_t row_block = p->columns_first ? task % blocks / p->column_blocks : task % p->row_blocks;
    int64_t column_block =
        p->columns_first ? task % p->column_blocks : task % blocks / p->row_blocks;
    aimed_rows *aimed = scratch;
    int64_t block_plus_one = which * p->row_blocks + row_block + 1;
    multiply_block(p, which, row_block, column_block, aimed->taps,
                   aimed->block_plus_one == block_plus_one);
    aimed->block_plus_one = block_plus_one;
}

static void choose_tiles(product *p)
{
    p->tiles = tg_divide_up(p->rows, TILE_ROWS);
    int64_t tallest = tg_divide_up(p->rows, p->tiles);
    p->sweep_panels = PANELS_FOR(tallest);
    p->sweeps = tg_divide_up(p->columns, p->sweep_panels * TG_PANEL);
    int64_t pieces =
        tg_divide_up(p->sweep_panels * panel_floats(p) * (int64_t)sizeof(float), PIECE_BYTES);
    p->pieces =
        p->tiles == 1 ? 1 : tg_larger(1, p->taps == 1 ? pieces : tg_smaller(pieces, p->taps));
}

/* Every block of rows reads all the weights. So blocks are tall when the weights are too large to
 * stay in cache, and short otherwise, which writes the result nearly in order. */
static void choose_blocks(product *p, int64_t threads)
{
    int64_t weight_bytes = p->taps * p->depth * p->columns * (int64_t)sizeof(float);
    int64_t tile_bytes = TILE_ROWS * tg_larger(p->depth, 1) * (int64_t)sizeof(float);
    int64_t tallest = weight_bytes <= CACHED_WEIGHT_BYTES ? 8 : MOST_TILES_PER_BLOCK;
    int64_t tiles_per_block = tg_larger(4, tg_smaller(ROW_BLOCK_BYTES / tile_bytes, tallest));
    p->row_blocks = tg_divide_up(p->tiles, tiles_per_block);
    int64_t wanted = threads > 1 ? threads * TASKS_PER_THREAD : 1;
    p->column_blocks = tg_smaller(p->sweeps, tg_divide_up(wanted, p->count * p->row_blocks));
    p->row_blocks = tg_larger(
        p->row_blocks, tg_smaller(p->tiles, tg_divide_up(threads, p->count * p->column_blocks)));
    p->columns_first = p->rows > p->taps * p->columns;
}

static void run_product(tg_run *run, product *p)
{
    if (!p->count || !p->rows || !p->columns)
        return;
    /* With few rows, reading the weights takes longer than multiplying by them. */
    double cost = (double)p->count * (double)(p->rows + 2) * (double)p->columns *
                  (double)(p->taps * p->depth);
    choose_tiles(p);
    choose_blocks(p, tg_run_threads(run, cost));
    int64_t addresses = tg_divide_up(p->tiles, p->row_blocks) * p->taps * TILE_ROWS;
    tg_run_job(run, (tg_job){run_block, p, p->count * p->row_blocks * p->column_blocks, cost,
                             (double)(sizeof(aimed_rows) + addresses * sizeof(float *))});
}

void ISA(matmul)(tg_run *run, const tg_matmul *m)
{
    run_product(run, &(product){.count = m->count,
                                .rows = m->rows,
                                .taps = 1,
                                .depth = m->depth,
                                .columns = m->columns,
                                .source = {.x = m->x, .channels = m->strides[1]},
                                .w = m->w,
                                .y = m->y,
                                .y_stride = m->columns,
                                .x_step = m->strides[0],
                                .y_step = m->rows * m->columns,
                                .epilogue = m->epilogue});
}

/* Whether the taps of a line are neighbours in memory at every output pixel. */
static bool lines_are_contiguous(const tg_conv *c)
{
    const tg_window *w = &c->window;
    return c->groups == 1 && w->dilation[2] == 1 && w->padding[2] == 0 &&
           (w->output[2] - 1) * w->stride[2] + w->kernel[2] <= w->input[2];
}

static bool reads_each_pixel_in_turn(const tg_window *w)
{
    for (int axis = 0; axis < 3; axis++)
        if (w->kernel[axis] != 1 || w->stride[axis] != 1 || w->input[axis] != w->output[axis])
            return false;
    return true;
}

void ISA(conv)(tg_run *run, const tg_conv *c)
{
    tg_window window = c->window;
    int64_t channels = c->channels / c->groups, filters = c->filters / c->groups, depth = channels;
    if (lines_are_contiguous(c)) { /* then a line is one tap, which matters with few channels */
        depth *= window.kernel[2];
        window.kernel[2] = 1;
    }
    const float *zeros = tg_run_zeros(run, depth);
    if (!zeros)
        return;
    const tg_window *sliding = reads_each_pixel_in_turn(&c->window) ? NULL : &window;
    run_product(run, &(product){.count = c->groups,
                                .rows = c->batch * volume(window.output),
                                .taps = volume(window.kernel),
                                .depth = depth,
                                .columns = filters,
                                .source = {sliding, c->x, c->channels, zeros},
                                .w = c->w,
                                .y = c->y,
                                .y_stride = c->filters,
                                .x_step = channels,
                                .y_step = filters,
                                .bias_step = filters,
                                .epilogue = c->epilogue});
}

void ISA(multiply)(float *y, int64_t y_stride, const float *x, int64_t x_stride,
                   const float *packed, int64_t rows, int64_t depth, int64_t columns)
{
    product p = {.rows = rows,
                 .taps = 1,
                 .depth = depth,
                 .columns = columns,
                 .w = packed,
                 .source = {.x = x, .channels = x_stride},
                 .y_stride = y_stride,
                 .column_blocks = 1};
    p.y = y;
    choose_tiles(&p);
    p.row_blocks = tg_divide_up(p.tiles, MOST_TILES_PER_BLOCK);
    const float *taps[MOST_TILES_PER_BLOCK * TILE_ROWS];
    for (int64_t block = 0; block < p.row_blocks; block++)
        multiply_block(&p, 0, block, 0, taps, false);
}
