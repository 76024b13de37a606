/* GPT-2's tokens. */
#ifndef TOKENS_H
#define TOKENS_H

#include <stdbool.h>
#include <stdint.h>

enum { TOKEN_COUNT = 50257, END_OF_TEXT = TOKEN_COUNT - 1 };

/* From the file that make.py writes. */
bool read_vocabulary(const char *path);
void print_token(int64_t token);
/* `tokens` has room for one for each byte. Returns their number. */
int64_t tokenise(const char *text, int64_t *tokens);

#endif
