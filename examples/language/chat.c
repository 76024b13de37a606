/* Answers each line of tokens. The conversation so far stays in the instance.
 *
 * usage: chat VOCABULARY <TURNS */
#include <stdio.h>

#include "stream.h"

enum { STEP /* CHAT_ENTRY_STEP in chat.h */, END_OF_TURN = 2 };

int main(int argc, char **argv)
{
    static tokens turn;
    if (argc != 2 || !read_vocabulary(argv[1])) {
        fputs("usage: chat VOCABULARY <TURNS\n", stderr);
        return TG_BAD_ARGUMENT;
    }
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    while (status == TG_OK && read_tokens(&turn))
        status = stream(model, STEP, &turn, END_OF_TURN);
    return finish(model, status);
}
