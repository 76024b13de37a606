/* Writes a trace as a .tg file. */
#include <inttypes.h>
#include <string.h>

#include "export/import/text/text.h"
#include "support/json.h"
#include "support/temporary.h"

typedef struct {
    tg_arena *arena;
    const char *weights_name;
    tg_arrays *weights;
    tg_map keys;          /* stored */
    tg_map frame_numbers; /* by the frame's text */
    tg_text body, frames;
    bool is_shipped;
    const tg_trace *trace; /* that is being written */
    int depth;             /* of regions */
} writer;

/* Entry points share a weight. */
typedef struct {
    const void *data;
    const tg_trace *user; /* the last */
} stored;

const char *tg_text_quote(tg_arena *arena, const char *raw)
{
    tg_text text = {.arena = arena};
    for (const unsigned char *c = (const unsigned char *)raw; *c; c++)
        tg_text_printf(&text,
                       *c < ' ' || *c == 0x7f    ? "\\x%02x"
                       : *c == '"' || *c == '\\' ? "\\%c"
                                                 : "%c",
                       *c);
    return tg_format(arena, "\"%s\"", tg_text_string(&text));
}

static void write_phrase(writer *w, const tg_phrase *phrase, const char *brackets)
{
    if (phrase->keyword)
        tg_text_printf(&w->body, "%s=", phrase->keyword);
    if (phrase->kind != TG_LISTED) {
        tg_text_printf(&w->body, "%s",
                       phrase->kind == TG_QUOTED ? tg_text_quote(w->arena, phrase->text)
                                                 : phrase->text);
        return;
    }
    tg_text_printf(&w->body, "%.1s", brackets);
    TG_EACH(item, phrase->items) {
        tg_text_printf(&w->body, "%s", item == phrase->items.items ? "" : ", ");
        write_phrase(w, item, "[]");
    }
    tg_text_printf(&w->body, "%s", *brackets ? brackets + 1 : "");
}

static void write_results(writer *w, const tg_statement *statement)
{
    TG_EACH(variable, statement->results) {
        tg_text_printf(&w->body, "%s%s", variable == statement->results.items ? "" : ", ",
                       variable->name ? variable->name : "_");
        if (variable->is_tensor) {
            tg_text_printf(&w->body, ": %s", tg_dtypes[variable->dtype].name);
            write_phrase(w, &variable->sizes, "[]");
        }
    }
}

/* A package has no file of weights to tell it. */
static void write_type_of(writer *w, const tg_array *array)
{
    tg_dtype dtype;
    tg_dtype_of_code(array->code, array->bits, &dtype);
    tg_text_printf(&w->body, ": %s[", tg_dtypes[dtype].name);
    for (int i = 0; i < array->rank; i++)
        tg_text_printf(&w->body, "%s%" PRId64, i ? ", " : "", array->shape[i]);
    tg_text_printf(&w->body, "]");
}

static void write_weight(writer *w, tg_array array)
{
    json_t *key = tg_json_string(w->arena, array.name);
    array.name = tg_format(w->arena, "%s", json_string_value(key));
    json_decref(key);
    const stored *known;
    while ((known = tg_map_get(&w->keys, array.name)) &&
           (known->data != array.data || known->user == w->trace))
        array.name = tg_format(w->arena, "%s_", array.name);
    if (!known)
        TG_PUSH(w->arena, *w->weights, array);
    tg_map_put(&w->keys, array.name,
               tg_duplicate(w->arena, &(stored){array.data, w->trace}, 1, sizeof(stored)));
    tg_text_printf(&w->body, " = %s[%s]", tg_text_quote(w->arena, w->weights_name),
                   tg_text_quote(w->arena, array.name));
}

/* What is left still tells a package's file from the user's. */
static const char *without_folders(const tg_frame *frame)
{
    const char *package = strstr(frame->file, "-packages/");
    while (package && package > frame->file && package[-1] != '/')
        package--;
    return package ? package : tg_is_library_frame(frame) ? frame->file : tg_base_name(frame->file);
}

/* Or in C++. */
static bool is_in_c(const char *file)
{
    const char *extension = strrchr(tg_base_name(file), '.');
    return extension && extension[1] && strchr("cChH", extension[1]);
}

/* Just past the string that begins at `quote`, or NULL if it does not end in this line. */
static const char *end_of_string(const char *quote)
{
    const char *c = quote + 1;
    while (*c && *c != *quote)
        c += *c == '\\' && c[1] ? 2 : 1;
    return *c ? c + 1 : NULL;
}

/* The frame's line up to its comment. A line may begin or end inside a longer string, where nothing
 * tells a comment from text: if its quotes do not pair up, it is cut at the first mark of all. */
static const char *without_comment(tg_arena *arena, const tg_frame *frame)
{
    const bool has_slashes = is_in_c(frame->file);
    const char *code = frame->code, *c = code;
    bool heeds_strings = !strstr(code, "\"\"\"") && !strstr(code, "\'\'\'");
    while (*c && !(has_slashes ? tg_starts_with(c, "//") || tg_starts_with(c, "/*") : *c == '#')) {
        if (!heeds_strings || (*c != '"' && *c != '\'')) {
            c++;
        } else if (!(c = end_of_string(c))) {
            heeds_strings = false;
            c = code;
        }
    }
    while (c > code && (c[-1] == ' ' || c[-1] == '\t'))
        c--;
    return tg_string(arena, code, c - code);
}

static void write_origin(writer *w, const tg_origin *origin)
{
    tg_arena *arena = w->arena;
    tg_text_printf(&w->body, "  @%s%s", *origin->module ? " " : "",
                   *origin->module ? tg_text_quote(arena, origin->module) : "");
    for (size_t i = 0; i < origin->frame_count; i++) {
        const tg_frame *frame = &origin->frames[i];
        const char *code =
            frame->code && w->is_shipped ? without_comment(arena, frame) : frame->code;
        const char *text =
            tg_format(arena, "%s, %d, %s%s%s",
                      tg_text_quote(arena, w->is_shipped ? without_folders(frame) : frame->file),
                      frame->line, tg_text_quote(arena, frame->function), code ? ", " : "",
                      code ? tg_text_quote(arena, code) : "");
        if (!tg_map_get(&w->frame_numbers, text)) {
            char *number = tg_format(arena, "%zu", w->frame_numbers.count + 1);
            tg_map_put(&w->frame_numbers, text, number);
            tg_text_printf(&w->frames, "frame %s = %s\n", number, text);
        }
        tg_text_printf(&w->body, " %s", (const char *)tg_map_get(&w->frame_numbers, text));
    }
}

static void write_call(writer *w, const tg_statement *statement)
{
    tg_text_printf(&w->body, "%s", statement->kind == TG_CALL ? statement->label : "loop");
    write_phrase(w, &statement->value, "()");
    tg_text_printf(&w->body, "%s", statement->shares ? " shared" : "");
    if (statement->written.items.count) {
        tg_text_printf(&w->body, " writes ");
        write_phrase(w, &statement->written, "");
    }
}

/* What follows the keyword and the results. */
static void write_rest(writer *w, const tg_statement *statement)
{
    tg_statement_kind kind = statement->kind;
    const char *joint = statement->results.count ? " = " : "";
    if (kind == TG_DECLARE_DIM) {
        tg_text_printf(&w->body, " = %" PRId64, statement->traced);
        if (tg_is_bounded(statement->range))
            tg_text_printf(&w->body, " in %s", tg_range_spelled(w->arena, statement->range));
    } else if (kind == TG_DECLARE_WEIGHT || kind == TG_DECLARE_STATE) {
        if (w->is_shipped && !statement->results.items->is_tensor)
            write_type_of(w, &statement->array);
        write_weight(w, statement->array);
    } else if (kind == TG_END_IF || kind == TG_END_LOOP) {
        tg_text_printf(&w->body, "%send %s", joint, kind == TG_END_IF ? "if" : "loop");
    } else if (kind == TG_CALL || kind == TG_BEGIN_LOOP) {
        tg_text_printf(&w->body, "%s", joint);
        write_call(w, statement);
    } else if (statement->value.text) {
        tg_text_printf(&w->body, "%s", joint);
        write_phrase(w, &statement->value, kind == TG_YIELD ? "" : "[]");
    }
}

static void write_statement(writer *w, const tg_statement *statement)
{
    static const char *const keywords[TG_STATEMENT_KIND_COUNT] = {
        [TG_DECLARE_DIM] = "dim ", [TG_DECLARE_INPUT] = "input ", [TG_DECLARE_WEIGHT] = "weight ",
        [TG_ASSUME] = "guard ",    [TG_ASSERT] = "check ",        [TG_RETURN] = "output ",
        [TG_BEGIN_IF] = "if ",     [TG_BEGIN_ELSE] = "else",      [TG_GO_ON_WHILE] = "while ",
        [TG_YIELD] = "yield ",     [TG_DECLARE_STATE] = "state ", [TG_KEEP] = "keep "};
    tg_statement_kind kind = statement->kind;
    const char *name =
        statement->results.count ? statement->results.items[0].name : statement->value.text;
    w->depth -= kind == TG_BEGIN_ELSE || kind == TG_END_IF || kind == TG_END_LOOP;
    tg_text_printf(&w->body, "%*s%s", 4 * w->depth, "", keywords[kind] ? keywords[kind] : "");
    w->depth += kind == TG_BEGIN_IF || kind == TG_BEGIN_ELSE || kind == TG_BEGIN_LOOP;
    write_results(w, statement);
    write_rest(w, statement);
    const bool has_message = kind == TG_ASSERT || kind == TG_ASSUME;
    if (kind != TG_CALL && statement->label &&
        (has_message || !name || strcmp(statement->label, name) != 0))
        tg_text_printf(&w->body, "%s%s", has_message ? ", " : " as ",
                       tg_text_quote(w->arena, statement->label));
    if (statement->origin && (statement->origin->frame_count || *statement->origin->module))
        write_origin(w, statement->origin);
    tg_text_printf(&w->body, "\n");
}

static void write_settings(tg_text *out, const tg_trace *trace)
{
    tg_arena *arena = out->arena;
    if (trace->entry)
        tg_text_printf(out, "\nentry %s\n", tg_text_quote(arena, trace->entry));
    if (trace->traced_by)
        tg_text_printf(out, "traced_by %s\n", tg_text_quote(arena, trace->traced_by));
    if (tg_dtype_is_float(trace->default_real) && trace->default_real != TG_FLOAT32)
        tg_text_printf(out, "default %s\n", tg_dtypes[trace->default_real].name);
    if (trace->signature)
        tg_text_printf(
            out, "signature %s\n",
            tg_text_quote(
                arena, tg_json_line(arena, json_loads(trace->signature, JSON_DECODE_ANY, NULL))));
    TG_EACH(dynamic, trace->dynamics)
        tg_text_printf(out, "dynamic %s\n", tg_text_quote(arena, tg_dynamic_text(arena, dynamic)));
    tg_text_printf(out, "%s", trace->is_trusted ? "trusted\n" : "");
}

static const char *text_of(tg_arena *arena, const tg_trace *first, const char *weights_name,
                           bool is_shipped, tg_arrays *out_weights)
{
    writer w = {arena, weights_name, out_weights, {arena}, {arena}, .is_shipped = is_shipped};
    *out_weights = (tg_arrays){0};
    tg_text text = {.arena = arena};
    tg_text_printf(&text, "tg %d\n", TG_TEXT_FORMAT);
    TG_EACH_ENTRY(trace, first) {
        w.trace = trace;
        w.body = w.frames = (tg_text){.arena = arena};
        TG_EACH(statement, trace->statements)
            write_statement(&w, statement);
        write_settings(&text, trace);
        tg_text_printf(&text, "%s\n%s", tg_text_string(&w.frames), tg_text_string(&w.body));
    }
    return text.data;
}

const char *tg_text_to_ship(tg_arena *arena, const tg_trace *trace)
{
    return text_of(arena, trace, "model.safetensors", true, &(tg_arrays){0});
}

bool tg_text_save(tg_arena *arena, const tg_trace *trace, const char *path, tg_error *error)
{
    const char *weights_path = tg_format(
        arena, "%.*s.safetensors", (int)strlen(path) - (tg_ends_with(path, ".tg") ? 3 : 0), path);
    tg_arrays weights;
    const char *text = text_of(arena, trace, tg_base_name(weights_path), false, &weights);
    const char *temporary = tg_temporary_beside(arena, path, error);
    if (!temporary || !tg_file_write(temporary, &(tg_bytes){text, strlen(text)}, 1, error))
        return false;
    if (weights.count && !tg_safetensors_save(arena, weights_path, &weights, error))
        return false;
    return tg_file_publish(arena, temporary, path, 0666, error);
}
