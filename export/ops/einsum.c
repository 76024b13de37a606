/* einsum, and the products that are cases of it. Operands are contracted from the left, two at a
 * time, each pair by one batched matmul. */
#include <ctype.h>
#include <string.h>

#include "export/ops/diagonal.h"
#include "export/ops/matmul.h"

/* A label is a bit: the capitals, the small letters, and then the axes that "..." stands for. */
enum { LETTERS = 52, LABELS = LETTERS + TG_MAX_RANK };
typedef uint64_t label_set;

typedef struct {
    int count;
    int of[TG_MAX_RANK];
} labels;

typedef struct {
    tg_value x;
    labels axes;
} term;

static label_set set_of(const labels *l)
{
    label_set set = 0;
    for (int i = 0; i < l->count; i++)
        set |= UINT64_C(1) << l->of[i];
    return set;
}

static void push(tg_builder *b, labels *l, int label)
{
    if (l->count == TG_MAX_RANK)
        tg_reject(b, TG_OUT_OF_MEMORY, "this needs more than %d axes, which is the limit",
                  TG_MAX_RANK);
    l->of[l->count++] = label;
}

/* Appends those of `from` that are in `set`, in their order. */
static void push_among(tg_builder *b, labels *to, const labels *from, label_set set)
{
    for (int i = 0; i < from->count; i++)
        if (set >> from->of[i] & 1)
            push(b, to, from->of[i]);
}

static int axis_of(const labels *l, int label)
{
    int axis = 0;
    while (axis < l->count && l->of[axis] != label)
        axis++;
    return axis;
}

/* With size 1 for a label that the term lacks. It has no label that `order` lacks, but of size 1.
 */
static tg_value arranged(tg_builder *b, const term *t, const labels *order)
{
    tg_view view = tg_view_begin(b, t->x);
    for (int i = 0; i < order->count; i++) {
        int axis = axis_of(&t->axes, order->of[i]);
        bool has = axis < t->axes.count;
        tg_view_push(b, &view, has ? t->x->shape.sizes[axis] : tg_fixed(b, 1),
                     has ? axis : TG_NO_AXIS);
    }
    return tg_view_of(b, t->x, &view);
}

static term summed_to(tg_builder *b, term t, label_set kept)
{
    unsigned axes = 0;
    for (int axis = 0; axis < t.axes.count; axis++)
        axes |= (unsigned)!(kept >> t.axes.of[axis] & 1) << axis;
    if (!axes)
        return t;
    term sum = {tg_drop_axes(b, tg_reduce_axes(b, TG_SUM, t.x, axes), axes)};
    push_among(b, &sum.axes, &t.axes, kept);
    return sum;
}

/* A label that comes twice takes the diagonal. */
static term without_repeats(tg_builder *b, term t)
{
    for (int axis = 0; axis < t.axes.count; axis++) {
        int label = t.axes.of[axis], first = axis_of(&t.axes, label);
        if (first == axis)
            continue;
        tg_require_equal(b, t.x->shape.sizes[first], t.x->shape.sizes[axis],
                         "to repeat a subscript");
        term rest = {tg_diagonal(b, t.x, tg_fixed(b, 0), first, axis)};
        for (int i = 0; i < t.axes.count; i++)
            if (i != first && i != axis)
                push(b, &rest.axes, t.axes.of[i]);
        push(b, &rest.axes, label);
        return without_repeats(b, rest);
    }
    return t;
}

/* `needed` are the labels of the result and of the terms to come. */
static term contract(tg_builder *b, term x, term y, label_set needed)
{
    x = summed_to(b, x, needed | set_of(&y.axes));
    y = summed_to(b, y, needed | set_of(&x.axes));
    const label_set shared = set_of(&x.axes) & set_of(&y.axes), depth = shared & ~needed;
    term result = {0};
    push_among(b, &result.axes, &x.axes, shared & needed);
    labels left = result.axes, right = result.axes;
    const int batch = left.count;
    push_among(b, &result.axes, &x.axes, ~shared);
    const int rows_end = result.axes.count;
    push_among(b, &result.axes, &y.axes, ~shared);
    if (!depth) {
        result.x = tg_mul(b, arranged(b, &x, &result.axes), arranged(b, &y, &result.axes));
        return result;
    }
    push_among(b, &left, &x.axes, ~shared);
    push_among(b, &left, &x.axes, depth);
    push_among(b, &right, &x.axes, depth);
    const int depth_end = right.count;
    push_among(b, &right, &y.axes, ~shared);
    tg_value rows = arranged(b, &x, &left), columns = arranged(b, &y, &right);
    tg_shape shape = {0};
    tg_shape_push_axes(b, &shape, &rows->shape, 0, rows_end);
    tg_shape_push_axes(b, &shape, &columns->shape, depth_end, right.count);
    rows = tg_flatten(b, tg_flatten(b, rows, rows_end, left.count), batch, rows_end);
    columns = tg_flatten(b, tg_flatten(b, columns, depth_end, right.count), batch, depth_end);
    result.x = tg_reshape(b, tg_product(b, rows, columns), &shape);
    return result;
}

/* Gives each label one size, to which an axis of size 1 is broadcast. */
static void broadcast(tg_builder *b, term *terms, size_t count)
{
    tg_expr sizes[LABELS] = {0};
    for (term *t = terms; t < terms + count; t++) {
        for (int axis = 0; axis < t->axes.count; axis++) {
            tg_expr *size = &sizes[t->axes.of[axis]], own = t->x->shape.sizes[axis];
            tg_shape shape = *TG_SHAPE(*size ? *size : own);
            tg_broadcast_shape(b, &shape, TG_SHAPE(own));
            *size = shape.sizes[0];
        }
    }
    for (term *t = terms; t < terms + count; t++) {
        tg_shape shape = t->x->shape;
        for (int axis = 0; axis < t->axes.count; axis++)
            shape.sizes[axis] = sizes[t->axes.of[axis]];
        t->x = tg_expand(b, t->x, &shape);
    }
}

static tg_value sum_of_products(tg_builder *b, term *terms, size_t count, const labels *result)
{
    for (size_t i = 0; i < count; i++)
        terms[i] = without_repeats(b, terms[i]);
    broadcast(b, terms, count);
    term total = terms[0];
    for (size_t i = 1; i < count; i++) {
        label_set needed = set_of(result);
        for (size_t later = i + 1; later < count; later++)
            needed |= set_of(&terms[later].axes);
        total = contract(b, total, terms[i], needed);
    }
    tg_expect(b, !(set_of(result) & ~set_of(&total.axes)),
              "each subscript of the result in an operand");
    total = summed_to(b, total, set_of(result));
    return arranged(b, &total, result);
}

/* ---- Equations ---- */

/* Reads up to the next ',' or '-'. "..." stands for the last `hidden` of its labels. */
static labels read_labels(tg_builder *b, const char **text, int hidden)
{
    labels l = {0};
    for (; **text && !strchr(",-", **text); ++*text) {
        int c = (unsigned char)**text;
        if (tg_starts_with(*text, "...")) {
            for (int i = hidden; i > 0; i--)
                push(b, &l, LABELS - i);
            *text += 2;
        } else if (c != ' ') {
            tg_expect(b, c < 128 && isalpha(c), "letters as subscripts");
            push(b, &l, isupper(c) ? c - 'A' : c - 'a' + LETTERS / 2);
        }
    }
    return l;
}

/* Without "->": the axes of "...", and then the letters that come once, in alphabetical order. */
static labels implicit_result(tg_builder *b, const term *terms, size_t count, int hidden)
{
    int uses[LABELS] = {0};
    for (const term *t = terms; t < terms + count; t++)
        for (int axis = 0; axis < t->axes.count; axis++)
            uses[t->axes.of[axis]]++;
    labels result = read_labels(b, &(const char *){"..."}, hidden);
    for (int label = 0; label < LETTERS; label++)
        if (uses[label] == 1)
            push(b, &result, label);
    return result;
}

static tg_value solve(tg_builder *b, const char *text, const tg_value *operands, size_t count)
{
    term *terms = TG_NEW(b->arena, term, count);
    int most_hidden = 0;
    for (size_t i = 0; i < count; i++) {
        tg_expect(b, operands[i] && (!i || *text++ == ','), "subscripts for each operand");
        int hidden = tg_rank(operands[i]) - read_labels(b, &(const char *){text}, 0).count;
        terms[i] = (term){operands[i], read_labels(b, &text, hidden)};
        tg_expect(b, terms[i].axes.count == tg_rank(operands[i]), "a subscript for each axis");
        most_hidden = hidden > most_hidden ? hidden : most_hidden;
    }
    tg_expect(b, count && (!*text || tg_starts_with(text, "->")),
              "an operand for each list of subscripts");
    labels result = *text ? read_labels(b, &(const char *){text + 2}, most_hidden)
                          : implicit_result(b, terms, count, most_hidden);
    tg_expect(b, __builtin_popcountll(set_of(&result)) == result.count,
              "no subscript twice in the result");
    return sum_of_products(b, terms, count, &result);
}

static tg_value einsum(tg_builder *b, tg_call *call)
{
    const tg_arg *equation = tg_arg_named(call, "equation");
    tg_expect(b, equation->kind == TG_ARG_STRING, "an equation");
    tg_values operands = tg_arg_tensors(b, call, "tensors");
    return solve(b, equation->string, operands.items, operands.count);
}

/* ---- Its cases ---- */

/* The axes `left[i]` and `right[i]` are summed over together. */
static tg_value paired(tg_builder *b, tg_value x, tg_value y, tg_exprs left, tg_exprs right)
{
    term terms[] = {{x}, {y}};
    tg_expect(b, left.count == right.count, "as many axes of each tensor");
    for (int axis = 0; axis < tg_rank(x); axis++)
        push(b, &terms[0].axes, axis);
    for (int axis = 0; axis < tg_rank(y); axis++)
        push(b, &terms[1].axes, TG_MAX_RANK + axis);
    label_set summed = 0;
    for (size_t i = 0; i < left.count; i++) {
        int axis = tg_axis(b, tg_static_int(b, left.items[i]), tg_rank(x));
        terms[1].axes.of[tg_axis(b, tg_static_int(b, right.items[i]), tg_rank(y))] = axis;
        summed |= UINT64_C(1) << axis;
    }
    labels result = {0};
    for (int which = 0; which < 2; which++)
        push_among(b, &result, &terms[which].axes, ~summed);
    return sum_of_products(b, terms, 2, &result);
}

static tg_value tensordot(tg_builder *b, tg_call *call)
{
    return paired(b, tg_arg_self(b, call), tg_arg_tensor(b, call, "other"),
                  tg_arg_sizes(b, call, "dims_self"), tg_arg_sizes(b, call, "dims_other"));
}

static tg_value inner(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = tg_arg_tensor(b, call, "other");
    tg_exprs last = {0};
    if (tg_rank(x) && tg_rank(y))
        TG_PUSH(b->arena, last, tg_fixed(b, -1));
    return paired(b, x, y, last, last);
}

static tg_value bilinear(tg_builder *b, tg_call *call)
{
    tg_value operands[] = {tg_arg_self(b, call), tg_arg_tensor(b, call, "weight"),
                           tg_arg_tensor(b, call, "input2")};
    tg_value y = solve(b, "...i,oij,...j->...o", operands, 3),
             bias = tg_arg_optional(b, call, "bias");
    return bias ? tg_add(b, y, bias) : y;
}

/* Each operand lacks the axes of the whole that its list names. */
static tg_value trilinear(tg_builder *b, tg_call *call)
{
    term terms[3] = {0};
    labels all = {0}, result = {0};
    for (int i = 0; i < 3; i++) {
        const char *list = call->args.items[3 + i].name;
        terms[i].x = tg_arg_tensor(b, call, call->args.items[i].name);
        while (!i && all.count < tg_rank(terms[i].x) + (int)tg_arg_sizes(b, call, list).count)
            push(b, &all, all.count);
        push_among(b, &terms[i].axes, &all, ~(label_set)tg_arg_axes(b, call, list, all.count));
        tg_expect(b, terms[i].axes.count == tg_rank(terms[i].x),
                  "operands of one rank, once expanded");
    }
    push_among(b, &result, &all, ~(label_set)tg_arg_axes(b, call, "sumdim", all.count));
    return sum_of_products(b, terms, 3, &result);
}

static tg_value kronecker(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call), y = tg_arg_tensor(b, call, "other");
    const int rank = tg_rank(x) > tg_rank(y) ? tg_rank(x) : tg_rank(y);
    term terms[] = {{x}, {y}};
    labels result = {0};
    for (int label = 0; label < 2 * rank; label++) {
        push(b, &result, label);
        if (label / 2 >= rank - tg_rank(terms[label % 2].x))
            push(b, &terms[label % 2].axes, label);
    }
    tg_value product = tg_mul(b, arranged(b, &terms[0], &result), arranged(b, &terms[1], &result));
    for (int axis = 0; axis < rank; axis++)
        product = tg_flatten(b, product, axis, axis + 2);
    return product;
}

const tg_op tg_einsum_ops[] = {
    {"einsum(equation, tensors, path=None)", einsum},
    {"tensordot(self, other, dims_self, dims_other)", tensordot},
    {"inner(self, other)", inner},
    {"bilinear(input1, input2, weight, bias=None)", bilinear},
    {"_trilinear(i1, i2, i3, expand1, expand2, expand3, sumdim, unroll_dim=1)", trilinear},
    {"kron(self, other)", kronecker},
    {0},
};
