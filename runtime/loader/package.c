/* libtgrt. Whatever form a model comes in, its library ends up as a file descriptor to dlopen. */
#pragma GCC visibility push(default)
#include "runtime/tgrt.h"
#pragma GCC visibility pop

#include <archive.h>
#include <archive_entry.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/loader/format.h"

struct tg_package {
    void *library;
    tg_functions functions;
    tg_status status;
    char error[1024];
    const char *name; /* while it is being opened */
};

/* A file and its bytes. */
typedef struct {
    int descriptor;
    const void *data;
    size_t size;
} mapping;

/* The message is about the package, whose name goes in front. Returns false. */
static __attribute__((format(printf, 3, 4))) bool fail(tg_package *package, tg_status status,
                                                       const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = snprintf(package->error, sizeof package->error, "%.500s ", package->name);
    vsnprintf(package->error + length, sizeof package->error - length, format, arguments);
    va_end(arguments);
    package->status = status;
    return false;
}

static bool cannot(tg_package *package, const char *participle)
{
    return fail(package, errno == ENOMEM ? TG_OUT_OF_MEMORY : TG_FAILED, "cannot be %s: %s",
                participle, strerror(errno));
}

static bool map(tg_package *package, mapping *file)
{
    struct stat facts;
    if (file->descriptor < 0 || fstat(file->descriptor, &facts))
        return cannot(package, "read");
    if (!S_ISREG(facts.st_mode))
        return fail(package, TG_FAILED, "is not a regular file");
    if (facts.st_size == 0)
        return fail(package, TG_MALFORMED, "is empty");
    void *data = mmap(NULL, facts.st_size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (data == MAP_FAILED)
        return cannot(package, "read");
    *file = (mapping){file->descriptor, data, facts.st_size};
    return true;
}

static void release(const mapping *file)
{
    if (file->data)
        munmap((void *)file->data, file->size);
    if (file->descriptor >= 0)
        close(file->descriptor);
}

static bool append(tg_package *package, mapping *file, const char *data, size_t size)
{
    if (file->descriptor < 0 && (file->descriptor = memfd_create("tgexport", MFD_CLOEXEC)) < 0)
        return cannot(package, "copied");
    while (size) {
        ssize_t put = write(file->descriptor, data, size);
        if (put < 0 && errno != EINTR)
            return cannot(package, "copied");
        data += put > 0 ? put : 0;
        size -= put > 0 ? put : 0;
    }
    return true;
}

/* dlopen gives back a loaded library of the same name without looking at the file, and descriptors
 * and paths get reused. So the file's identity, which its mapping keeps unique, is spelled into the
 * name, in steps that lead nowhere: "/." for a 1 and "/" for a 0. */
static bool name_uniquely(char name[static PATH_MAX], int descriptor, const char *path)
{
    struct stat facts;
    char through_proc[32];
    snprintf(through_proc, sizeof through_proc, "/proc/self/fd/%d", descriptor);
    path = path && access(through_proc, F_OK) ? path : through_proc;
    if (fstat(descriptor, &facts))
        return false;
    const uint64_t identity[] = {facts.st_dev, facts.st_ino};
    char *at = *path == '/' ? name : stpcpy(name, ".");
    for (int bit = 0; bit < 128; bit++)
        at = stpcpy(at, identity[bit / 64] >> bit % 64 & 1 ? "/." : "/");
    return snprintf(at, name + PATH_MAX - at, "/%s", path) < name + PATH_MAX - at;
}

static bool find_function(tg_package *package, const char *name, void *out_function)
{
    void *address = dlsym(package->library, name);
    memcpy(out_function, &address, sizeof address);
    return address || fail(package, TG_MALFORMED, "lacks the function %s", name);
}

/* `path` may be NULL. It serves only where /proc is not mounted. */
static bool load(tg_package *package, const mapping *file, const char *path)
{
    const char *problem;
    char name[PATH_MAX];
    if (!tg_library_manifest(file->data, file->size, &problem))
        return fail(package, TG_MALFORMED, "%s", problem);
    if (!name_uniquely(name, file->descriptor, path))
        return fail(package, TG_FAILED, "has too long a path");
    if (!(package->library = dlopen(name, RTLD_NOW | RTLD_LOCAL))) {
        problem = dlerror();
        return fail(package, TG_FAILED, "cannot be loaded%s",
                    strstr(problem, ": ") ? strstr(problem, ": ") : "");
    }
    tg_functions *f = &package->functions;
    return find_function(package, "tg_manifest", &f->manifest) &&
           find_function(package, "tg_instance_new", &f->instance_new) &&
           find_function(package, "tg_instance_run", &f->instance_run) &&
           find_function(package, "tg_instance_reset", &f->instance_reset) &&
           find_function(package, "tg_instance_error", &f->instance_error) &&
           find_function(package, "tg_instance_free", &f->instance_free);
}

static bool extract(tg_package *package, struct archive *zip, mapping *to)
{
    const void *block;
    size_t size;
    la_int64_t offset;
    int status;
    while ((status = archive_read_data_block(zip, &block, &size, &offset)) == ARCHIVE_OK)
        if (!append(package, to, block, size))
            return false;
    return status == ARCHIVE_EOF ||
           fail(package, TG_MALFORMED, "is damaged: a member does not read back as it was written");
}

static bool unpack(tg_package *package, const mapping *file, mapping *library, mapping *manifest)
{
    struct archive *zip = archive_read_new();
    if (!zip)
        return fail(package, TG_OUT_OF_MEMORY, "cannot be read: out of memory");
    archive_read_support_format_zip_seekable(zip);
    bool is_sound = archive_read_open_memory(zip, file->data, file->size) == ARCHIVE_OK ||
                    fail(package, TG_MALFORMED, "is truncated");
    for (struct archive_entry *entry;
         is_sound && archive_read_next_header(zip, &entry) == ARCHIVE_OK;) {
        const char *name = archive_entry_pathname(entry);
        if (name && strcmp(name, TG_PACKAGE_LIBRARY) == 0)
            is_sound = extract(package, zip, library);
        else if (name && strcmp(name, TG_PACKAGE_MANIFEST) == 0)
            is_sound = extract(package, zip, manifest);
    }
    archive_read_free(zip);
    if (is_sound && (library->descriptor < 0 || manifest->descriptor < 0))
        return fail(package, TG_MALFORMED,
                    "is a zip archive without " TG_PACKAGE_LIBRARY " and " TG_PACKAGE_MANIFEST
                    ", so it is not a .tgx");
    return is_sound && map(package, library) && map(package, manifest);
}

static bool verify(tg_package *package, const mapping *library, const mapping *manifest)
{
    json_t *json = json_loadb(manifest->data, manifest->size, 0, NULL);
    json_int_t format = json_integer_value(json_object_get(json, "format_version"));
    const char *checksum =
        json_string_value(json_object_get(json_object_get(json, "checksums"), TG_PACKAGE_LIBRARY));
    if (format > TG_PACKAGE_FORMAT)
        fail(package, TG_UNSUPPORTED,
             "has format %lld, and this libtgrt reads up to %d: use a newer one", format,
             TG_PACKAGE_FORMAT);
    else if (!checksum || strcmp(checksum, tg_checksum_of(library->data, library->size).text) != 0)
        fail(package, TG_MALFORMED,
             "is damaged: " TG_PACKAGE_LIBRARY
             " does not have the checksum that the manifest gives");
    json_decref(json);
    return !package->status;
}

/* A file that is only bytes has no descriptor. */
static void open_either(tg_package *package, const mapping *file, const char *path)
{
    mapping library = {-1}, manifest = {-1};
    if (file->size >= 2 && memcmp(file->data, "PK", 2) == 0) {
        if (unpack(package, file, &library, &manifest) && verify(package, &library, &manifest))
            load(package, &library, NULL);
    } else if (file->descriptor >= 0) {
        load(package, file, path);
    } else if (append(package, &library, file->data, file->size) && map(package, &library)) {
        load(package, &library, NULL);
    }
    release(&library);
    release(&manifest);
}

static tg_package *begin(const char *name, bool is_given, tg_package **out)
{
    tg_package *package = *out = calloc(1, sizeof *package);
    if (package)
        package->name = name;
    if (package && !is_given)
        fail(package, TG_BAD_ARGUMENT, "is NULL");
    return package;
}

tg_status tg_package_open(const char *path, tg_package **out)
{
    tg_package *package = out ? begin(path ? path : "the path", path, out) : NULL;
    if (!package)
        return out ? TG_OUT_OF_MEMORY : TG_BAD_ARGUMENT;
    mapping file = {path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1};
    if (path && map(package, &file))
        open_either(package, &file, path);
    release(&file);
    return package->status;
}

tg_status tg_package_open_memory(const void *data, size_t size, tg_package **out)
{
    tg_package *package = out ? begin("the package", data, out) : NULL;
    if (!package)
        return out ? TG_OUT_OF_MEMORY : TG_BAD_ARGUMENT;
    if (data)
        open_either(package, &(mapping){-1, data, size}, NULL);
    return package->status;
}

const tg_functions *tg_package_functions(const tg_package *package)
{
    return package && !package->status ? &package->functions : NULL;
}

const char *tg_package_error(const tg_package *package)
{
    return package ? package->error : "there is no package";
}

void tg_package_close(tg_package *package)
{
    if (package && package->library)
        dlclose(package->library);
    free(package);
}
