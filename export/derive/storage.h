/* Mutation, made functional. A front end holds tensors where the model does; the graph sees only
 * values. Writing through one tensor gives its storage a new value, and the other tensors of that
 * storage take their views of it again when they are next read. */
#ifndef TG_EXPORT_DERIVE_STORAGE_H
#define TG_EXPORT_DERIVE_STORAGE_H

#include "export/graph/movement.h"

typedef struct {
    tg_value first, current;
    bool is_written;
    bool is_shared; /* with another, in a way that is not known here */
    size_t depth;   /* of the region that it was made in */
} tg_storage;

typedef struct {
    tg_storage *storage;
    tg_value root;  /* what the storage held when `value` was taken */
    tg_value value; /* `root`, or a view of it */
} tg_tensor;

typedef struct {
    tg_storage *storage;
    tg_value before;   /* the region */
    tg_value after[2]; /* each side of a branch */
} tg_write;

typedef struct tg_changes {
    TG_LIST(tg_write) writes;
    bool is_complete; /* a loop must know them beforehand */
    TG_LIST(struct tg_reading {
        tg_tensor *tensor;
        tg_tensor before;
    })
    readings; /* that took a view again */
} tg_changes;

/* With a storage of its own. */
tg_tensor *tg_tensor_new(tg_builder *b, tg_value value);
/* Shares the storage of `base` if `value` is a view of what was last read from that. */
tg_tensor *tg_tensor_viewing(tg_builder *b, const tg_tensor *base, tg_value value);
tg_value tg_tensor_read(tg_builder *b, tg_tensor *tensor);
/* `value` is cast and broadcast to fit. */
void tg_tensor_write(tg_builder *b, tg_tensor *tensor, tg_value value);
/* The same for the whole of a storage, whose type `value` has. */
void tg_storage_write(tg_builder *b, tg_storage *storage, tg_value value);
/* Takes back what a region has done. What it wrote is noted as that of `side`. */
void tg_changes_undo(tg_changes *changes, int side);

#endif
