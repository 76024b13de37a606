/* Other programs. No shell is involved. */
#ifndef TG_SUPPORT_PROCESS_H
#define TG_SUPPORT_PROCESS_H

#include "support/error.h"

/* Runs `command`, which ends with NULL, to its end. All that it prints goes to the file `log`,
 * unless that is NULL. The status of a program that was killed is -1. */
bool tg_process_run(const char *const *command, const char *log, int *out_status, tg_error *error);
/* Sends a signal to the program that is being run, if any, and waits for its end. For a signal
 * handler. */
void tg_process_stop(int signal);

#endif
