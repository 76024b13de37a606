/* Rounds a matrix so that its results, rather than its weights, change least.
 *
 * The error of a column is e'Ce, where e is what rounding takes from its weights and C is the
 * covariance of the inputs. With C = LDL', that is the sum of D[k] (e[k] + sum of L[j][k] e[j] over
 * j > k)^2. So the weights are rounded from the last to the first, each after the errors of the
 * later ones have been added to it. This is GPTQ, in the form that needs no inverse. */
#include <math.h>

#include "codegen/quantise/matrix.h"
#include "runtime/kernels/products/rotation.h"

/* These were chosen on ResNets, BERTs and SmolLM2. */
#define DAMPING 0.005       /* of the mean variance, added to each */
#define NIBBLE_DAMPING 0.02 /* larger corrections would often pass the last nibble */
#define LEAST_SQUARES 0.02  /* likewise, for what a factor goes by */
#define NIBBLE_REACH 72     /* of a column's largest weight, in steps of its scale */

enum { STEP = TG_ROTATED }; /* of the depth: errors from before it are added by a matmul */

typedef struct {
    tg_integers *out;
    float *weights;       /* each is replaced by its error */
    const float *means;   /* of the inputs */
    int64_t first;        /* the depth at which the step begins */
    const float *carried; /* [columns][STEP], or NULL */
    const float *lower;   /* L from the step's corner on, or NULL */
    int64_t lower_stride;
} rounding;

/* ---- The inputs ---- */

static void take_coding(tg_integers *out)
{
    for (int64_t k = 0; k < out->depth; k++) {
        const int64_t channel = k % out->input->channels;
        out->factors[k] = 1 / out->input->steps[channel];
        out->centres[k] = (TG_BYTE_ZERO - out->input->zeros[channel]) * out->input->steps[channel];
    }
}

/* Once they are rotated, the noise of rounding goes with the size of all the inputs times that of
 * all the weights, which is least if each input is as large as its weights: for exponents of 0.25.
 * That of the weights is mostly made up for, and is then least if they are all alike. */
static void balance(tg_arena *arena, tg_integers *out, const float *weights,
                    const tg_moments *moments)
{
    double *squares = TG_NEW(arena, double, out->depth), all_squares = 0, all_variances = 0;
    for (int64_t n = 0; n < out->columns; n++)
        for (int64_t k = 0; k < out->depth; k++)
            squares[k] += (double)weights[n * out->stride + k] * weights[n * out->stride + k];
    for (int64_t k = 0; k < out->depth; k++) {
        all_squares += squares[k];
        all_variances += moments->rows > 1 ? tg_covariance_of(moments, k, k) : 0;
    }
    const double least = LEAST_SQUARES / (double)out->depth;
    for (int64_t k = 0; k < out->depth; k++) {
        out->centres[k] = (float)tg_mean_of(moments, k);
        out->factors[k] =
            all_squares > 0 && isnormal(all_variances)
                ? (float)(pow(squares[k] / all_squares + least, 0.35) /
                          pow(tg_covariance_of(moments, k, k) / all_variances + least, 0.15))
                : 1;
    }
}

static void rotate_rows(float *rows, int64_t count)
{
    for (int64_t at = 0; at < count; at += TG_ROTATED)
        rotate(rows + at);
}

/* ---- The covariance ---- */

static void transpose_square(float *c, int64_t size)
{
    for (int64_t i = 0; i < size; i++) {
        for (int64_t j = 0; j < i; j++) {
            const float other = c[j * size + i];
            c[j * size + i] = c[i * size + j];
            c[i * size + j] = other;
        }
    }
}

/* Of one block of the inputs, as the kernel has them. */
static void fill_covariance(float *c, const tg_integers *out, const tg_moments *moments,
                            int64_t first, int64_t size)
{
    const float *factors = out->factors + first;
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = 0; j <= i; j++)
            c[i * size + j] = c[j * size + i] =
                (float)(tg_covariance_of(moments, first + i, first + j) * factors[i] * factors[j]);
    if (out->input)
        return;
    rotate_rows(c, size * size);
    transpose_square(c, size);
    rotate_rows(c, size * size);
}

static float dot(const float *a, const float *b, int64_t count)
{
    enum { SUMS = 4 };
    vec sums[SUMS] = {{0}};
    int64_t at = 0;
    for (; at + (int64_t)SUMS * LANES <= count; at += (int64_t)SUMS * LANES) {
        UNROLLED
        for (int64_t i = 0; i < SUMS; i++)
            sums[i] += load(a + at + i * LANES) * load(b + at + i * LANES);
    }
    float total = sum_of_lanes(sums[0] + sums[1] + (sums[2] + sums[3]));
    for (; at < count; at++)
        total += a[at] * b[at];
    return total;
}

/* Replaces C by L, with zeros from the diagonal on. False if the inputs never varied. */
static bool factorise(float *c, int64_t size, double share, float *scratch)
{
    double trace = 0;
    for (int64_t i = 0; i < size; i++)
        trace += c[i * size + i];
    const float damping = (float)(share * trace / (double)size);
    if (!isnormal(damping))
        return false;
    float *pivots = scratch, *scaled = scratch + size;
    for (int64_t i = 0; i < size; i++) {
        float *row = c + i * size;
        for (int64_t j = 0; j < i; j++) {
            scaled[j] = row[j] - dot(scaled, c + j * size, j);
            row[j] = scaled[j] / pivots[j];
        }
        pivots[i] = damping + fmaxf(row[i] - dot(scaled, row, i), 0);
        memset(row + i, 0, (size - i) * sizeof *row);
    }
    return true;
}

typedef struct {
    const tg_integers *out;
    const tg_moments *moments;
    int64_t size;  /* of each but the last */
    float **lower; /* of each; NULL if its inputs never varied */
} blocks;

static void factorise_blocks(const void *context, tg_span span, void *scratch)
{
    const blocks *b = context;
    for (int64_t i = span.begin; i < span.end; i++) {
        const int64_t first = i * b->size, size = tg_smaller(b->size, b->out->stride - first);
        fill_covariance(b->lower[i], b->out, b->moments, first, size);
        if (!factorise(b->lower[i], size,
                       b->out->format == TG_NIBBLE_WEIGHTS ? NIBBLE_DAMPING : DAMPING, scratch))
            b->lower[i] = NULL;
    }
}

/* ---- The weights ---- */

static float scale_for(const float *w, int64_t count, tg_weight_format format)
{
    float largest = 0, largest_pair = 0;
    for (int64_t k = 0; k < count; k += 2) {
        const float pair = fabsf(w[k] + w[k + 1]),
                    own = fabsf(w[k]) > fabsf(w[k + 1]) ? fabsf(w[k]) : fabsf(w[k + 1]);
        largest = own > largest ? own : largest;
        largest_pair = pair > largest_pair ? pair : largest_pair;
    }
    const float scale = format == TG_NIBBLE_WEIGHTS
                            ? largest / NIBBLE_REACH
                            : fmaxf(largest / INT8_MAX, largest_pair / TG_PAIR_LIMIT);
    return isnormal(scale) ? scale : 0;
}

/* Moves what the means of the inputs give into the shift, and leaves weights in steps of their
 * scale. */
static void prepare_columns(const void *context, tg_span columns, void *scratch)
{
    (void)scratch;
    const rounding *r = context;
    tg_integers *out = r->out;
    for (int64_t n = columns.begin; n < columns.end; n++) {
        float *w = r->weights + n * out->stride;
        out->shifts[n] = dot(w, r->means, out->depth);
        for (int64_t k = 0; k < out->depth; k++)
            w[k] /= out->input ? out->factors[k] : out->factors[k] * TG_ROTATED;
        if (!out->input)
            rotate_rows(w, out->stride);
        out->scales[n] = scale_for(w, out->stride, out->format);
        const float factor = out->scales[n] > 0 ? 1 / out->scales[n] : 0;
        for (int64_t k = 0; k < out->stride; k += LANES)
            store(w + k, load(w + k) * factor);
    }
}

static int nearest_within(float x, int min, int max)
{
    return (int)lrintf(x > (float)max ? (float)max : x > (float)min ? x : (float)min);
}

static float error_with(const float *group, int multiplier)
{
    vec errors = {0};
    for (int k = 0; k < TG_NIBBLE_GROUP; k += LANES) {
        const vec steps = load(group + k) * (1 / (float)multiplier),
                  error = steps - (clamped(steps, -8, 7) + 0x1.8p23f - 0x1.8p23f);
        errors += error * error;
    }
    return sum_of_lanes(errors) * (float)(multiplier * multiplier);
}

static int multiplier_for(const float *group)
{
    vec largest = {0};
    for (int k = 0; k < TG_NIBBLE_GROUP; k += LANES)
        largest = larger(largest, absolute(load(group + k)));
    const int likely = nearest_within(largest_lane(largest) / 8, 2, 7);
    int best = likely;
    float least = INFINITY;
    for (int i = 0; i < 6; i++) {
        const int multiplier = (likely - 1 + i / 2) * (i % 2 ? -1 : 1);
        const float error = error_with(group, multiplier);
        if (error < least)
            least = error, best = multiplier;
    }
    return best;
}

static int rounded(const tg_integers *out, const float *targets, int64_t column, int64_t first,
                   int k)
{
    const int64_t at = column * out->stride + first + k;
    if (out->format == TG_NIBBLE_WEIGHTS) {
        int8_t *multiplier = &out->multipliers[at / TG_NIBBLE_GROUP];
        if (!*multiplier)
            *multiplier = (int8_t)multiplier_for(targets + k + 1 - TG_NIBBLE_GROUP);
        return nearest_within(targets[k] / (float)*multiplier, -8, 7) * *multiplier;
    }
    const int other = k % 2 ? 0 : out->values[at + 1];
    return nearest_within(targets[k], (int)tg_larger(-INT8_MAX, -TG_PAIR_LIMIT - other),
                          (int)tg_smaller(INT8_MAX, TG_PAIR_LIMIT - other));
}

static void round_step(const void *context, tg_span columns, void *scratch)
{
    (void)scratch;
    const rounding *r = context;
    for (int64_t n = columns.begin; n < columns.end; n++) {
        float *w = r->weights + n * r->out->stride + r->first, targets[STEP];
        int8_t *values = r->out->values + n * r->out->stride + r->first;
        for (int k = 0; k < STEP; k++)
            targets[k] = w[k] + (r->carried ? r->carried[n * STEP + k] : 0);
        for (int k = STEP; k--;) {
            values[k] = (int8_t)rounded(r->out, targets, n, r->first, k);
            w[k] -= (float)values[k];
            for (int j = 0; r->lower && j < k; j += LANES)
                store(targets + j,
                      load(targets + j) + load(r->lower + k * r->lower_stride + j) * w[k]);
        }
    }
}

static void round_block(tg_run *run, rounding r, const float *lower, int64_t first, int64_t size)
{
    enum { COST_OF_WEIGHT = 1000 };
    tg_arena arena = {0};
    const int64_t columns = r.out->columns;
    float *packed = TG_NEW(&arena, float, size *STEP),
          *carried = TG_NEW(&arena, float, columns *STEP);
    for (int64_t at = size - STEP, done = 0; at >= 0; at -= STEP, done += STEP) {
        r.first = first + at;
        r.lower = lower ? lower + at * size + at : NULL;
        r.lower_stride = size;
        r.carried = lower && done ? carried : NULL;
        if (r.carried) {
            run->kernels->pack(
                run, &(tg_pack){1, done, STEP, r.lower + STEP * size, {0, size, 1}, packed});
            run->kernels->matmul(run, &(tg_matmul){1,
                                                   columns,
                                                   done,
                                                   STEP,
                                                   r.weights + r.first + STEP,
                                                   {0, r.out->stride},
                                                   packed,
                                                   carried});
        }
        tg_run_spans(run, round_step, &r, columns, (double)columns * STEP * COST_OF_WEIGHT, 0);
    }
    tg_arena_free(&arena);
}

/* The bytes of the mean are not those of 0, and what they give is in the shift already. */
static void take_back_means(tg_integers *out, const float *means)
{
    for (int64_t n = 0; n < out->columns; n++) {
        double sum = 0;
        for (int64_t k = 0; k < out->depth; k++)
            sum += (double)out->values[n * out->stride + k] * (means[k] - out->centres[k]) *
                   out->factors[k];
        out->shifts[n] -= (float)(sum * out->scales[n]);
    }
}

void tg_round_matrix(tg_arena *arena, tg_run *run, float *weights, const tg_moments *moments,
                     tg_integers *out)
{
    const int64_t columns = out->columns, stride = out->stride;
    out->values = TG_NEW(arena, int8_t, columns * stride);
    out->multipliers = TG_NEW(arena, int8_t, columns * stride / TG_NIBBLE_GROUP);
    out->scales = TG_NEW(arena, float, columns);
    out->shifts = TG_NEW(arena, float, columns);
    out->centres = TG_NEW(arena, float, stride);
    out->factors = TG_NEW(arena, float, stride);
    if (out->input)
        take_coding(out);
    else
        balance(arena, out, weights, moments);
    float *means = TG_NEW(arena, float, stride);
    for (int64_t k = 0; k < out->depth; k++)
        means[k] = (float)tg_mean_of(moments, k);
    const rounding r = {out, weights, means};
    tg_run_spans(run, prepare_columns, &r, columns, (double)(columns * stride) * TG_ROTATED, 0);
    const int64_t block = moments->rows > 1 ? moments->block : STEP;
    const int64_t count = tg_divide_up(stride, block);
    tg_arena passing = {0};
    const blocks b = {out, moments, block, TG_NEW(&passing, float *, count)};
    for (int64_t i = 0; i < count && moments->rows > 1; i++)
        b.lower[i] = TG_NEW(&passing, float, block *block);
    if (moments->rows > 1)
        tg_run_spans(run, factorise_blocks, &b, count, (double)(stride * block * block),
                     2 * (double)block * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        round_block(run, r, b.lower[i], i * block, tg_smaller(block, stride - i * block));
    tg_arena_free(&passing);
    if (out->input)
        take_back_means(out, means);
}
