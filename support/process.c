#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

bool tg_process_run(const char *const *command, const char *log, int *out_status, tg_error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (log) {
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    }
    pid_t child;
    int problem = posix_spawnp(&child, command[0], &actions, NULL, (char **)command, environ),
        status = -1;
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        return tg_fail(error, TG_FAILED, "cannot run %s: %s", command[0], strerror(problem));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    *out_status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    return true;
}
