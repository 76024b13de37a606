/* Products in bfloat16, on the bricks of runtime/kernels/products/engines/engine.h. A round of rows
 * is cut into bricks, and then multiplied: by the CPU's engine, or else widened again and by the
 * float32 tile.
 */
#include "runtime/kernels/products/product.h"

enum {
    BLOCK_BYTES = 512 << 10, /* of x: half of the smallest L2 beside an engine */
    MOST_ROWS = 8 * TG_BRICK,
    WIDENED_BRICKS = 4, /* along the depth, so that what is widened stays in L1 */
    COST_OF_CUTTING = 16,
};

/* ---- Cutting ---- */

/* To the nearest bfloat16, but never up to infinity. The addition makes a NaN a quiet one, which
 * shows in its upper half. */
INLINE uvec rounded(vec x)
{
    uvec half = (uvec)(absolute(x) < 0x1.fep127f) & 0x8000;
    return ((uvec)(x + 0.0f) + half) & 0xffff0000;
}

INLINE vec remainder_of(vec x, uvec first_part)
{
    return (vec)((x != (vec)first_part) & (ivec)(x - (vec)first_part)); /* 0 for an infinity */
}

INLINE void store_pairs(uint32_t *words, vec low, vec high, int64_t parts)
{
    uvec first = rounded(low), second = rounded(high);
    store((float *)words, (vec)(first >> 16 | second));
    if (parts == 2)
        store((float *)words + TG_BRICK_WORDS,
              (vec)(rounded(remainder_of(low, first)) >> 16 | rounded(remainder_of(high, second))));
}

void ISA(pack_bricks)(const tg_pack *p, void *strip, const float *x, int64_t columns)
{
    const int64_t parts = tg_parts_of(p->format), depth = p->depth, *strides = p->strides + 1;
    uint32_t *words = strip;
    for (int64_t first = 0; first < depth; first += TG_BRICK, words += parts * TG_BRICK_WORDS) {
        for (int64_t column = 0; column < TG_BRICK; column += TG_PANEL) {
            float panel[TG_BRICK_WORDS] = {0};
            if (column < columns)
                ISA(pack_matrix)
            (panel, x + first * strides[0] + column * strides[1],
             tg_smaller(depth - first, TG_BRICK), tg_smaller(columns - column, TG_PANEL), strides);
            for (int64_t i = 0; i < TG_BRICK_WORDS / 2; i += LANES)
                store_pairs(words + column * TG_PAIRS + i, load(panel + i),
                            load(panel + TG_BRICK_WORDS / 2 + i), parts);
        }
    }
}

/* Cuts whole bricks' worth of one row. Returns where the next goes. */
INLINE uint32_t *cut_row(uint32_t *words, const float *x, int64_t count, int64_t parts)
{
    for (; count > 0; count -= TG_BRICK, x += TG_BRICK, words += parts * TG_BRICK_WORDS) {
        UNROLLED
        for (int k = 0; k < TG_PAIRS; k += LANES)
            store_pairs(words + k, load(x + k), load(x + TG_PAIRS + k), parts);
    }
    return words;
}

typedef struct {
    product p; /* one of them */
    const tg_brick_engine *engine;
    int64_t parts, bricks; /* along the depth */
    int64_t strip_words;   /* of 32 rows of x, or 32 columns of w */
    int64_t strips;        /* of w */
    /* The round in progress. */
    tg_span rows;
    int64_t blocks;
    uint32_t *x;
} brickwork;

/* Taps that do not fill whole bricks are first put side by side in `line`. */
INLINE void cut_taps(const brickwork *b, uint32_t *words, const float *const *taps, int64_t count,
                     float *line, int64_t parts)
{
    const int64_t depth = b->p.depth, total = b->p.taps * depth;
    if (depth % TG_BRICK == 0) {
        for (int64_t tap = 0; tap < b->p.taps; tap++)
            words = cut_row(words, taps[tap * count], depth, parts);
        return;
    }
    for (int64_t tap = 0; tap < b->p.taps; tap++)
        for (int64_t i = 0; i < depth; i += LANES)
            store(line + tap * depth + i, load_up_to(taps[tap * count] + i, depth - i));
    for (int64_t i = total; i < b->bricks * TG_BRICK; i += LANES)
        store(line + i, splat(0));
    cut_row(words, line, total, parts);
}

static int64_t line_floats(const brickwork *b)
{
    return b->bricks * TG_BRICK + TG_PANEL;
}

static void cut_rows(const void *context, tg_span rows, void *scratch)
{
    const brickwork *b = context;
    float *line = scratch;
    const float **taps = (const float **)(line + line_floats(b));
    for (int64_t first = rows.begin, count; first < rows.end; first += count) {
        count = tg_smaller(rows.end - first, TG_BRICK);
        ISA(aim_taps)
        (&b->p.source, (tg_span){b->rows.begin + first, b->rows.begin + first + count}, taps);
        for (int64_t row = first; row < first + count; row++) {
            uint32_t *words = b->x + row / TG_BRICK * b->strip_words + row % TG_BRICK * TG_PAIRS;
            if (b->parts == 2)
                cut_taps(b, words, taps + row - first, count, line, 2);
            else
                cut_taps(b, words, taps + row - first, count, line, 1);
        }
    }
}

/* ---- Without an engine ---- */

/* `count` words, whose high halves go `distance` after their low ones. */
INLINE void widen(float *to, int64_t distance, const uint32_t *words, int64_t count, int64_t parts)
{
    for (int64_t i = 0; i < count; i += LANES) {
        uvec pairs = (uvec)load((const float *)words + i);
        vec low = (vec)(pairs << 16), high = (vec)(pairs & 0xffff0000);
        if (parts == 2) {
            pairs = (uvec)load((const float *)words + TG_BRICK_WORDS + i);
            low += (vec)(pairs << 16);
            high += (vec)(pairs & 0xffff0000);
        }
        store(to + i, low);
        store(to + distance + i, high);
    }
}

/* Adds a few bricks of the depth, from `first` on, to the sums. */
static void multiply_widened(const tg_brick_product *p, int64_t first, int64_t bricks)
{
    enum { DEPTH = WIDENED_BRICKS * TG_BRICK, ROWS = 4 * TILE_ROWS, HALF = TG_BRICK_WORDS / 2 };
    _Alignas(TG_CACHE_LINE) float w[2][DEPTH * TG_PANEL], x[ROWS][DEPTH];
    const float *rows[ROWS];
    const int64_t parts = p->parts, step = parts * TG_BRICK_WORDS;
    for (int64_t i = 0; i < 2 * bricks; i++)
        widen(w[i % 2] + i / 2 * TG_BRICK_WORDS, HALF, p->w + (first + i / 2) * step + i % 2 * HALF,
              HALF, parts);
    const char *ahead = (const char *)(p->w + (first + bricks) * step);
    for (int64_t row = 0, count; row < p->rows; row += count) {
        count = tg_smaller(p->rows - row, ROWS);
        for (int64_t r = 0, at = row; r < count; r++, at++) {
            const uint32_t *words =
                p->x + (at / TG_BRICK * p->bricks + first) * step + at % TG_BRICK * TG_PAIRS;
            for (int64_t i = 0; i < bricks; i++)
                widen(x[r] + i * TG_BRICK, TG_PAIRS, words + i * step, TG_PAIRS, parts);
            rows[r] = x[r];
        }
        for (int64_t panel = 0, panels = tg_smaller(panels_for(count), 2); panel < 2;
             panel += panels) {
            tile t = {.x = rows,
                      .taps = 1,
                      .depth = bricks * TG_BRICK,
                      .w = w[panel],
                      .panel_stride = (int64_t)DEPTH * TG_PANEL,
                      .resumes = first > 0,
                      .y = p->sums + row * TG_BRICK + panel * TG_PANEL,
                      .y_stride = TG_BRICK,
                      .columns = TG_BRICK,
                      .ahead = ahead};
            ISA(descend)(&t, count, panels, bricks * step * 2 * panels * count / p->rows);
            ahead = t.ahead;
        }
    }
}

static void multiply_plainly(const tg_brick_product *p)
{
    int64_t first = 0;
    do
        multiply_widened(p, first, tg_smaller(p->bricks - first, WIDENED_BRICKS));
    while ((first += WIDENED_BRICKS) < p->bricks);
}

static bool has_nan(const float *sums, int64_t rows)
{
    ivec found = {0};
    for (int64_t i = 0; i < rows * TG_BRICK; i += LANES)
        found |= is_nan(load(sums + i));
    return largest_lane(choose(found, splat(1), splat(0))) > 0;
}

/* An engine's NaN may come from an infinity times a second part, so those sums are made again. */
static void multiply_strip(const tg_brick_engine *engine, tg_brick_product p, float *spare)
{
    (engine ? engine->multiply : multiply_plainly)(&p);
    if (!engine || p.parts == 1 || !has_nan(p.sums, p.rows))
        return;
    float *sums = p.sums;
    p.sums = spare;
    multiply_plainly(&p);
    for (int64_t i = 0; i < p.rows * TG_BRICK; i += LANES)
        store(sums + i, choose(is_nan(load(sums + i)), load(spare + i), load(sums + i)));
}

/* ---- The whole ---- */

/* An activation is applied while the sums still lie together. */
static void conclude(const product *p, float *sums, tg_span rows, int64_t column)
{
    const tg_epilogue epilogue = p->epilogue;
    const int64_t width = tg_smaller(p->columns - column, TG_BRICK), stride = p->y_stride;
    const int64_t height = rows.end - rows.begin, corner = rows.begin * stride + column;
    float *y = p->y + corner;
    for (int64_t row = 0; row < height; row++) {
        for (int64_t i = 0; i < width; i += LANES) {
            vec sum = load(sums + row * TG_BRICK + i);
            if (epilogue.bias)
                sum += load_up_to(epilogue.bias + column + i, width - i);
            sum = before_activation(&epilogue, sum, corner + row * stride + i, width - i);
            if (epilogue.activation)
                store(sums + row * TG_BRICK + i, sum);
            else
                store_up_to(y + row * stride + i, sum, width - i);
        }
    }
    if (!epilogue.activation)
        return;
    epilogue.activation(height * TG_BRICK, sums, sums);
    for (int64_t row = 0; row < height; row++)
        for (int64_t i = 0; i < width; i += LANES)
            store_up_to(y + row * stride + i, load(sums + row * TG_BRICK + i), width - i);
}

static void run_block(const void *context, int64_t task, void *scratch)
{
    const brickwork *b = context;
    const int64_t strip = task % b->strips;
    tg_span strips =
        tg_share(tg_divide_up(b->rows.end - b->rows.begin, TG_BRICK), b->blocks, task / b->strips);
    tg_span rows = {b->rows.begin + strips.begin * TG_BRICK,
                    tg_smaller(b->rows.begin + strips.end * TG_BRICK, b->rows.end)};
    multiply_strip(b->engine,
                   (tg_brick_product){rows.end - rows.begin, b->bricks, b->parts,
                                      b->x + strips.begin * b->strip_words,
                                      (const uint32_t *)b->p.w + strip * b->strip_words, scratch},
                   (float *)scratch + (strips.end - strips.begin) * TG_BRICK * TG_BRICK);
    conclude(&b->p, scratch, rows, strip * TG_BRICK);
}

/* A round has a block for each thread, which then multiplies the rows that it has cut. */
void ISA(multiply_bricks)(tg_run *run, const product *p)
{
    brickwork b = {.engine = tg_run_engine(run, p->format),
                   .parts = tg_parts_of(p->format),
                   .bricks = tg_divide_up(p->taps * p->depth, TG_BRICK),
                   .strips = tg_divide_up(p->columns, TG_BRICK)};
    b.strip_words = b.bricks * b.parts * TG_BRICK_WORDS;
    int64_t fitting = BLOCK_BYTES / tg_larger(b.strip_words * 4, 1) * TG_BRICK;
    int64_t tallest =
        p->method.rows > 0 ? p->method.rows : tg_larger(fitting, (int64_t)4 * TG_BRICK);
    const int64_t block = tg_divide_up(tg_smaller(tallest, MOST_ROWS), TG_BRICK);
    const int64_t all = tg_divide_up(p->rows, TG_BRICK), threads = tg_run_threads(run, cost_of(p));
    const int64_t rounds = tg_divide_up(all, block * threads);
    b.x =
        tg_run_shared(run, (double)tg_divide_up(all, rounds) * (double)b.strip_words * sizeof *b.x);
    for (int64_t i = 0; b.x && i < p->count * rounds; i++) {
        tg_span strips = tg_share(all, rounds, i % rounds);
        b.p = one_product(p, i / rounds, b.strips * b.strip_words);
        b.rows = (tg_span){strips.begin * TG_BRICK, tg_smaller(strips.end * TG_BRICK, p->rows)};
        int64_t count = strips.end - strips.begin, rows = b.rows.end - b.rows.begin;
        b.blocks = tg_larger(tg_divide_up(count, block),
                             tg_smaller(tg_divide_up(threads, b.strips), count));
        tg_run_spans(
            run, cut_rows, &b, rows, (double)(rows * b.bricks * TG_BRICK) * COST_OF_CUTTING,
            (double)(line_floats(&b) * sizeof(float) + p->taps * TG_BRICK * sizeof(float *)));
        tg_run_job(run, (tg_job){run_block, &b, b.blocks * b.strips, cost_of(p),
                                 (double)(2 * block * TG_BRICK * TG_BRICK) * sizeof(float)});
    }
}
