/* The offsets are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "runtime/loader/zip.h"

#include <string.h>

enum {
    LOCAL = 0x04034b50,
    CENTRAL = 0x02014b50,
    END = 0x06054b50,
    END_64 = 0x06064b50,
    LOCATOR = 0x07064b50
};
enum {
    LOCAL_BYTES = 30,
    CENTRAL_BYTES = 46,
    END_BYTES = 22,
    LOCATOR_BYTES = 20,
    MOST_COMMENT = 0xffff
};
enum { WIDE_FIELDS = 1 };

/* Empty unless all of it lies within. */
static tg_slice part(tg_slice whole, uint64_t offset, uint64_t size)
{
    return offset <= whole.size && size <= whole.size - offset
               ? (tg_slice){whole.data + offset, size}
               : (tg_slice){whole.data};
}

static tg_slice from(tg_slice whole, uint64_t offset)
{
    return part(whole, offset, whole.size - offset);
}

/* Little-endian, as every target is. 0 past the end. */
static uint64_t number(tg_slice record, uint64_t offset, size_t bytes)
{
    const tg_slice field = part(record, offset, bytes);
    uint64_t value = 0;
    memcpy(&value, field.data, field.size);
    return value;
}

/* Gives how many entries it has, or -1. */
static int64_t find_directory(tg_slice zip, tg_slice *out)
{
    for (size_t back = END_BYTES; back <= zip.size && back <= END_BYTES + MOST_COMMENT; back++) {
        const tg_slice end = from(zip, zip.size - back),
                       locator = from(zip, zip.size - back - LOCATOR_BYTES);
        if (number(end, 0, 4) != END)
            continue;
        const tg_slice wide = from(zip, number(locator, 8, 8));
        const bool is_wide = number(locator, 0, 4) == LOCATOR && number(wide, 0, 4) == END_64;
        *out = from(zip, is_wide ? number(wide, 48, 8) : number(end, 16, 4));
        return (int64_t)(is_wide ? number(wide, 32, 4) : number(end, 10, 2));
    }
    return -1;
}

/* A field that is all ones has its value among the extras, where such values follow each other. */
static void widen(uint64_t fields[static 3], tg_slice extras)
{
    while (extras.size && number(extras, 0, 2) != WIDE_FIELDS)
        extras = from(extras, 4 + number(extras, 2, 2));
    for (size_t i = 0, taken = 0; i < 3; i++)
        if (fields[i] == UINT32_MAX)
            fields[i] = number(extras, 4 + 8 * taken++, 8);
}

static bool locate(tg_slice zip, tg_slice entry, tg_zip_member *out)
{
    enum { SIZE, PACKED_SIZE, OFFSET };
    uint64_t fields[] = {number(entry, 24, 4), number(entry, 20, 4), number(entry, 42, 4)};
    widen(fields, part(entry, CENTRAL_BYTES + number(entry, 28, 2), number(entry, 30, 2)));
    const tg_slice local = from(zip, fields[OFFSET]);
    *out = (tg_zip_member){
        part(local, LOCAL_BYTES + number(local, 26, 2) + number(local, 28, 2), fields[PACKED_SIZE]),
        fields[SIZE], number(entry, 16, 4), (int)number(entry, 10, 2)};
    return number(local, 0, 4) == LOCAL && out->packed.size == fields[PACKED_SIZE];
}

tg_zip_outcome tg_zip_find(tg_slice zip, tg_slice name, tg_zip_member *out)
{
    tg_slice entry;
    const int64_t count = find_directory(zip, &entry);
    if (count < 0)
        return TG_ZIP_TRUNCATED;
    tg_zip_outcome outcome = TG_ZIP_ABSENT;
    for (int64_t i = 0; i < count; i++) {
        const tg_slice own = part(entry, CENTRAL_BYTES, number(entry, 28, 2));
        const bool is_it = own.size == name.size && memcmp(own.data, name.data, name.size) == 0;
        if (number(entry, 0, 4) != CENTRAL || i == TG_ZIP_MOST_MEMBERS ||
            (is_it && (outcome == TG_ZIP_FOUND || !locate(zip, entry, out))))
            return TG_ZIP_DAMAGED;
        outcome = is_it ? TG_ZIP_FOUND : outcome;
        entry = from(entry, CENTRAL_BYTES + number(entry, 28, 2) + number(entry, 30, 2) +
                                number(entry, 32, 2));
    }
    return outcome;
}
