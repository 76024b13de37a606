#include "stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { LARGEST_VOCABULARY = 1 << 16, MOST_NEW_TOKENS = 200 };

static char *texts[LARGEST_VOCABULARY];

bool read_vocabulary(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    for (size_t i = 0; i < LARGEST_VOCABULARY && getline(&texts[i], &(size_t){0}, file) > 0; i++)
        continue;
    return fclose(file) == 0;
}

static void print_token(int64_t token)
{
    const char *text = token < LARGEST_VOCABULARY && texts[token] ? texts[token] : "";
    for (; text[0] && text[1]; text += 2)
        putchar((int)strtol((char[]){text[0], text[1], 0}, NULL, 16));
    fflush(stdout);
}

bool read_tokens(tokens *out)
{
    char *line = NULL;
    const bool has_line = getline(&line, &(size_t){0}, stdin) > 0;
    out->count = 0;
    for (char *at = line, *end; has_line; at = end) {
        const int64_t token = strtoll(at, &end, 10);
        if (end == at)
            break;
        if (out->count == MOST_TOKENS) {
            fprintf(stderr, "a line has more than %d tokens\n", MOST_TOKENS);
            exit(TG_BAD_ARGUMENT);
        }
        out->items[out->count++] = token;
    }
    free(line);
    return has_line;
}

DLTensor as_tensor(tokens *given)
{
    return (DLTensor){given->items, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &given->count, NULL, 0};
}

static int64_t likeliest(const DLTensor *scores)
{
    const float *score = scores->data;
    int64_t best = 0;
    for (int64_t token = 1; token < scores->shape[0]; token++)
        best = score[token] > score[best] ? token : best;
    return best;
}

tg_status stream(tg_instance *model, size_t entry, tokens *given, int64_t last)
{
    for (int written = 0; written < MOST_NEW_TOKENS; written++) {
        DLTensor input = as_tensor(given), scores;
        const tg_status status = tg_instance_call(model, entry, NULL, &input, 1, &scores, 1);
        if (status != TG_OK)
            return status;
        given->items[0] = likeliest(&scores);
        given->count = 1;
        if (given->items[0] == last)
            break;
        print_token(given->items[0]);
        fprintf(stderr, "%" PRId64 " ", given->items[0]);
    }
    puts("");
    fputs("\n", stderr);
    return TG_OK;
}

int finish(tg_instance *model, tg_status status)
{
    if (status != TG_OK)
        fprintf(stderr, "\n%s\n", tg_instance_error(model));
    tg_instance_free(model);
    return (int)status;
}
