/* The life of a state, and who may use it. */
#include "runtime/instance/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CHANGING = -1 };

#define EACH_TENSOR(i, state) for (int64_t i = 0; i < (state)->module->state_count; i++)

static const tg_state_tensor *row_of(const tg_state *state, int64_t tensor)
{
    return &state->module->states[tensor];
}

static size_t room_in_pages(const tg_state_tensor *row)
{
    return row->size_count ? 0 : tg_divide_up(row->bytes, TG_CACHE_LINE) * TG_CACHE_LINE;
}

static char *page_of(const tg_state *state, size_t page)
{
    return state->memory.pages + page * TG_STATE_PAGE;
}

static size_t held_bytes(const tg_state *state)
{
    size_t bytes = 0;
    EACH_TENSOR(i, state)
        bytes += room_in_pages(row_of(state, i)) + state->memory.blocks[i].bytes;
    return bytes;
}

double tg_block_bytes(const tg_state *state, int64_t tensor)
{
    double bytes = (double)row_of(state, tensor)->unit_bytes;
    for (int64_t i = tensor - row_of(state, tensor)->size_count; i < tensor; i++) {
        const int64_t size = *(const int64_t *)state->memory.tensors[i];
        bytes *= size < 0 ? NAN : (double)size;
    }
    return bytes;
}

/* A huge page would make one write cost 2 MB. */
static char *untouched_pages(size_t count)
{
    void *pages = mmap(NULL, count * TG_STATE_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, count * TG_STATE_PAGE, MADV_NOHUGEPAGE);
    return pages;
}

static bool lay_out(tg_state *state)
{
    const int64_t count = state->module->state_count;
    size_t bytes = 0;
    EACH_TENSOR(i, state)
        bytes += room_in_pages(row_of(state, i));
    state->page_count = count ? bytes / TG_STATE_PAGE + 1 : 0;
    const tg_state_memory m = state->memory = (tg_state_memory){
        count ? untouched_pages(state->page_count) : NULL, calloc(state->page_count + 1, 1),
        calloc(count + 1, sizeof *m.tensors), calloc(count + 1, sizeof *m.blocks)};
    if ((count && !m.pages) || !m.is_written || !m.tensors || !m.blocks)
        return false;
    char *next = m.pages;
    EACH_TENSOR(i, state) {
        m.tensors[i] = next;
        next += room_in_pages(row_of(state, i));
    }
    return true;
}

tg_state *tg_blank_state(tg_instance *instance)
{
    tg_state *state = instance->status ? NULL : calloc(1, sizeof *state);
    if (state) {
        state->module = instance->module;
        if (lay_out(state))
            return state;
    }
    tg_state_free(state);
    tg_instance_fail(instance, TG_OUT_OF_MEMORY, "cannot allocate a state");
    return NULL;
}

void tg_state_free(tg_state *state)
{
    if (!state)
        return;
    const tg_state_memory *m = &state->memory;
    if (m->pages)
        munmap(m->pages, state->page_count * TG_STATE_PAGE);
    for (int64_t i = 0; m->blocks && i < state->module->state_count; i++)
        free(m->blocks[i].data);
    free(m->is_written);
    free(m->tensors);
    free(m->blocks);
    free(state);
}

/* ---- Users ---- */

static tg_state *join_users(tg_instance *instance, tg_state *state, bool changes)
{
    state = state ? state : instance->own_state;
    if (state->module != instance->module)
        tg_instance_fail(instance, TG_BAD_ARGUMENT, "the state was made by another library");
    for (int users = atomic_load(&state->users); !instance->status;) {
        if (changes ? users : users == CHANGING)
            tg_instance_fail(instance, TG_BAD_ARGUMENT, "another instance is using the state");
        else if (atomic_compare_exchange_weak(&state->users, &users,
                                              changes ? CHANGING : users + 1))
            return state;
    }
    return NULL;
}

tg_state *tg_state_borrow(tg_instance *instance, tg_state *state)
{
    return join_users(instance, state, false);
}

void tg_state_give_back(tg_state *state)
{
    atomic_fetch_sub(&state->users, 1);
}

bool tg_state_take(tg_instance *instance, tg_state *state)
{
    if (!(state = join_users(instance, state, true)))
        return false;
    const size_t bytes = held_bytes(state);
    if (!tg_instance_affords(instance, bytes)) {
        atomic_store(&state->users, 0);
        return false;
    }
    instance->held_bytes += bytes;
    instance->state = state;
    instance->run.state = state->memory.tensors;
    return true;
}

void tg_state_let_go(tg_instance *instance)
{
    instance->held_bytes -= held_bytes(instance->state);
    atomic_store(&instance->state->users, 0);
    instance->state = NULL;
}

/* ---- Changes ---- */

void tg_state_swap(tg_instance *instance, tg_state *other)
{
    const tg_state_memory old = instance->state->memory;
    instance->held_bytes += held_bytes(other) - held_bytes(instance->state);
    instance->state->memory = other->memory;
    other->memory = old;
}

void tg_run_extend(tg_run *run, int64_t tensor, double bytes)
{
    tg_instance *instance = (tg_instance *)run;
    const tg_state *state = instance->state;
    tg_block *block = &state->memory.blocks[tensor];
    if (row_of(state, tensor)->size_count && !instance->status &&
        tg_block_extend(instance, block, (size_t)tg_block_bytes(state, tensor), bytes))
        run->state[tensor] = block->data;
}

void tg_run_exchange(tg_run *run, int64_t tensor, int64_t slot)
{
    tg_instance *instance = (tg_instance *)run;
    tg_block *own = &instance->state->memory.blocks[tensor], old = *own;
    *own = instance->grown[slot];
    instance->grown[slot] = old;
    run->state[tensor] = own->data;
}

static void mark(const tg_state *state, const char *begin, const char *end)
{
    const size_t first = (begin - state->memory.pages) / TG_STATE_PAGE;
    if (begin < end)
        memset(state->memory.is_written + first, 1,
               (end - 1 - state->memory.pages) / TG_STATE_PAGE + 1 - first);
}

/* What a loop writes: a stretch of bytes around each place that its `apart` axes lead to. */
typedef struct {
    const tg_state *state;
    const tg_loop *loop;
    unsigned apart;
    tg_span stretch;
} footprint;

static void mark_from(const footprint *f, int64_t axis, const char *at, int64_t index_at)
{
    const tg_operand *to = f->loop->operands;
    const tg_loop_index *index = to->index;
    while (axis < f->loop->rank && !(f->apart >> axis & 1))
        axis++;
    if (axis < f->loop->rank) {
        for (int64_t i = 0; i < f->loop->shape[axis]; i++)
            mark_from(f, axis + 1, at + i * to->strides[axis] * to->element_bytes,
                      index ? index_at + i * index->strides[axis] : 0);
    } else if (!index || (uint64_t)index->data[index_at] < (uint64_t)index->index_count) {
        at += index ? index->data[index_at] * index->index_stride * to->element_bytes : 0;
        mark(f->state, at + f->stretch.begin, at + f->stretch.end);
    }
}

/* An axis whose steps pass over no whole page only widens the stretch. */
static bool widens(footprint *f, int64_t axis)
{
    const tg_operand *to = f->loop->operands;
    const int64_t step = to->strides[axis] * to->element_bytes;
    if (!(f->apart >> axis & 1) || (to->index && to->index->strides[axis]) ||
        llabs(step) >= f->stretch.end - f->stretch.begin + TG_STATE_PAGE)
        return false;
    *(step < 0 ? &f->stretch.begin : &f->stretch.end) += (f->loop->shape[axis] - 1) * step;
    f->apart &= ~(1U << axis);
    return true;
}

void tg_run_note_write(tg_run *run, const tg_loop *loop)
{
    footprint f = {((tg_instance *)run)->state, loop, ~0U, {0, loop->operands->element_bytes}};
    for (int64_t axis = 0; axis < loop->rank; axis++)
        if (!loop->shape[axis])
            return;
    for (int64_t axis = 0; axis < loop->rank;)
        axis = widens(&f, axis) ? 0 : axis + 1;
    mark_from(&f, 0, loop->operands->data, 0);
}

/* `from` may be NULL, for zeros. */
static void copy_pages(tg_state *to, const tg_state *from)
{
    for (size_t page = 0; page < to->page_count; page++) {
        const bool is_written = from && from->memory.is_written[page];
        if (is_written)
            memcpy(page_of(to, page), page_of(from, page), TG_STATE_PAGE);
        else if (to->memory.is_written[page])
            memset(page_of(to, page), 0, TG_STATE_PAGE);
        to->memory.is_written[page] = is_written;
    }
}

static void write_first_values(tg_state *state, const char *weights)
{
    copy_pages(state, NULL);
    EACH_TENSOR(i, state) {
        const tg_state_tensor *row = row_of(state, i);
        char *data = state->memory.tensors[i];
        if (row->offset != TG_ZEROS)
            memcpy(data, weights + row->offset, row->bytes);
        if (row->offset != TG_ZEROS && !row->size_count)
            mark(state, data, data + row->bytes);
        if (row->offset == TG_ZEROS && row->size_count)
            memset(data, 0, row->bytes);
    }
}

bool tg_state_clear(tg_instance *instance, tg_state *state)
{
    if (!tg_state_take(instance, state))
        return false;
    state = instance->state;
    EACH_TENSOR(i, state)
        tg_run_extend(&instance->run, i, (double)row_of(state, i)->bytes);
    if (!instance->status)
        write_first_values(state, instance->run.weights);
    tg_state_let_go(instance);
    return !instance->status;
}

tg_state *tg_first_state(tg_instance *instance)
{
    tg_state *state = tg_blank_state(instance);
    if (state && tg_state_clear(instance, state))
        return state;
    tg_state_free(state);
    return NULL;
}

static void copy(tg_instance *instance, tg_state *to, const tg_state *from)
{
    EACH_TENSOR(i, to)
        tg_run_extend(&instance->run, i, tg_block_bytes(from, i));
    if (instance->status)
        return;
    copy_pages(to, from);
    EACH_TENSOR(i, to)
        memcpy(to->memory.tensors[i], from->memory.tensors[i], (size_t)tg_block_bytes(from, i));
}

/* ---- The ABI ---- */

tg_status tg_state_new(tg_instance *instance, tg_state **out)
{
    if (out)
        *out = NULL;
    if (!tg_instance_enter(instance))
        return TG_BAD_ARGUMENT;
    if (out)
        *out = tg_first_state(instance);
    else
        tg_instance_fail(instance, TG_BAD_ARGUMENT, "out is NULL");
    return tg_instance_leave(instance);
}

tg_status tg_state_reset(tg_instance *instance, tg_state *state)
{
    if (!tg_instance_enter(instance))
        return TG_BAD_ARGUMENT;
    tg_state_clear(instance, state);
    return tg_instance_leave(instance);
}

tg_status tg_state_copy(tg_instance *instance, tg_state *to, tg_state *from)
{
    if (!tg_instance_enter(instance))
        return TG_BAD_ARGUMENT;
    if (to != from && (from = tg_state_borrow(instance, from))) {
        if (tg_state_take(instance, to)) {
            copy(instance, instance->state, from);
            tg_state_let_go(instance);
        }
        tg_state_give_back(from);
    }
    return tg_instance_leave(instance);
}
