/* LSTM, GRU and plain recurrent layers, of any length. */
#include "export/ops/matmul.h"

typedef struct {
    tg_value input, hidden, input_bias, hidden_bias, projection; /* the last three may be NULL */
} parameters;

typedef struct {
    tg_value hidden, cells; /* [batch, _]; only an LSTM has cells */
} memory;

/* The rows of each step follow those of the one before. */
typedef struct {
    tg_value rows;   /* [_, features] */
    tg_value counts; /* of each step's rows, for a packed sequence; else each has the whole batch */
} sequences;

/* One direction. Gives each row's hidden state, and moves `m` on. */
static tg_value recur(tg_builder *b, tg_recurrence kind, sequences x, const parameters *p,
                      memory *m, bool reverses)
{
    const char *reason = "to fit the weights of a recurrent layer";
    tg_value inputs = tg_linear(b, x.rows, p->input, p->input_bias),
             cells = kind == TG_LSTM ? m->cells : m->hidden;
    tg_expect_float32(b, inputs);
    tg_expect(b, tg_rank(x.rows) == 2 && tg_rank(p->input) == 2,
              "a batch of sequences, and a matrix of weights");
    const tg_expr rows = tg_size(b, inputs, 0), gates = tg_size(b, inputs, 1),
                  batch = tg_size(b, m->hidden, 0), width = tg_size(b, m->hidden, 1),
                  units = tg_size(b, cells, 1);
    tg_require_equal(b, gates, tg_expr_linear(b->s, tg_gates_of(kind), units, 0), reason);
    tg_require_equal(b, p->projection ? tg_size(b, p->projection, 0) : units, width, reason);
    tg_value given[] = {p->hidden, p->hidden_bias, p->projection, m->hidden, cells},
             operands[9] = {inputs, [6] = tg_int(b, kind), tg_int(b, reverses), x.counts};
    const tg_shape shapes[] = {*TG_SHAPE(tg_fixed(b, 1), gates, width), *TG_SHAPE(gates),
                               *TG_SHAPE(tg_fixed(b, 1), width, units), *TG_SHAPE(batch, width),
                               *TG_SHAPE(batch, units)};
    for (int i = 0; i < 5; i++) {
        tg_value own = given[i] ? tg_expand(b, tg_cast(b, given[i], TG_FLOAT32), &shapes[i]) : NULL;
        operands[1 + i] =
            own && shapes[i].rank == 3 ? tg_packed(b, tg_move_axis(b, own, 1, 2)) : own;
    }
    tg_value node = tg_invoke_kernel(b, TG_RECUR, operands, TG_COUNT(operands));
    tg_value y = tg_result_new(b, node, TG_FLOAT32, *TG_SHAPE(rows, width));
    m->hidden = tg_result_new(b, node, TG_FLOAT32, shapes[3]);
    m->cells = tg_result_new(b, node, TG_FLOAT32, shapes[4]);
    return y;
}

/* With a row for each of a batch. Without one, the hidden state says how many there are. */
static memory fitted(tg_builder *b, memory m, tg_expr batch)
{
    tg_expect(b, tg_rank(m.hidden) == 2 && tg_rank(m.cells) == 2, "a matrix of states");
    batch = batch ? batch : tg_size(b, m.hidden, 0);
    return (memory){tg_expand(b, m.hidden, TG_SHAPE(batch, tg_size(b, m.hidden, 1))),
                    tg_expand(b, m.cells, TG_SHAPE(batch, tg_size(b, m.cells, 1)))};
}

/* An LSTM has a list of the hidden state and the cells. */
static memory first_memory(tg_builder *b, const tg_call *call)
{
    if (call->op->variant != TG_LSTM)
        return (memory){tg_arg_tensor(b, call, "hx"), tg_arg_tensor(b, call, "hx")};
    tg_values both = tg_arg_tensors(b, call, "hx");
    tg_expect(b, both.count == 2 && both.items[0] && both.items[1], "a hidden state and cells");
    return (memory){both.items[0], both.items[1]};
}

static tg_value cell(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_expect(b, tg_rank(x) == 2, "a batch of inputs");
    memory m = fitted(b, first_memory(b, call), tg_size(b, x, 0));
    const parameters p = {tg_arg_tensor(b, call, "w_ih"), tg_arg_tensor(b, call, "w_hh"),
                          tg_arg_optional(b, call, "b_ih"), tg_arg_optional(b, call, "b_hh")};
    recur(b, call->op->variant, (sequences){x}, &p, &m, false);
    tg_return(b, call, m.hidden);
    return call->op->variant == TG_LSTM ? m.cells : NULL;
}

static tg_value layer_of(tg_builder *b, tg_value states, size_t index)
{
    return tg_drop_axes(b, tg_narrow(b, states, 0, tg_fixed(b, (int64_t)index), tg_fixed(b, 1)), 1);
}

static tg_value layers(tg_builder *b, tg_call *call)
{
    tg_expect_evaluation(b, tg_arg_bool(b, call, "train") && tg_arg_real(b, call, "dropout") != 0);
    const tg_values all = tg_arg_tensors(b, call, "params");
    const memory first = first_memory(b, call);
    const bool has_biases = tg_arg_bool(b, call, "has_biases"),
               is_packed = tg_arg_is_given(call, "batch_sizes"),
               is_batch_first = !is_packed && tg_arg_bool(b, call, "batch_first");
    const size_t directions = 1 + tg_arg_bool(b, call, "bidirectional"),
                 count = directions * tg_arg_int(b, call, "num_layers");
    const size_t each = count ? all.count / count : 0, plain = has_biases ? 4 : 2;
    tg_value x = tg_arg_self(b, call), halves[2];
    tg_expect(b,
              count && count <= all.count && each * count == all.count &&
                  (each == plain || (each == plain + 1 && call->op->variant == TG_LSTM)) &&
                  tg_rank(x) == (is_packed ? 2 : 3),
              "a batch of sequences, and parameters for each layer");
    TG_EACH(parameter, all)
        tg_expect(b, *parameter != NULL, "no None among the parameters");
    for (int i = 0; i < 2; i++)
        tg_require_equal(b, tg_size(b, i ? first.cells : first.hidden, 0),
                         tg_fixed(b, (int64_t)count), "to have a state for each layer");
    tg_value *hidden = TG_NEW(b->arena, tg_value, count),
             *cells = TG_NEW(b->arena, tg_value, count);
    x = tg_move_axis(b, x, is_batch_first, 0);
    tg_require(b, tg_expr_gt(b->s, tg_size(b, x, 0), tg_fixed(b, 0)), "to have a sequence");
    sequences in = {tg_flatten(b, x, 0, tg_rank(x) - 1), tg_arg_optional(b, call, "batch_sizes")};
    tg_expect(b, !in.counts || (tg_rank(in.counts) == 1 && in.counts->dtype == TG_INT64),
              "a vector of int64 for the batch sizes");
    for (size_t i = 0; i < count; i++) {
        const tg_value *own = all.items + i * each;
        const parameters p = {own[0], own[1], has_biases ? own[2] : NULL,
                              has_biases ? own[3] : NULL, each > plain ? own[plain] : NULL};
        memory m = fitted(b, (memory){layer_of(b, first.hidden, i), layer_of(b, first.cells, i)},
                          is_packed ? NULL : tg_size(b, x, 1));
        halves[i % directions] = recur(b, call->op->variant, in, &p, &m, i % directions);
        hidden[i] = tg_unsqueeze(b, m.hidden, 0);
        cells[i] = tg_unsqueeze(b, m.cells, 0);
        in.rows = i % directions == directions - 1 ? tg_cat(b, halves, directions, 1) : in.rows;
    }
    tg_shape shape = x->shape;
    shape.sizes[shape.rank - 1] = tg_size(b, in.rows, 1);
    tg_return(b, call, tg_move_axis(b, tg_reshape(b, in.rows, &shape), 0, is_batch_first));
    tg_return(b, call, tg_cat(b, hidden, count, 0));
    return call->op->variant == TG_LSTM ? tg_cat(b, cells, count, 0) : NULL;
}

#define LAYERS                                                                          \
    ".input(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, " \
    "batch_first)"
#define PACKED \
    ".data(data, batch_sizes, hx, params, has_biases, num_layers, dropout, train, bidirectional)"
#define CELL "_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"

const tg_op tg_recurrent_ops[] = {
    {"lstm" LAYERS, layers, TG_LSTM},
    {"gru" LAYERS, layers, TG_GRU},
    {"rnn_tanh" LAYERS, layers, TG_TANH_RNN},
    {"rnn_relu" LAYERS, layers, TG_RELU_RNN},
    {"lstm" PACKED, layers, TG_LSTM},
    {"gru" PACKED, layers, TG_GRU},
    {"rnn_tanh" PACKED, layers, TG_TANH_RNN},
    {"rnn_relu" PACKED, layers, TG_RELU_RNN},
    {"lstm" CELL, cell, TG_LSTM},
    {"gru" CELL, cell, TG_GRU},
    {"rnn_tanh" CELL, cell, TG_TANH_RNN},
    {"rnn_relu" CELL, cell, TG_RELU_RNN},
    {0},
};
