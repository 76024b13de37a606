/* Finds the orientation in EXIF data. Like torchvision, it goes by the first directory only, and
 * takes damaged data for none. */
#include "runtime/codecs/internal.h"

enum { TIFF_MAGIC = 42, ORIENTATION_TAG = 0x112, ENTRY_BYTES = 12, VALUE_OFFSET = 8 };

/* 0 if it lies past the end. */
static size_t number_at(tg_octets exif, size_t offset, size_t size)
{
    if (offset + size > exif.size)
        return 0;
    bool is_little_endian = exif.data[0] == 'I' && exif.data[1] == 'I';
    size_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | exif.data[offset + (is_little_endian ? size - 1 - i : i)];
    return number;
}

int tg_exif_orientation(tg_octets exif)
{
    if (number_at(exif, 2, 2) != TIFF_MAGIC)
        return 1;
    size_t directory = number_at(exif, 4, 4), count = number_at(exif, directory, 2);
    for (size_t entry = directory + 2; count--; entry += ENTRY_BYTES) {
        if (number_at(exif, entry, 2) == ORIENTATION_TAG) {
            size_t value = number_at(exif, entry + VALUE_OFFSET, 2);
            return value >= 1 && value <= 8 ? (int)value : 1;
        }
    }
    return 1;
}
