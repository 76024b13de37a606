/* Translates each line of tokens.
 *
 * usage: translate VOCABULARY <SENTENCES */
#include <stdio.h>

#include "stream.h"

enum { ENCODE, DECODE }; /* TRANSLATE_ENTRY_ENCODE and so on in translate.h */
enum { START_OF_TEXT = 0, END_OF_TEXT = 1 };

static tg_status translate(tg_instance *model, tokens *text)
{
    const DLTensor source = as_tensor(text);
    const tg_status status = tg_instance_call(model, ENCODE, NULL, &source, 1, NULL, 0);
    text->items[0] = START_OF_TEXT;
    text->count = 1;
    return status == TG_OK ? stream(model, DECODE, text, END_OF_TEXT) : status;
}

int main(int argc, char **argv)
{
    static tokens text;
    if (argc != 2 || !read_vocabulary(argv[1])) {
        fputs("usage: translate VOCABULARY <SENTENCES\n", stderr);
        return TG_BAD_ARGUMENT;
    }
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    while (status == TG_OK && read_tokens(&text))
        status = translate(model, &text);
    return finish(model, status);
}
