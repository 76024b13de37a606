/* Continues a text with DistilGPT2, always by the likeliest token. One library takes the prompt and
 * then each new token; the keys and values of the earlier ones stay in the instance.
 *
 * usage: generate VOCABULARY PROMPT COUNT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tgabi.h" /* or text.h */
#include "tokens.h"

enum { LONGEST_PROMPT = 4096, MOST_NEW_TOKENS = 256 };

static int64_t tokens[LONGEST_PROMPT + MOST_NEW_TOKENS],
    positions[LONGEST_PROMPT + MOST_NEW_TOKENS];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Shows the model the tokens from `first` up to `end`, and sets tokens[end]. */
static tg_status predict(tg_instance *model, int64_t first, int64_t end)
{
    int64_t shape[] = {1, end - first};
    for (int64_t i = first; i < end; i++)
        positions[i] = i;
    DLTensor inputs[] = {{tokens + first, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, shape, NULL, 0},
                         {positions + first, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, shape + 1, NULL, 0}};
    DLTensor output;
    tg_status status = tg_instance_run(model, inputs, 2, &output, 1);
    if (status != TG_OK)
        return status;
    const float *scores = output.data;
    int64_t best = 0;
    for (int64_t token = 1; token < TOKEN_COUNT; token++)
        best = scores[token] > scores[best] ? token : best;
    tokens[end] = best;
    return TG_OK;
}

static tg_status generate(tg_instance *model, int64_t given, int64_t wanted)
{
    const double start = now();
    int64_t end = given;
    for (int64_t first = 0; end < given + wanted && tokens[end - 1] != END_OF_TEXT; first = end++) {
        tg_status status = predict(model, first, end);
        if (status != TG_OK)
            return status;
        print_token(tokens[end]);
        fflush(stdout);
    }
    const double seconds = now() - start;
    fprintf(stderr, "\n\ntokens:");
    for (int64_t i = 0; i < end; i++)
        fprintf(stderr, " %d", (int)tokens[i]);
    fprintf(stderr, "\n%.1f new tokens a second\n", (double)(end - given) / seconds);
    return TG_OK;
}

int main(int argc, char **argv)
{
    const long wanted = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (wanted < 1 || wanted > MOST_NEW_TOKENS || !*argv[2] || strlen(argv[2]) > LONGEST_PROMPT ||
        !read_vocabulary(argv[1])) {
        fprintf(stderr, "usage: generate VOCABULARY PROMPT COUNT\n");
        return TG_BAD_ARGUMENT;
    }
    fputs(argv[2], stdout);
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    if (status == TG_OK)
        status = generate(model, tokenise(argv[2], tokens), wanted);
    if (status != TG_OK)
        fprintf(stderr, "\n%s\n", tg_instance_error(model));
    tg_instance_free(model);
    return (int)status;
}
