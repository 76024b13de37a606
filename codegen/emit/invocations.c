/* Writes the call of a custom op: its arguments, what is expected of it, and where that goes. */
#include "codegen/emit/writer.h"
#include "export/ops/op.h"

typedef struct {
    tg_writer *w;
    const tg_step *step;
    size_t tensor_count, list_count; /* that have been gone through */
} invocation;

/* Declares the shape, and gives the initialiser. */
static const char *tensor_c(tg_writer *w, const char *shape_name, const char *data, tg_dtype dtype,
                            const tg_shape *shape)
{
    tg_line(w, "int64_t %s[] = %s;", shape_name, tg_sizes_c(w, shape->sizes, shape->rank));
    return tg_format(w->arena, "{%s, {kDLCPU}, %d, {%d, %d, 1}, %s}", data, (int)shape->rank,
                     tg_dtypes[dtype].dlpack_code, 8 * tg_dtypes[dtype].bytes, shape_name);
}

static const char *write_list(invocation *v, const tg_arg *list);

static const char *argument_c(invocation *v, const tg_arg *arg)
{
    tg_writer *w = v->w;
    if (arg->value && !arg->value->is_weak) {
        tg_value x = v->step->node->operands[v->tensor_count];
        const char *data = tg_format(w->arena, "(void *)(%s)",
                                     tg_address_c(w, v->step->as.invoke.operands[v->tensor_count]));
        return tg_format(w->arena, "TG_IS_TENSOR, %d, %s", arg->is_written,
                         tensor_c(w, tg_format(w->arena, "shape%zu", v->tensor_count++), data,
                                  x->dtype, &x->shape));
    }
    if (arg->value) {
        const char *number = tg_size_c(w, arg->value->as.scalar);
        return tg_expr_is_real(arg->value->as.scalar)
                   ? tg_format(w->arena, "TG_IS_REAL, .real = %s", number)
                   : tg_format(w->arena, "TG_IS_INTEGER, .integer = %s, .real = %s", number,
                               number);
    }
    if (arg->kind == TG_ARG_LIST)
        return tg_format(w->arena, "TG_IS_LIST, .items = %s, .item_count = %zu", write_list(v, arg),
                         arg->count);
    if (arg->kind == TG_ARG_NONE)
        return "TG_IS_NONE";
    return tg_format(
        w->arena, "TG_IS_STRING, .string = %s",
        tg_quote_c(w->arena, arg->kind == TG_ARG_DTYPE ? tg_dtypes[arg->dtype].name : arg->string));
}

/* Gives the name, or a null pointer if there is no row. */
static const char *write_array(tg_writer *w, const char *type, const char *name,
                               const char *const *rows, size_t count)
{
    if (!count)
        return "0";
    tg_line(w, "const %s %s[] = {", type, name);
    for (size_t i = 0; i < count; i++)
        tg_line(w, "    %s,", rows[i]);
    tg_line(w, "};");
    return name;
}

static const char *write_list(invocation *v, const tg_arg *list)
{
    tg_arena *arena = v->w->arena;
    const char *name =
        v->list_count++ ? tg_format(arena, "list%zu", v->list_count - 1) : "arguments";
    const char **rows = TG_NEW(arena, const char *, list->count);
    for (size_t i = 0; i < list->count; i++)
        rows[i] = tg_format(arena, "{%s, %s}",
                            tg_quote_c(arena, list->items[i].name ? list->items[i].name : ""),
                            argument_c(v, &list->items[i]));
    return write_array(v->w, "tg_custom_argument", name, rows, list->count);
}

static void write_results(tg_writer *w, const tg_step *step)
{
    const size_t count = step->as.invoke.result_count;
    const char **expected = TG_NEW(w->arena, const char *, count),
               **destinations = TG_NEW(w->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        tg_value result = step->node->results.items[i];
        tg_shape shape = result->shape;
        size_t first_dim = 0;
        for (int64_t axis = shape.rank; axis--;) {
            if (result->as.result.new_axes >> axis & 1) {
                first_dim = shape.sizes[axis]->symbol->index;
                shape.sizes[axis] = tg_expr_int(w->s, -1);
            }
        }
        expected[i] =
            tensor_c(w, tg_format(w->arena, "result_shape%zu", i), "0", result->dtype, &shape);
        destinations[i] =
            tg_format(w->arena, "{%s, %zu}", step->as.invoke.results[i]->buffer->name, first_dim);
    }
    write_array(w, "DLTensor", "expected", expected, count);
    write_array(w, "tg_destination", "destinations", destinations, count);
}

/* Declares a function that is linked in, or lists one of the host's, when it is first called. */
static const char *function_c(tg_writer *w, const tg_callee *callee)
{
    if (callee->provider == TG_FROM_KERNELS)
        return tg_format(w->arena, "run->kernels->%s, .context = run", callee->function);
    const char *key = callee->provider == TG_FROM_HOST ? callee->name : callee->function;
    bool is_new = !tg_map_get(&w->helpers->declared, key);
    tg_map_put(&w->helpers->declared, key, w);
    if (is_new && callee->provider == TG_FROM_HOST)
        TG_PUSH(w->arena, w->helpers->host_ops, callee->name);
    else if (is_new)
        tg_text_printf(&w->helpers->bodies, "tg_status %s(tg_custom_call *call);\n\n",
                       callee->function);
    if (callee->provider == TG_FROM_EXTRAS)
        return tg_format(w->arena, "%s, .context = run", callee->function);
    return callee->provider == TG_FROM_HOST ? "0" : callee->function;
}

void tg_write_invocation(tg_writer *w, const tg_step *step)
{
    const tg_callee *callee = step->node->as.callee;
    const size_t count = step->as.invoke.result_count;
    const char *arguments = write_list(&(invocation){w, step}, callee->arguments);
    write_results(w, step);
    tg_line(w, "const tg_invocation call = {");
    tg_line(w, "    .name = %s, .function = %s,", tg_quote_c(w->arena, callee->name),
            function_c(w, callee));
    tg_line(w, "    .place = %s,",
            tg_quote_c(w->arena, tg_place_in_model(w->arena, ", at", step->node->origin)));
    tg_line(w, "    .argument_count = %zu, .arguments = %s,", callee->arguments->count, arguments);
    if (count)
        tg_line(w, "    .result_count = %zu, .expected = expected, .destinations = destinations,",
                count);
    tg_line(w, "};");
    tg_line(w, "run->kernels->invoke(run, &call);");
}
