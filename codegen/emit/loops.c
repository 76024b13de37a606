/* Writes the structures of loops, and the functions that are their bodies. */
#include "codegen/emit/writer.h"

static const char *strip_c(tg_writer *w, tg_strip strip)
{
    if (strip.kind == TG_LITERAL_STRIP)
        return tg_scalar_c(w, strip.dtype, strip.literal);
    if (strip.kind == TG_TEMPORARY_STRIP)
        return tg_format(w->arena, "t%zu", strip.index);
    return strip.index ? tg_format(w->arena, "x%zu", strip.index - 1) : "y";
}

/* With every member given, gcc does not clear the array first. */
static void write_tape(tg_writer *w, tg_text *out, const tg_instruction *tape)
{
#define BOTH_FORMS(move, ...) #move, #move "_NUMBER",
#define ALONE(move, ...) #move,
    static const char *const names[] = {[TG_STORE] = "TG_STORE", TG_MOVES(BOTH_FORMS, ALONE)};
    const tg_dtype dtype = tape->result.dtype;
    tg_text_printf(out, "    k->play%s(n, (const tg_move[]){\n",
                   dtype == TG_FLOAT64 ? "_float64" : "");
    TG_EACH(move, tape->moves) {
        const tg_strip *strips = move->strips;
        tg_text_printf(out, "        {%s, {%s%s}, %s},\n", names[move->kind],
                       strips[0].kind == TG_LITERAL_STRIP ? ".number = " : "",
                       move->strip_count ? strip_c(w, strips[0]) : "0",
                       move->strip_count > 1 ? strip_c(w, strips[1]) : "0");
    }
    tg_text_printf(out, "        {TG_STOP, {0}, 0}});\n");
}

static void write_routine(tg_writer *w, tg_text *out, const tg_instruction *instruction)
{
    const tg_function *function = &instruction->function;
    tg_text_printf(out, "    k->%s(n, %s", instruction->routine, strip_c(w, instruction->result));
    for (size_t i = 0; i < instruction->operand_count; i++)
        tg_text_printf(out, ", %s", strip_c(w, instruction->operands[i]));
    if (tg_pointwise_ops[function->op].routine == TG_BOUNDED)
        tg_text_printf(out, ", %s, %s", tg_float_c(w, function->min), tg_float_c(w, function->max));
    tg_text_printf(out, ");\n");
}

/* As in tables/pointwise.h. */
static const char *formula_of(tg_arena *arena, const tg_instruction *instruction)
{
    const tg_pointwise_info *op = &tg_pointwise_ops[instruction->function.op];
    const tg_dtype dtype = instruction->result.dtype;
    const char *formula = tg_dtype_is_float(dtype) ? op->of_reals : op->of_integers;
    if (dtype == TG_BOOL && !(op->traits & (TG_COMPARES | TG_KEEPS_TRUTHS)))
        return tg_format(arena, "(%s) != 0", formula);
    if (instruction->function.op == TG_CAST && tg_dtypes[dtype].dlpack_code == TG_UNSIGNED_CODE)
        return "(int64_t)$0"; /* as PyTorch does, so that -1.0 wraps around */
    return formula;
}

static void write_formula(tg_writer *w, tg_text *out, const tg_instruction *instruction)
{
    tg_text_printf(out, "    for (int64_t i = 0; i < n; i++)\n        %s[i] = ",
                   strip_c(w, instruction->result));
    for (const char *at = formula_of(w->arena, instruction); *at; at++) {
        if (*at != '$') {
            tg_text_append(out, at, 1);
        } else if (*++at == 'f') {
            tg_text_append(out, at, instruction->result.dtype == TG_FLOAT32);
        } else {
            const tg_strip strip = instruction->operands[*at - '0'];
            tg_text_printf(out, strip.kind == TG_LITERAL_STRIP ? "%s" : "%s[i]", strip_c(w, strip));
        }
    }
    tg_text_printf(out, ";\n");
}

static const tg_dtype_info *dtype_of(const tg_loop_operand *operand)
{
    return &tg_dtypes[operand->place ? operand->place->buffer->dtype : operand->dtype];
}

static void declare_temporaries(tg_text *out, const tg_fused_loop *loop)
{
    int bytes = 0;
    TG_EACH(dtype, loop->temporaries)
        bytes += tg_dtypes[*dtype].bytes;
    if (bytes)
        tg_text_printf(out, "    TG_STRIPS(room, %d);\n", bytes);
    for (size_t i = loop->temporaries.count; i--;) {
        const tg_dtype_info *dtype = &tg_dtypes[loop->temporaries.items[i]];
        tg_text_printf(out, "    %s *t%zu = (void *)(room + %d * TG_STRIP);\n", dtype->c_type, i,
                       bytes -= dtype->bytes);
    }
}

/* Loops that compute the same share one function. */
static const char *body_name(tg_writer *w, const tg_fused_loop *loop)
{
    tg_text body = {.arena = w->arena};
    for (size_t i = 0; i < loop->operands.count; i++)
        tg_text_printf(&body, "    %s%s *%s = strip[%zu];\n",
                       i && !loop->operands.items[i].is_written ? "const " : "",
                       dtype_of(&loop->operands.items[i])->c_type,
                       strip_c(w, (tg_strip){TG_OPERAND_STRIP, .index = i}), i);
    declare_temporaries(&body, loop);
    TG_EACH(instruction, loop->instructions)
        (instruction->moves.count ? write_tape
         : instruction->routine   ? write_routine
                                  : write_formula)(w, &body, instruction);
    if (!tg_map_get(&w->helpers->body_names, body.data)) {
        char *name = tg_format(w->arena, "body_%zu", w->helpers->body_names.count);
        tg_map_put(&w->helpers->body_names, body.data, name);
        tg_text_printf(
            &w->helpers->bodies,
            "static void %s(const tg_kernels *k, int64_t n, void *const *strip)\n{\n%s}\n\n", name,
            body.data);
    }
    return tg_map_get(&w->helpers->body_names, body.data);
}

/* `values` goes by the axes of `shape`. Those of size 1 are left out. */
static const char *along_axes(tg_writer *w, const tg_shape *shape, const tg_expr *values)
{
    tg_shape kept = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!tg_expr_is(shape->sizes[axis], 1))
            kept.sizes[kept.rank++] = values[axis];
    return tg_sizes_c(w, kept.sizes, kept.rank);
}

/* What the operand's row points to. */
static void declare_operand(tg_writer *w, const tg_fused_loop *loop, const char *part, size_t i)
{
    const tg_loop_operand *operand = &loop->operands.items[i];
    if (operand->scalar)
        tg_line(w, "const %s scalar%zu%s = %s;", dtype_of(operand)->c_type, i, part,
                tg_scalar_c(w, operand->dtype, operand->scalar));
    else if (operand->index)
        tg_line(w, "const tg_loop_index index%zu%s = {%s, %s, %s, %s};", i, part,
                tg_address_c(w, operand->index),
                tg_size_c(w, operand->place->layout.shape.sizes[0]),
                tg_size_c(w, operand->place->layout.strides[0]),
                along_axes(w, &loop->shape, operand->index->layout.strides));
}

static void write_operand(tg_writer *w, const tg_fused_loop *loop, const char *part, size_t i)
{
    const tg_loop_operand *operand = &loop->operands.items[i];
    if (operand->scalar)
        tg_line(w, "    {&scalar%zu%s, %d},", i, part, dtype_of(operand)->bytes);
    else if (operand->layout)
        tg_line(w, "    {0, %d, %s},", dtype_of(operand)->bytes,
                along_axes(w, &loop->shape, operand->layout->strides));
    else
        tg_line(
            w, "    {%s, %d, %s%s},", tg_address_c(w, operand->place), dtype_of(operand)->bytes,
            along_axes(w, &loop->shape, operand->place->layout.strides + (operand->index != NULL)),
            operand->index        ? tg_format(w->arena, ", &index%zu%s", i, part)
            : operand->is_written ? ", .is_written = 1"
                                  : "");
}

static void declare_part(tg_writer *w, const tg_fused_loop *loop, int number)
{
    if (loop->next)
        declare_part(w, loop->next, number + 1);
    const char *part = number ? tg_format(w->arena, "_%d", number) : "";
    const tg_shape *shape = &loop->shape;
    int rank = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        rank += !tg_expr_is(shape->sizes[axis], 1);
    for (size_t i = 0; i < loop->operands.count; i++)
        declare_operand(w, loop, part, i);
    tg_line(w, "const tg_operand operands%s[] = {", part);
    for (size_t i = 0; i < loop->operands.count; i++)
        write_operand(w, loop, part, i);
    tg_line(w, "};");
    tg_line(w, "const tg_loop loop%s = {.rank = %d, .shape = %s, .body = %s, .cost = %d,", part,
            rank, along_axes(w, shape, shape->sizes),
            loop->instructions.count ? body_name(w, loop) : "0", loop->cost);
    if (loop->combines)
        tg_line(w, "                      .combines = 1, .kind = %s, .type = %s,",
                TG_ROWS(TG_REDUCTIONS)[loop->kind].enumerator,
                dtype_of(loop->operands.items)->enumerator);
    if (loop->next)
        tg_line(w, "                      .next = &loop_%d,", number + 1);
    tg_line(w, "                      .operand_count = %zu, .operands = operands%s};",
            loop->operands.count, part);
}

void tg_declare_loop(tg_writer *w, const tg_fused_loop *loop)
{
    declare_part(w, loop, 0);
}
