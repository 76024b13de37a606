/* What concerns the process as a whole. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "aot/commands/command.h"
#include "support/process.h"
#include "support/temporary.h"

/* libtcc and libarchive use some allocations without checking them. */
static void clean_up_and_stop(int number)
{
    static const char message[] = "error: out of memory\n";
    const bool lacks_memory = number == SIGSEGV && errno == ENOMEM;
    tg_process_stop(number);
    tg_temporary_abandon_all();
    if (lacks_memory && write(STDERR_FILENO, message, sizeof message - 1) > 0)
        _exit(TG_OUT_OF_MEMORY);
    raise(number);
}

/* A signal that is ignored, as under nohup, or that a sanitizer has taken, stays so. */
static void handle_signals(void)
{
    static const int stopping[] = {SIGABRT, SIGBUS,  SIGHUP,  SIGINT,
                                   SIGPIPE, SIGSEGV, SIGTERM, SIGXCPU};
    struct sigaction cleaning = {.sa_handler = clean_up_and_stop, .sa_flags = SA_RESETHAND}, old;
    sigfillset(&cleaning.sa_mask);
    for (size_t i = 0; i < TG_COUNT(stopping); i++)
        if (sigaction(stopping[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(stopping[i], &cleaning, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that the write fails, as on a full disk */
}

/* Jansson would leave out what it has no memory for, such as a guard of the manifest. */
static void *allocate_or_exit(size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        tg_out_of_memory();
    return memory;
}

int main(int argc, char **argv)
{
    handle_signals();
    json_set_alloc_funcs(allocate_or_exit, free);
    return tg_main(argc, argv);
}
