#include "tests/fuzz/targets.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "aot/commands/command.h"
#include "export/import/pt2/pt2.h"
#include "export/import/text/text.h"
#include "runtime/codecs/internal.h"
#include "runtime/extras/extras.h"
#include "runtime/loader/loader.h"
#include "support/file.h"
#include "support/zip.h"
#include "symshape/evaluate.h"
#include "symshape/parse.h"
#include "symshape/print.h"
#include "symshape/prover.h"

static void require(bool holds)
{
    if (!holds)
        abort();
}

/* All that an export does short of optimising and compiling. */
static void verify(tg_arena *arena, const tg_trace *trace, tg_error *error)
{
    tg_verdict verdict;
    if (!trace || !tg_verify(arena, trace, false, &verdict, error))
        return;
    tg_text_to_ship(arena, trace);
    tg_graph *graph = verdict.derivation->graph;
    tg_code code;
    if (verdict.violations.count)
        tg_report_text(&verdict, (tg_report_style){0});
    else if (tg_prepare_plainly(graph, error) && tg_emit(graph, (tg_choices){0}, &code, error))
        json_decref(tg_describe(graph));
}

/* Checksums would stop nearly every change. So the input is the members, each as a form feed, its
 * name, a newline and its bytes. */
static void take_pt2(tg_arena *arena, tg_bytes input, tg_error *error)
{
    tg_members members = {0};
    const char *end = (const char *)input.data + input.size;
    for (const char *at = memchr(input.data, '\f', input.size), *data;
         at && (data = memchr(at, '\n', end - at));) {
        const char *name = tg_format(arena, "m/%.*s", (int)(data - at - 1), at + 1);
        at = memchr(data, '\f', end - data);
        TG_PUSH(arena, members, {name, {data + 1, (at ? at : end) - data - 1}});
    }
    int file = memfd_create("pt2", 0);
    const char *path = tg_format(arena, "/proc/self/fd/%d", file);
    tg_bytes zip;
    if (tg_zip_write(path, members.items, members.count, error) &&
        tg_file_read(arena, path, &zip, error))
        verify(arena,
               tg_pt2_import(arena, zip, "model.pt2", NULL, true,
                             (tg_customs){.allows_fallback = input.size % 2}, error),
               error);
    close(file);
}

static void take_text(tg_arena *arena, tg_bytes input, tg_error *error)
{
    verify(arena, tg_text_read(arena, input, "model.tg", error), error);
}

static tg_expr one_of_three(void *shapes, const char *name)
{
    return ((tg_shapes *)shapes)->symbols.items[(unsigned char)name[strlen(name) / 2] % 3]->expr;
}

static const char *any_name(void *context, tg_expr e)
{
    (void)context, (void)e;
    return "name";
}

/* What is proved must hold at the traced sizes. */
static void take_expression(tg_arena *arena, tg_bytes input, tg_error *error)
{
    tg_shapes *s = tg_shapes_new(arena);
    const char *names[] = {"aa", "bb", "cc"};
    for (int i = 0; i < 3; i++)
        tg_expr_symbol(s, names[i], "", 5 + 7 * i, (tg_range){i, i ? 64 * i : TG_UNBOUNDED});
    tg_problem problem;
    tg_number value;
    tg_expr e =
        tg_expr_parse(s, tg_string(arena, input.data, input.size), one_of_three, s, &problem);
    if (!e || s->overflowed) {
        tg_error_set(error, TG_MALFORMED, "%s", e ? "too large" : problem.message);
        return;
    }
    tg_expr_text(arena, e);
    tg_expr_c(arena, e, any_name, NULL);
    if (tg_expr_is_real(e) || !tg_evaluate(e, NULL, &value))
        return;
    tg_range range = tg_bounds(s, e);
    tg_truth truth = tg_expr_is_condition(e) ? tg_decide(s, e) : TG_OPEN;
    require(s->overflowed || tg_clamped(value.integer, range) == value.integer ||
            value.integer == INT64_MIN);
    require(s->overflowed || truth != (value.integer ? TG_REFUTED : TG_PROVED));
}

/* As it is printed, it reads back the same. */
static void take_spec(tg_arena *arena, tg_bytes input, tg_error *error)
{
    tg_dynamic first, second;
    if (!tg_dynamic_parse(arena, tg_string(arena, input.data, input.size), &first, error))
        return;
    const char *text = tg_dynamic_text(arena, &first);
    require(tg_dynamic_parse(arena, text, &second, error) &&
            strcmp(tg_dynamic_text(arena, &second), text) == 0);
}

static void touch(const tg_array *array)
{
    tg_checksum_of(array->data, tg_array_bytes(array));
}

static void take_npy(tg_arena *arena, tg_bytes input, tg_error *error)
{
    tg_array array;
    if (tg_npy_parse(arena, input, "x.npy", &array, error))
        touch(&array);
}

static void take_safetensors(tg_arena *arena, tg_bytes input, tg_error *error)
{
    tg_arrays arrays = {0};
    if (tg_safetensors_parse(arena, input, "x.safetensors", &arrays, error))
        TG_EACH(array, arrays)
            touch(array);
}

static void take_package(tg_bytes input)
{
    tg_mapping library = {-1};
    if (tg_archive_unpack(&(tg_package){.name = ""}, &(tg_mapping){-1, input.data, input.size},
                          &library))
        tg_checksum_of(library.data, library.size);
    tg_mapping_close(&library);
}

/* In a package, in a library, or by itself. Where libtgrt finds a version, so must Jansson. */
static void take_manifest(tg_arena *arena, tg_bytes input, tg_error *error)
{
    const char *problem, *text = tg_library_manifest(input.data, input.size, &problem);
    json_t *manifest =
        text ? json_loads(text, 0, NULL) : json_loadb(input.data, input.size, 0, NULL);
    take_package(input);
    const int version = tg_json_natural(
        text ? (tg_slice){text, strlen(text)} : (tg_slice){input.data, input.size}, "abi_version");
    require(!manifest || !version || json_object_get(manifest, "abi_version"));
    if (!manifest)
        tg_error_set(error, TG_MALFORMED, "%s", problem);
    tg_summary_text(arena, manifest, SIZE_MAX);
    json_decref(manifest);
}

static void take_exif(tg_arena *arena, tg_bytes input, tg_error *error)
{
    (void)arena, (void)error;
    int orientation = tg_exif_orientation((tg_octets){input.data, input.size});
    require(orientation >= 1 && orientation <= 8);
}

static void *any_result(tg_custom_call *call, size_t index, DLDataType dtype, int32_t ndim,
                        const int64_t *shape)
{
    (void)index, (void)ndim;
    return tg_alloc(((tg_error *)call->context)->message.arena, shape[0] + 1, dtype.bits / 8);
}

static tg_status refuse(tg_custom_call *call, tg_status status, const char *format, ...)
{
    tg_error_set(call->context, status, "%s", format);
    return status;
}

/* A byte with the length of a text, that text, and a tokenizer's tables. Its bytes are ids too. */
static void take_tokenizer(tg_arena *arena, tg_bytes input, tg_error *error)
{
    const uint8_t *bytes = input.data;
    if (!input.size || input.size <= bytes[0])
        return;
    int64_t length = bytes[0], words = (int64_t)(input.size - 1 - length) / 4,
            *ids = TG_NEW(arena, int64_t, length);
    for (int64_t i = 0; i < length; i++)
        ids[i] = bytes[1 + i];
    tg_custom_argument arguments[] = {
        {.tensor = {tg_duplicate(arena, bytes + 1, length, 1), .shape = &length}},
        {.tensor = {tg_duplicate(arena, bytes + 1 + length, words, sizeof(int32_t)),
                    .shape = &words}}};
    DLTensor expected = {.dtype = {kDLInt, 64, 1}};
    tg_custom_call call = {"",
                           error,
                           &(tg_options){.max_bytes = 1 << 20},
                           arguments,
                           2,
                           &expected,
                           1,
                           .result = any_result,
                           .fail = refuse};
    tg_encode_text(&call);
    arguments[0].tensor.data = ids;
    expected.dtype = (DLDataType){kDLUInt, 8, 1};
    tg_decode_text(&call);
}

bool fuzz(const char *target, tg_bytes input, tg_error *error)
{
    static const struct {
        const char *name;
        void (*take)(tg_arena *, tg_bytes, tg_error *);
    } targets[] = {{"exif", take_exif},
                   {"expression", take_expression},
                   {"manifest", take_manifest},
                   {"npy", take_npy},
                   {"pt2", take_pt2},
                   {"safetensors", take_safetensors},
                   {"spec", take_spec},
                   {"text", take_text},
                   {"tokenizer", take_tokenizer}};
    for (size_t i = 0; i < TG_COUNT(targets); i++) {
        if (strcmp(targets[i].name, target) == 0) {
            targets[i].take(error->message.arena, input, error);
            return true;
        }
    }
    return false;
}
