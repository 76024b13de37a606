/* A line on the terminal that says what is being done, once that has taken two seconds. Where
 * standard error is no terminal, nothing is shown. */
#ifndef TG_SUPPORT_PROGRESS_H
#define TG_SUPPORT_PROGRESS_H

#include <stddef.h>

/* `title` must live until the next call. `total` may be 0. */
void tg_progress(const char *title, size_t done, size_t total);
/* Wipes the line, until the next tg_progress. Call it before printing. */
void tg_progress_end(void);

#endif
