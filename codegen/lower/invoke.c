/* Writes the call of a custom op: its arguments, what is expected of it, and where that goes. */
#include "codegen/lower/lowering.h"
#include "export/ops/op.h"

typedef struct {
    tg_lowering *l;
    tg_value node;
    tg_place **places;                              /* of its operands */
    size_t tensor_count, list_count, written_count; /* that have been gone through */
} invocation;

static bool is_tensor(const tg_arg *arg)
{
    return arg->value && !arg->value->is_weak;
}

/* It gets a copy of each tensor that it may write to. Those copies are its last results. */
static void place_arguments(invocation *v, const tg_arg *arg, tg_place **written)
{
    for (size_t i = 0; i < arg->count; i++)
        place_arguments(v, &arg->items[i], written);
    if (!is_tensor(arg))
        return;
    tg_value x = v->node->operands[v->tensor_count];
    tg_place *place = arg->is_written ? tg_copy_in_order(v->l, tg_place_of(v->l, x), tg_row_major())
                                      : tg_dense_place(v->l, x);
    v->places[v->tensor_count++] = place;
    if (arg->is_written)
        written[v->written_count++] = place;
}

/* Declares the shape, and gives the initialiser. */
static const char *tensor_c(tg_lowering *l, const char *shape_name, const char *data,
                            tg_dtype dtype, const tg_shape *shape)
{
    tg_line(l, "int64_t %s[] = %s;", shape_name, tg_sizes_c(l, shape->sizes, shape->rank));
    return tg_format(l->arena, "{%s, {kDLCPU}, %d, {%d, %d, 1}, %s}", data, (int)shape->rank,
                     tg_dtypes[dtype].dlpack_code, 8 * tg_dtypes[dtype].bytes, shape_name);
}

static const char *write_list(invocation *v, const tg_arg *list);

static const char *argument_c(invocation *v, const tg_arg *arg)
{
    tg_lowering *l = v->l;
    if (is_tensor(arg)) {
        tg_value x = v->node->operands[v->tensor_count];
        const char *data =
            tg_format(l->arena, "(void *)(%s)", tg_address_c(l, v->places[v->tensor_count]));
        return tg_format(l->arena, "TG_IS_TENSOR, %d, %s", arg->is_written,
                         tensor_c(l, tg_format(l->arena, "shape%zu", v->tensor_count++), data,
                                  x->dtype, &x->shape));
    }
    if (arg->value) {
        const char *number = tg_size_c(l, arg->value->as.scalar);
        return tg_expr_is_real(arg->value->as.scalar)
                   ? tg_format(l->arena, "TG_IS_REAL, .real = %s", number)
                   : tg_format(l->arena, "TG_IS_INTEGER, .integer = %s, .real = %s", number,
                               number);
    }
    if (arg->kind == TG_ARG_LIST)
        return tg_format(l->arena, "TG_IS_LIST, .items = %s, .item_count = %zu", write_list(v, arg),
                         arg->count);
    if (arg->kind == TG_ARG_NONE)
        return "TG_IS_NONE";
    return tg_format(
        l->arena, "TG_IS_STRING, .string = %s",
        tg_quote_c(l->arena, arg->kind == TG_ARG_DTYPE ? tg_dtypes[arg->dtype].name : arg->string));
}

/* Gives the name, or a null pointer if there is no row. */
static const char *write_array(tg_lowering *l, const char *type, const char *name,
                               const char *const *rows, size_t count)
{
    if (!count)
        return "0";
    tg_line(l, "const %s %s[] = {", type, name);
    for (size_t i = 0; i < count; i++)
        tg_line(l, "    %s,", rows[i]);
    tg_line(l, "};");
    return name;
}

static const char *write_list(invocation *v, const tg_arg *list)
{
    tg_arena *arena = v->l->arena;
    const char *name =
        v->list_count++ ? tg_format(arena, "list%zu", v->list_count - 1) : "arguments";
    const char **rows = TG_NEW(arena, const char *, list->count);
    for (size_t i = 0; i < list->count; i++)
        rows[i] = tg_format(arena, "{%s, %s}",
                            tg_quote_c(arena, list->items[i].name ? list->items[i].name : ""),
                            argument_c(v, &list->items[i]));
    return write_array(v->l, "tg_custom_argument", name, rows, list->count);
}

static void write_results(tg_lowering *l, tg_value node, size_t count)
{
    const char **expected = TG_NEW(l->arena, const char *, count),
               **destinations = TG_NEW(l->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        tg_value result = node->results.items[i];
        tg_place *place = l->results[node->id][i] =
            tg_place_new(l, result->dtype, &result->shape, tg_row_major());
        tg_shape shape = result->shape;
        size_t first_dim = 0;
        for (int64_t axis = shape.rank; axis--;) {
            if (result->as.result.new_axes >> axis & 1) {
                first_dim = shape.sizes[axis]->symbol->index;
                shape.sizes[axis] = tg_expr_int(l->s, -1);
            }
        }
        expected[i] =
            tensor_c(l, tg_format(l->arena, "result_shape%zu", i), "0", result->dtype, &shape);
        destinations[i] = tg_format(l->arena, "{%s, %zu}", tg_home_c(l, place->buffer), first_dim);
    }
    write_array(l, "DLTensor", "expected", expected, count);
    write_array(l, "tg_destination", "destinations", destinations, count);
}

/* Declares a function that is linked in, or lists one of the host's, when it is first called. */
static const char *function_c(tg_lowering *l, const tg_callee *callee)
{
    if (callee->provider == TG_FROM_KERNELS)
        return tg_format(l->arena, "run->kernels->%s, .context = run", callee->function);
    bool is_new = !tg_map_get(&l->declared, callee->name);
    tg_map_put(&l->declared, callee->name, l);
    if (is_new && callee->provider == TG_FROM_HOST)
        TG_PUSH(l->arena, l->host_ops, callee->name);
    else if (is_new)
        tg_text_printf(&l->bodies, "tg_status %s(tg_custom_call *call);\n\n", callee->function);
    return callee->provider == TG_FROM_HOST ? "0" : callee->function;
}

void tg_lower_invocation(tg_lowering *l, tg_value node)
{
    const tg_callee *callee = node->as.callee;
    invocation v = {l, node, TG_NEW(l->arena, tg_place *, node->operand_count)};
    tg_place **written = TG_NEW(l->arena, tg_place *, node->operand_count);
    place_arguments(&v, callee->arguments, written);
    size_t count = node->results.count - v.written_count;
    l->results[node->id] = TG_NEW(l->arena, tg_place *, node->results.count);
    for (size_t i = 0; i < v.written_count; i++)
        l->results[node->id][count + i] = written[i];
    l->code->uses |= callee->uses;

    tg_begin_step(l, callee->name);
    v.tensor_count = 0;
    const char *arguments = write_list(&v, callee->arguments);
    write_results(l, node, count);
    tg_line(l, "const tg_invocation call = {");
    tg_line(l, "    .name = %s, .function = %s,", tg_quote_c(l->arena, callee->name),
            function_c(l, callee));
    tg_line(l, "    .place = %s,",
            tg_quote_c(l->arena, tg_place_in_model(l->arena, ", at", node->origin)));
    tg_line(l, "    .argument_count = %zu, .arguments = %s,", callee->arguments->count, arguments);
    if (count)
        tg_line(l, "    .result_count = %zu, .expected = expected, .destinations = destinations,",
                count);
    tg_line(l, "};");
    tg_line(l, "run->kernels->invoke(run, &call);");
}
