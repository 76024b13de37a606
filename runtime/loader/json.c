#include "runtime/loader/json.h"

#include <string.h>

bool tg_slice_is(tg_slice slice, const char *text)
{
    return slice.size == strlen(text) && (!slice.size || memcmp(slice.data, text, slice.size) == 0);
}

static bool begins_with_any(tg_slice text, const char *characters)
{
    return text.size && *text.data && strchr(characters, *text.data);
}

static void skip(tg_slice *text)
{
    if (text->size)
        *text = (tg_slice){text->data + 1, text->size - 1};
}

static void skip_space(tg_slice *text)
{
    while (begins_with_any(*text, " \t\r\n"))
        skip(text);
}

static bool take(tg_slice *text, const char *characters)
{
    skip_space(text);
    if (!begins_with_any(*text, characters))
        return false;
    skip(text);
    return true;
}

static bool take_string(tg_slice *text, tg_slice *out)
{
    if (!take(text, "\""))
        return false;
    for (*out = *text; text->size && *text->data != '"'; skip(text))
        if (*text->data == '\\')
            skip(text);
    out->size -= text->size;
    return take(text, "\"");
}

static bool take_value(tg_slice *text, tg_slice *out)
{
    skip_space(text);
    if (begins_with_any(*text, "\""))
        return take_string(text, out);
    tg_slice string;
    *out = *text;
    for (ptrdiff_t depth = 0; text->size && (depth || !begins_with_any(*text, ",}] \t\r\n"));) {
        depth += begins_with_any(*text, "{[") - begins_with_any(*text, "}]");
        if (begins_with_any(*text, "\""))
            take_string(text, &string);
        else
            skip(text);
    }
    out->size -= text->size;
    return text->size;
}

bool tg_json_next(tg_slice *object, tg_slice *out_key, tg_slice *out_value)
{
    return take(object, "{,") && take_string(object, out_key) && take(object, ":") &&
           take_value(object, out_value);
}

tg_slice tg_json_member(tg_slice object, const char *key)
{
    for (tg_slice name, value; tg_json_next(&object, &name, &value);)
        if (tg_slice_is(name, key))
            return value;
    return (tg_slice){0};
}

int tg_json_natural(tg_slice object, const char *key)
{
    tg_slice digits = tg_json_member(object, key);
    int number = 0;
    for (; digits.size < 10 && begins_with_any(digits, "0123456789"); skip(&digits))
        number = 10 * number + (*digits.data - '0');
    return digits.size ? 0 : number;
}
