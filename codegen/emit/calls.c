/* Writes the call of a kernel: its structure, any tuned method, and the call itself. */
#include <inttypes.h>
#include <string.h>

#include "codegen/emit/writer.h"

enum { LINE_WIDTH = 92 };

/* NULL for a group. */
static const char *value_c(tg_writer *w, const tg_field *field)
{
    switch (field->kind) {
    case TG_INTEGER_FIELD:
        return tg_format(w->arena, "%" PRId64, field->as.integer);
    case TG_SIZE_FIELD:
        return tg_size_c(w, field->as.number);
    case TG_SIZES_FIELD:
        return tg_sizes_c(w, field->as.sizes.items, field->as.sizes.count);
    case TG_FLOAT_FIELD:
        return tg_scalar_c(w, TG_FLOAT32, field->as.number);
    case TG_ENUM_FIELD:
        return field->as.word;
    case TG_ROUTINE_FIELD:
        return tg_format(w->arena, "run->kernels->%s", field->as.word);
    case TG_ADDRESS_FIELD:
        return tg_address_c(w, field->as.place);
    case TG_LOOP_FIELD:
        return "&loop";
    case TG_GROUP_FIELD:
    case TG_NO_FIELD:
        break;
    }
    return NULL;
}

/* As many to a line as fit. A group has lines of its own. */
static void write_fields(tg_writer *w, tg_fields fields, int indent)
{
    const char *line = NULL;
    for (const tg_field *field = fields.items; field < fields.items + fields.count; field++) {
        const char *name = field->name ? tg_format(w->arena, ".%s = ", field->name) : "";
        const char *value = value_c(w, field);
        if (line && (!value || indent + strlen(line) + strlen(name) + strlen(value) > LINE_WIDTH)) {
            tg_line(w, "%*s%s", indent, "", line);
            line = NULL;
        }
        if (value) {
            line = tg_format(w->arena, "%s%s%s%s,", line ? line : "", line ? " " : "", name, value);
        } else {
            tg_line(w, "%*s%s{", indent, "", name);
            write_fields(w, field->as.group, indent + 4);
            tg_line(w, "%*s},", indent, "");
        }
    }
    if (line)
        tg_line(w, "%*s%s", indent, "", line);
}

static void write_method(tg_writer *w, tg_expr rows, const tg_tuned_method *tuned)
{
    const tg_method *m = &tuned->method;
    if (!tg_expr_is_int(rows))
        tg_line(w, "if (%s >= %" PRId64 " && %s <= %" PRId64 ")", tg_size_c(w, rows),
                tuned->min_rows, tg_size_c(w, rows), tuned->max_rows);
    tg_line(w, "%scall.method = (tg_method){%s, .rows = %d, .depth = %d}; /* tuned */",
            tg_expr_is_int(rows) ? "" : "    ", TG_ROWS(TG_ALGORITHMS)[m->algorithm].enumerator,
            m->rows, m->depth);
}

void tg_write_call(tg_writer *w, const tg_kernel_call *call)
{
#define ROW(kernel, structure) {#kernel, #structure},
    static const struct {
        const char *kernel, *structure;
    } rows[] = {TG_CALLED_KERNELS(ROW, ROW)};
    TG_EACH(field, call->fields)
        if (field->kind == TG_LOOP_FIELD)
            tg_declare_loop(w, field->as.loop);
    for (size_t i = 0; i < TG_COUNT(rows); i++)
        if (strcmp(rows[i].kernel, call->kernel) == 0)
            tg_line(w, "%s call = {", rows[i].structure);
    write_fields(w, call->fields, 4);
    tg_line(w, "};");
    TG_EACH(tuned, call->methods)
        write_method(w, call->rows, tuned);
    tg_line(w, "run->kernels->%s(run, &call);", call->kernel);
}
