/* Reads a file. As in torchvision, it must be a regular one, and not empty. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/codecs/internal.h"

static tg_status cannot_read(tg_custom_call *call, const char *why)
{
    return call->fail(call, TG_FAILED, "cannot read %s: %s", call->arguments[0].string, why);
}

/* Fewer than `size` only at the end of the file, and -1 after an error. */
static ssize_t read_fully(int file, uint8_t *to, size_t size)
{
    size_t done = 0;
    for (ssize_t got; done < size && (got = read(file, to + done, size - done));) {
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? got : 0;
    }
    return done;
}

static tg_status read_open_file(tg_custom_call *call, int file)
{
    struct stat facts;
    if (tg_stat_at(file, "", &facts, AT_EMPTY_PATH))
        return cannot_read(call, strerror(errno));
    if (!S_ISREG(facts.st_mode))
        return cannot_read(call, "it is not a regular file");
    if (facts.st_size == 0)
        return cannot_read(call, "it is empty");
    uint8_t *result = tg_octets_result(call, facts.st_size), extra;
    if (!result)
        return TG_FAILED;
    ssize_t size = read_fully(file, result, facts.st_size);
    if (size < 0)
        return cannot_read(call, strerror(errno));
    if (size != facts.st_size || read_fully(file, &extra, 1) > 0)
        return cannot_read(call, "its size changed meanwhile");
    return TG_OK;
}

tg_status tg_read_file(tg_custom_call *call)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int file = open(call->arguments[0].string, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0)
        return cannot_read(call, strerror(errno));
    tg_status status = read_open_file(call, file);
    close(file);
    return status;
}
