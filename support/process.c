#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic pid_t running;

void tg_process_stop(int signal)
{
    pid_t child = running;
    if (child && kill(child, signal) == 0)
        waitpid(child, NULL, 0);
}

bool tg_process_run(const char *const *command, const char *log, int *out_status, tg_error *error)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) ||
        (log && (posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log,
                                                  O_WRONLY | O_CREAT | O_TRUNC, 0600) ||
                 posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO))))
        tg_out_of_memory();
    pid_t child;
    int problem = posix_spawnp(&child, command[0], &actions, NULL, (char **)command, environ),
        status = -1;
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        return tg_fail(error, TG_FAILED, "cannot run %s: %s", command[0], strerror(problem));
    running = child;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    running = 0;
    *out_status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return true;
}
