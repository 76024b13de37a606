/* One direction of one layer of a recurrent network. What the inputs add to the gates has been
 * computed for all steps at once; what is left is a product with the hidden state in each. */
#include <math.h>
#include <string.h>

#include "runtime/instance/run.h"

enum { INPUTS, WEIGHTS, BIAS, PROJECTION, HIDDEN, CELLS, KIND, REVERSES, COUNTS };

/* Each takes one row: `gates` is what the hidden state gives, and may be overwritten. */
typedef struct {
    const tg_kernels *k;
    int64_t size;
    const float *inputs, *before;
    float *gates, *cells, *hidden;
} unit;

/* The gates are input, forget, candidate and output. */
static void lstm(const unit *u)
{
    const int64_t n = u->size;
    float *input = u->gates, *forget = input + n, *candidate = forget + n, *output = candidate + n;
    u->k->add(4 * n, u->gates, u->gates, u->inputs);
    u->k->sigmoid(2 * n, input, input);
    u->k->tanh(n, candidate, candidate);
    u->k->sigmoid(n, output, output);
    u->k->mul(n, input, input, candidate);
    u->k->mul(n, forget, forget, u->cells);
    u->k->add(n, u->cells, forget, input);
    u->k->tanh(n, candidate, u->cells);
    u->k->mul(n, u->hidden, output, candidate);
}

/* The gates are reset, update and candidate. */
static void gru(const unit *u)
{
    const int64_t n = u->size;
    float *reset = u->gates, *update = reset + n, *candidate = update + n;
    u->k->add(2 * n, reset, reset, u->inputs);
    u->k->sigmoid(2 * n, reset, reset);
    u->k->mul(n, candidate, candidate, reset);
    u->k->add(n, candidate, candidate, u->inputs + 2 * n);
    u->k->tanh(n, candidate, candidate);
    u->k->sub(n, reset, u->before, candidate);
    u->k->mul(n, reset, reset, update);
    u->k->add(n, u->hidden, reset, candidate);
}

static void plain_tanh(const unit *u)
{
    u->k->add(u->size, u->gates, u->gates, u->inputs);
    u->k->tanh(u->size, u->hidden, u->gates);
}

static void plain_relu(const unit *u)
{
    u->k->add(u->size, u->gates, u->gates, u->inputs);
    u->k->clamp(u->size, u->hidden, u->gates, 0, INFINITY);
}

/* y = x times a matrix that TG_PACK has laid out, plus a bias or NULL. */
static void multiply(tg_run *run, float *y, const float *x, int64_t rows, const DLTensor *packed,
                     int64_t columns, const float *bias)
{
    const int64_t depth = packed->shape[2];
    run->kernels->matmul(run, &(tg_matmul){1, rows, depth, columns, .strides = {0, depth}, .x = x,
                                           .w = packed->data, .y = y, .epilogue.bias = bias});
}

/* Whether they are those of sequences in order of falling length. */
static bool counts_fit(const int64_t *counts, int64_t steps, int64_t batch, int64_t rows)
{
    for (int64_t step = 0; step < steps; rows -= counts[step++])
        if (counts[step] < 1 || counts[step] > (step ? counts[step - 1] : batch))
            return false;
    return rows == 0;
}

tg_status tg_portable_recur(tg_custom_call *call)
{
    static void (*const units[])(const unit *) = {
        [TG_LSTM] = lstm, [TG_GRU] = gru, [TG_TANH_RNN] = plain_tanh, [TG_RELU_RNN] = plain_relu};
    tg_run *run = call->context;
    const tg_custom_argument *given = call->arguments;
    const int64_t rows = given[INPUTS].tensor.shape[0], gates = given[INPUTS].tensor.shape[1],
                  batch = given[HIDDEN].tensor.shape[0], width = given[HIDDEN].tensor.shape[1],
                  size = gates / tg_gates_of((tg_recurrence)given[KIND].integer);
    float *outputs = tg_expected_result(call, 0), *last = tg_expected_result(call, 1),
          *cells = tg_expected_result(call, 2);
    float *room = tg_run_passing(run, (double)batch * (double)(gates + size) * sizeof(float));
    if (!outputs || !last || !cells || !room || !batch)
        return TG_OK;
    const bool is_packed = given[COUNTS].kind == TG_IS_TENSOR, reverses = given[REVERSES].integer,
               projects = given[PROJECTION].kind == TG_IS_TENSOR;
    const int64_t *counts = given[COUNTS].tensor.data,
                  steps = is_packed ? given[COUNTS].tensor.shape[0] : rows / batch;
    if (is_packed && !counts_fit(counts, steps, batch, rows))
        return call->fail(call, TG_GUARD_FAILED, "its batch sizes are those of no packed sequence");
    memcpy(last, given[HIDDEN].tensor.data, batch * width * sizeof *last);
    memcpy(cells, given[CELLS].tensor.data, batch * given[CELLS].tensor.shape[1] * sizeof *cells);
    for (int64_t i = 0, done = 0; i < steps && !tg_run_stops(run); i++) {
        const int64_t count = is_packed ? counts[reverses ? steps - 1 - i : i] : batch,
                      first = reverses ? rows - done - count : done;
        const float *inputs = (const float *)given[INPUTS].tensor.data + first * gates;
        float *output = outputs + first * width, *hidden = projects ? room + batch * gates : output;
        multiply(run, room, last, count, &given[WEIGHTS].tensor, gates, given[BIAS].tensor.data);
        for (int64_t row = 0; row < count; row++)
            units[given[KIND].integer](&(unit){run->kernels, size, inputs + row * gates,
                                               last + row * width, room + row * gates,
                                               cells + row * size, hidden + row * size});
        if (projects)
            multiply(run, output, hidden, count, &given[PROJECTION].tensor, width, NULL);
        memcpy(last, output, count * width * sizeof *last);
        done += count;
    }
    tg_run_tally(run, NULL, 2 * (double)(rows * gates) * (double)width, 0);
    return TG_OK;
}
