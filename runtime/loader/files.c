/* Files in memory, and the messages about them. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/loader/loader.h"

bool tg_package_fail(tg_package *package, tg_status status, const char *format, ...)
{
    if (errno == ENOMEM) {
        errno = 0;
        return tg_package_fail(package, TG_OUT_OF_MEMORY, "cannot be opened: out of memory");
    }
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
    return tg_package_fail(package, TG_FAILED, "cannot be %s: %s", participle, strerror(errno));
}

bool tg_mapping_open(tg_package *package, tg_mapping *file)
{
    struct stat facts;
    if (file->descriptor < 0 || fstat(file->descriptor, &facts))
        return cannot(package, "read");
    if (!S_ISREG(facts.st_mode))
        return tg_package_fail(package, TG_FAILED, "is not a regular file");
    if (facts.st_size == 0)
        return tg_package_fail(package, TG_MALFORMED, "is empty");
    void *data = mmap(NULL, facts.st_size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (data == MAP_FAILED)
        return cannot(package, "read");
    *file = (tg_mapping){file->descriptor, data, facts.st_size};
    return true;
}

void tg_mapping_close(const tg_mapping *file)
{
    if (file->data && file->descriptor >= 0)
        munmap((void *)file->data, file->size);
    if (file->descriptor >= 0)
        close(file->descriptor);
}

/* A profiler finds the names of functions only in a file that is still there afterwards. */
static int new_file(void)
{
    const char *folder = secure_getenv("TG_UNPACK_TO");
    if (!folder || !*folder)
        return memfd_create("tgexport", MFD_CLOEXEC);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/model-XXXXXX.so", folder);
    return mkostemps(path, strlen(".so"), O_CLOEXEC);
}

bool tg_mapping_append(tg_package *package, tg_mapping *file, const char *data, size_t size)
{
    if (file->descriptor < 0 && (file->descriptor = new_file()) < 0)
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
