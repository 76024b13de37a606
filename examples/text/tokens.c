/* Byte-pair encoding. Text is cut into words; in each, the two neighbours that make the earliest
 * token are merged, until none make one. All that is not ASCII counts as letters here, so a word
 * with other punctuation may be cut otherwise than by GPT-2's own tokeniser. */
#include "tokens.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static struct {
    unsigned char length;
    char bytes[255];
} vocabulary[TOKEN_COUNT];

bool read_vocabulary(const char *path)
{
    FILE *file = fopen(path, "rb");
    int count = 0;
    while (file && count < TOKEN_COUNT && fread(&vocabulary[count].length, 1, 1, file) &&
           fread(vocabulary[count].bytes, vocabulary[count].length, 1, file))
        count++;
    if (file)
        fclose(file);
    return count == TOKEN_COUNT;
}

void print_token(int64_t token)
{
    fwrite(vocabulary[token].bytes, vocabulary[token].length, 1, stdout);
}

/* END_OF_TEXT if there is none. */
static int64_t token_for(const char *bytes, size_t length)
{
    int64_t token = 0;
    while (token < END_OF_TEXT && (vocabulary[token].length != length ||
                                   memcmp(vocabulary[token].bytes, bytes, length) != 0))
        token++;
    return token;
}

enum { END, SPACE, LETTER, DIGIT, OTHER };

static int kind_of(char c)
{
    unsigned char byte = c;
    return !byte                         ? END
           : isspace(byte)               ? SPACE
           : isalpha(byte) || byte > 127 ? LETTER
           : isdigit(byte)               ? DIGIT
                                         : OTHER;
}

/* A contraction, or a run of one kind with the space before it. */
static size_t word_length(const char *text)
{
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++)
        if (strncmp(text, contractions[i], strlen(contractions[i])) == 0)
            return strlen(contractions[i]);
    size_t length = text[0] == ' ' && kind_of(text[1]) > SPACE;
    const int kind = kind_of(text[length]);
    while (kind_of(text[length]) == kind)
        length++;
    return length - (kind == SPACE && length > 1 && text[length]);
}

static int64_t merge_word(const char *word, int64_t count, int64_t *tokens)
{
    for (int64_t i = 0; i < count; i++)
        tokens[i] = token_for(word + i, 1);
    for (;; count--) {
        int64_t best = END_OF_TEXT, place = 0;
        const char *at = word;
        for (int64_t i = 0; i + 1 < count; at += vocabulary[tokens[i++]].length) {
            int64_t both =
                token_for(at, vocabulary[tokens[i]].length + vocabulary[tokens[i + 1]].length);
            place = both < best ? i : place;
            best = both < best ? both : best;
        }
        if (best == END_OF_TEXT)
            return count;
        tokens[place] = best;
        memmove(tokens + place + 1, tokens + place + 2, (count - place - 2) * sizeof *tokens);
    }
}

int64_t tokenise(const char *text, int64_t *tokens)
{
    int64_t count = 0;
    for (; *text; text += word_length(text))
        count += merge_word(text, (int64_t)word_length(text), tokens + count);
    return count;
}
