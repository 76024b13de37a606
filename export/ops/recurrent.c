/* LSTM, GRU and plain recurrent layers, of any length. */
#include "export/ops/matmul.h"

typedef struct {
    tg_value input, hidden, input_bias, hidden_bias, projection; /* the last three may be NULL */
} parameters;

typedef struct {
    tg_value hidden, cells; /* [batch, _]; only an LSTM has cells */
} memory;

/* One direction over x[steps, batch, features]. Gives each step's hidden state, and moves `m` on.
 */
static tg_value recur(tg_builder *b, tg_recurrence kind, tg_value x, const parameters *p, memory *m,
                      bool reverses)
{
    const char *reason = "to fit the weights of a recurrent layer";
    tg_value inputs = tg_linear(b, x, p->input, p->input_bias),
             cells = kind == TG_LSTM ? m->cells : m->hidden;
    tg_expect_float32(b, inputs);
    tg_expect(b,
              tg_rank(x) == 3 && tg_rank(p->input) == 2 && tg_rank(m->hidden) == 2 &&
                  tg_rank(cells) == 2,
              "a batch of sequences, and a matrix of states");
    const tg_expr *size = inputs->shape.sizes, width = m->hidden->shape.sizes[1],
                  units = cells->shape.sizes[1];
    tg_require(b, tg_expr_gt(b->s, size[0], tg_fixed(b, 0)), "to have a sequence");
    tg_require_equal(b, size[2], tg_expr_linear(b->s, tg_gates_of(kind), units, 0), reason);
    tg_require_equal(b, p->projection ? tg_size(b, p->projection, 0) : units, width, reason);
    tg_value given[] = {p->hidden, p->hidden_bias, p->projection, m->hidden, cells},
             operands[8] = {inputs};
    const tg_shape shapes[] = {*TG_SHAPE(tg_fixed(b, 1), size[2], width), *TG_SHAPE(size[2]),
                               *TG_SHAPE(tg_fixed(b, 1), width, units), *TG_SHAPE(size[1], width),
                               *TG_SHAPE(size[1], units)};
    for (int i = 0; i < 5; i++) {
        tg_value own = given[i] ? tg_expand(b, tg_cast(b, given[i], TG_FLOAT32), &shapes[i]) : NULL;
        operands[1 + i] =
            own && shapes[i].rank == 3 ? tg_packed(b, tg_move_axis(b, own, 1, 2)) : own;
    }
    operands[6] = tg_int(b, kind);
    operands[7] = tg_int(b, reverses);
    tg_value node = tg_invoke_kernel(b, TG_RECUR, operands, 8);
    tg_value y = tg_result_new(b, node, TG_FLOAT32, *TG_SHAPE(size[0], size[1], width));
    m->cells = tg_result_new(b, node, TG_FLOAT32, shapes[4]);
    m->hidden = tg_drop_axes(
        b,
        tg_narrow(b, y, 0, reverses ? tg_fixed(b, 0) : tg_expr_linear(b->s, 1, size[0], -1),
                  tg_fixed(b, 1)),
        1);
    return y;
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
    memory m = first_memory(b, call);
    const parameters p = {tg_arg_tensor(b, call, "w_ih"), tg_arg_tensor(b, call, "w_hh"),
                          tg_arg_optional(b, call, "b_ih"), tg_arg_optional(b, call, "b_hh")};
    recur(b, call->op->variant, tg_unsqueeze(b, tg_arg_self(b, call), 0), &p, &m, false);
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
               is_batch_first = tg_arg_bool(b, call, "batch_first");
    const size_t directions = 1 + tg_arg_bool(b, call, "bidirectional"),
                 count = directions * tg_arg_int(b, call, "num_layers");
    const size_t each = count ? all.count / count : 0, plain = has_biases ? 4 : 2;
    tg_value x = tg_arg_self(b, call), halves[2];
    tg_expect(b,
              count && count <= all.count && each * count == all.count &&
                  (each == plain || (each == plain + 1 && call->op->variant == TG_LSTM)) &&
                  tg_rank(x) == 3,
              "a batch of sequences, and parameters for each layer");
    TG_EACH(parameter, all)
        tg_expect(b, *parameter != NULL, "no None among the parameters");
    for (int i = 0; i < 2; i++)
        tg_require_equal(b, tg_size(b, i ? first.cells : first.hidden, 0),
                         tg_fixed(b, (int64_t)count), "to have a state for each layer");
    tg_value *hidden = TG_NEW(b->arena, tg_value, count),
             *cells = TG_NEW(b->arena, tg_value, count);
    x = tg_move_axis(b, x, is_batch_first, 0);
    for (size_t i = 0; i < count; i++) {
        const tg_value *own = all.items + i * each;
        const parameters p = {own[0], own[1], has_biases ? own[2] : NULL,
                              has_biases ? own[3] : NULL, each > plain ? own[plain] : NULL};
        memory m = {layer_of(b, first.hidden, i), layer_of(b, first.cells, i)};
        halves[i % directions] = recur(b, call->op->variant, x, &p, &m, i % directions);
        hidden[i] = tg_unsqueeze(b, m.hidden, 0);
        cells[i] = tg_unsqueeze(b, m.cells, 0);
        x = i % directions == directions - 1 ? tg_cat(b, halves, directions, 2) : x;
    }
    tg_return(b, call, tg_move_axis(b, x, 0, is_batch_first));
    tg_return(b, call, tg_cat(b, hidden, count, 0));
    return call->op->variant == TG_LSTM ? tg_cat(b, cells, count, 0) : NULL;
}

#define LAYERS                                                                          \
    ".input(input, hx, params, has_biases, num_layers, dropout, train, bidirectional, " \
    "batch_first)"
#define CELL "_cell(input, hx, w_ih, w_hh, b_ih=None, b_hh=None)"

const tg_op tg_recurrent_ops[] = {
    {"lstm" LAYERS, layers, TG_LSTM},
    {"gru" LAYERS, layers, TG_GRU},
    {"rnn_tanh" LAYERS, layers, TG_TANH_RNN},
    {"rnn_relu" LAYERS, layers, TG_RELU_RNN},
    {"lstm" CELL, cell, TG_LSTM},
    {"gru" CELL, cell, TG_GRU},
    {"rnn_tanh" CELL, cell, TG_TANH_RNN},
    {"rnn_relu" CELL, cell, TG_RELU_RNN},
    {0},
};
