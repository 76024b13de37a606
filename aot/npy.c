/* A file is "\x93NUMPY", a version, the length of the header, the header, and the data. The header
 * is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "aot/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "support/file.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_BYTES = 6, MOST_AXES = 64, HEADER_ALIGNMENT = 64 };

static const char kinds[] = "iuf???b"; /* by DLPack's code */

size_t tg_tensor_bytes(const DLTensor *tensor)
{
    size_t bytes = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++)
        bytes *= tensor->shape[axis];
    return bytes;
}

/* Where the value of `key` begins. Empty if there is none. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": \t\r\n") : "";
}

static bool read_dtype(const char *descr, DLDataType *out)
{
    const char *kind = *descr && strchr("<>|=", *descr) && isalpha((unsigned char)descr[1])
                           ? strchr(kinds, descr[1])
                           : NULL;
    if (!kind || !descr[2] || !strchr("1248", descr[2]) || isdigit((unsigned char)descr[3]))
        return false;
    *out = (DLDataType){kind - kinds, 8 * (descr[2] - '0'), 1};
    return true;
}

static bool read_shape(const char *text, DLTensor *tensor)
{
    if (*text++ != '(')
        return false;
    while (isdigit((unsigned char)*(text += strspn(text, ",L \t\r\n"))) && tensor->ndim < MOST_AXES)
        tensor->shape[tensor->ndim++] = strtoll(text, (char **)&text, 10);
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

bool tg_npy_parse(tg_arena *arena, tg_bytes file, const char *name, DLTensor *out, tg_error *error)
{
    if (file.size <= MAGIC_BYTES || memcmp(file.data, MAGIC, MAGIC_BYTES) != 0)
        return tg_fail(error, TG_MALFORMED, "%s is not a .npy file, which numpy.save writes", name);
    size_t start;
    const char *header = read_header(arena, file, &start);
    *out = (DLTensor){.device = {kDLCPU, 0}, .shape = TG_NEW(arena, int64_t, MOST_AXES)};
    if (!header || !read_shape(value_of(header, "shape"), out) || !*value_of(header, "descr") ||
        !*value_of(header, "fortran_order"))
        return tg_fail(error, TG_MALFORMED, "%s is damaged: its header cannot be read", name);
    const char *descr = value_of(header, "descr");
    if (!read_dtype(descr, &out->dtype))
        return tg_fail(error, TG_UNSUPPORTED,
                       "%s holds %.*s, and only booleans, integers and reals are supported", name,
                       (int)strcspn(descr, "'\""), descr);
    double claimed = out->dtype.bits / 8.0;
    for (int axis = 0; axis < out->ndim; axis++)
        claimed *= (double)out->shape[axis];
    if (!(claimed <= (double)(file.size - start)))
        return tg_fail(error, TG_MALFORMED,
                       "%s is truncated: it has %zu of the %.0f bytes that its shape takes", name,
                       file.size - start, claimed);
    out->data = tg_duplicate(arena, (const char *)file.data + start, tg_tensor_bytes(out), 1);
    if (*descr == '>')
        swap_bytes(out->data, tg_tensor_bytes(out), out->dtype.bits / 8);
    if (*value_of(header, "fortran_order") == 'T' && claimed > 0) {
        out->strides = TG_NEW(arena, int64_t, out->ndim);
        for (int axis = 0; axis < out->ndim; axis++)
            out->strides[axis] = axis ? out->strides[axis - 1] * out->shape[axis - 1] : 1;
    }
    return true;
}

bool tg_npy_write(tg_arena *arena, const char *path, const DLTensor *tensor, tg_error *error)
{
    tg_text header = {.arena = arena};
    tg_text_append(&header, MAGIC "\1\0\0\0", MAGIC_BYTES + 4);
    tg_text_printf(&header, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                   tensor->dtype.bits == 8 ? '|' : '<', kinds[tensor->dtype.code],
                   tensor->dtype.bits / 8);
    for (int axis = 0; axis < tensor->ndim; axis++)
        tg_text_printf(&header, "%s%" PRId64 "%s", axis ? ", " : "", tensor->shape[axis],
                       tensor->ndim == 1 ? "," : "");
    tg_text_printf(&header, "), }");
    tg_text_printf(&header, "%*s", HEADER_ALIGNMENT - (int)(header.length % HEADER_ALIGNMENT),
                   "\n");
    uint16_t length = header.length - (MAGIC_BYTES + 4);
    memcpy(header.data + MAGIC_BYTES + 2, &length, sizeof length);
    const char *temporary = tg_temporary_beside(arena, path, error);
    return temporary &&
           tg_file_write(
               temporary,
               (tg_bytes[]){{header.data, header.length}, {tensor->data, tg_tensor_bytes(tensor)}},
               2, error) &&
           tg_file_publish(temporary, path, 0666, error);
}
