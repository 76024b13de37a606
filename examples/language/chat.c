/* Answers each line of standard input. The conversation so far stays in the instance. */
#include <stdio.h>
#include <stdlib.h>

#include "stream.h"

enum { STEP, TOKENS, TEXT }; /* CHAT_ENTRY_STEP and so on in chat.h */
enum { END_OF_TURN = 2 };

#define SYSTEM "<|im_start|>system\nYou are a helpful assistant."
#define TURN "%s<|im_end|>\n<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n"

static tg_status answer(tg_instance *model, const char *before, const char *question)
{
    char *turn;
    if (asprintf(&turn, TURN, before, question) < 0)
        return TG_OUT_OF_MEMORY;
    DLTensor tokens;
    const tg_status status = call_with_text(model, TOKENS, turn, &tokens);
    free(turn);
    return status == TG_OK ? stream(model, (writer){STEP, TEXT, END_OF_TURN}, tokens) : status;
}

int main(void)
{
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    for (const char *before = SYSTEM, *line; status == TG_OK && (line = read_line()); before = "")
        status = answer(model, before, line);
    return finish(model, status);
}
