/* The interface of every library that tgexport makes. Later versions only add to it. */
#ifndef TG_ABI_H
#define TG_ABI_H

#include <stddef.h>
#include <stdint.h>

/* Tensors are DLPack's. Its header is used where it can be found. */
#if !defined(DLPACK_DLPACK_H_) && !defined(TG_NO_DLPACK_HEADER) && defined(__has_include)
#if __has_include("dlpack.h")
#include "dlpack.h"
#elif __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif
#endif

/* Otherwise these stand in for it, with the same names and layout. */
#ifndef DLPACK_DLPACK_H_
#define DLPACK_DLPACK_H_
typedef enum { kDLCPU = 1 } DLDeviceType;
typedef enum {
    kDLInt = 0,
    kDLUInt = 1,
    kDLFloat = 2,
    kDLBfloat = 4,
    kDLComplex = 5,
    kDLBool = 6
} DLDataTypeCode;

typedef struct {
    DLDeviceType device_type;
    int32_t device_id;
} DLDevice;

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} DLDataType;

typedef struct {
    void *data;
    DLDevice device;
    int32_t ndim;
    DLDataType dtype;
    int64_t *shape;
    int64_t *strides; /* in elements; NULL is dense and row-major */
    uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
    DLTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define TG_ABI_VERSION 1

#ifndef TG_STATUS_DEFINED
#define TG_STATUS_DEFINED
typedef enum {
    TG_OK,
    TG_FAILED,        /* I/O, or anything else */
    TG_BAD_ARGUMENT,  /* a wrong call, such as the wrong number of tensors */
    TG_GUARD_FAILED,  /* an input that the model cannot take */
    TG_UNSUPPORTED,   /* valid, but it needs something that tgexport lacks */
    TG_MALFORMED,     /* a damaged file */
    TG_OUT_OF_MEMORY, /* memory, or a stated limit */
    TG_CANCELLED,     /* the host stopped the call, or its time ran out */
} tg_status;
#endif

/* The workspace and threads of a model, and a state of its own. It serves one caller at a time: a
 * second one gets TG_BAD_ARGUMENT. */
typedef struct tg_instance tg_instance;

/* What a model keeps from call to call, such as one conversation. Any instance of its library can
 * work on it. Several may copy or save it at once; while one changes it, others get
 * TG_BAD_ARGUMENT. */
typedef struct tg_state tg_state;

typedef struct tg_custom_call tg_custom_call;

/* Computes an op that tgexport does not know. It is compiled in with --op-source, or left to the
 * host with --allow-fallback. It runs on the thread that called the model. */
typedef tg_status tg_custom_function(tg_custom_call *call);

typedef struct {
    const char *name; /* as the manifest lists it, such as "mylib::blur" */
    tg_custom_function *function;
    void *context;
} tg_custom_op;

/* One step of a call, after it has run. Grows at the end. The strings last as long as the library.
 */
typedef struct {
    int64_t index;         /* a step in a loop is reported in each round */
    const char *kernel;    /* for people to read; the names may change */
    const char *algorithm; /* likewise: what it chose at these sizes, or "" */
    const char *origin;    /* the model's source line, or "" */
    double seconds;
    double flops; /* as the op is defined, though an algorithm may need fewer; 0 if not counted */
    double bytes; /* of the operands and the result; 0 if not counted */
} tg_step_report;

/* Grows at the end. Zero keeps a default; a non-zero field unknown to the library is refused. */
typedef struct {
    uint32_t size;      /* sizeof(tg_options) */
    int32_t threads;    /* 0: the CPUs this process may use */
    uint64_t seed;      /* of the model's random numbers; 0: another for each instance */
    int64_t max_pixels; /* of an image that the model decodes; 0: 2^27 */
    /* Read only during tg_instance_new. Others than the model's may be listed. */
    const tg_custom_op *ops;
    size_t op_count;
    /* Called after each step, on the thread that called tg_instance_run. */
    void (*profile)(void *context, const tg_step_report *step);
    void *profile_context;
    int64_t max_bytes; /* of state, workspace and outputs together; 0: no limit */

    int32_t has_seed;          /* makes a seed of 0 count as one */
    int32_t flushes_denormals; /* takes subnormal numbers as 0, since they slow many CPUs */
    double max_seconds;        /* of each call; 0: no limit */
    /* Called in a long call, on the thread that made it. A result other than 0 cancels the call. */
    int (*poll)(void *context);
    void *poll_context;
    double poll_seconds; /* between two polls; 0: 0.1 */
} tg_options;

typedef enum {
    TG_IS_NONE,
    TG_IS_TENSOR,
    TG_IS_INTEGER, /* or a bool, as 0 or 1 */
    TG_IS_REAL,
    TG_IS_STRING, /* or a dtype, by its name */
    TG_IS_LIST,
} tg_custom_kind;

typedef struct tg_custom_argument {
    const char *name; /* "" if it has none */
    tg_custom_kind kind;
    int32_t is_writable; /* only then may a tensor's data be changed */
    DLTensor tensor;     /* dense and row-major */
    int64_t integer;
    double real; /* also of an integer */
    const char *string;
    const struct tg_custom_argument *items;
    size_t item_count;
} tg_custom_argument;

/* Grows at the end. All that it points to is valid until the function returns. */
struct tg_custom_call {
    const char *name;
    void *context;             /* as it was registered; NULL under --op-source */
    const tg_options *options; /* of the instance, with the defaults filled in */
    /* Those that the model left at their default are missing. */
    const tg_custom_argument *arguments;
    size_t argument_count;
    const DLTensor *expected; /* the type and shape of each result; -1 where data decides a size */
    size_t result_count;

    /* The argument of that name, or one that is None. */
    const tg_custom_argument *(*argument)(const tg_custom_call *call, const char *name);
    /* Dense row-major memory for a result, to be filled. Each result must be asked for. NULL if it
     * is not as expected, or memory ran out: the call has then failed, whatever is returned. */
    void *(*result)(tg_custom_call *call, size_t index, DLDataType dtype, int32_t ndim,
                    const int64_t *shape);
    /* Fails the call with a message, written as by printf, and returns `status`. */
    tg_status (*fail)(tg_custom_call *call, tg_status status, const char *format, ...);
};

uint32_t tg_abi_version(void);

/* JSON that describes the inputs, outputs, dimensions and guards. */
const char *tg_manifest(void);

/* `options` may be NULL. A failure still gives an instance, to ask for the error and to free,
 * unless memory ran out. */
tg_status tg_instance_new(const tg_options *options, tg_instance **out);

/* Inputs may have any strides. The call fills `outputs` with dense row-major tensors that belong to
 * the instance and are valid until its next call; one that is passed to that call as an input stays
 * intact through it. A refused call changes no input and no state. */
tg_status tg_instance_run(tg_instance *instance, const DLTensor *inputs, size_t input_count,
                          DLTensor *outputs, size_t output_count);

/* The same for any entry point, by its position in the manifest, and on any state. Here and below,
 * a state that is NULL is the instance's own. tg_instance_run calls entry point 0 on that. */
tg_status tg_instance_call(tg_instance *instance, size_t entry, tg_state *state,
                           const DLTensor *inputs, size_t input_count, DLTensor *outputs,
                           size_t output_count);

/* Makes the call in progress, if there is one, return TG_CANCELLED soon, with the inputs and the
 * state as they were. A call that is all but done may still succeed. Any thread may call this, and
 * so may a signal handler. */
void tg_instance_cancel(tg_instance *instance);

/* Puts the instance's own state and its random numbers back as they were when it was new. */
void tg_instance_reset(tg_instance *instance);

/* Why the last call failed, or "". Never NULL. */
const char *tg_instance_error(const tg_instance *instance);

/* `instance` may be NULL. */
void tg_instance_free(tg_instance *instance);

/* These take an instance for its error and its limits. If one fails, it has changed no state. */

/* As the model begins. It may outlive the instance. */
tg_status tg_state_new(tg_instance *instance, tg_state **out);
/* Makes it so again. */
tg_status tg_state_reset(tg_instance *instance, tg_state *state);
/* This takes time and memory only for what calls have written. */
tg_status tg_state_copy(tg_instance *instance, tg_state *to, tg_state *from);
/* `size` gives the room in `data`, and gets how many bytes it takes. With `data` NULL, that is all.
 */
tg_status tg_state_save(tg_instance *instance, tg_state *state, void *data, size_t *size);
/* Refuses bytes that are damaged, or were saved from another model. */
tg_status tg_state_restore(tg_instance *instance, tg_state *state, const void *data, size_t size);
/* `state` may be NULL, for nothing. */
void tg_state_free(tg_state *state);

#ifdef __cplusplus
}
#endif

#endif
