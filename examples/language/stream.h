/* What the programs share. */
#ifndef STREAM_H
#define STREAM_H

#include "tgabi.h"

/* The next line of standard input, valid until the one after it is read. NULL at the end. */
char *read_line(void);
DLTensor vector_of(const void *elements, DLDataType type, int64_t *count);
tg_status call_with_text(tg_instance *model, size_t entry, const char *text, DLTensor *out_result);

typedef struct {
    size_t step, text; /* the entry points that score the next token, and that decode */
    int64_t last;      /* the token that ends a text */
} writer;

/* Shows the model `tokens` and then each likeliest one, and prints their text as it comes. */
tg_status stream(tg_instance *model, writer w, DLTensor tokens);
/* Reports a failure, frees the model, and gives an exit status. */
int finish(tg_instance *model, tg_status status);

#endif
