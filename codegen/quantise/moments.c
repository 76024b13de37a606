/* The means and covariances of a layer's inputs, summed by the model's own kernels. */
#include <math.h>
#include <string.h>

#include "codegen/quantise/matrix.h"

/* Time and memory grow with it, and the error hardly falls any more. */
enum { LARGEST_BLOCK = 1024 };
enum { FEW_ROWS = 64, MOST_WAITING = 4 * FEW_ROWS };

tg_moments tg_moments_new(tg_arena *arena, int64_t depth)
{
    depth = tg_round_up(depth, TG_ROTATED);
    const int64_t block =
        tg_round_up(tg_divide_up(depth, tg_divide_up(depth, LARGEST_BLOCK)), TG_ROTATED);
    return (tg_moments){depth, block, .sums = TG_NEW(arena, double, depth),
                        .products = TG_NEW(arena, float, depth *block)};
}

/* Multiplies the row by the root of its weight. One that is not finite gets none. */
static void weigh(tg_moments *m, float *row, bool is_scaled)
{
    enum { SUMS = 8 };
    float squares[SUMS] = {0}, total = 0;
    for (int64_t k = 0; k < m->depth; k += SUMS)
        for (int i = 0; i < SUMS; i++)
            squares[i] += row[k + i] * row[k + i];
    for (int i = 0; i < SUMS; i++)
        total += squares[i];
    if (!isnormal(total)) {
        memset(row, 0, m->depth * sizeof *row);
        return;
    }
    const float weight = is_scaled ? 1 / total : 1, root = sqrtf(weight);
    m->rows++;
    m->weight += weight;
    for (int64_t k = 0; k < m->depth; k++) {
        m->sums[k] += (double)weight * row[k];
        row[k] *= root;
    }
}

/* Only those on and below the diagonal, in bands of rows. */
static void add_products(tg_run *run, tg_moments *m, const float *rows, int64_t count,
                         int64_t first)
{
    enum { BAND = 96 };
    const tg_kernels *k = run->kernels;
    const int64_t size = tg_smaller(m->block, m->depth - first), word = sizeof(float);
    float *turned = tg_run_passing(run, (double)((2 * count + BAND) * size * word));
    if (!turned)
        return;
    float *packed = turned + count * size, *products = packed + count * size;
    const tg_operand operands[] = {{turned, word, {count, 1}}, {rows + first, word, {1, m->depth}}};
    k->loop(run, &(tg_loop){2, {size, count}, .operand_count = 2, .operands = operands});
    k->pack(run, &(tg_pack){1, count, size, rows + first, {0, m->depth, 1}, packed});
    for (int64_t top = 0; top < size; top += BAND) {
        const int64_t end = tg_smaller(top + BAND, size);
        k->matmul(
            run, &(tg_matmul){
                     1, end - top, count, end, turned + top * count, {0, count}, packed, products});
        for (int64_t i = top; i < end; i++) {
            float *sums = m->products + (first + i) * m->block;
            k->add(i + 1, sums, sums, products + (i - top) * end);
        }
    }
}

static void add_all_products(tg_run *run, tg_moments *m, const float *rows, int64_t count)
{
    for (int64_t first = 0; count && first < m->depth; first += m->block)
        add_products(run, m, rows, count, first);
}

void tg_finish_moments(tg_run *run, tg_moments *m)
{
    add_all_products(run, m, m->waiting, m->waiting_count);
    m->waiting_count = 0;
}

void tg_add_moments(tg_arena *arena, tg_run *run, tg_moments *m, float *rows, int64_t count,
                    bool are_scaled)
{
    for (int64_t i = 0; i < count; i++)
        weigh(m, rows + i * m->depth, are_scaled);
    if (count > FEW_ROWS) {
        add_all_products(run, m, rows, count);
        return;
    }
    m->waiting = m->waiting ? m->waiting : TG_NEW(arena, float, MOST_WAITING * m->depth);
    if (m->waiting_count + count > MOST_WAITING)
        tg_finish_moments(run, m);
    memcpy(m->waiting + m->waiting_count * m->depth, rows, count * m->depth * sizeof *rows);
    m->waiting_count += count;
}

double tg_mean_of(const tg_moments *m, int64_t input)
{
    return m->rows > 0 ? m->sums[input] / m->weight : 0;
}

double tg_covariance_of(const tg_moments *m, int64_t first, int64_t second)
{
    const int64_t row = tg_larger(first, second), column = tg_smaller(first, second);
    const double covariance = m->products[row * m->block + column % m->block] / m->weight -
                              tg_mean_of(m, row) * tg_mean_of(m, column);
    return row == column ? fmax(covariance, 0)
                         : covariance * m->rows / (m->rows + (double)m->block / 8);
}
