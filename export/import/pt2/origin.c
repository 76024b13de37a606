/* A node's place in the model, from the Python traceback that PyTorch keeps as text. */
#include <stdlib.h>
#include <string.h>

#include "export/import/pt2/importer.h"

/* File "model.py", line 12, in forward */
static bool read_frame(char *line, tg_frame *out)
{
    static const char opening[] = "File \"", middle[] = "\", line ", closing[] = ", in ";
    char *file_end = strstr(line, middle), *rest;
    if (!tg_starts_with(line, opening) || !file_end || file_end < line + strlen(opening))
        return false;
    *file_end = 0;
    *out = (tg_frame){line + strlen(opening), (int)strtol(file_end + strlen(middle), &rest, 10)};
    out->function = tg_starts_with(rest, closing) ? rest + strlen(closing) : "";
    return true;
}

tg_origin *pt2_origin_at(pt2_importer *in, const char *traceback)
{
    tg_arena *arena = in->b->arena;
    TG_LIST(tg_frame) frames = {0};
    while (*(traceback += strspn(traceback, " \r\n"))) {
        size_t length = strcspn(traceback, "\r\n");
        char *line = tg_string(arena, traceback, length);
        tg_frame frame;
        if (read_frame(line, &frame))
            TG_PUSH(arena, frames, frame);
        else if (frames.count && !frames.items[frames.count - 1].code)
            frames.items[frames.count - 1].code = line;
        traceback += length;
    }
    return tg_duplicate(arena, &(tg_origin){NULL, "", frames.count, frames.items}, 1,
                        sizeof(tg_origin));
}

/* The stack is "key,path,class" for each module, outermost first, with semicolons between. */
static const char *innermost_module(tg_arena *arena, const char *stack)
{
    const char *last = strrchr(stack, ';'), *path = strchr(last ? last : stack, ',');
    return path ? tg_string(arena, path + 1, strcspn(path + 1, ",")) : "";
}

const tg_origin *pt2_origin(pt2_importer *in, const json_t *node)
{
    static const char prefix[] = "torch.ops.";
    tg_arena *arena = in->b->arena;
    const json_t *metadata = json_object_get(node, "metadata");
    const char *trace = json_string_value(json_object_get(metadata, "stack_trace"));
    const char *modules = json_string_value(json_object_get(metadata, "nn_module_stack"));
    const char *target = pt2_string_field(in, node, "target");
    tg_origin *origin = pt2_origin_at(in, trace ? trace : "");
    if (tg_ends_with(target, ".auto_functionalized_v2")) /* wraps a custom op that writes */
        target = pt2_string_field(in, pt2_argument_at(in, node, 0), "as_operator");
    origin->op = tg_starts_with(target, prefix) ? target + strlen(prefix) : target;
    origin->module = innermost_module(arena, modules ? modules : "");
    return origin;
}
