/* One direction of one layer of a recurrent network. What the inputs add to the gates has been
 * computed for all steps at once; what is left is a product with the hidden state in each. */
#include <math.h>
#include <string.h>

#include "runtime/instance/run.h"

enum { INPUTS, WEIGHTS, BIAS, PROJECTION, HIDDEN, CELLS, KIND, REVERSES };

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

/* One row after another times a matrix that TG_PACK has laid out. */
static tg_matmul product_with(const DLTensor *packed, int64_t rows, int64_t columns)
{
    return (tg_matmul){
        1, rows, packed->shape[2], columns, .strides = {0, packed->shape[2]}, .w = packed->data};
}

tg_status tg_portable_recur(tg_custom_call *call)
{
    static void (*const units[])(const unit *) = {
        [TG_LSTM] = lstm, [TG_GRU] = gru, [TG_TANH_RNN] = plain_tanh, [TG_RELU_RNN] = plain_relu};
    tg_run *run = call->context;
    const tg_custom_argument *given = call->arguments;
    const int64_t *shape = given[INPUTS].tensor.shape, steps = shape[0], batch = shape[1],
                  gates = shape[2];
    const int64_t size = gates / tg_gates_of((tg_recurrence)given[KIND].integer),
                  width = given[HIDDEN].tensor.shape[1];
    float *outputs = tg_expected_result(call, 0), *cells = tg_expected_result(call, 1);
    float *room = tg_run_passing(run, (double)batch * (double)(gates + size) * sizeof(float));
    if (!outputs || !cells || !room || !batch)
        return TG_OK;
    memcpy(cells, given[CELLS].tensor.data, batch * given[CELLS].tensor.shape[1] * sizeof *cells);
    tg_matmul recurrence = product_with(&given[WEIGHTS].tensor, batch, gates);
    recurrence.x = given[HIDDEN].tensor.data;
    recurrence.y = room;
    recurrence.epilogue.bias = given[BIAS].tensor.data;
    const bool projects = given[PROJECTION].kind == TG_IS_TENSOR;
    for (int64_t i = 0; i < steps && !tg_run_stops(run); i++) {
        const int64_t step = given[REVERSES].integer ? steps - 1 - i : i;
        float *output = outputs + step * batch * width,
              *hidden = projects ? room + batch * gates : output;
        run->kernels->matmul(run, &recurrence);
        for (int64_t row = 0; row < batch; row++)
            units[given[KIND].integer](
                &(unit){run->kernels, size,
                        (const float *)given[INPUTS].tensor.data + (step * batch + row) * gates,
                        recurrence.x + row * width, room + row * gates, cells + row * size,
                        hidden + row * size});
        if (projects) {
            tg_matmul projection = product_with(&given[PROJECTION].tensor, batch, width);
            projection.x = hidden;
            projection.y = output;
            run->kernels->matmul(run, &projection);
        }
        recurrence.x = output;
    }
    tg_run_tally(run, NULL, 2 * (double)(steps * batch * gates) * (double)width, 0);
    return TG_OK;
}
