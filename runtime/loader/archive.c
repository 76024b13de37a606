/* Reads a .tgx. No member is ever written under its own name, so a name cannot lead anywhere. */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>

#include "runtime/loader/loader.h"

/* As in support/zip.c. */
enum { MOST_GROWTH = 32, SPARE_BYTES = 256 << 20 };

typedef struct {
    tg_package *package;
    struct archive *zip;
    double room; /* for what is still to be unpacked */
    tg_mapping *library, manifest;
    json_t *checksums; /* of what the archive holds, by name */
} unpacking;

static bool is_unreadable(const unpacking *u)
{
    return tg_package_fail(u->package, TG_MALFORMED,
                           "is damaged: a member does not read back as it was written");
}

static bool extract(unpacking *u, uint64_t claimed_bytes, tg_mapping *to)
{
    if ((u->room -= (double)claimed_bytes) < 0)
        return tg_package_fail(
            u->package, TG_OUT_OF_MEMORY,
            "unpacks to more than %d times its size plus %d MiB, which is the limit", MOST_GROWTH,
            SPARE_BYTES >> 20);
    const void *block;
    size_t size, total = 0;
    la_int64_t offset;
    int status;
    while ((status = archive_read_data_block(u->zip, &block, &size, &offset)) == ARCHIVE_OK &&
           (total += size) <= claimed_bytes)
        if (!tg_mapping_append(u->package, to, block, size))
            return false;
    return status == ARCHIVE_EOF ? !total || tg_mapping_open(u->package, to) : is_unreadable(u);
}

static bool take_member(unpacking *u, struct archive_entry *entry)
{
    const char *path = archive_entry_pathname(entry), *name = path ? path : "";
    if (json_object_get(u->checksums, name))
        return tg_package_fail(u->package, TG_MALFORMED,
                               "is damaged: two members have the same name");
    tg_mapping other = {-1};
    tg_mapping *to = strcmp(name, TG_PACKAGE_LIBRARY) == 0    ? u->library
                     : strcmp(name, TG_PACKAGE_MANIFEST) == 0 ? &u->manifest
                                                              : &other;
    bool is_taken =
        extract(u, archive_entry_size(entry), to) &&
        (json_object_set_new_nocheck(u->checksums, name,
                                     json_string(tg_checksum_of(to->data, to->size).text)) == 0 ||
         tg_package_fail(u->package, TG_OUT_OF_MEMORY, "cannot be opened: out of memory"));
    tg_mapping_close(&other);
    return is_taken;
}

static bool take_members(unpacking *u, const tg_mapping *file)
{
    if (!u->zip || archive_read_support_format_zip_seekable(u->zip) != ARCHIVE_OK ||
        archive_read_open_memory(u->zip, file->data, file->size) != ARCHIVE_OK)
        return tg_package_fail(u->package, TG_MALFORMED, "is truncated");
    struct archive_entry *entry;
    int status; /* a warning is about a name that the locale cannot spell */
    while ((status = archive_read_next_header(u->zip, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN)
        if (!take_member(u, entry))
            return false;
    if (status != ARCHIVE_EOF)
        return is_unreadable(u);
    return (u->library->data && u->manifest.data) ||
           tg_package_fail(u->package, TG_MALFORMED,
                           "is a zip archive without " TG_PACKAGE_LIBRARY
                           " and " TG_PACKAGE_MANIFEST ", so it is not a .tgx");
}

static bool verify(const unpacking *u, json_t *manifest)
{
    json_int_t format = json_integer_value(json_object_get(manifest, "format_version"));
    json_t *promised = json_object_get(manifest, "checksums"), *checksum;
    if (format > TG_PACKAGE_FORMAT)
        return tg_package_fail(u->package, TG_UNSUPPORTED,
                               "has format %lld, and this libtgrt reads up to %d: use a newer one",
                               format, TG_PACKAGE_FORMAT);
    if (format < 1 || !json_object_get(promised, TG_PACKAGE_LIBRARY))
        return tg_package_fail(
            u->package, TG_MALFORMED,
            "is damaged: its manifest has no format or no checksum of " TG_PACKAGE_LIBRARY);
    const char *name;
    json_object_foreach(promised, name, checksum)
        if (!json_equal(checksum, json_object_get(u->checksums, name)))
            return tg_package_fail(
                u->package, TG_MALFORMED,
                "is damaged: %.100s does not have the checksum that the manifest gives", name);
    return true;
}

bool tg_archive_unpack(tg_package *package, const tg_mapping *file, tg_mapping *out_library)
{
    unpacking u = {
        package, archive_read_new(), (double)file->size * MOST_GROWTH + SPARE_BYTES, out_library,
        {-1},    json_object()};
    json_t *manifest =
        take_members(&u, file) ? json_loadb(u.manifest.data, u.manifest.size, 0, NULL) : NULL;
    bool is_sound = !package->status && verify(&u, manifest);
    json_decref(manifest);
    json_decref(u.checksums);
    tg_mapping_close(&u.manifest);
    archive_read_free(u.zip);
    return is_sound;
}
