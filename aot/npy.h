/* NumPy's .npy files, of booleans, integers and reals. */
#ifndef TG_AOT_NPY_H
#define TG_AOT_NPY_H

#include "runtime/tgabi.h"
#include "support/error.h"

/* `name` is for messages. The tensor is the arena's. */
bool tg_npy_parse(tg_arena *arena, tg_bytes file, const char *name, DLTensor *out, tg_error *error);
/* For a dense tensor. The file appears whole or not at all. */
bool tg_npy_write(tg_arena *arena, const char *path, const DLTensor *tensor, tg_error *error);

size_t tg_tensor_bytes(const DLTensor *tensor);

#endif
