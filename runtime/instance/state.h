/* A model's state. The tensors of a fixed size lie in one mapping, whose pages take no memory until
 * they are written, and are marked then. Each of the others has a block. */
#ifndef TG_RUNTIME_INSTANCE_STATE_H
#define TG_RUNTIME_INSTANCE_STATE_H

#include "runtime/instance/instance.h"

enum { TG_STATE_PAGE = 4096 };

typedef struct {
    char *pages;
    uint8_t *is_written; /* a page that is not holds zeros */
    void **tensors;
    tg_block *blocks; /* by tensor */
} tg_state_memory;

struct tg_state {
    const tg_module *module; /* first in every version, to tell another library's */
    atomic_int users;        /* that read it, or -1 for one that changes it */
    size_t page_count;
    tg_state_memory memory;
};

/* Each of these fails the call if it gives NULL or false, and does nothing once the call has
 * failed. */

/* One that holds nothing yet. */
tg_state *tg_blank_state(tg_instance *instance);
tg_state *tg_first_state(tg_instance *instance);
bool tg_state_clear(tg_instance *instance, tg_state *state);

/* Makes it instance->state, until the second. `state` may be NULL, as in the ABI. */
bool tg_state_take(tg_instance *instance, tg_state *state);
void tg_state_let_go(tg_instance *instance);
/* Gives instance->state the memory of `other`, and the other way round. */
void tg_state_swap(tg_instance *instance, tg_state *other);
/* Only to read it, until the second. */
tg_state *tg_state_borrow(tg_instance *instance, tg_state *state);
void tg_state_give_back(tg_state *state);

/* What the block of a tensor holds; 0 for one of a fixed size, and NaN if a size is negative. */
double tg_block_bytes(const tg_state *state, int64_t tensor);

void tg_run_extend(tg_run *run, int64_t tensor, double bytes);
void tg_run_exchange(tg_run *run, int64_t tensor, int64_t slot);
void tg_run_note_write(tg_run *run, const tg_loop *loop);

#endif
