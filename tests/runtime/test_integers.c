/* Products in integers, on each engine or a model of it, against plain loops; and the rounding that
 * makes their weights. */
#include <string.h>

#include "codegen/quantise/matrix.h"
#include "tests/harness/trials.h"

extern const tg_dot_engine tg_modelled_amx_dots, tg_modelled_avx2_dots, tg_modelled_avx512_dots,
    tg_modelled_avx_vnni_dots, tg_modelled_avx512_vnni_dots, tg_modelled_sdot_dots;

static void take_random_engine(tg_run *run)
{
#ifdef __x86_64__
    const bool has_avx512 = tg_kernels_for_cpu(TG_ISA_AVX512) != tg_kernels_for_cpu(TG_ISA_AVX2);
#endif
    const tg_dot_engine *engines[] = {&tg_portable_dots,
                                      tg_dots_for_cpu(TG_ISA_AVX2),
#ifdef __x86_64__
                                      has_avx512 ? &tg_avx512_dots : &tg_portable_dots,
#endif
                                      tg_dots_for_cpu(TG_ISA_AVX512),
                                      tg_dots_for_cpu(TG_ISA_AMX),
                                      &tg_modelled_amx_dots,
                                      &tg_modelled_avx2_dots,
                                      &tg_modelled_avx512_dots,
                                      &tg_modelled_avx_vnni_dots,
                                      &tg_modelled_avx512_vnni_dots,
                                      &tg_modelled_sdot_dots};
    static size_t turn;
    ((tg_instance *)run)->dots = engines[turn++ % TG_COUNT(engines)];
}

/* Mostly the extremes, which are what would saturate. */
static uint8_t *random_bytes(int64_t count)
{
    uint8_t *bytes = (uint8_t *)random_floats(tg_divide_up(count, 4));
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)ONE_OF(0, 255, 255, random_in(0, 255));
    return bytes;
}

static int random_weight(const tg_integers *m, int64_t at)
{
    if (m->format == TG_NIBBLE_WEIGHTS)
        return (int)random_in(-8, 7) * m->multipliers[at / TG_NIBBLE_GROUP];
    const int other = m->format == TG_BYTE_WEIGHTS && at % 2 ? m->values[at - 1] : 0;
    const int64_t min = tg_larger(INT8_MIN, -TG_PAIR_LIMIT - other),
                  max = tg_smaller(INT8_MAX, TG_PAIR_LIMIT - other);
    return (int)ONE_OF(min, max, random_in(min, max));
}

static tg_integers random_matrix(int64_t columns, int64_t depth, tg_weight_format format,
                                 const tg_coding *input)
{
    const int64_t stride = tg_round_up(depth, TG_ROTATED);
    tg_integers m = {columns,
                     depth,
                     stride,
                     format,
                     TG_NEW(arena, int8_t, columns * stride),
                     TG_NEW(arena, int8_t, columns * stride / TG_NIBBLE_GROUP),
                     random_floats(columns),
                     random_floats(columns),
                     input,
                     random_floats(stride),
                     random_floats(stride)};
    for (int64_t i = 0; i < columns * stride / TG_NIBBLE_GROUP; i++)
        m.multipliers[i] = (int8_t)(random_in(1, 8) * ONE_OF(-1, 1));
    memset(m.factors + depth, 0, (stride - depth) * sizeof *m.factors);
    for (int64_t at = 0; at < columns * stride; at++)
        m.values[at] = (int8_t)(input && at % stride >= depth ? 0 : random_weight(&m, at));
    return m;
}

static const float *stored(const tg_integers *m)
{
    const tg_bytes bytes = tg_store_integers(arena, m);
    return memcpy(random_floats((int64_t)bytes.size / 4), bytes.data, bytes.size);
}

static int64_t sum_under(const tg_conv *c, const tg_integers *m, int64_t pixel, int64_t filter)
{
    int64_t sum = 0;
    for (int64_t k = 0; k < m->depth; k++) {
        const int64_t from = pixel_under(&c->window, pixel, k / c->channels),
                      channel = k % c->channels;
        const int byte =
            from < 0 ? (int)m->input->zeros[channel] : c->bytes.x[from * c->channels + channel];
        sum += (int64_t)(byte - TG_BYTE_ZERO) * m->values[filter * m->stride + k];
    }
    return sum;
}

/* All its numbers are such that nothing is rounded before the end. */
static const float *exact_finishing(tg_integers *m, bool gives_bytes)
{
    float *rows = random_floats(TG_FINISHING_ROWS * m->columns);
    for (int64_t n = 0; n < m->columns; n++) {
        const float row[] = {[TG_BIASES] = (float)random_in(0, 200),
                             [TG_FACTORS] = gives_bytes ? 0x1p-9F : 1,
                             [TG_RESIDUAL_FACTORS] = (float)random_in(-1, 1),
                             [TG_LOWS] = gives_bytes ? (float)random_in(0, 20) : -INFINITY,
                             [TG_HIGHS] = gives_bytes ? (float)random_in(240, 255) : INFINITY};
        for (int64_t i = 0; i < TG_FINISHING_ROWS; i++)
            rows[i * m->columns + n] = row[i];
        m->scales[n] = (float)ONE_OF(1, -1);
        m->shifts[n] = (float)random_in(-99, 99);
    }
    return rows;
}

static tg_window pointwise_window(int64_t pixels)
{
    return (tg_window){{1, 1, pixels}, {1, 1, pixels}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}};
}

static void try_bytes(tg_run *run, const tg_kernels *k)
{
    take_random_engine(run);
    const bool is_pointwise = random_in(0, 2) == 0;
    tg_conv c = {random_in(1, 2),
                 is_pointwise ? ONE_OF(5, 64, 128, 200) : ONE_OF(1, 3, 9, 24),
                 tg_larger(edgy_size(), 1),
                 1,
                 is_pointwise ? pointwise_window(ONE_OF(1, 7, 16, 49, 150)) : random_window(),
                 .format = ONE_OF(TG_BYTE_WEIGHTS, TG_FULL_BYTE_WEIGHTS)};
    const tg_coding coding = {c.channels, NULL, random_floats(c.channels)};
    for (int64_t i = 0; i < c.channels; i++)
        coding.zeros[i] = (float)random_in(0, 255);
    tg_integers m =
        random_matrix(c.filters, c.channels * volume(c.window.kernel), c.format, &coding);
    const int64_t total = c.batch * volume(c.window.output) * c.filters;
    c.bytes = (tg_in_bytes){random_bytes(c.batch * volume(c.window.input) * c.channels),
                            random_in(0, 1) ? random_bytes(total) : NULL,
                            random_in(0, 1) ? random_bytes(total) : NULL};
    c.y = c.bytes.y ? NULL : random_floats(total);
    c.epilogue.bias = exact_finishing(&m, c.bytes.y);
    c.w = stored(&m);
    k->conv(run, &c);
    for (int64_t at = 0; at < total; at++) {
        const int64_t n = at % c.filters;
        const float *rows = c.epilogue.bias + n;
        double want = ((double)sum_under(&c, &m, at / c.filters, n) * m.scales[n] + m.shifts[n]) *
                          rows[TG_FACTORS * c.filters] +
                      rows[0];
        want += c.bytes.residual
                    ? (double)c.bytes.residual[at] * rows[TG_RESIDUAL_FACTORS * c.filters]
                    : 0;
        want = nearbyint(fmin(fmax(want, rows[TG_LOWS * c.filters]), rows[TG_HIGHS * c.filters]));
        assert_close(k, c.bytes.y ? (float)c.bytes.y[at] : c.y[at], want, 0);
    }
}

static int hadamard(int64_t row, int64_t column)
{
    return row / TG_ROTATED != column / TG_ROTATED              ? 0
           : __builtin_parityl(row & column & (TG_ROTATED - 1)) ? -1
                                                                : 1;
}

/* [columns][depth]: what the integers stand for. */
static double *weights_of(const tg_integers *m)
{
    double *w = TG_NEW(arena, double, m->columns * m->depth);
    for (int64_t at = 0; at < m->columns * m->depth; at++) {
        const int64_t n = at / m->depth, k = at % m->depth, first = k / TG_ROTATED * TG_ROTATED;
        for (int64_t j = first; j < first + TG_ROTATED; j++)
            w[at] += hadamard(k, j) * m->values[n * m->stride + j];
        w[at] *= (double)m->scales[n] * m->factors[k];
    }
    return w;
}

/* Each rotated input is off by half a step at most, and by 0.29 of one on average. */
static void assert_row(const tg_kernels *k, const tg_matmul *call, const tg_integers *m,
                       const double *w, int64_t row)
{
    const float *x = call->x + row * call->strides[1];
    double squares = 0;
    for (int64_t i = 0; i < m->depth; i++)
        squares += pow((x[i] - m->centres[i]) * m->factors[i], 2);
    const double step = 5 * sqrt(squares * TG_ROTATED / (double)m->stride) / INT8_MAX;
    for (int64_t n = 0; n < m->columns; n++) {
        double sum = 0;
        for (int64_t i = 0; i < m->depth; i++)
            sum += (x[i] - m->centres[i]) * w[n * m->depth + i];
        sum +=
            m->shifts[n] + call->epilogue.bias[n] + call->epilogue.residual[row * m->columns + n];
        assert_close(k, call->y[row * m->columns + n], isfinite(squares) ? sum : NAN,
                     1e-5 + step * fabsf(m->scales[n]) * INT8_MAX * sqrt((double)m->stride));
    }
}

static void try_floats(tg_run *run, const tg_kernels *k)
{
    take_random_engine(run);
    const int64_t rows = ONE_OF(1, 1, 2, 5, 17, 33, 160), depth = ONE_OF(1, 33, 64, 200),
                  columns = tg_larger(edgy_size(), 1), stride = depth + random_in(0, 2);
    const tg_integers m =
        random_matrix(columns, depth, ONE_OF(TG_BYTE_WEIGHTS, TG_NIBBLE_WEIGHTS), NULL);
    const tg_matmul all = {1,
                           rows,
                           depth,
                           columns,
                           edgy_floats(rows * stride),
                           {0, stride},
                           stored(&m),
                           random_floats(rows * columns),
                           {random_floats(columns), random_floats(rows * columns)},
                           m.format};
    k->matmul(run, &all);
    const double *w = weights_of(&m);
    tg_instance *plain = instance_with(tg_kernels_for_cpu(TG_ISA_GENERIC), 1);
    plain->dots = &tg_portable_dots;
    tg_matmul one = all;
    one.rows = 1;
    one.y = random_floats(columns);
    for (int64_t row = 0; row < rows; row++, one.x += stride, one.epilogue.residual += columns) {
        assert_row(k, &all, &m, w, row);
        plain->run.kernels->matmul(&plain->run, &one);
        for (int64_t n = 0; n < columns; n++) /* neither the CPU nor the other rows change a bit */
            assert_close(k, all.y[row * columns + n], one.y[n], 0);
    }
    tg_instance_free(plain);
}

static void try_pool(tg_run *run, const tg_kernels *k)
{
    tg_pool p = {TG_MAX_POOL, false, random_in(1, 2), tg_larger(edgy_size(), 1), random_window()};
    const int64_t total = p.batch * volume(p.window.output) * p.channels;
    p.bytes = (tg_in_bytes){random_bytes(p.batch * volume(p.window.input) * p.channels), NULL,
                            random_bytes(total)};
    k->pool(run, &p);
    for (int64_t at = 0; at < total; at++) {
        int64_t largest = 0;
        for (int64_t tap = 0; tap < volume(p.window.kernel); tap++) {
            const int64_t pixel = pixel_under(&p.window, at / p.channels, tap);
            largest =
                tg_larger(largest, pixel < 0 ? 0 : p.bytes.x[pixel * p.channels + at % p.channels]);
        }
        assert_int_equal(p.bytes.y[at], largest);
    }
}

enum { COLUMNS = 24, DEPTH = 192, ROWS = 2000, HIDDEN = 8 };

/* A few causes drive all the inputs, which have a mean. */
static float *related_rows(void)
{
    float *x = random_floats((int64_t)ROWS * DEPTH), *mix = random_floats((int64_t)HIDDEN * DEPTH),
          *causes = random_floats((int64_t)ROWS * HIDDEN);
    for (int64_t at = 0; at < (int64_t)ROWS * DEPTH; at++) {
        x[at] = 1 + x[at] / 10;
        for (int64_t i = 0; i < HIDDEN; i++)
            x[at] += causes[at / DEPTH * HIDDEN + i] * mix[i * DEPTH + at % DEPTH];
    }
    return x;
}

/* Of the results, over their size. */
static double error_of_rounding(tg_run *run, const float *w, const float *x,
                                const tg_moments *moments, tg_weight_format format)
{
    tg_integers m = {COLUMNS, DEPTH, DEPTH, format};
    tg_round_matrix(arena, run, tg_duplicate(arena, w, (size_t)COLUMNS * DEPTH, sizeof *w), moments,
                    &m);
    for (int64_t at = 0; at < (int64_t)COLUMNS * DEPTH; at += 2)
        assert_in_range(m.values[at] + m.values[at + 1] + TG_PAIR_LIMIT, 0, 2 * TG_PAIR_LIMIT);
    const double *near = weights_of(&m);
    double differences = 0, squares = 0;
    for (int64_t at = 0; at < (int64_t)ROWS * COLUMNS; at++) {
        const int64_t row = at / COLUMNS * DEPTH, n = at % COLUMNS;
        double want = 0, got = m.shifts[n];
        for (int64_t k = 0; k < DEPTH; k++) {
            want += (double)x[row + k] * w[n * DEPTH + k];
            got += (x[row + k] - m.centres[k]) * near[n * DEPTH + k];
        }
        differences += pow(got - want, 2);
        squares += want * want;
    }
    return sqrt(differences / squares);
}

/* To the nearest of 255 or 16 levels, normal weights err by about 1% and 9%. */
TEST(samples_make_rounding_better)
{
    tg_instance *instance = tg_bare_instance(2, error);
    const float *w = random_floats((int64_t)COLUMNS * DEPTH), *x = related_rows();
    tg_moments moments = tg_moments_new(arena, DEPTH);
    tg_add_moments(arena, &instance->run, &moments,
                   tg_duplicate(arena, x, (size_t)ROWS * DEPTH, sizeof *x), ROWS, true);
    tg_finish_moments(&instance->run, &moments);
    for (int is_small = 0; is_small < 2; is_small++) {
        const tg_weight_format format = is_small ? TG_NIBBLE_WEIGHTS : TG_BYTE_WEIGHTS;
        const double without = error_of_rounding(&instance->run, w, x, &(tg_moments){0}, format);
        assert_true(without < (is_small ? 0.11 : 0.013));
        assert_true(error_of_rounding(&instance->run, w, x, &moments, format) < without / 3);
    }
    tg_instance_free(instance);
}

KERNEL_TEST(bytes, 2 * TRIALS)
KERNEL_TEST(floats, TRIALS)
KERNEL_TEST(pool, TRIALS / 2)

int main(void)
{
    const struct CMUnitTest tests[] = {ENTRY(bytes), ENTRY(floats), ENTRY(pool),
                                       ENTRY(samples_make_rounding_better)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
