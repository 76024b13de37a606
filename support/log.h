/* TG_LOGS=dynamic,guards,graph,code,time chooses what is logged to standard error. */
#ifndef TG_SUPPORT_LOG_H
#define TG_SUPPORT_LOG_H

#include <stdio.h>

#include "support/error.h"

/* Fails if TG_LOGS has a word that is no topic. */
bool tg_logs_check(tg_error *error);
bool tg_logs(const char *topic);
/* The arguments are evaluated only if the topic is on. */
#define tg_log(topic, ...) (tg_logs(topic) ? tg_log_always(topic, __VA_ARGS__) : (void)0)
void tg_log_always(const char *topic, const char *format, ...) TG_PRINTF(2);

double tg_seconds(void);
/* Logs the time since *start, and starts anew. */
void tg_log_phase(const char *phase, double *start);

/* Prints lines that may hold a model's own text. */
void tg_print(FILE *stream, const char *text);

#endif
