/* Matmuls, convolutions and chains, by each algorithm and in each precision, against plain loops in
 * double precision. */
#include <float.h>
#include <string.h>

#include "tests/harness/trials.h"

extern const tg_brick_engine tg_modelled_amx_engine, tg_modelled_avx512_bf16_engine;

static tg_epilogue random_epilogue(const tg_kernels *k, int64_t columns, int64_t count)
{
    tg_epilogue epilogue = {.clamps = random_in(0, 1), .min = -0.5F, .max = 2};
    epilogue.bias = random_in(0, 1) ? random_floats(columns) : NULL;
    epilogue.residual = random_in(0, 1) ? random_floats(count) : NULL;
    epilogue.activation = random_in(0, 2) ? NULL : k->tanh;
    return epilogue;
}

static double finished(const tg_epilogue *e, double sum, int64_t column, int64_t at)
{
    sum += (e->bias ? e->bias[column] : 0) + (double)(e->residual ? e->residual[at] : 0);
    if (e->clamps && !isnan(sum))
        sum = fmin(fmax(sum, e->min), e->max);
    return e->activation ? tanh(sum) : sum;
}

/* Rounding adds up with the length of a sum. */
static double tolerance_for(int64_t terms)
{
    return 2e-5 * fmax(1, (double)terms / 256);
}

/* bf16x3 keeps 16 bits of each factor. The factors for bf16 are ones that it keeps whole. */
static double tolerance_in(tg_weight_format format, int64_t terms)
{
    return tolerance_for(terms) + (format == TG_BF16X3 ? 0x1p-16 * sqrt((double)terms) : 0);
}

static float *fit_for(tg_weight_format format, float *values, int64_t count)
{
    for (int64_t i = 0; i < count && format == TG_BF16; i++)
        values[i] = roundf(values[i] * 128) / 128;
    return values;
}

/* Also gives the run one of the engines that this CPU has, or a model of one, or none. */
static tg_weight_format random_format(tg_run *run)
{
    const tg_brick_engine *engines[] = {
        NULL, &tg_modelled_amx_engine, &tg_modelled_avx512_bf16_engine,
        tg_engine_for_cpu(TG_ISA_AMX), tg_engine_for_cpu(TG_ISA_AVX512)};
    ((tg_instance *)run)->engine = engines[random_in(0, TG_COUNT(engines) - 1)];
    ((tg_instance *)run)->has_sought_engine = true;
    return ONE_OF(TG_FP32, TG_FP32, TG_BF16X3, TG_BF16);
}

static tg_method random_method(tg_algorithm algorithm)
{
    return (tg_method){algorithm, ONE_OF(0, 0, 1, 5, 12, 1000), ONE_OF(0, 0, 1, 7, 64)};
}

/* w is [count][columns][depth]. */
static float *packed(tg_run *run, const float *w, int64_t count, int64_t depth, int64_t columns,
                     tg_weight_format format)
{
    int64_t bricks = tg_divide_up(depth, TG_BRICK) * tg_divide_up(columns, TG_BRICK);
    float *y = random_floats(count * (format == TG_FP32
                                          ? depth * tg_divide_up(columns, TG_PANEL) * TG_PANEL
                                          : bricks * tg_parts_of(format) * TG_BRICK_WORDS));
    run->kernels->pack(
        run, &(tg_pack){count, depth, columns, w, {depth * columns, 1, depth}, y, format});
    return y;
}

static tg_instance *twin_with_one_thread(tg_run *run)
{
    tg_instance *twin = instance_with(run->kernels, 1);
    twin->engine = ((tg_instance *)run)->engine;
    twin->has_sought_engine = true;
    return twin;
}

static void assert_same(const tg_kernels *k, const float *got, const float *want, int64_t count)
{
    for (int64_t at = 0; at < count; at++)
        assert_close(k, got[at], want[at], 0);
}

static void try_matmul(tg_run *run, const tg_kernels *k)
{
    const tg_weight_format format = random_format(run);
    int64_t count = ONE_OF(1, 1, 3), rows = random_in(0, 9) ? edgy_size() : 601,
            depth = edgy_size(), columns = edgy_size();
    if (rows < 20 && random_in(0, 3) == 0)
        depth = 9001; /* which is summed in pieces */
    int64_t stride = depth + random_in(0, 2), total = count * rows * columns;
    const float *w = fit_for(format, edgy_floats(count * columns * depth), count * columns * depth);
    tg_matmul m = {count,
                   rows,
                   depth,
                   columns,
                   fit_for(format, edgy_floats(count * rows * stride), count * rows * stride),
                   {rows * stride, stride},
                   packed(run, w, count, depth, columns, format),
                   random_floats(total),
                   random_epilogue(k, columns, total),
                   format,
                   random_method(TG_DIRECT)};
    k->matmul(run, &m);
    for (int64_t at = 0; at < total; at++) {
        int64_t row = at / columns, column = at % columns;
        double sum = 0;
        for (int64_t i = 0; i < depth; i++)
            sum += (double)m.x[row * stride + i] * w[(row / rows * columns + column) * depth + i];
        assert_close(k, m.y[at], finished(&m.epilogue, sum, column, at),
                     tolerance_in(format, depth));
    }
    const float *first = m.y;
    tg_instance *alone = twin_with_one_thread(run);
    m.y = random_floats(total);
    m.method = random_method(TG_DIRECT);
    k->matmul(&alone->run, &m);
    tg_instance_free(alone);
    assert_same(k, m.y, first, total); /* neither the threads nor the blocks change a bit */
}

/* Fills in the operands for the sizes, and returns the weights as they were before packing. */
static const float *supply(tg_run *run, tg_conv *c, tg_stage_kind kind)
{
    int64_t depth = volume(c->window.kernel) * (c->channels / c->groups);
    int64_t inputs = c->batch * volume(c->window.input) * c->channels;
    int64_t total = c->batch * volume(c->window.output) * c->filters;
    const float *w = fit_for(c->format, random_floats(c->filters * depth), c->filters * depth);
    c->x = fit_for(c->format, edgy_floats(inputs), inputs);
    c->w = kind == TG_STAGE_CONV
               ? packed(run, w, c->groups, depth, c->filters / c->groups, c->format)
               : w;
    c->y = random_floats(total);
    if (kind != TG_STAGE_MAX_POOL)
        c->epilogue = random_epilogue(run->kernels, c->filters, total);
    return w;
}

static void assert_convolved(const tg_kernels *k, const tg_conv *c, const float *w,
                             tg_stage_kind kind, double tolerance)
{
    int64_t taps = volume(c->window.kernel), inputs = c->channels / c->groups;
    for (int64_t at = 0; at < c->batch * volume(c->window.output) * c->filters; at++) {
        int64_t filter = at % c->filters, group = filter / (c->filters / c->groups);
        double sum = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t pixel = pixel_under(&c->window, at / c->filters, tap);
            for (int64_t i = 0; i < inputs && pixel >= 0; i++)
                sum += (double)c->x[pixel * c->channels + group * inputs + i] *
                       w[kind == TG_STAGE_DEPTHWISE ? (tap * inputs + i) * c->filters + filter
                                                    : (filter * taps + tap) * inputs + i];
        }
        assert_close(k, c->y[at], finished(&c->epilogue, sum, filter, at),
                     tolerance * fmax(1, fabs(sum) / 64));
    }
}

static void try_conv(tg_run *run, const tg_kernels *k)
{
    int64_t groups = ONE_OF(1, 1, 2), inputs = ONE_OF(1, 1, 3, 3, 4, 9, 32, 701);
    tg_conv c = {random_in(0, 2),
                 groups * inputs,
                 groups * edgy_size(),
                 groups,
                 random_window(),
                 .format = random_format(run),
                 .method = random_method(TG_DIRECT)};
    const float *w = supply(run, &c, TG_STAGE_CONV);
    k->conv(run, &c);
    assert_convolved(k, &c, w, TG_STAGE_CONV,
                     tolerance_in(c.format, volume(c.window.kernel) * inputs));
}

/* The padding may be wider than any tap reaches. */
static tg_window square_window(int64_t height, int64_t width, int64_t kernel, int64_t stride)
{
    tg_window w = {{1, height, width}, {1}, {1, kernel, kernel}, {1, stride, stride}, {1, 1, 1}};
    for (int axis = 1; axis < 3; axis++) {
        w.padding[axis] =
            w.input[axis] < kernel ? kernel / 2 : ONE_OF(0, kernel / 2, kernel / 2, kernel);
        w.output[axis] = (w.input[axis] + 2 * w.padding[axis] - kernel) / stride + 1;
    }
    return w;
}

static void try_depthwise(tg_run *run, const tg_kernels *k)
{
    const int64_t size = ONE_OF(1, 1, 1, 2, 4, 8), groups = 1 + edgy_size() / size;
    tg_conv c = {random_in(0, 2), groups * size, groups * size, groups,
                 random_in(0, 2) ? square_window(random_in(1, 6), ONE_OF(1, 6, 7, 8, 14, 28, 31),
                                                 ONE_OF(3, 5, 7), random_in(1, 2))
                                 : random_window()};
    const float *w = supply(run, &c, TG_STAGE_DEPTHWISE);
    k->depthwise(run, &c);
    assert_convolved(k, &c, w, TG_STAGE_DEPTHWISE, tolerance_for(volume(c.window.kernel) * size));
}

static const char *algorithm_of(tg_run *run)
{
    return ((tg_instance *)run)->report.algorithm;
}

static bool is_finite(const float *x, int64_t count)
{
    while (count && isfinite(x[count - 1]))
        count--;
    return !count;
}

/* Its transforms err about four times as much as a plain sum. */
static void try_winograd(tg_run *run, const tg_kernels *k)
{
    tg_conv c = {random_in(1, 2),
                 ONE_OF(1, 7, 16, 33, 131),
                 1 + edgy_size(),
                 1,
                 square_window(ONE_OF(1, 4, 7, 13), ONE_OF(1, 5, 8, 19), 3, 1),
                 .method = random_method(TG_WINOGRAD)};
    const float *w = supply(run, &c, TG_STAGE_CONV), *first = c.y;
    k->conv(run, &c);
    assert_convolved(k, &c, w, TG_STAGE_CONV, 4 * tolerance_for(9 * c.channels));
    const bool reads_only_padding = c.window.padding[1] == 3 || c.window.padding[2] == 3;
    const bool is_usual =
        is_finite(c.x, c.batch * volume(c.window.input) * c.channels) && !reads_only_padding;
    assert_string_equal(algorithm_of(run), is_usual ? "winograd" : "");
    tg_instance *alone = twin_with_one_thread(run);
    int64_t total = c.batch * volume(c.window.output) * c.filters;
    c.y = random_floats(total);
    c.method = random_method(TG_WINOGRAD);
    k->conv(&alone->run, &c);
    tg_instance_free(alone);
    assert_same(k, c.y, first, total);
}

/* Such as the mark for "no data" in a map. Pixels that are all large are no reason to decline. */
static void try_huge_pixel(tg_run *run, const tg_kernels *k)
{
    enum { SIDE = 12, CHANNELS = 16, COUNT = SIDE * SIDE * CHANNELS };
    tg_conv c = {
        1, CHANNELS, CHANNELS, 1, square_window(SIDE, SIDE, 3, 1), .method = {TG_WINOGRAD}};
    c.window.padding[1] = c.window.padding[2] = 1;
    c.window.output[1] = c.window.output[2] = SIDE;
    const float *w = supply(run, &c, TG_STAGE_CONV);
    float *x = random_floats(COUNT);
    c.x = x;
    c.epilogue = (tg_epilogue){0};
    int64_t at = random_in(0, COUNT - 1);
    x[at] = (float[]){-9999, 1e20F, -FLT_MAX}[random_in(0, 2)];
    k->conv(run, &c);
    assert_convolved(k, &c, w, TG_STAGE_CONV, 2e-4);
    x[at] = 0;
    for (int64_t i = 0; i < COUNT; i++)
        x[i] *= 1e4F;
    k->conv(run, &c);
    assert_string_equal(algorithm_of(run), "winograd");
}

static tg_stage random_stage(tg_run *run, const tg_conv *before, bool is_last)
{
    tg_stage_kind kind = ONE_OF(TG_STAGE_CONV, TG_STAGE_DEPTHWISE, TG_STAGE_MAX_POOL);
    int64_t channels = before->filters;
    tg_stage stage = {kind,
                      {before->batch, channels,
                       kind == TG_STAGE_CONV ? ONE_OF(3, 16, 21) : channels,
                       kind == TG_STAGE_DEPTHWISE ? channels : 1,
                       square_window(before->window.output[1], before->window.output[2],
                                     ONE_OF(1, 3, 5), ONE_OF(1, 1, 2)),
                       .method = {TG_DIRECT}}};
    supply(run, &stage.layer, kind);
    stage.layer.x = before->y;
    stage.layer.epilogue.residual = is_last ? stage.layer.epilogue.residual : NULL;
    return stage;
}

/* The layers by themselves are the reference, to the bit. */
static void try_chain(tg_run *run, const tg_kernels *k)
{
    tg_conv before = {random_in(1, 3), .filters = ONE_OF(3, 17),
                      .window.output = {1, ONE_OF(1, 9, 30), ONE_OF(2, 15)}};
    before.y = edgy_floats(before.batch * volume(before.window.output) * before.filters);
    tg_chain chain = {random_in(2, TG_CHAIN_STAGES),
                      .method = random_method(ONE_OF(TG_BANDS, TG_BANDS, TG_DIRECT))};
    for (int64_t i = 0; i < chain.count; i++) {
        tg_stage *stage = &chain.stages[i];
        *stage = random_stage(run, &before, i == chain.count - 1);
        before = stage->layer;
        if (stage->kind == TG_STAGE_MAX_POOL)
            k->pool(run, &(tg_pool){TG_MAX_POOL, false, before.batch, before.channels,
                                    before.window, before.x, before.y});
        else
            (stage->kind == TG_STAGE_CONV ? k->conv : k->depthwise)(run, &before);
        stage->layer.x = i ? NULL : before.x;
        stage->layer.y = NULL;
    }
    int64_t total = before.batch * volume(before.window.output) * before.filters;
    const float *y = chain.stages[chain.count - 1].layer.y = random_floats(total);
    k->chain(run, &chain);
    assert_string_equal(algorithm_of(run), chain.method.algorithm == TG_BANDS ? "bands" : "");
    assert_same(k, y, before.y, total);
}

/* Times one, so the result is the factor as it is kept. */
static void try_rounding(tg_run *run, const tg_kernels *k)
{
    const float x[] = {1 + 0x1p-9F,  1 + 0x3p-9F, -1 - 0x3p-9F,
                       0x1.ff8p127F, INFINITY,    __builtin_nansf("1")};
    const float kept[] = {1, 1 + 0x1p-7F, -1 - 0x1p-7F, 0x1.fep127F, INFINITY, NAN};
    random_format(run);
    for (tg_weight_format format = TG_BF16X3; format <= TG_BF16; format++) {
        float y[TG_COUNT(x)];
        k->matmul(run, &(tg_matmul){1,
                                    TG_COUNT(x),
                                    1,
                                    1,
                                    x,
                                    {0, 1},
                                    packed(run, (float[]){1}, 1, 1, 1, format),
                                    y,
                                    .format = format});
        assert_same(k, y, format == TG_BF16 ? kept : x, TG_COUNT(x));
    }
}

KERNEL_TEST(matmul, 2 * TRIALS)
KERNEL_TEST(conv, TRIALS)
KERNEL_TEST(depthwise, TRIALS)
KERNEL_TEST(winograd, TRIALS / 2)
KERNEL_TEST(huge_pixel, TRIALS / 6)
KERNEL_TEST(chain, TRIALS)
KERNEL_TEST(rounding, TRIALS / 6)

int main(void)
{
    const struct CMUnitTest tests[] = {ENTRY(matmul),   ENTRY(conv),       ENTRY(depthwise),
                                       ENTRY(winograd), ENTRY(huge_pixel), ENTRY(chain),
                                       ENTRY(rounding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
