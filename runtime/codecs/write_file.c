/* Writes a file under another name and renames it, so that no reader sees a part of it. Otherwise
 * it acts like writing in place: a symbolic link is followed, and permissions hold and are kept. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/codecs/internal.h"

enum { NAME_ATTEMPTS = 100 };

static tg_status cannot_write(tg_custom_call *call, const char *why)
{
    return call->fail(call, TG_FAILED, "cannot write %s: %s", call->arguments[0].string, why);
}

/* mkstemp would ignore the umask, which cannot be read without changing it for every thread. */
static int create_beside(const char *target, mode_t mode, char out_path[static PATH_MAX])
{
    const char *slash = strrchr(target, '/');
    int folder_length = slash ? slash + 1 - target : 0;
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        if (snprintf(out_path, PATH_MAX, "%.*s.tgexport-%x-%lx", folder_length, target, getpid(),
                     now.tv_nsec + attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            break;
        }
        int file = open(out_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
    return -1;
}

static bool write_fully(int file, tg_octets bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t put = write(file, bytes.data + done, bytes.size - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? put : 0;
    }
    return true;
}

/* `old` is the file that is there now, or NULL. */
static tg_status replace(tg_custom_call *call, const char *target, const struct stat *old)
{
    char temporary[PATH_MAX];
    mode_t mode = old ? old->st_mode & ACCESSPERMS : DEFFILEMODE;
    int file = create_beside(target, mode, temporary);
    if (file < 0)
        return cannot_write(call, strerror(errno));
    if (old) /* gives back what the umask took, if the file system has permissions */
        fchmod(file, mode);
    int failure = write_fully(file, tg_octets_argument(call, 1)) ? 0 : errno;
    if (close(file) && !failure)
        failure = errno;
    if (!failure && rename(temporary, target))
        failure = errno;
    if (!failure)
        return TG_OK;
    unlink(temporary);
    return cannot_write(call, strerror(failure));
}

tg_status tg_write_file(tg_custom_call *call)
{
    const char *path = call->arguments[0].string;
    char target[PATH_MAX];
    struct stat old;
    if (tg_stat_at(AT_FDCWD, path, &old, AT_SYMLINK_NOFOLLOW))
        return errno == ENOENT ? replace(call, path, NULL) : cannot_write(call, strerror(errno));
    if (tg_stat_at(AT_FDCWD, path, &old, 0))
        return cannot_write(call, errno == ENOENT ? "it is a link to nothing" : strerror(errno));
    if (!S_ISREG(old.st_mode))
        return cannot_write(call, "it is not a regular file");
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) || !realpath(path, target))
        return cannot_write(call, strerror(errno));
    return replace(call, target, &old);
}
