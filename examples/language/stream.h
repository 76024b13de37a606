/* What the three programs share: tokens in, and text out. */
#ifndef STREAM_H
#define STREAM_H

#include <stdbool.h>

#include "tgabi.h"

enum { MOST_TOKENS = 8192 };

typedef struct {
    int64_t items[MOST_TOKENS], count;
} tokens;

/* From the file that compare.py writes: each token's text, as a line in hexadecimal. */
bool read_vocabulary(const char *path);
/* The numbers on the next line of standard input. False at its end. */
bool read_tokens(tokens *out);
DLTensor as_tensor(tokens *given);

/* Shows `given` to an entry point that scores the next token, and then the likeliest, until that is
 * `last`. Prints their text as it comes, and their numbers to standard error. */
tg_status stream(tg_instance *model, size_t entry, tokens *given, int64_t last);
/* Reports a failure, frees the model, and gives an exit status. */
int finish(tg_instance *model, tg_status status);

#endif
