#include "support/log.h"
#include "support/progress.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char topics[] = "dynamic,guards,graph,code,time";

static bool lists(const char *list, const char *word, size_t length)
{
    while (list && *(list += strspn(list, ", "))) {
        size_t own = strcspn(list, ", ");
        if (own == length && strncmp(list, word, length) == 0)
            return true;
        list += own;
    }
    return false;
}

bool tg_logs_check(tg_error *error)
{
    for (const char *at = getenv("TG_LOGS"); at && *(at += strspn(at, ", "));
         at += strcspn(at, ", "))
        if (!lists(topics, at, strcspn(at, ", ")))
            return tg_fail(error, TG_BAD_ARGUMENT, "TG_LOGS has %.*s, and the topics are %s",
                           (int)strcspn(at, ", "), at, topics);
    return true;
}

bool tg_logs(const char *topic)
{
    return lists(getenv("TG_LOGS"), topic, strlen(topic));
}

void tg_log_always(const char *topic, const char *format, ...)
{
    tg_arena arena = {0};
    tg_text text = {.arena = &arena};
    va_list arguments;
    va_start(arguments, format);
    tg_text_printf(&text, "[%s] ", topic);
    tg_text_vprintf(&text, format, arguments);
    va_end(arguments);
    tg_print(stderr, text.data);
    tg_arena_free(&arena);
}

double tg_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void tg_log_phase(const char *phase, double *start)
{
    tg_log("time", "%-18s %8.2f ms", phase, 1e3 * (tg_seconds() - *start));
    *start = tg_seconds();
}

/* It allocates nothing, since it also tells of what is done already. */
void tg_print(FILE *stream, const char *text)
{
    tg_progress_end();
    for (const char *start = text; *start; text++) {
        if (*text && !tg_is_control(*text))
            continue;
        const bool ends_line = !*text || *text == '\n';
        fprintf(stream, "%.*s%s", (int)(text - start), start,
                ends_line ? "\n"
                : text[1] ? "?"
                          : "?\n");
        start = *text ? text + 1 : text;
    }
}
