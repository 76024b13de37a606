/* A state as bytes: a header, a byte for each page that says whether it is written, those pages,
 * and what each block holds. */
#include <string.h>

#include "runtime/instance/state.h"

#define MAGIC "tgstate"
enum { VERSION = 1 };

typedef struct {
    char magic[sizeof MAGIC];
    uint64_t version;
    uint64_t checksum; /* of all that follows it */
    uint64_t identity[2];
} header;

/* Each step can be undone, so a change to any one word changes the result. */
static uint64_t checksum_of(const char *saved, size_t size)
{
    uint64_t sum = size;
    for (size_t at = offsetof(header, identity); at < size; at += sizeof sum) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, saved + at, sizeof word);
        else
            memcpy(&word, saved + at, size - at);
        sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 29;
    }
    return sum;
}

/* Goes through the saved form, to measure it, write it or read it. */
typedef struct {
    char *to;
    const char *from;
    size_t at, size; /* the second is that of `from` */
    bool is_short;
} cursor;

static bool has_left(cursor *c, double bytes)
{
    c->is_short |= c->from && !(bytes <= (double)(c->size - c->at));
    return !c->is_short;
}

static void transfer(cursor *c, void *part, size_t bytes)
{
    if (!has_left(c, (double)bytes))
        return;
    if (c->to)
        memcpy(c->to + c->at, part, bytes);
    if (c->from)
        memcpy(part, c->from + c->at, bytes);
    c->at += bytes;
}

static void transfer_all(tg_instance *instance, cursor *c, const tg_state *state)
{
    const tg_state_memory *m = &state->memory;
    c->at = sizeof(header);
    transfer(c, m->is_written, state->page_count);
    for (size_t page = 0; page < state->page_count; page++)
        if (m->is_written[page])
            transfer(c, m->pages + page * TG_STATE_PAGE, TG_STATE_PAGE);
    for (int64_t i = 0; i < state->module->state_count && has_left(c, tg_block_bytes(state, i));
         i++) {
        if (c->from)
            tg_run_extend(&instance->run, i, tg_block_bytes(state, i));
        if (!instance->status)
            transfer(c, m->tensors[i], (size_t)tg_block_bytes(state, i));
    }
}

static void save(tg_instance *instance, const tg_state *state, char *data, size_t *size)
{
    const size_t room = *size;
    cursor measure = {0};
    transfer_all(instance, &measure, state);
    *size = measure.at;
    if (data && room < *size)
        tg_instance_fail(instance, TG_BAD_ARGUMENT, "the state takes %zu bytes, and size is %zu",
                         *size, room);
    if (!data || instance->status)
        return;
    transfer_all(instance, &(cursor){.to = data}, state);
    header h = {MAGIC, VERSION, 0, {state->module->identity[0], state->module->identity[1]}};
    memcpy(data, &h, sizeof h);
    h.checksum = checksum_of(data, *size);
    memcpy(data, &h, sizeof h);
}

tg_status tg_state_save(tg_instance *instance, tg_state *state, void *data, size_t *size)
{
    if (!tg_instance_enter(instance))
        return TG_BAD_ARGUMENT;
    if (!size) {
        tg_instance_fail(instance, TG_BAD_ARGUMENT, "size is NULL");
    } else if ((state = tg_state_borrow(instance, state))) {
        save(instance, state, data, size);
        tg_state_give_back(state);
    }
    return tg_instance_leave(instance);
}

static bool fail_as_damaged(tg_instance *instance)
{
    return tg_instance_fail(instance, TG_MALFORMED, "the saved state is damaged, or cut short");
}

static bool is_own(tg_instance *instance, const char *data, size_t size)
{
    header h;
    if (!data || size < sizeof h.magic || memcmp(data, MAGIC, sizeof h.magic) != 0)
        return tg_instance_fail(instance, TG_MALFORMED, "these bytes are not a saved state");
    if (size < sizeof h)
        return fail_as_damaged(instance);
    memcpy(&h, data, sizeof h);
    if (h.version != VERSION)
        return tg_instance_fail(instance, TG_UNSUPPORTED,
                                "the state was saved in version %lu, and this library reads %d",
                                h.version, VERSION);
    if (h.checksum != checksum_of(data, size))
        return fail_as_damaged(instance);
    return memcmp(h.identity, instance->module->identity, sizeof h.identity) == 0 ||
           tg_instance_fail(instance, TG_BAD_ARGUMENT,
                            "the state was saved from another model, or from this one with other "
                            "weights, code or options");
}

static bool read_into(tg_instance *instance, tg_state *blank, const char *data, size_t size)
{
    if (!tg_state_take(instance, blank))
        return false;
    cursor c = {.from = data, .size = size};
    transfer_all(instance, &c, blank);
    tg_state_let_go(instance);
    return !instance->status && ((!c.is_short && c.at == size) || fail_as_damaged(instance));
}

tg_status tg_state_restore(tg_instance *instance, tg_state *state, const void *data, size_t size)
{
    if (!tg_instance_enter(instance))
        return TG_BAD_ARGUMENT;
    tg_state *read = is_own(instance, data, size) ? tg_blank_state(instance) : NULL;
    if (read && read_into(instance, read, data, size) && tg_state_take(instance, state)) {
        tg_state_swap(instance, read);
        tg_state_let_go(instance);
    }
    tg_state_free(read);
    return tg_instance_leave(instance);
}
