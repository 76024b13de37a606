#include "support/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <string.h>

#include "support/file.h"

/* Real weights hardly compress, so this leaves room for text and for buffers of zeros. libtgrt has
 * the same limit. */
enum { MOST_GROWTH = 32, SPARE_BYTES = 256 << 20 };

bool tg_is_zip(tg_bytes bytes)
{
    return bytes.size >= 4 && memcmp(bytes.data, "PK\3\4", 4) == 0;
}

/* libarchive hands out a stored member as one block of the archive's own memory. */
static bool can_borrow(tg_bytes archive, tg_bytes block, size_t member_size)
{
    return block.size == member_size && (uintptr_t)block.data % sizeof(uint64_t) == 0 &&
           (uintptr_t)block.data - (uintptr_t)archive.data < archive.size;
}

/* The read that finds the end is the one that checks the CRC. */
static bool read_data(tg_arena *arena, struct archive *zip, tg_bytes archive, bool may_borrow,
                      tg_bytes *member)
{
    char *copy = NULL;
    size_t done = 0;
    tg_bytes block;
    int status;
    while ((status = archive_read_data_block(zip, &block.data, &block.size, &(la_int64_t){0})) ==
           ARCHIVE_OK) {
        if (block.size > member->size - done)
            return false;
        if (!block.size)
            continue;
        if (may_borrow && can_borrow(archive, block, member->size)) {
            member->data = block.data;
        } else {
            member->data = copy = copy ? copy : tg_alloc(arena, member->size + 1, 1);
            memcpy(copy + done, block.data, block.size);
        }
        done += block.size;
    }
    member->data = member->data ? member->data : tg_alloc(arena, 1, 1);
    return status == ARCHIVE_EOF && done == member->size;
}

static bool read_member(tg_arena *arena, struct archive *zip, tg_bytes archive,
                        struct archive_entry *entry, tg_member_filter *filter, tg_members *out)
{
    enum { WORTH_EVICTING = 1 << 20 };
    const char *path = archive_entry_pathname(entry);
    tg_member member = {tg_format(arena, "%s", path ? path : ""),
                        {NULL, archive_entry_size(entry)}};
    const tg_member_use use = filter ? filter(member.name, member.bytes.size) : TG_COPY_MEMBER;
    const bool is_read = use == TG_SKIP_MEMBER ||
                         read_data(arena, zip, archive, use == TG_BORROW_MEMBER, &member.bytes);
    if (member.bytes.size >= WORTH_EVICTING)
        tg_mapped_files_evict(arena);
    TG_PUSH(arena, *out, member);
    return is_read;
}

static bool read_members(tg_arena *arena, tg_bytes bytes, const char *name,
                         tg_member_filter *filter, tg_members *out, tg_error *error)
{
    errno = 0;
    struct archive *zip = archive_read_new();
    if (!zip || archive_read_support_format_zip_seekable(zip) != ARCHIVE_OK)
        tg_out_of_memory();
    *out = (tg_members){0};
    struct archive_entry *entry;
    int status = archive_read_open_memory(zip, bytes.data, bytes.size);
    bool has_index = status == ARCHIVE_OK;
    double room = (double)bytes.size * MOST_GROWTH + SPARE_BYTES;
    /* A warning is about a name that the locale cannot spell. */
    while (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
        status = archive_read_next_header(zip, &entry);
        if ((status == ARCHIVE_OK || status == ARCHIVE_WARN) &&
            ((room -= (double)(uint64_t)archive_entry_size(entry)) < 0 ||
             !read_member(arena, zip, bytes, entry, filter, out)))
            status = ARCHIVE_FATAL;
    }
    if (status != ARCHIVE_EOF && errno == ENOMEM)
        tg_out_of_memory();
    archive_read_free(zip);
    if (!has_index)
        return tg_fail(error, TG_MALFORMED, "%s is truncated: the zip archive has no end", name);
    if (room < 0)
        return tg_fail(error, TG_OUT_OF_MEMORY,
                       "%s unpacks to more than %d times its size plus %d MiB, which is the limit: "
                       "if it is sound, zip it without compression",
                       name, MOST_GROWTH, SPARE_BYTES >> 20);
    return status == ARCHIVE_EOF ||
           tg_fail(
               error, TG_MALFORMED,
               "%s is damaged: a member of the zip archive does not read back as it was written",
               name);
}

/* libarchive drops a name that the locale cannot spell, and a .pt2 has its file's name in each. */
bool tg_zip_read(tg_arena *arena, tg_bytes bytes, const char *name, tg_member_filter *filter,
                 tg_members *out, tg_error *error)
{
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), usual = uselocale(unicode);
    bool is_read = read_members(arena, bytes, name, filter, out, error);
    uselocale(usual);
    if (unicode)
        freelocale(unicode);
    return is_read;
}

static bool write_data(struct archive *zip, tg_bytes bytes)
{
    la_ssize_t put = 0;
    for (size_t done = 0; done < bytes.size; done += put)
        if ((put = archive_write_data(zip, (const char *)bytes.data + done, bytes.size - done)) <=
            0)
            return false;
    return true;
}

static bool write_member(struct archive *zip, const tg_member *member)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        tg_out_of_memory();
    archive_entry_set_pathname(entry, member->name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (int64_t)(member->bytes.size + tg_pieces_size(member->more)));
    bool whole = archive_write_header(zip, entry) == ARCHIVE_OK && write_data(zip, member->bytes);
    archive_entry_free(entry);
    TG_EACH(piece, member->more)
        whole = whole && write_data(zip, *piece);
    return whole;
}

bool tg_zip_write(const char *path, const tg_member *members, size_t count, tg_error *error)
{
    struct archive *zip = archive_write_new();
    if (!zip || archive_write_set_format_zip(zip) != ARCHIVE_OK)
        tg_out_of_memory();
    archive_write_zip_set_compression_store(zip);
    archive_write_set_bytes_in_last_block(zip, 1);
    bool whole = archive_write_open_filename(zip, path) == ARCHIVE_OK;
    for (size_t i = 0; i < count && whole; i++)
        whole = write_member(zip, &members[i]);
    whole = whole && archive_write_close(zip) == ARCHIVE_OK;
    if (!whole) {
        errno = archive_errno(zip) > 0 ? archive_errno(zip) : errno;
        tg_file_cannot(error, "write", path);
    }
    archive_write_free(zip);
    return whole;
}

const tg_bytes *tg_member_named(const tg_members *members, const char *name)
{
    TG_EACH(member, *members)
        if (strcmp(member->name, name) == 0)
            return &member->bytes;
    return NULL;
}
