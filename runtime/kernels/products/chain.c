/* Runs a few layers as one, so that what lies between them stays in the cache. An inverted residual
 * block, for one, widens its input sixfold and narrows it again.
 *
 * A task makes a band of the last stage's rows. Each earlier stage makes just the rows that the
 * next one reads, in the thread's scratch, and keeps those that the band below will read again. */
#include "runtime/kernels/products/product.h"

enum {
    CACHED_BYTES = 512 << 10, /* the smallest L2 in use */
    BAND_BYTES = CACHED_BYTES / 2,
};

typedef struct {
    const tg_chain *chain;
    const float *zeros;
    int64_t bands;                    /* in an image */
    int64_t offsets[TG_CHAIN_STAGES]; /* of each stage's rows in the scratch, then their end */
} banding;

typedef struct {
    int64_t image_plus_one;
    tg_span held[TG_CHAIN_STAGES];
    _Alignas(TG_CACHE_LINE) float floats[];
} band_scratch;

static int64_t row_floats(const tg_conv *c)
{
    return c->window.output[2] * c->filters;
}

static tg_pool pool_of(const tg_conv *c)
{
    return (tg_pool){TG_MAX_POOL, false, c->batch, c->channels, c->window, c->x, c->y};
}

static int64_t rows_under(const tg_window *w, int64_t rows)
{
    return (rows - 1) * w->stride[1] + (w->kernel[1] - 1) * w->dilation[1] + 1;
}

/* The rows of its input that a stage reads to make `rows`. */
static tg_span rows_read(const tg_window *w, tg_span rows)
{
    int64_t first = rows.begin * w->stride[1] - w->padding[1];
    int64_t end = tg_smaller(first + rows_under(w, rows.end - rows.begin), w->input[1]);
    first = tg_smaller(tg_larger(first, 0), w->input[1]);
    return (tg_span){first, rows.begin < rows.end ? tg_larger(first, end) : first};
}

/* Makes `rows` at `y`, from the rows `held` at `x`. */
static void make_rows(const banding *b, tg_stage stage, tg_span rows, const float *x, tg_span held)
{
    tg_conv *c = &stage.layer;
    tg_window *w = &c->window;
    tg_span read = rows_read(w, rows);
    c->batch = 1;
    c->x = x + (read.begin - held.begin) * w->input[2] * c->channels;
    w->padding[1] += read.begin - rows.begin * w->stride[1];
    w->input[1] = read.end - read.begin;
    w->output[1] = rows.end - rows.begin;
    if (stage.kind == TG_STAGE_CONV) {
        ISA(conv_alone)(c, b->zeros);
    } else if (stage.kind == TG_STAGE_DEPTHWISE) {
        ISA(depthwise_alone)(c);
    } else {
        const tg_pool pool = pool_of(c);
        ISA(pool_alone)(&pool);
    }
}

/* Makes `rows` of stage `index` at `y`, after what they need of the stages before. */
static void make_band(const banding *b, band_scratch *s, int64_t index, tg_span rows, float *y)
{
    tg_stage stage = b->chain->stages[index];
    tg_conv *c = &stage.layer;
    if (rows.begin >= rows.end)
        return;
    if (c->epilogue.residual)
        c->epilogue.residual += y - c->y;
    c->y = y;
    const int64_t line = c->window.input[2] * c->channels, height = c->window.input[1];
    if (index == 0) {
        make_rows(b, stage, rows, c->x + (s->image_plus_one - 1) * height * line,
                  (tg_span){0, height});
        return;
    }
    float *x = s->floats + b->offsets[index - 1];
    tg_span read = rows_read(&c->window, rows), held = s->held[index - 1];
    int64_t kept =
        read.begin >= held.begin ? tg_larger(0, tg_smaller(held.end, read.end) - read.begin) : 0;
    if (kept)
        memmove(x, x + (read.begin - held.begin) * line, kept * line * sizeof *x);
    make_band(b, s, index - 1, (tg_span){read.begin + kept, read.end}, x + kept * line);
    s->held[index - 1] = read;
    make_rows(b, stage, rows, x, read);
}

static const tg_conv *last_of(const tg_chain *chain)
{
    return &chain->stages[chain->count - 1].layer;
}

static void run_band(const void *context, int64_t task, void *scratch)
{
    const banding *b = context;
    const tg_conv *last = last_of(b->chain);
    band_scratch *s = scratch;
    int64_t image = task / b->bands, height = last->window.output[1];
    if (s->image_plus_one != image + 1)
        memset(s->held, 0, sizeof s->held);
    s->image_plus_one = image + 1;
    tg_span rows = tg_share(height, b->bands, task % b->bands);
    make_band(b, s, b->chain->count - 1, rows,
              last->y + (image * height + rows.begin) * row_floats(last));
}

/* Lays out the scratch for bands of `rows`, and returns its bytes. */
static double lay_out(banding *b, int64_t rows)
{
    int64_t floats[TG_CHAIN_STAGES] = {0};
    for (int64_t i = b->chain->count - 1; i > 0; i--) {
        const tg_window *w = &b->chain->stages[i].layer.window;
        rows = tg_smaller(rows_under(w, rows), w->input[1]);
        floats[i - 1] =
            tg_divide_up(rows * row_floats(&b->chain->stages[i - 1].layer), TG_PANEL) * TG_PANEL;
    }
    for (int64_t i = 1; i < b->chain->count; i++)
        b->offsets[i] = b->offsets[i - 1] + floats[i - 1];
    return (double)b->offsets[b->chain->count - 1] * sizeof(float);
}

static void run_in_bands(tg_run *run, const tg_chain *chain, double cost)
{
    banding b = {chain};
    const int64_t batch = last_of(chain)->batch, height = last_of(chain)->window.output[1];
    int64_t rows = tg_smaller(chain->method.rows, height), zeros = 0;
    if (rows <= 0)
        for (rows = 1; rows < height && lay_out(&b, rows + 1) <= BAND_BYTES;)
            rows++;
    int64_t shares = tg_divide_up(tg_run_threads(run, cost), batch); /* of an image */
    b.bands = tg_smaller(tg_divide_up(tg_divide_up(height, rows), shares) * shares, height);
    for (const tg_stage *stage = chain->stages; stage < chain->stages + chain->count; stage++)
        zeros = tg_larger(zeros, stage->layer.channels * stage->layer.window.kernel[2]);
    if ((b.zeros = tg_run_zeros(run, zeros)))
        tg_run_job(run,
                   (tg_job){run_band, &b, batch * b.bands, cost,
                            sizeof(band_scratch) + lay_out(&b, tg_divide_up(height, b.bands))});
}

static void run_in_turn(tg_run *run, const tg_chain *chain, double largest_bytes)
{
    int64_t floats = tg_divide_up((int64_t)largest_bytes, TG_CACHE_LINE) * TG_PANEL;
    float *between = tg_run_passing(run, 2.0 * (double)floats * sizeof(float));
    for (int64_t i = 0; between && i < chain->count; i++) {
        tg_conv c = chain->stages[i].layer;
        c.x = i > 0 ? between + (i - 1) % 2 * floats : c.x;
        c.y = i < chain->count - 1 ? between + i % 2 * floats : c.y;
        const tg_pool pool = pool_of(&c);
        if (chain->stages[i].kind == TG_STAGE_MAX_POOL)
            ISA(pool)(run, &pool);
        else
            (chain->stages[i].kind == TG_STAGE_CONV ? ISA(conv) : ISA(depthwise))(run, &c);
    }
}

static bool can_band(const tg_stage *stage)
{
    const tg_window *w = &stage->layer.window;
    return w->input[0] == 1 && w->output[0] == 1 && result_bytes_of(&stage->layer) > 0 &&
           stage->layer.format == TG_FP32 &&
           (stage->kind != TG_STAGE_CONV ||
            (volume(w->kernel) <= MOST_TAPS_ALONE && !ISA(suits_winograd)(&stage->layer)));
}

void ISA(chain)(tg_run *run, const tg_chain *chain)
{
    double multiply_adds = 0, weight_bytes = 0, largest_bytes = 0;
    bool is_banded = chain->method.algorithm != TG_DIRECT;
    for (int64_t i = 0; i < chain->count; i++) {
        const tg_stage *stage = &chain->stages[i];
        if (stage->kind != TG_STAGE_MAX_POOL) {
            multiply_adds += multiply_adds_of(&stage->layer);
            weight_bytes += weight_bytes_of(&stage->layer);
        }
        if (i < chain->count - 1)
            largest_bytes = fmax(largest_bytes, result_bytes_of(&stage->layer));
        is_banded &= can_band(stage);
    }
    if (chain->method.algorithm != TG_BANDS) /* each band reads all the weights */
        is_banded &= largest_bytes > CACHED_BYTES && weight_bytes < largest_bytes;
    if (!run->fits(run, largest_bytes))
        return;
    if (is_banded)
        run_in_bands(run, chain, multiply_adds);
    else
        run_in_turn(run, chain, largest_bytes);
    tg_run_tally(run, is_banded ? "bands" : NULL, 2 * multiply_adds,
                 weight_bytes + input_bytes_of(&chain->stages[0].layer) +
                     result_bytes_of(last_of(chain)));
}
