/* Writes the calls of the runtime's loop, which does every copy, gather and pointwise op. */
#include "codegen/lower/lowering.h"

/* `values` goes by the axes of `shape`. Those of size 1 are left out. */
static const char *along_axes(tg_lowering *l, const tg_shape *shape, const tg_expr *values)
{
    tg_shape kept = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!tg_expr_is(shape->sizes[axis], 1))
            kept.sizes[kept.rank++] = values[axis];
    return tg_sizes_c(l, kept.sizes, kept.rank);
}

static void write_index(tg_lowering *l, const tg_shape *shape, tg_loop_operand operand)
{
    const tg_layout *indexed = &operand.place->layout;
    tg_line(l, "const tg_loop_index index = {%s, %s, %s, %s};", tg_address_c(l, operand.index),
            tg_size_c(l, indexed->shape.sizes[0]), tg_size_c(l, indexed->strides[0]),
            along_axes(l, shape, operand.index->layout.strides));
}

static void write_operand(tg_lowering *l, const tg_shape *shape, tg_loop_operand operand)
{
    if (operand.local) {
        tg_line(l, "    {&%s, sizeof %s},", operand.local, operand.local);
        return;
    }
    const tg_place *place = operand.place;
    tg_line(l, "    {%s, %d, %s%s},", tg_address_c(l, place), tg_dtypes[place->buffer->dtype].bytes,
            along_axes(l, shape, place->layout.strides + (operand.index != NULL)),
            operand.index ? ", &index" : "");
}

void tg_write_loop(tg_lowering *l, const tg_shape *shape, const tg_loop_operand *operands,
                   size_t count, const char *body, int cost)
{
    int rank = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        rank += !tg_expr_is(shape->sizes[axis], 1);
    for (size_t i = 0; i < count; i++)
        if (operands[i].index)
            write_index(l, shape, operands[i]);
    tg_line(l, "const tg_operand operands[] = {");
    for (size_t i = 0; i < count; i++)
        write_operand(l, shape, operands[i]);
    tg_line(l, "};");
    tg_line(l, "const tg_loop loop = {.rank = %d, .shape = %s, .body = %s, .cost = %d,", rank,
            along_axes(l, shape, shape->sizes), body, cost);
    tg_line(l, "                      .operand_count = %zu, .operands = operands};", count);
    tg_line(l, "run->kernels->loop(run, &loop);");
}

void tg_write_copy(tg_lowering *l, const char *what, tg_loop_operand to, tg_loop_operand from)
{
    tg_begin_step(l, what);
    tg_write_loop(l, &(to.index ? from : to).place->layout.shape, (tg_loop_operand[]){to, from}, 2,
                  "0", 0);
}
