/* libtgrt opens what tgexport makes, a .tgx or a bare .so, from a path or from memory. Any number
 * of models can be open at once. Opening one runs its native code, as dlopen does: open only what
 * you trust. Checksums find damage, not malice. */
#ifndef TG_RT_H
#define TG_RT_H

#include "tgabi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tg_package tg_package;

/* The functions of one model, as tgabi.h describes them. Later versions add at the end. */
typedef struct {
    const char *(*manifest)(void);
    tg_status (*instance_new)(const tg_options *options, tg_instance **out);
    tg_status (*instance_run)(tg_instance *instance, const DLTensor *inputs, size_t input_count,
                              DLTensor *outputs, size_t output_count);
    void (*instance_reset)(tg_instance *instance);
    const char *(*instance_error)(const tg_instance *instance);
    void (*instance_free)(tg_instance *instance);

    /* Each of the rest is NULL if the package is older than it. */
    void (*instance_cancel)(tg_instance *instance);
    tg_status (*instance_call)(tg_instance *instance, size_t entry, tg_state *state,
                               const DLTensor *inputs, size_t input_count, DLTensor *outputs,
                               size_t output_count);
    tg_status (*state_new)(tg_instance *instance, tg_state **out);
    tg_status (*state_reset)(tg_instance *instance, tg_state *state);
    tg_status (*state_copy)(tg_instance *instance, tg_state *to, tg_state *from);
    tg_status (*state_save)(tg_instance *instance, tg_state *state, void *data, size_t *size);
    tg_status (*state_restore)(tg_instance *instance, tg_state *state, const void *data,
                               size_t size);
    void (*state_free)(tg_state *state);
} tg_functions;

/* A failure still gives a package, to ask for the error and to close, unless memory ran out. While
 * a bare .so is open, its file may be replaced or removed, but not written to. */
tg_status tg_package_open(const char *path, tg_package **out);
/* The bytes are copied. */
tg_status tg_package_open_memory(const void *data, size_t size, tg_package **out);
/* Either of those: from `data` if `path` is NULL. It also gives a file descriptor of the bare .so,
 * or -1, which the caller closes. That is how a model is passed on after its path has gone. */
tg_status tg_package_open_shared(const char *path, const void *data, size_t size,
                                 int *out_descriptor, tg_package **out);

/* NULL if the package failed to open. */
const tg_functions *tg_package_functions(const tg_package *package);
/* Why it failed to open, or "". Never NULL. */
const char *tg_package_error(const tg_package *package);

/* Free its instances and states first. `package` may be NULL. */
void tg_package_close(tg_package *package);

#ifdef __cplusplus
}
#endif

#endif
