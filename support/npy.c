/* A file is "\x93NUMPY", a version, the length of the header, the header, and the data. The header
 * is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "support/array.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/temporary.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, MOST_AXES = 64, HEADER_ALIGNMENT = 64 };

static const char kinds[] = "iuf??cb"; /* by DLPack's code */

size_t tg_array_bytes(const tg_array *array)
{
    size_t bytes = array->bits / 8;
    for (int axis = 0; axis < array->rank; axis++)
        bytes *= array->shape[axis];
    return bytes;
}

double tg_array_claimed_bytes(const tg_array *array)
{
    double bytes = array->bits / 8.0;
    for (int axis = 0; axis < array->rank && bytes > 0; axis++)
        bytes = array->shape[axis] ? bytes * (double)array->shape[axis] : 0;
    return bytes;
}

/* Where the value of `key` begins. Empty if there is none. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": \t\r\n") : "";
}

static bool read_dtype(const char *descr, tg_array *out)
{
    const char *kind = *descr && strchr("<>|=", *descr) && isalpha((unsigned char)descr[1])
                           ? strchr(kinds, descr[1])
                           : NULL;
    const long bytes = kind && isdigit((unsigned char)descr[2]) ? strtol(descr + 2, NULL, 10) : 0;
    if (!bytes || bytes & (bytes - 1) || (*kind == 'c' ? bytes != 8 && bytes != 16 : bytes > 8))
        return false;
    out->code = kind - kinds;
    out->bits = 8 * bytes;
    return true;
}

tg_array tg_array_of_parts(tg_arena *arena, tg_array array)
{
    if (kinds[array.code] != 'c')
        return array;
    int64_t *shape = TG_NEW(arena, int64_t, array.rank + 1);
    for (int axis = 0; axis <= array.rank; axis++)
        shape[axis] = axis < array.rank ? array.shape[axis] : 2;
    return (tg_array){array.name, strchr(kinds, 'f') - kinds, array.bits / 2, array.rank + 1, shape,
                      array.data};
}

static bool read_shape(const char *text, tg_array *array)
{
    if (*text++ != '(')
        return false;
    while (isdigit((unsigned char)*(text += strspn(text, ",L \t\r\n"))) && array->rank < MOST_AXES)
        array->shape[array->rank++] = strtoll(text, (char **)&text, 10);
    return *text == ')';
}

static void swap_bytes(char *data, size_t bytes, size_t width)
{
    for (char *element = data; element < data + bytes; element += width) {
        for (char *low = element, *high = element + width - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

/* In `from`, the first axis runs fastest. */
static void copy_transposed(const tg_array *to, const char *from)
{
    size_t width = to->bits / 8, count = tg_array_bytes(to) / width;
    for (size_t i = 0; i < count; i++) {
        size_t target = 0, rest = i;
        for (int axis = 0; axis < to->rank; rest /= to->shape[axis++])
            target = target * to->shape[axis] + rest % to->shape[axis];
        memcpy((char *)to->data + target * width, from + i * width, width);
    }
}

/* The header, as a string, or NULL if the file ends in it. */
static const char *read_header(tg_arena *arena, tg_bytes file, size_t *out_end)
{
    const unsigned char *byte = file.data;
    size_t start = MAGIC_BYTES + (byte[MAGIC_BYTES] == 1 ? 4 : 6), length = 0;
    for (size_t i = start; i-- > MAGIC_BYTES + 2 && start <= file.size;)
        length = length << 8 | byte[i];
    *out_end = start + length;
    return *out_end <= file.size ? tg_string(arena, (const char *)byte + start, length) : NULL;
}

bool tg_npy_parse(tg_arena *arena, tg_bytes file, const char *name, tg_array *out, tg_error *error)
{
    if (file.size <= MAGIC_BYTES || memcmp(file.data, MAGIC, MAGIC_BYTES) != 0)
        return tg_fail(error, TG_MALFORMED, "%s is not a .npy file, which numpy.save writes", name);
    size_t start;
    const char *header = read_header(arena, file, &start);
    *out = (tg_array){.shape = TG_NEW(arena, int64_t, MOST_AXES)};
    if (!header || !read_shape(value_of(header, "shape"), out) || !*value_of(header, "descr") ||
        !*value_of(header, "fortran_order"))
        return tg_fail(error, TG_MALFORMED, "%s is damaged: its header cannot be read", name);
    const char *descr = value_of(header, "descr");
    if (!read_dtype(descr, out))
        return tg_fail(
            error, TG_UNSUPPORTED,
            "%s holds %.*s, and only booleans and numbers of up to 64 bits a part are supported",
            name, (int)strcspn(descr, "'\""), descr);
    double claimed = tg_array_claimed_bytes(out);
    if (claimed > (double)(file.size - start))
        return tg_fail(error, TG_MALFORMED,
                       "%s is truncated: it has %zu of the %.0f bytes that its shape takes", name,
                       file.size - start, claimed);
    const char *data = (const char *)file.data + start;
    const bool is_transposed = *value_of(header, "fortran_order") == 'T';
    if (!is_transposed && *descr != '>' && (uintptr_t)data % (out->bits / 8) == 0) {
        out->data = (void *)data;
        return true;
    }
    out->data = tg_alloc(arena, tg_array_bytes(out), 1);
    if (is_transposed)
        copy_transposed(out, data);
    else
        memcpy(out->data, data, tg_array_bytes(out));
    if (*descr == '>')
        swap_bytes(out->data, tg_array_bytes(out), tg_array_of_parts(arena, *out).bits / 8);
    return true;
}

bool tg_npy_write(tg_arena *arena, const char *path, const tg_array *array, tg_error *error)
{
    tg_text header = {.arena = arena};
    tg_text_append(&header, MAGIC "\1\0\0\0", MAGIC_BYTES + 4);
    tg_text_printf(&header, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                   array->bits == 8 ? '|' : '<', kinds[array->code], array->bits / 8);
    for (int axis = 0; axis < array->rank; axis++)
        tg_text_printf(&header, "%s%" PRId64 "%s", axis ? ", " : "", array->shape[axis],
                       array->rank == 1 ? "," : "");
    tg_text_printf(&header, "), }");
    tg_text_printf(&header, "%*s", HEADER_ALIGNMENT - (int)(header.length % HEADER_ALIGNMENT),
                   "\n");
    uint16_t length = header.length - (MAGIC_BYTES + 4);
    memcpy(header.data + MAGIC_BYTES + 2, &length, sizeof length);
    const tg_bytes pieces[] = {{header.data, header.length}, {array->data, tg_array_bytes(array)}};
    return tg_file_replace(arena, path, pieces, 2, error);
}
