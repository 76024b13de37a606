#include "support/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/log.h"

#define WIPE "\r\033[K"

static struct {
    pthread_mutex_t lock;
    const char *title;
    size_t done, total;
    double start;
    bool is_shown;
} now = {PTHREAD_MUTEX_INITIALIZER};

static void *tick(void *context)
{
    enum { QUIET_SECONDS = 2, MICROSECONDS = 200000 };
    for (;; usleep(MICROSECONDS)) {
        pthread_mutex_lock(&now.lock);
        const double seconds = tg_seconds() - now.start;
        if (now.title && seconds >= QUIET_SECONDS) {
            dprintf(STDERR_FILENO, WIPE "%.0f s: %s", seconds, now.title);
            if (now.total)
                dprintf(STDERR_FILENO, ", %zu of %zu", now.done + 1, now.total);
            now.is_shown = true;
        }
        pthread_mutex_unlock(&now.lock);
    }
    return context;
}

static void begin(void)
{
    const char *terminal = getenv("TERM");
    now.start = tg_seconds();
    if (!isatty(STDERR_FILENO) || getenv("TG_LOGS") ||
        (terminal && tg_starts_with(terminal, "dumb")))
        return;
    sigset_t all, old;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    if (pthread_create(&thread, NULL, tick, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}

void tg_progress(const char *title, size_t done, size_t total)
{
    pthread_mutex_lock(&now.lock);
    if (now.start == 0)
        begin();
    now.title = title, now.done = done, now.total = total;
    pthread_mutex_unlock(&now.lock);
}

void tg_progress_end(void)
{
    pthread_mutex_lock(&now.lock);
    if (now.is_shown)
        dprintf(STDERR_FILENO, WIPE);
    now.title = NULL, now.is_shown = false;
    pthread_mutex_unlock(&now.lock);
}
