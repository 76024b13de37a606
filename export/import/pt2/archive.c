/* Opens the zip, and tells the files that are often mistaken for a .pt2 by their names. */
#include <string.h>

#include "export/import/pt2/importer.h"
#include "support/zip.h"

#define EXPORT_LINES                                                    \
    "    program = torch.export.export(model.eval(), example_inputs)\n" \
    "    torch.export.save(program, \"model.pt2\")"

static _Noreturn void reject_foreign(pt2_importer *in, const char *what, const char *first_step)
{
    tg_reject(in->b, TG_UNSUPPORTED, "%s is %s, not an exported program. %s:\n" EXPORT_LINES,
              in->name, what, first_step);
}

static const char from_source[] = "Export the PyTorch model that it was made from";
static const char from_weights[] =
    "Build the model in Python, load the weights into it, and export it";

static bool has_bytes_at(tg_bytes file, size_t at, const char *bytes, size_t length)
{
    return file.size >= at + length && memcmp((const char *)file.data + at, bytes, length) == 0;
}

/* A ModelProto begins with its small ir_version, and goes on with a field that has a length. */
static bool is_onnx(tg_bytes file)
{
    const unsigned char *byte = file.data;
    return file.size > 4 && byte[0] == 0x08 && byte[1] && byte[1] < 32 && (byte[2] & 7) == 2;
}

static _Noreturn void reject_plain_file(pt2_importer *in, tg_bytes file)
{
    static const char legacy_magic[] = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    if (file.size == 0)
        tg_reject(in->b, TG_MALFORMED, "%s is empty", in->name);
    if (has_bytes_at(file, 2, legacy_magic, sizeof legacy_magic - 1))
        reject_foreign(in, "a torch.save checkpoint", from_weights);
    if (has_bytes_at(file, 4, "\0\0\0\0{\"", 6))
        reject_foreign(in, "a safetensors file of weights", from_weights);
    if (is_onnx(file))
        reject_foreign(in, "an ONNX file", from_source);
    if (has_bytes_at(file, 0, "version https://git-lfs", 23))
        tg_reject(in->b, TG_MALFORMED,
                  "%s is a Git LFS pointer: fetch the file with `git lfs pull`", in->name);
    tg_reject(in->b, TG_MALFORMED, "%s is not a .pt2 archive, which torch.export.save writes",
              in->name);
}

static bool has_member(const tg_members *members, const char *part)
{
    TG_EACH(member, *members)
        if (strstr(member->name, part))
            return true;
    return false;
}

static _Noreturn void reject_other_zip(pt2_importer *in, const tg_members *members)
{
    if (has_member(members, "/data/aotinductor/"))
        reject_foreign(in, "an AOTInductor package", from_source);
    if (has_member(members, "/constants.pkl"))
        reject_foreign(in, "a TorchScript file", from_source);
    if (has_member(members, "/data.pkl"))
        reject_foreign(in, "a torch.save checkpoint", from_weights);
    if (has_member(members, "serialized_exported_program.json") ||
        has_member(members, "/data/weights/model.pt"))
        tg_reject(in->b, TG_UNSUPPORTED,
                  "%s has its weights pickled, as PyTorch did before 2.9: export it again with a "
                  "newer one",
                  in->name);
    if (tg_member_named(members, "model.so"))
        tg_reject(in->b, TG_BAD_ARGUMENT,
                  "%s is exported already: try `tgexport inspect` or `tgexport run`", in->name);
    tg_reject(in->b, TG_MALFORMED,
              "%s is a zip archive without models/model.json, so it is not a .pt2", in->name);
}

/* Such as "model" of "folder/data/weights/model_weights_config.json", or NULL. */
static const char *model_named_by(tg_arena *arena, const char *member, const char **out_folder)
{
    static const char middle[] = "data/weights/", end[] = "_weights_config.json";
    const char *name = tg_base_name(member), *before = tg_string(arena, member, name - member);
    if (!tg_ends_with(name, end) || !tg_ends_with(before, middle))
        return NULL;
    *out_folder = tg_string(arena, before, strlen(before) - strlen(middle));
    return tg_string(arena, name, strlen(name) - strlen(end));
}

/* Settles in->model_name, and gives the folder of its members, with a slash. */
static const char *choose_model(pt2_importer *in, const tg_members *members)
{
    tg_arena *arena = in->b->arena;
    const char *wanted = in->model_name ? in->model_name : "model", *chosen = NULL, *folder = NULL;
    tg_text names = {.arena = arena};
    size_t count = 0;
    TG_EACH(member, *members) {
        const char *own_folder, *name = model_named_by(arena, member->name, &own_folder);
        if (!name ||
            !tg_member_named(members, tg_format(arena, "%smodels/%s.json", own_folder, name)))
            continue;
        tg_text_printf(&names, "%s%s", count++ ? ", " : "", name);
        if (!chosen || strcmp(chosen, wanted) != 0) {
            chosen = name;
            folder = own_folder;
        }
    }
    if (!chosen)
        reject_other_zip(in, members);
    if (strcmp(chosen, wanted) != 0 && (in->model_name || count > 1))
        tg_reject(in->b, TG_BAD_ARGUMENT, "%s holds the model%s %s: name one, as in %s:%s",
                  in->name, count > 1 ? "s" : "", names.data, in->name, chosen);
    if (count > 1 && !in->model_name)
        TG_PUSH(arena, in->trace->warnings,
                tg_format(arena,
                          "the archive holds the models %s, of which this is the one called model",
                          names.data));
    in->model_name = chosen;
    return folder;
}

static tg_member_use with_weights(const char *name, size_t size)
{
    enum { SMALL = 64 };
    return size <= SMALL || tg_ends_with(name, ".json") ? TG_COPY_MEMBER : TG_BORROW_MEMBER;
}

static tg_member_use without_weights(const char *name, size_t size)
{
    return with_weights(name, size) == TG_COPY_MEMBER ? TG_COPY_MEMBER : TG_SKIP_MEMBER;
}

void pt2_open(pt2_importer *in, tg_bytes file, bool needs_weights)
{
    tg_builder *b = in->b;
    tg_members members;
    if (!tg_is_zip(file))
        reject_plain_file(in, file);
    if (!tg_zip_read(b->arena, file, in->name, needs_weights ? with_weights : without_weights,
                     &members, b->error))
        tg_abandon(b);
    const char *folder = choose_model(in, &members);
    TG_EACH(member, members)
        if (tg_starts_with(member->name, folder))
            tg_map_put(&in->members, member->name + strlen(folder), &member->bytes);
    const tg_bytes *order = tg_map_get(&in->members, "byteorder");
    if (order && order->data && strcmp(order->data, "big") == 0)
        tg_reject(b, TG_UNSUPPORTED, "%s was written on a big-endian machine", in->name);
}
