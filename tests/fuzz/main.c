/* One fuzzer for all targets: TG_FUZZ names which. */
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/targets.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tg_arena arena = {0};
    tg_error error = {.message.arena = &arena};
    const char *target = getenv("TG_FUZZ");
    if (!target || !fuzz(target, (tg_bytes){data, size}, &error)) {
        fputs("set TG_FUZZ to the name of a target\n", stderr);
        exit(2);
    }
    tg_arena_free(&arena);
    return 0;
}

static bool is_in_word(uint8_t c)
{
    return isalnum(c) || c == '_' || c == '-';
}

/* A word or number or, if `is_bracketed`, all up to a matching bracket: the first that starts from
 * a random place on. */
static tg_bytes piece_of(const uint8_t *data, size_t size, bool is_bracketed, unsigned *seed)
{
    size_t start = rand_r(seed) % size, end;
    while (start < size &&
           !(is_bracketed ? data[start] && strchr("([{", data[start])
                          : is_in_word(data[start]) && (!start || !is_in_word(data[start - 1]))))
        start++;
    int depth = 0;
    for (end = start; end < size && (is_bracketed ? depth || end == start : is_in_word(data[end]));
         end++)
        depth += !data[end] ? 0 : strchr("([{", data[end]) ? 1 : strchr(")]}", data[end]) ? -1 : 0;
    return (tg_bytes){data + start, end - start};
}

/* Most changes to bytes only break the syntax. So half the time, one piece takes the place of
 * another of its kind. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    static const char *const numbers[] = {"0",
                                          "1",
                                          "-1",
                                          "2",
                                          "3",
                                          "-2",
                                          "13",
                                          "2147483648",
                                          "4611686018427387904",
                                          "9223372036854775807",
                                          "-9223372036854775808",
                                          "1e308",
                                          "0.5",
                                          "null",
                                          "None",
                                          "[]"};
    if (!size || rand_r(&seed) % 2)
        return LLVMFuzzerMutate(data, size, capacity);
    const bool is_bracketed = rand_r(&seed) % 3 == 0;
    tg_bytes old = piece_of(data, size, is_bracketed, &seed),
             new = piece_of(data, size, is_bracketed, &seed);
    for (int tries = rand_r(&seed) % 2 ? 20 : 0;
         tries && old.size && !isdigit(*(const uint8_t *)old.data); tries--)
        old = piece_of(data, size, false, &seed);
    if (old.size && isdigit(*(const uint8_t *)old.data))
        new = tg_bytes_of(numbers[rand_r(&seed) % TG_COUNT(numbers)]);
    const size_t at = (const uint8_t *)old.data - data;
    if (size - old.size + new.size > capacity)
        return LLVMFuzzerMutate(data, size, capacity);
    tg_arena arena = {0};
    const void *copy = tg_duplicate(&arena, new.data, new.size, 1);
    memmove(data + at + new.size, data + at + old.size, size - at - old.size);
    memcpy(data + at, copy, new.size);
    tg_arena_free(&arena);
    return size - old.size + new.size;
}
