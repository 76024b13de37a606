/* Reads the statements of a .tg file. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "export/import/text/scanner.h"
#include "export/import/text/text.h"
#include "support/file.h"
#include "support/json.h"

/* For a dimension that has no example. It divides by much that models divide by. */
enum { DEFAULT_SIZE = 64 };

typedef struct {
    tg_scanner s;
    tg_arena *arena;
    tg_trace *trace;         /* that is being read */
    tg_trace *first, common; /* the second has what stands before any `entry` */
    int entry_count;
    tg_map frames;           /* tg_frame, by number */
    tg_map files;            /* tg_arrays, by path */
    const tg_origin *origin; /* of a lone statement */
    const tg_bytes *data;    /* likewise */
    bool skips_weights;
} reader;

static const char *new_name(reader *r)
{
    tg_scan_peek(&r->s);
    tg_position start = r->s.now;
    const char *name = tg_scan_name(&r->s, false);
    if (!name || tg_is_reserved_word(name)) {
        r->s.now = start;
        tg_scan_error(&r->s, TG_MALFORMED, name ? "%s is a reserved word" : "expected a name%s",
                      name ? name : "");
    }
    return name;
}

/* name [: dtype[size, ...]] */
static tg_variable read_variable(reader *r)
{
    tg_variable variable = {new_name(r)};
    if (!(variable.is_tensor = tg_scan_take(&r->s, ':')))
        return variable;
    tg_scan_peek(&r->s);
    tg_position start = r->s.now;
    const char *dtype = tg_scan_name(&r->s, false);
    if (!dtype || !tg_dtype_named(dtype, &variable.dtype)) {
        r->s.now = start;
        tg_scan_error(&r->s, dtype && strstr(dtype, "float16") ? TG_UNSUPPORTED : TG_MALFORMED,
                      "expected bool, uint8, int8, int16, uint16, int32, int64, float16, bfloat16, "
                      "float32, float64, complex64 or complex128");
    }
    variable.sizes = tg_scan_list(&r->s, '[', ']');
    return variable;
}

/* For an input, `name` is its label. */
static void expect_new(reader *r, tg_statement_kind kind, const char *name)
{
    const char *what = kind == TG_DECLARE_DIM ? "dimension" : "input";
    int count = 0;
    TG_EACH(other, r->trace->statements) {
        count += other->kind == kind;
        if (other->kind == kind &&
            strcmp(other->label ? other->label : other->results.items[0].name, name) == 0)
            tg_scan_error(&r->s, TG_MALFORMED, "there is %s %s called %s already",
                          *what == 'i' ? "an" : "a", what, name);
    }
    if (count == TG_MAX_INPUTS)
        tg_scan_error(&r->s, TG_OUT_OF_MEMORY, "there are more than %d %ss, which is the limit",
                      TG_MAX_INPUTS, what);
}

static void read_dim(reader *r, tg_statement *out)
{
    TG_PUSH(r->arena, out->results, {new_name(r)});
    expect_new(r, TG_DECLARE_DIM, out->results.items[0].name);
    bool has_example = tg_scan_take(&r->s, '=');
    out->traced = has_example ? tg_scan_integer(&r->s) : DEFAULT_SIZE;
    out->range = TG_NO_BOUNDS;
    if (tg_scan_keyword(&r->s, "in") &&
        (!tg_scan_peek(&r->s) || !tg_range_read(&r->s.now.at, &out->range)))
        tg_scan_error(&r->s, TG_MALFORMED, "expected a range, such as 1..64, 1.. or ..64");
    if (!has_example)
        out->traced = tg_clamped(out->traced, out->range);
}

static void read_input(reader *r, tg_statement *out)
{
    tg_variable variable = read_variable(r);
    TG_PUSH(r->arena, out->results, variable);
    if (!variable.is_tensor && !tg_scan_take(&r->s, '='))
        tg_scan_error(&r->s, TG_MALFORMED, "expected a type, as in `input x: float32[n, 3]`");
    if (!variable.is_tensor)
        out->value = tg_scan_phrase(&r->s);
    out->label = tg_scan_keyword(&r->s, "as") ? tg_scan_string(&r->s) : variable.name;
    expect_new(r, TG_DECLARE_INPUT, out->label);
}

static const tg_arrays *arrays_in(reader *r, const char *path, bool is_npy)
{
    if (tg_map_get(&r->files, path))
        return tg_map_get(&r->files, path);
    tg_error error = {.message.arena = r->arena};
    tg_arrays *arrays = TG_NEW(r->arena, tg_arrays, 1);
    tg_bytes file;
    if (tg_file_is_special(path))
        tg_scan_error(&r->s, TG_FAILED, "cannot read %s: it is not a regular file", path);
    if (is_npy)
        TG_PUSH(r->arena, *arrays, {0});
    if (!tg_file_map(r->arena, path, &file, &error) ||
        !(is_npy ? tg_npy_parse(r->arena, file, path, arrays->items, &error)
                 : tg_safetensors_parse(r->arena, file, path, arrays, &error)))
        tg_scan_error(&r->s, error.status, "%s", error.message.data);
    tg_map_put(&r->files, path, arrays);
    return arrays;
}

/* A size of a state that may change is "?" and then its first value. */
static tg_array given_array(reader *r, tg_variable *variable)
{
    const tg_dtype_info *dtype = &tg_dtypes[variable->dtype];
    tg_array array = {variable->name, dtype->dlpack_code, 8 * dtype->bytes,
                      .shape = TG_NEW(r->arena, int64_t, variable->sizes.items.count)};
    TG_EACH(size, variable->sizes.items) {
        char *end;
        const bool may_change = *size->text == '?';
        if ((array.shape[array.rank++] = strtoll(size->text + may_change, &end, 10)) < 0 || *end)
            tg_scan_error(&r->s, TG_BAD_ARGUMENT, "the sizes of a weight must be numbers");
        size->text = may_change ? "?" : size->text;
    }
    if (!r->data)
        return array;
    if (tg_array_claimed_bytes(&array) != (double)r->data->size)
        tg_scan_error(&r->s, TG_BAD_ARGUMENT, "this takes %.0f bytes, and %zu were given",
                      tg_array_claimed_bytes(&array), r->data->size);
    array.data = tg_duplicate(r->arena, r->data->data, r->data->size, 1);
    return array;
}

/* "w.npy", or "model.safetensors"["key"] */
static tg_array read_source(reader *r, tg_variable *variable)
{
    tg_scan_peek(&r->s);
    tg_position start = r->s.now;
    const char *file = tg_scan_string(&r->s), *key = NULL, *own = r->s.now.file;
    if (tg_scan_take(&r->s, '[')) {
        key = tg_scan_string(&r->s);
        tg_scan_expect(&r->s, ']');
    }
    if (r->skips_weights && !variable->is_tensor)
        tg_scan_error(&r->s, TG_UNSUPPORTED, "%s has no type", variable->name);
    if (r->skips_weights)
        return given_array(r, variable);
    tg_position end = r->s.now;
    r->s.now = start;
    const char *path =
        tg_format(r->arena, "%.*s%s", *file == '/' ? 0 : (int)(tg_base_name(own) - own), own, file);
    bool is_npy = !key && !tg_ends_with(file, ".safetensors");
    const tg_arrays *arrays = arrays_in(r, path, is_npy);
    key = key ? key : variable->name;
    TG_EACH(array, *arrays) {
        if (!array->name || strcmp(array->name, key) == 0) {
            tg_array found = *array;
            found.name = key;
            r->s.now = end;
            return found;
        }
    }
    tg_scan_error(&r->s, TG_MALFORMED, "%s has no tensor %s", path, key);
}

static void read_weight(reader *r, tg_statement *out)
{
    tg_variable variable = read_variable(r);
    TG_PUSH(r->arena, out->results, variable);
    if (!r->origin)
        tg_scan_expect(&r->s, '=');
    out->array = r->origin ? given_array(r, &variable) : read_source(r, &variable);
}

static void read_keep(reader *r, tg_statement *out)
{
    TG_PUSH(r->arena, out->results, {new_name(r)});
    tg_scan_expect(&r->s, '=');
    out->value = tg_scan_phrase(&r->s);
}

static void read_condition(reader *r, tg_statement *out)
{
    out->value = tg_scan_phrase(&r->s);
}

static void read_check(reader *r, tg_statement *out)
{
    out->value = tg_scan_phrase(&r->s);
    out->label = tg_scan_take(&r->s, ',') ? tg_scan_string(&r->s) : NULL;
}

static void read_output(reader *r, tg_statement *out)
{
    out->value = tg_scan_phrase(&r->s);
    out->label = tg_scan_keyword(&r->s, "as") ? tg_scan_string(&r->s) : out->value.text;
}

static void read_values(reader *r, tg_phrase *out)
{
    *out = (tg_phrase){TG_LISTED, "[...]"};
    do
        TG_PUSH(r->arena, out->items, tg_scan_phrase(&r->s));
    while (tg_scan_take(&r->s, ','));
}

static void read_yield(reader *r, tg_statement *out)
{
    read_values(r, &out->value);
}

static void read_nothing(reader *r, tg_statement *out)
{
    (void)r, (void)out;
}

/* `end if` or `end loop`. Otherwise nothing is taken. */
static bool read_end(reader *r, tg_statement *out)
{
    tg_position start = r->s.now;
    bool is_end = tg_scan_keyword(&r->s, "end"), is_if = is_end && tg_scan_keyword(&r->s, "if");
    if ((is_if || (is_end && tg_scan_keyword(&r->s, "loop"))) &&
        strchr("\n@", tg_scan_peek(&r->s))) {
        *out = (tg_statement){is_if ? TG_END_IF : TG_END_LOOP, .results = out->results};
        return true;
    }
    r->s.now = start;
    return false;
}

/* op(arguments) [shared] [writes x, ...], if that is all there is. Otherwise nothing is taken. */
static bool read_call(reader *r, tg_statement *out)
{
    tg_position start = r->s.now;
    if ((out->label = tg_scan_name(&r->s, true)) && !tg_is_reserved_word(out->label) &&
        tg_scan_peek(&r->s) == '(') {
        out->value = tg_scan_list(&r->s, '(', ')');
        out->shares = tg_scan_keyword(&r->s, "shared");
        if (tg_scan_keyword(&r->s, "writes"))
            read_values(r, &out->written);
        if (strcmp(out->label, "loop") == 0)
            *out = (tg_statement){TG_BEGIN_LOOP, .results = out->results, .value = out->value,
                                  .written = out->written};
        if (strchr("\n@", tg_scan_peek(&r->s))) /* or the end of the text */
            return true;
    }
    r->s.now = start;
    return false;
}

/* [variable, ... =] call, or variable = formula */
static void read_computation(reader *r, tg_statement *out)
{
    out->kind = TG_CALL;
    if (read_end(r, out) || read_call(r, out))
        return;
    do
        TG_PUSH(r->arena, out->results,
                tg_scan_keyword(&r->s, "_") ? (tg_variable){0} : read_variable(r));
    while (tg_scan_take(&r->s, ','));
    tg_scan_expect(&r->s, '=');
    if (read_end(r, out) || read_call(r, out))
        return;
    if (out->results.count > 1 || out->results.items[0].is_tensor)
        tg_scan_error(&r->s, TG_MALFORMED, "expected a call, such as relu(x)");
    *out = (tg_statement){TG_ASSIGN, .results = out->results, .value = tg_scan_phrase(&r->s)};
}

/* @ ["module"] frame... Without that, a statement's origin is its own line. */
static const tg_origin *read_origin(reader *r, tg_position start, const char *op)
{
    tg_origin *origin = tg_duplicate(r->arena, r->origin ? r->origin : &(tg_origin){.module = ""},
                                     1, sizeof *origin);
    origin->op = op;
    if (r->origin)
        return origin;
    tg_frames frames = {0};
    bool is_saved = tg_scan_take(&r->s, '@');
    if (!is_saved)
        TG_PUSH(
            r->arena, frames,
            {start.file, start.line, "", tg_string(r->arena, start.at, strcspn(start.at, "\n"))});
    else if (tg_scan_peek(&r->s) == '"')
        origin->module = tg_scan_string(&r->s);
    while (is_saved && tg_scan_peek(&r->s) && *r->s.now.at != '\n') {
        const tg_frame *frame =
            tg_map_get(&r->frames, tg_format(r->arena, "%" PRId64, tg_scan_integer(&r->s)));
        if (!frame)
            tg_scan_error(&r->s, TG_MALFORMED, "there is no frame of this number");
        TG_PUSH(r->arena, frames, *frame);
    }
    origin->frames = frames.items;
    origin->frame_count = frames.count;
    return origin;
}

/* frame 1 = "file", line, "function" [, "code"] */
static void read_frame(reader *r)
{
    tg_frame *frame = TG_NEW(r->arena, tg_frame, 1);
    tg_map_put(&r->frames, tg_format(r->arena, "%" PRId64, tg_scan_integer(&r->s)), frame);
    tg_scan_expect(&r->s, '=');
    frame->file = tg_scan_string(&r->s);
    tg_scan_expect(&r->s, ',');
    frame->line = (int)tg_scan_integer(&r->s);
    tg_scan_expect(&r->s, ',');
    frame->function = tg_scan_string(&r->s);
    frame->code = tg_scan_take(&r->s, ',') ? tg_scan_string(&r->s) : NULL;
}

static void read_version(reader *r)
{
    if (tg_scan_integer(&r->s) > TG_TEXT_FORMAT)
        tg_scan_error(&r->s, TG_UNSUPPORTED, "this tgexport reads up to format %d: use a newer one",
                      TG_TEXT_FORMAT);
}

static const char *read_json(reader *r, const char *what)
{
    const char *text = tg_scan_string(&r->s);
    json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    if (!json)
        tg_scan_error(&r->s, TG_MALFORMED, "%s is not JSON", what);
    json_decref(json);
    return text;
}

static void read_dynamic(reader *r)
{
    tg_error error = {.message.arena = r->arena};
    tg_dynamic dynamic;
    if (!tg_dynamic_parse(r->arena, tg_scan_string(&r->s), &dynamic, &error))
        tg_scan_error(&r->s, TG_MALFORMED, "%s", error.message.data);
    TG_PUSH(r->arena, r->trace->dynamics, dynamic);
}

static void read_default(reader *r)
{
    const char *name = tg_scan_name(&r->s, false);
    if (!name || !tg_dtype_named(name, &r->trace->default_real) ||
        !tg_dtype_is_float(r->trace->default_real))
        tg_scan_error(&r->s, TG_MALFORMED, "expected float16, bfloat16, float32 or float64");
}

static void read_entry(reader *r)
{
    const char *name = tg_scan_string(&r->s);
    TG_EACH_ENTRY(other, r->first)
        if (other->entry && strcmp(other->entry, name) == 0)
            tg_scan_error(&r->s, TG_MALFORMED, "there is an entry point called %s already", name);
    if (!*name)
        tg_scan_error(&r->s, TG_MALFORMED, "an entry point needs a name");
    if (++r->entry_count > TG_MAX_ENTRIES)
        tg_scan_error(&r->s, TG_OUT_OF_MEMORY,
                      "there are more than %d entry points, which is the limit", TG_MAX_ENTRIES);
    if (r->trace->entry)
        r->trace = r->trace->next = TG_NEW(r->arena, tg_trace, 1);
    else
        r->common = *r->trace;
    *r->trace = r->common;
    r->trace->entry = name;
    TG_DETACH(r->trace->statements);
    TG_DETACH(r->trace->dynamics);
    TG_DETACH(r->trace->warnings);
}

/* A keyword that is being assigned to is only a name. */
static bool begins_with(reader *r, const char *keyword)
{
    tg_position start = r->s.now;
    if (tg_scan_keyword(&r->s, keyword) && (!tg_scan_peek(&r->s) || !strchr("=,:", *r->s.now.at)))
        return true;
    r->s.now = start;
    return false;
}

/* The lines that are about the file as a whole. */
static bool read_setting(reader *r)
{
    if (begins_with(r, "tg"))
        read_version(r);
    else if (begins_with(r, "entry"))
        read_entry(r);
    else if (begins_with(r, "traced_by"))
        r->trace->traced_by = tg_scan_string(&r->s);
    else if (begins_with(r, "trusted"))
        r->trace->is_trusted = true;
    else if (begins_with(r, "default"))
        read_default(r);
    else if (begins_with(r, "model"))
        r->trace->name = tg_scan_string(&r->s);
    else if (begins_with(r, "warning"))
        TG_PUSH(r->arena, r->trace->warnings, tg_scan_string(&r->s));
    else if (begins_with(r, "verified"))
        r->trace->verification = read_json(r, "what follows `verified`");
    else if (begins_with(r, "signature"))
        r->trace->signature = read_json(r, "the signature");
    else if (begins_with(r, "dynamic"))
        read_dynamic(r);
    else if (begins_with(r, "frame"))
        read_frame(r);
    else
        return false;
    return true;
}

static void read_statement(reader *r)
{
    static const struct {
        const char *keyword;
        tg_statement_kind kind;
        void (*read)(reader *, tg_statement *);
    } forms[] = {
        {"dim", TG_DECLARE_DIM, read_dim},
        {"input", TG_DECLARE_INPUT, read_input},
        {"weight", TG_DECLARE_WEIGHT, read_weight},
        {"state", TG_DECLARE_STATE, read_weight},
        {"keep", TG_KEEP, read_keep},
        {"guard", TG_ASSUME, read_check},
        {"check", TG_ASSERT, read_check},
        {"output", TG_RETURN, read_output},
        {"if", TG_BEGIN_IF, read_condition},
        {"else", TG_BEGIN_ELSE, read_nothing},
        {"while", TG_GO_ON_WHILE, read_condition},
        {"yield", TG_YIELD, read_yield},
        {NULL, TG_CALL, read_computation},
    };
    tg_position start = r->s.now;
    size_t form = 0;
    while (forms[form].keyword && !begins_with(r, forms[form].keyword))
        form++;
    tg_statement statement = {forms[form].kind};
    forms[form].read(r, &statement);
    statement.origin = read_origin(r, start, statement.kind == TG_CALL ? statement.label : NULL);
    if (r->trace->statements.count == TG_MAX_NODES)
        tg_scan_error(&r->s, TG_OUT_OF_MEMORY,
                      "there are more than %d statements, which is the limit", TG_MAX_NODES);
    TG_PUSH(r->arena, r->trace->statements, statement);
}

static void read_lines(tg_builder *b, void *context)
{
    reader *r = context;
    r->s.b = b;
    while (tg_scan_next_line(&r->s)) {
        if (r->origin || !read_setting(r))
            read_statement(r);
        if (tg_scan_peek(&r->s) && (*r->s.now.at != '\n' || r->origin))
            tg_scan_error(&r->s, TG_MALFORMED, "expected the end of the line");
    }
}

static bool run(reader *r, const char *text, tg_error *error)
{
    r->s.now = (tg_position){r->trace->name, 1, text, text};
    r->frames.arena = r->files.arena = r->arena;
    return tg_build(tg_graph_new(r->arena, tg_shapes_new(r->arena)), read_lines, r, error);
}

/* Without a byte-order mark, and with '\n' for each line's end. */
static const char *plain_text(tg_arena *arena, tg_bytes file)
{
    const char *from = tg_string(arena, file.data, file.size);
    char *text = tg_alloc(arena, file.size + 1, 1), *to = text;
    for (from += tg_starts_with(from, "\xef\xbb\xbf") ? 3 : 0; *from; from++)
        if (*from != '\r' || from[1] != '\n')
            *to++ = *from == '\r' ? '\n' : *from;
    return text;
}

/* A model may return nothing, and only change its state. */
static bool has_results(const tg_trace *trace)
{
    TG_EACH(statement, trace->statements)
        if (statement->kind == TG_RETURN)
            return true;
    return trace->traced_by || trace->entry;
}

static tg_trace *read_file(tg_arena *arena, tg_bytes file, const char *path, bool skips_weights,
                           tg_error *error)
{
    reader r = {.arena = arena, .skips_weights = skips_weights};
    r.first = r.trace = TG_NEW(arena, tg_trace, 1);
    r.trace->name = path;
    if (memchr(file.data, 0, file.size))
        tg_error_set(error, TG_MALFORMED,
                     "%s is not text in UTF-8; if it is UTF-16, save it as UTF-8", path);
    if (error->status || !run(&r, plain_text(arena, file), error))
        return NULL;
    if (has_results(r.first))
        return r.first;
    tg_error_set(error, TG_MALFORMED, "%s has no `output` line", path);
    return NULL;
}

tg_trace *tg_text_read(tg_arena *arena, tg_bytes file, const char *path, tg_error *error)
{
    return read_file(arena, file, path, false, error);
}

tg_trace *tg_text_read_shipped(tg_arena *arena, tg_bytes file, const char *path, tg_error *error)
{
    return read_file(arena, file, path, true, error);
}

bool tg_text_add(tg_arena *arena, tg_trace *trace, const char *line, const tg_origin *origin,
                 const tg_bytes *data, tg_error *error)
{
    return run(&(reader){.arena = arena, .trace = trace, .origin = origin, .data = data}, line,
               error);
}
