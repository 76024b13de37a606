#include "runtime/instance/cpus.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/instance/run.h"

/* `text` is empty if there is no such file. */
static void read_text(const char *folder, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    bool fits = (size_t)snprintf(path, sizeof path, "%s/%s", folder, name) < sizeof path;
    int file = fits ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t got = file < 0 ? 0 : read(file, text, size - 1);
    text[got > 0 ? got : 0] = 0;
    if (file >= 0)
        close(file);
}

/* Reads one and moves past it; 0 if there is none. strtoll would need glibc 2.38 where that builds
 * it. */
static int64_t next_natural(const char **text)
{
    int64_t value = 0;
    for (*text += **text == ' '; **text >= '0' && **text <= '9' && value < INT64_MAX / 100; ++*text)
        value = 10 * value + (**text - '0');
    return value;
}

/* Version 2 has "quota period" in one file, and "max" for none. Version 1 has two files, and -1. */
static int64_t quota_of(const char *group, bool is_version_1)
{
    char text[64];
    const char *rest = text;
    read_text(group, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", text, sizeof text);
    int64_t quota = next_natural(&rest);
    if (quota > 0 && is_version_1) {
        read_text(group, "cpu.cfs_period_us", text, sizeof text);
        rest = text;
    }
    int64_t period = next_natural(&rest);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT_MAX;
}

/* In a container, the path may be the host's while the mount's top is the container's own group. */
static int64_t tightest_quota(const char *root, bool is_version_1, const char *path)
{
    char group[PATH_MAX];
    size_t length = snprintf(group, sizeof group, "%s/sys/fs/cgroup%s%s", root,
                             is_version_1 ? "/cpu" : "", path);
    if (length >= sizeof group)
        return INT_MAX;
    char *top = group + length - strlen(path);
    int64_t tightest = quota_of(group, is_version_1);
    for (char *slash; (slash = strrchr(top, '/'));) {
        *slash = 0;
        tightest = tg_smaller(tightest, quota_of(group, is_version_1));
    }
    return tightest;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* Each line is "id:controllers:path". That of version 2 has no controllers. */
int tg_quota_in_cpus(const char *root)
{
    char text[4096], *rest = text;
    read_text(root, "proc/self/cgroup", text, sizeof text);
    int64_t tightest = INT_MAX;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && (!*controllers || lists_cpu(controllers)))
            tightest = tg_smaller(tightest, tightest_quota(root, *controllers, line));
    }
    return (int)tightest;
}

typedef cpu_set_t cpu_sets[8]; /* one holds 1024, and the kernel refuses too few */

int tg_usable_cpus(void)
{
    cpu_sets sets;
    long count = sched_getaffinity(0, sizeof sets, sets) ? sysconf(_SC_NPROCESSORS_ONLN)
                                                         : CPU_COUNT_S(sizeof sets, sets);
    return count > 1 ? (int)tg_smaller(count, tg_quota_in_cpus("")) : 1;
}

/* The kernel moves a thread at once off a CPU that it may not use, and does not move it back. */
void tg_leave_cpu(int cpu)
{
    cpu_sets allowed, others;
    if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, allowed))
        return;
    memcpy(others, allowed, sizeof others);
    CPU_CLR_S(cpu, sizeof others, others);
    if (sched_setaffinity(0, sizeof others, others) == 0)
        sched_setaffinity(0, sizeof allowed, allowed);
}
