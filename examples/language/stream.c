#include "stream.h"

#include <stdio.h>
#include <string.h>

enum { MOST_NEW_TOKENS = 200 };

char *read_line(void)
{
    static char *line;
    static size_t room;
    if (getline(&line, &room, stdin) < 0)
        return NULL;
    line[strcspn(line, "\r\n")] = 0;
    return line;
}

DLTensor vector_of(const void *elements, DLDataType type, int64_t *count)
{
    return (DLTensor){(void *)elements, {kDLCPU, 0}, 1, type, count, NULL, 0};
}

tg_status call_with_text(tg_instance *model, size_t entry, const char *text, DLTensor *out_result)
{
    int64_t length = (int64_t)strlen(text);
    const DLTensor bytes = vector_of(text, (DLDataType){kDLUInt, 8, 1}, &length);
    return tg_instance_call(model, entry, NULL, &bytes, 1, out_result, out_result != NULL);
}

static int64_t likeliest(const DLTensor *scores)
{
    const float *score = scores->data;
    int64_t best = 0;
    for (int64_t token = 1; token < scores->shape[0]; token++)
        best = score[token] > score[best] ? token : best;
    return best;
}

/* Text that ends in U+FFFD is held back: the rest of that character may be in the next token. */
static void print_new(const DLTensor *text, int64_t *printed)
{
    const char *bytes = text->data;
    const int64_t length = text->shape[0];
    if (length <= *printed || (length >= 3 && memcmp(bytes + length - 3, "\xef\xbf\xbd", 3) == 0))
        return;
    fwrite(bytes + *printed, 1, length - *printed, stdout);
    fflush(stdout);
    *printed = length;
}

tg_status stream(tg_instance *model, writer w, DLTensor tokens)
{
    static int64_t written[MOST_NEW_TOKENS], one = 1;
    const DLDataType ids = {kDLInt, 64, 1};
    tg_status status = TG_OK;
    for (int64_t count = 1, printed = 0; count <= MOST_NEW_TOKENS; count++) {
        DLTensor scores, text, all = vector_of(written, ids, &count);
        if ((status = tg_instance_call(model, w.step, NULL, &tokens, 1, &scores, 1)) != TG_OK ||
            (written[count - 1] = likeliest(&scores)) == w.last ||
            (status = tg_instance_call(model, w.text, NULL, &all, 1, &text, 1)) != TG_OK)
            break;
        print_new(&text, &printed);
        tokens = vector_of(&written[count - 1], ids, &one);
    }
    puts("");
    return status;
}

int finish(tg_instance *model, tg_status status)
{
    if (status != TG_OK)
        fprintf(stderr, "%s\n", tg_instance_error(model));
    tg_instance_free(model);
    return (int)status;
}
