/* Each instruction set's kernels against plain loops in double precision, at sizes around their
 * tiles, on buffers that end at an unmapped page. */
#include <math.h>
#include <string.h>

#include "tests/harness/trials.h"

static void try_pool(tg_run *run, const tg_kernels *k)
{
    tg_pool p = {ONE_OF(TG_MAX_POOL, TG_SUM_POOL), 0, random_in(0, 2), edgy_size(),
                 random_window()};
    int64_t total = p.batch * volume(p.window.output) * p.channels;
    p.x = edgy_floats(p.batch * volume(p.window.input) * p.channels);
    p.y = random_floats(total);
    k->pool(run, &p);
    for (int64_t at = 0; at < total; at++) {
        double want = p.kind == TG_MAX_POOL ? -INFINITY : 0;
        for (int64_t tap = 0; tap < volume(p.window.kernel); tap++) {
            int64_t pixel = pixel_under(&p.window, at / p.channels, tap);
            const float *x = p.x + at % p.channels;
            if (pixel >= 0)
                want = p.kind == TG_MAX_POOL ? larger(want, x[pixel * p.channels])
                                             : want + x[pixel * p.channels];
        }
        assert_close(k, p.y[at], want, 2e-6);
    }
}

static tg_heads random_heads(int64_t batch, int64_t heads, int64_t positions, int64_t depth)
{
    return (tg_heads){random_floats(batch * heads * positions * depth),
                      {positions * heads * depth, depth, heads * depth}};
}

static const float *row_of(const tg_heads *heads, int64_t batch, int64_t head, int64_t position)
{
    return (const float *)heads->data + batch * heads->strides[0] + head * heads->strides[1] +
           position * heads->strides[2];
}

static void assert_query(const tg_kernels *k, const tg_attention *a, int64_t batch, int64_t query,
                         int64_t head)
{
    double total = 0, *sums = TG_NEW(arena, double, a->value_depth);
    int64_t key_head = head / (a->heads / a->key_heads);
    const int64_t row = batch * a->queries + query;
    for (int64_t key = 0; key < a->keys && (!a->causal || key <= query); key++) {
        if ((a->first.data && key < a->first.data[row]) ||
            (a->last.data && key > a->last.data[row]))
            continue;
        double score = 0;
        for (int64_t i = 0; i < a->depth; i++)
            score += (double)row_of(&a->q, batch, head, query)[i] *
                     row_of(&a->k, batch, key_head, key)[i];
        double weight =
            exp(score * a->scale + (a->mask.data ? row_of(&a->mask, batch, head, query)[key] : 0));
        total += weight;
        for (int64_t i = 0; i < a->value_depth; i++)
            sums[i] += weight * row_of(&a->v, batch, key_head, key)[i];
    }
    for (int64_t i = 0; i < a->value_depth; i++)
        assert_close(k, a->y[((batch * a->queries + query) * a->heads + head) * a->value_depth + i],
                     total > 0 ? sums[i] / total : 0, 2e-6);
}

static tg_key_bound random_bound(const tg_attention *a)
{
    int64_t *keys = TG_NEW(arena, int64_t, a->batch * a->queries), near = random_in(0, a->keys);
    for (int64_t i = 0; i < a->batch * a->queries; i++)
        keys[i] = random_in(0, 40) ? near + random_in(-20, 20) : ONE_OF(INT64_MIN, INT64_MAX);
    return (tg_key_bound){random_in(0, 2) ? NULL : keys, {a->queries, 0, 1}};
}

/* With holes, and padding at either end. */
static tg_heads random_mask(const tg_attention *a)
{
    float *mask = random_floats(a->batch * a->keys);
    for (int64_t i = 0; i < a->batch; i++) {
        const int64_t begin = ONE_OF(0, random_in(0, a->keys)),
                      end = ONE_OF(a->keys, random_in(0, a->keys));
        for (int64_t key = 0; key < a->keys; key++)
            if (key < begin || key >= end || mask[i * a->keys + key] < -0.5f)
                mask[i * a->keys + key] = -INFINITY;
    }
    return (tg_heads){mask, {a->keys}};
}

/* Also leaves in the floats what the halves keep. */
static const uint16_t *halves_of(const tg_kernels *k, const tg_heads *heads, int64_t batch)
{
    const int64_t count = batch * heads->strides[0];
    uint16_t *halves = (uint16_t *)random_floats(tg_divide_up(count, 2));
    k->to_float16(count, halves, heads->data);
    k->from_float16(count, (float *)heads->data, halves);
    return halves;
}

static void try_attention(tg_run *run, const tg_kernels *k)
{
    tg_attention a = {random_in(0, 2),
                      4,
                      ONE_OF(1, 2, 4),
                      random_in(0, 2) ? edgy_size() : random_in(1, 2),
                      random_in(0, 15) ? edgy_size() : random_in(100, 1700),
                      ONE_OF(1, 8, 19),
                      ONE_OF(1, 16, 19, 70),
                      random_in(0, 1),
                      0.3F};
    a.q = random_heads(a.batch, a.heads, a.queries, a.depth);
    a.k = random_heads(a.batch, a.key_heads, a.keys, a.depth);
    a.v = random_heads(a.batch, a.key_heads, a.keys, a.value_depth);
    a.mask = random_in(0, 1) ? random_mask(&a) : a.mask;
    a.first = random_bound(&a);
    a.last = random_bound(&a);
    a.y = random_floats(a.batch * a.queries * a.heads * a.value_depth);
    tg_attention given = a;
    given.has_halves = random_in(0, 2) == 0;
    if (given.has_halves) {
        given.k.data = halves_of(k, &a.k, a.batch);
        given.v.data = halves_of(k, &a.v, a.batch);
    }
    k->attention(run, &given);
    for (int64_t i = 0; i < a.batch * a.queries * a.heads; i++)
        assert_query(k, &a, i / a.heads / a.queries, i / a.heads % a.queries, i % a.heads);
}

static void assert_normalised(const tg_kernels *k, const tg_norm *n, const float *x, const float *y)
{
    double mean = 0, variance = 0, total = 0, count = (double)n->columns;
    for (int64_t i = 0; i < n->columns && n->kind == TG_LAYER_NORM; i++)
        mean += x[i] / count;
    for (int64_t i = 0; i < n->columns; i++) {
        variance += (x[i] - mean) * (x[i] - mean) / count;
        total += x[i] == INFINITY ? NAN : exp(x[i] + 0.0);
    }
    for (int64_t i = 0; i < n->columns; i++) {
        double want = n->kind == TG_SOFTMAX ? exp(x[i] + 0.0) / total : x[i] - log(total);
        if (n->weight)
            want = (x[i] - mean) / sqrt(variance + n->epsilon) * n->weight[i] + n->bias[i];
        assert_close(k, y[i], want, 1e-5);
    }
}

static void try_norm(tg_run *run, const tg_kernels *k)
{
    tg_norm n = {random_in(TG_LAYER_NORM, TG_LOG_SOFTMAX), edgy_size(),
                 random_in(0, 5) ? edgy_size() : 1031, 1e-3F};
    n.x = edgy_floats(n.rows * n.columns);
    n.y = random_floats(n.rows * n.columns);
    const bool is_affine = n.kind == TG_LAYER_NORM || n.kind == TG_RMS_NORM;
    n.weight = is_affine ? random_floats(n.columns) : NULL;
    n.bias = is_affine ? random_floats(n.columns) : NULL;
    k->norm(run, &n);
    for (int64_t row = 0; row < n.rows; row++)
        assert_normalised(k, &n, n.x + row * n.columns, n.y + row * n.columns);
}

static void try_group_norm(tg_run *run, const tg_kernels *k)
{
    tg_group_norm n = {random_in(0, 2),        random_in(1, 3), ONE_OF(1, 2, 7, 16),
                       ONE_OF(1, 5, 128, 301), random_in(0, 1), 1e-3F};
    const int64_t width = n.groups * n.channels, size = n.channels * n.pixels,
                  total = n.batch * n.groups * size;
    float *x = random_floats(total), offset = (float)ONE_OF(0, 8);
    for (int64_t i = 0; i < total; i++)
        x[i] += offset;
    n.x = x, n.y = random_floats(total);
    n.weight = random_in(0, 1) ? random_floats(width) : NULL;
    n.bias = random_in(0, 1) ? random_floats(width) : NULL;
    k->group_norm(run, &n);
    int64_t *places = TG_NEW(arena, int64_t, size);
    for (int64_t group = 0; group < n.batch * n.groups; group++) {
        const int64_t first = group % n.groups * n.channels;
        double mean = 0, variance = 0;
        for (int64_t i = 0; i < size; i++) {
            const int64_t pixel = group / n.groups * n.pixels + i % n.pixels;
            places[i] =
                n.has_channels_last ? pixel * width + first + i / n.pixels : group * size + i;
            mean += x[places[i]] / (double)size;
        }
        for (int64_t i = 0; i < size; i++)
            variance += pow(x[places[i]] - mean, 2) / (double)size;
        for (int64_t i = 0; i < size; i++) {
            const int64_t channel = first + i / n.pixels;
            const double want = (x[places[i]] - mean) / sqrt(variance + n.epsilon) *
                                (n.weight ? n.weight[channel] : 1);
            assert_close(k, n.y[places[i]], want + (n.bias ? n.bias[channel] : 0), 5e-5);
        }
    }
}

/* The first of equals stays, and NaN beats every number. */
static double plainly_reduced(tg_reduction kind, const float *line, int64_t count, int64_t stride)
{
    const double sign = kind == TG_SMALLEST || kind == TG_ARGMIN ? -1 : 1;
    double sum = 0;
    int64_t best = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += line[i * stride];
        if (!isnan(line[best * stride]) && !(sign * line[i * stride] <= sign * line[best * stride]))
            best = i;
    }
    return kind == TG_SUM                           ? sum
           : kind == TG_ARGMAX || kind == TG_ARGMIN ? (double)best
                                                    : line[best * stride];
}

/* Of an array, or of a loop that reads it backwards. */
static void try_reduce(tg_run *run, const tg_kernels *k)
{
    const bool is_long = random_in(0, 15) == 0;
    const int64_t outer = is_long ? 1 : ONE_OF(0, 1, 3, 131),
                  inner = ONE_OF(1, 1, 2, 17, outer < 9 && !is_long ? 1031 : 3);
    const int64_t count =
        is_long ? 70001 / inner : 1 + edgy_size() * ONE_OF(1, outer * inner < 99 ? 29 : 1);
    const int64_t total = outer * count * inner;
    tg_reduce r = {ONE_OF(TG_SUM, TG_LARGEST, TG_SMALLEST, TG_ARGMAX, TG_ARGMIN),
                   ONE_OF(TG_FLOAT32, TG_FLOAT64),
                   0,
                   outer,
                   count,
                   inner};
    const int64_t bytes = r.type == TG_FLOAT32 ? 4 : 8, is_made = random_in(0, 1);
    const float *x = random_in(0, 1) ? edgy_floats(total) : random_floats(total);
    char *stored = (char *)random_floats(total * bytes / 4);
    for (int64_t i = 0; i < total; i++)
        memcpy(stored + (is_made ? total - 1 - i : i) * bytes,
               bytes == 4 ? (void *)&x[i] : &(double){x[i]}, bytes);
    const tg_operand operands[] = {
        {NULL, bytes, {count * inner, inner, 1}},
        {stored + (total - 1) * bytes, bytes, {-count * inner, -inner, -1}}};
    const tg_loop loop = {3, {outer, count, inner}, .operand_count = 2, .operands = operands};
    r.x = is_made ? NULL : stored;
    r.source = is_made ? &loop : NULL;
    const bool locates = r.kind == TG_ARGMAX || r.kind == TG_ARGMIN;
    r.y = random_floats(outer * inner * (locates ? 2 : bytes / 4));
    k->reduce(run, &r);
    for (int64_t at = 0; at < outer * inner; at++) {
        const double got = locates      ? (double)((int64_t *)r.y)[at]
                           : bytes == 4 ? ((float *)r.y)[at]
                                        : ((double *)r.y)[at];
        assert_close(
            k, got,
            plainly_reduced(r.kind, x + at / inner * count * inner + at % inner, count, inner),
            r.kind == TG_SUM ? 1e-6 * sqrt((double)count) + 1e-5 : 0);
    }
}

static void subtract(const tg_kernels *k, int64_t n, void *const *strip)
{
    k->sub(n, strip[0], strip[1], strip[2]);
}

/* Dense in a random order of the axes, and perhaps repeating along some, or running backwards. */
static tg_operand random_operand(const tg_loop *loop, bool may_repeat)
{
    tg_operand operand = {.element_bytes = sizeof(float)};
    int64_t count = 1, first = random_in(0, 3), step = ONE_OF(1, 3);
    for (int64_t i = 0; i < 4; i++) {
        int64_t axis = (first + i * step) % 4;
        operand.strides[axis] = may_repeat && random_in(0, 3) == 0 ? 0 : count;
        count *= operand.strides[axis] ? loop->shape[axis] : 1;
    }
    float *data = random_floats(count);
    for (int axis = 0; may_repeat && count && axis < 4; axis++) {
        if (random_in(0, 5) == 0) {
            data += (loop->shape[axis] - 1) * operand.strides[axis];
            operand.strides[axis] *= -1;
        }
    }
    operand.data = data;
    return operand;
}

static void try_loop(tg_run *run, const tg_kernels *k)
{
    tg_operand operands[3];
    tg_loop loop = {
        4,
        {ONE_OF(1, 2, 2, 4), edgy_size(), ONE_OF(1, 3), random_in(0, 3) ? edgy_size() : 521},
        random_in(0, 1) ? subtract : NULL,
        1};
    loop.operand_count = loop.body ? 3 : 2;
    loop.operands = operands;
    for (int i = 0; i < 3; i++)
        operands[i] = random_operand(&loop, i > 0);
    k->loop(run, &loop);
    for (int64_t at = 0; at < loop.shape[0] * volume(loop.shape + 1); at++) {
        float values[3];
        for (int i = 0; i < 3; i++) {
            const float *element = operands[i].data;
            for (int64_t axis = 0, rest = at; axis < 4; rest /= loop.shape[axis++])
                element += rest % loop.shape[axis] * operands[i].strides[axis];
            values[i] = *element;
        }
        assert_close(k, values[0], loop.body ? values[1] - values[2] : values[1], 0);
    }
}

/* In float64, a resize is plain loops. Its weights are held against PyTorch elsewhere. */
static void try_resize(tg_run *run, const tg_kernels *k)
{
    tg_resize r = {ONE_OF(TG_LINEAR, TG_CUBIC, TG_AREA),
                   ONE_OF(TG_FLOAT32, TG_UINT8),
                   TG_FLOAT32,
                   .antialiases = random_in(0, 1),
                   .count = random_in(0, 3),
                   .channels = ONE_OF(1, 3, 17)};
    r.y_type = ONE_OF(TG_FLOAT32, r.x_type);
    bool is_rounded = r.y_type == TG_UINT8;
    r.mode = is_rounded ? TG_LINEAR : r.mode; /* which cannot overshoot between the axes */
    for (int axis = 0; axis < 2; axis++) {
        r.input[axis] = tg_larger(edgy_size(), 1);
        r.output[axis] = random_in(0, 4) ? tg_larger(edgy_size(), 1) : r.input[axis];
    }
    int64_t from = r.count * r.channels * r.input[0] * r.input[1],
            to = r.count * r.channels * r.output[0] * r.output[1];
    float *reals = random_floats(from), *result = random_floats(to);
    uint8_t *levels = (uint8_t *)(reals + from) - from, *rounded = (uint8_t *)(result + to) - to;
    double *x = TG_NEW(arena, double, from), *y = TG_NEW(arena, double, to);
    for (int64_t i = 0; i < from; i++)
        x[i] = r.x_type == TG_FLOAT32 ? (reals[i] *= 255) : (float)levels[i];
    r.x = r.x_type == TG_FLOAT32 ? (void *)reals : levels;
    r.y = is_rounded ? (void *)rounded : result;
    k->resize(run, &r);
    r.x_type = r.y_type = TG_FLOAT64, r.x = x, r.y = y;
    k->resize(run, &r);
    for (int64_t i = 0; i < to;
         i++) /* a position up to 131 is rounded to 1e-5, and levels differ by up to 510 */
        assert_close(k, is_rounded ? (float)rounded[i] : result[i], y[i], is_rounded ? 1.05 : 0.02);
}

static bool comes_first(const tg_sort *s, const float *a, const float *b)
{
    for (int64_t key = 0; key < s->keys; key++) {
        float first = isnan(a[key]) ? 99 : a[key], second = isnan(b[key]) ? 99 : b[key];
        if (first != second)
            return (first < second) != s->descends;
    }
    return a < b;
}

static void try_sort(tg_run *run, const tg_kernels *k)
{
    tg_sort s = {TG_FLOAT32, random_in(0, 1), ONE_OF(0, 1, 3, 35),
                 ONE_OF(0, 1, 12, 13, 64, 128, 129, 300), ONE_OF(1, 1, 2, 3)};
    s.count = s.rows > 64 ? s.count % 4 : s.count;
    s.kept = random_in(0, 1) ? s.rows : random_in(0, tg_smaller(s.rows, 70));
    float *x = random_floats(s.count * s.rows * s.keys);
    for (int64_t i = 0; i < s.count * s.rows * s.keys; i++)
        x[i] = random_in(0, 30) ? roundf(9 * x[i]) : NAN;
    s.x = x;
    s.y = (int64_t *)random_floats(2 * s.count * s.kept);
    int64_t *places = TG_NEW(arena, int64_t, s.count * s.kept);
    s.places = s.keys == 1 && !s.descends && random_in(0, 1) ? places : NULL;
    for (int64_t i = 0; i < s.count * s.kept; i++)
        places[i] = s.places ? random_in(0, s.rows - 1) : i % s.kept;
    k->sort(run, &s);
    for (int64_t i = 0; i < s.count * s.kept; i++) {
        const float *rows = x + i / s.kept * s.rows * s.keys;
        int64_t before = 0;
        for (int64_t other = 0; other < s.rows; other++)
            before += comes_first(&s, rows + other * s.keys, rows + s.y[i] * s.keys);
        assert_int_equal(before, places[i]);
    }
}

KERNEL_TEST(pool, TRIALS)
KERNEL_TEST(attention, TRIALS)
KERNEL_TEST(norm, TRIALS)
KERNEL_TEST(group_norm, TRIALS / 4)
KERNEL_TEST(reduce, TRIALS)
KERNEL_TEST(loop, TRIALS)
KERNEL_TEST(resize, TRIALS)
KERNEL_TEST(sort, TRIALS / 4)

int main(void)
{
    const struct CMUnitTest tests[] = {ENTRY(pool),       ENTRY(attention), ENTRY(norm),
                                       ENTRY(group_norm), ENTRY(reduce),    ENTRY(loop),
                                       ENTRY(resize),     ENTRY(sort)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
