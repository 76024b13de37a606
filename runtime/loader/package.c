/* libtgrt. Whatever form a model comes in, its library ends up as a file descriptor to dlopen. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/loader/loader.h"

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

static bool find_functions(tg_package *package)
{
    // clang-format off
#define ROW(name) {"tg_" #name, offsetof(tg_functions, name)}
    // clang-format on
    static const struct {
        const char *name;
        size_t offset;
    } functions[] = {ROW(manifest),        ROW(instance_new),   ROW(instance_run),
                     ROW(instance_reset),  ROW(instance_error), ROW(instance_free),
                     ROW(instance_cancel), ROW(instance_call),  ROW(state_new),
                     ROW(state_reset),     ROW(state_copy),     ROW(state_save),
                     ROW(state_restore),   ROW(state_free)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *address = dlsym(package->library, functions[i].name);
        if (!address && functions[i].offset < offsetof(tg_functions, instance_cancel))
            return tg_package_fail(package, TG_MALFORMED, "lacks the function %s",
                                   functions[i].name);
        memcpy((char *)&package->functions + functions[i].offset, &address, sizeof address);
    }
    return true;
}

/* Runs none of its code. */
static bool suits_this_process(tg_package *package, const tg_mapping *file)
{
    const char *problem, *manifest = tg_library_manifest(file->data, file->size, &problem);
    if (!manifest)
        return tg_package_fail(package, TG_MALFORMED, "%s", problem);
    if (strcmp(tg_library_machine(file->data), TG_THIS_MACHINE) != 0)
        return tg_package_fail(package, TG_UNSUPPORTED,
                               "is for %s, and this machine is " TG_THIS_MACHINE
                               ": export it with --target " TG_THIS_MACHINE "-linux-gnu",
                               tg_library_machine(file->data));
    const int version = tg_json_natural((tg_slice){manifest, strlen(manifest)}, "abi_version");
    if (version < 1)
        return tg_package_fail(package, TG_MALFORMED,
                               "is damaged: its manifest gives no ABI version");
    return version <= TG_ABI_VERSION ||
           tg_package_fail(package, TG_UNSUPPORTED,
                           "has ABI version %d, and this libtgrt knows up to %d: use a newer one",
                           version, TG_ABI_VERSION);
}

/* dlopen's own words for the first two are "failed to map segment" and "no such file". */
static bool cannot_load(tg_package *package, const tg_mapping *file, const char *path,
                        const char *name)
{
    const char *problem = dlerror(); /* it begins with the file at fault, which may be another */
    problem += strncmp(problem, name, strlen(name)) == 0 ? strlen(name) + strlen(": ") : 0;
    struct statvfs place;
    if (errno != ENOMEM && fstatvfs(file->descriptor, &place) == 0 && place.f_flag & ST_NOEXEC)
        problem = "its file system is mounted noexec";
    else if (errno != ENOMEM && !path && access("/proc/self/fd", F_OK))
        problem = "/proc is not mounted, and only a bare .so opens without it";
    return tg_package_fail(package, TG_FAILED, "cannot be loaded: %s", problem);
}

/* `path` may be NULL. It serves only where /proc is not mounted. */
static bool load(tg_package *package, const tg_mapping *file, const char *path)
{
    char name[PATH_MAX];
    if (!suits_this_process(package, file))
        return false;
    if (!name_uniquely(name, file->descriptor, path))
        return tg_package_fail(package, TG_FAILED, "has too long a path");
    if (!(package->library = dlopen(name, RTLD_NOW | RTLD_LOCAL)))
        return cannot_load(package, file, path, name);
    if (package->kept && (*package->kept = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0)) < 0)
        return tg_package_fail(package, TG_FAILED, "cannot be kept: %s", strerror(errno));
    return find_functions(package);
}

static void load_copy(tg_package *package, const tg_mapping *bytes)
{
    tg_mapping copy = {-1};
    if (tg_mapping_append(package, &copy, bytes->data, bytes->size) &&
        tg_mapping_open(package, &copy))
        load(package, &copy, NULL);
    tg_mapping_close(&copy);
}

static void open_either(tg_package *package, const tg_mapping *file, const char *path)
{
    tg_mapping unpacked = {-1};
    const bool is_archive = file->size >= 2 && memcmp(file->data, "PK", 2) == 0;
    const tg_mapping *library = is_archive ? &unpacked : file;
    if (!is_archive || tg_archive_unpack(package, file, &unpacked)) {
        if (library->descriptor >= 0)
            load(package, library, is_archive ? NULL : path);
        else
            load_copy(package, library);
    }
    tg_mapping_close(&unpacked);
}

tg_status tg_package_open_shared(const char *path, const void *data, size_t size,
                                 int *out_descriptor, tg_package **out)
{
    if (out_descriptor)
        *out_descriptor = -1;
    tg_package *package = out ? *out = calloc(1, sizeof *package) : NULL;
    if (!package)
        return out ? TG_OUT_OF_MEMORY : TG_BAD_ARGUMENT;
    *package = (tg_package){.name = path ? path : "the package", .kept = out_descriptor};
    errno = 0;
    tg_mapping file = {-1, data, size};
    if (path)
        file = (tg_mapping){open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (!path && !data)
        tg_package_fail(package, TG_BAD_ARGUMENT, "is NULL");
    else if (!path || tg_mapping_open(package, &file))
        open_either(package, &file, path);
    tg_mapping_close(&file);
    return package->status;
}

tg_status tg_package_open(const char *path, tg_package **out)
{
    return tg_package_open_shared(path, NULL, 0, NULL, out);
}

tg_status tg_package_open_memory(const void *data, size_t size, tg_package **out)
{
    return tg_package_open_shared(NULL, data, size, NULL, out);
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
