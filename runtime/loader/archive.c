/* Reads a .tgx. No member is ever written under its own name, so a name cannot lead anywhere. */
#include <limits.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#include "runtime/loader/loader.h"
#include "runtime/loader/zip.h"

/* As in support/zip.c. */
enum { MOST_GROWTH = 32, SPARE_BYTES = 256 << 20 };

typedef struct {
    tg_package *package;
    tg_slice zip;
    double room; /* for what is still to be unpacked */
} unpacking;

static bool is_unreadable(const unpacking *u)
{
    return tg_package_fail(u->package, TG_MALFORMED,
                           "is damaged: a member does not read back as it was written");
}

/* tgexport stores the members as they are, but somebody may have zipped them again. */
static bool inflate_into(const unpacking *u, const tg_zip_member *member, tg_mapping *to)
{
    Bytef block[1 << 14];
    z_stream stream = {.next_in = (const Bytef *)member->packed.data};
    int status = inflateInit2(&stream, -MAX_WBITS);
    for (bool is_kept = true; is_kept && status == Z_OK && stream.total_out <= member->size;) {
        const size_t left = member->packed.size - stream.total_in;
        stream.avail_in = left < UINT_MAX ? left : UINT_MAX;
        stream.next_out = block;
        stream.avail_out = sizeof block;
        status = inflate(&stream, Z_NO_FLUSH);
        is_kept =
            tg_mapping_append(u->package, to, (const char *)block, sizeof block - stream.avail_out);
    }
    inflateEnd(&stream);
    if (u->package->status)
        return false;
    if (status != Z_STREAM_END || stream.total_out != member->size)
        return is_unreadable(u);
    return !member->size || tg_mapping_open(u->package, to);
}

/* The bytes of a stored member stay where they are, and it gets no descriptor. */
static bool extract(unpacking *u, tg_slice name, tg_mapping *out, uint32_t *out_crc)
{
    tg_zip_member member;
    const tg_zip_outcome outcome = tg_zip_find(u->zip, name, &member);
    if (outcome == TG_ZIP_ABSENT)
        return tg_package_fail(u->package, TG_MALFORMED,
                               "is a zip archive without %.*s, so it is not a .tgx",
                               (int)(name.size < NAME_MAX ? name.size : NAME_MAX), name.data);
    if (outcome != TG_ZIP_FOUND)
        return outcome == TG_ZIP_TRUNCATED
                   ? tg_package_fail(u->package, TG_MALFORMED, "is truncated")
                   : is_unreadable(u);
    *out_crc = member.crc;
    if (member.method == TG_ZIP_STORED ? member.size != member.packed.size
                                       : member.method != TG_ZIP_DEFLATED)
        return is_unreadable(u);
    if ((u->room -= (double)member.size + (double)member.packed.size) < 0)
        return tg_package_fail(
            u->package, TG_OUT_OF_MEMORY,
            "unpacks to more than %d times its size plus %d MiB, which is the limit", MOST_GROWTH,
            SPARE_BYTES >> 20);
    if (member.method == TG_ZIP_DEFLATED)
        return inflate_into(u, &member, out);
    *out = (tg_mapping){-1, member.packed.data, member.packed.size};
    return true;
}

static bool verify_member(unpacking *u, tg_slice name, tg_slice checksum, tg_mapping *out_library)
{
    const bool is_library = tg_slice_is(name, TG_PACKAGE_LIBRARY) && !out_library->data;
    tg_mapping other = {-1}, *member = is_library ? out_library : &other;
    const bool is_sound =
        extract(u, name, member, &(uint32_t){0}) &&
        (tg_slice_is(checksum, tg_checksum_of(member->data, member->size).text) ||
         tg_package_fail(u->package, TG_MALFORMED,
                         "is damaged: %.*s does not have the checksum that the manifest gives",
                         (int)name.size, name.data));
    tg_mapping_close(&other);
    return is_sound;
}

static bool verify(unpacking *u, tg_slice manifest, tg_mapping *out_library)
{
    const int format = tg_json_natural(manifest, "format_version");
    if (format > TG_PACKAGE_FORMAT)
        return tg_package_fail(u->package, TG_UNSUPPORTED,
                               "has format %d, and this libtgrt reads up to %d: use a newer one",
                               format, TG_PACKAGE_FORMAT);
    tg_slice checksums = tg_json_member(manifest, "checksums"), name, checksum;
    for (int count = 0; tg_json_next(&checksums, &name, &checksum); count++)
        if (!(count < TG_ZIP_MOST_MEMBERS ? verify_member(u, name, checksum, out_library)
                                          : is_unreadable(u)))
            return false;
    return (format && out_library->data) ||
           tg_package_fail(
               u->package, TG_MALFORMED,
               "is damaged: its manifest has no format or no checksum of " TG_PACKAGE_LIBRARY);
}

/* The zip's own checksum is needed only for the manifest, which has those of the others. */
bool tg_archive_unpack(tg_package *package, const tg_mapping *file, tg_mapping *out_library)
{
    unpacking u = {
        package, {file->data, file->size}, (double)file->size * MOST_GROWTH + SPARE_BYTES};
    tg_mapping manifest = {-1};
    uint32_t crc = 0;
    const bool is_sound = extract(&u, (tg_slice){TG_PACKAGE_MANIFEST, strlen(TG_PACKAGE_MANIFEST)},
                                  &manifest, &crc) &&
                          (crc32_z(0, manifest.data, manifest.size) == crc || is_unreadable(&u)) &&
                          verify(&u, (tg_slice){manifest.data, manifest.size}, out_library);
    tg_mapping_close(&manifest);
    return is_sound;
}
