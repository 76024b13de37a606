/* What concerns the process as a whole. */
#include <signal.h>
#include <stdlib.h>

#include "aot/command.h"
#include "support/process.h"
#include "support/temporary.h"

static void clean_up_and_stop(int number)
{
    tg_process_stop(number);
    tg_temporary_abandon_all();
    raise(number);
}

/* A signal that is ignored, as under nohup, stays so. */
static void handle_signals(void)
{
    static const int stopping[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    struct sigaction cleaning = {.sa_handler = clean_up_and_stop, .sa_flags = SA_RESETHAND}, old;
    sigfillset(&cleaning.sa_mask);
    for (size_t i = 0; i < TG_COUNT(stopping); i++)
        if (sigaction(stopping[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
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
