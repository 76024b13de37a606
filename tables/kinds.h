/* The small enums that the graph and the kernels both speak of. A row is an enumerator, its name
 * for people, and any properties. */
#ifndef TG_TABLES_KINDS_H
#define TG_TABLES_KINDS_H

// clang-format off
#define TG_REDUCTIONS(X) \
    X(TG_SUM, "sum") \
    X(TG_PRODUCT, "product") \
    X(TG_LARGEST, "max") \
    X(TG_SMALLEST, "min") \
    X(TG_ARGMAX, "argmax") \
    X(TG_ARGMIN, "argmin") \
    X(TG_LOG_SUM, "log_sum") /* of exponentials */

#define TG_NORMALISATIONS(X) \
    X(TG_LAYER_NORM, "layer") \
    X(TG_RMS_NORM, "rms") \
    X(TG_SOFTMAX, "softmax") \
    X(TG_LOG_SOFTMAX, "log_softmax") \
    X(TG_GROUP_NORM, "group")

#define TG_POOLINGS(X) \
    X(TG_MAX_POOL, "max") \
    X(TG_MEAN_POOL, "mean") \
    X(TG_MEAN_POOL_WITH_PADDING, "mean_with_padding") \
    X(TG_SUM_POOL, "sum")

/* With the pixels that the filter reaches to each side, before antialiasing widens it. */
#define TG_INTERPOLATIONS(X) \
    X(TG_NEAREST, "nearest", 0) \
    X(TG_NEAREST_EXACT, "nearest_exact", 0) \
    X(TG_LINEAR, "linear", 1) \
    X(TG_CUBIC, "cubic", 2) \
    X(TG_LANCZOS, "lanczos", 3) \
    X(TG_AREA, "area", 4)

/* With the number of gates. */
#define TG_RECURRENCES(X) \
    X(TG_LSTM, "lstm", 4) \
    X(TG_GRU, "gru", 3) \
    X(TG_TANH_RNN, "tanh", 1) \
    X(TG_RELU_RNN, "relu", 1)

/* Tuning bundles hold the names of these two. */
#define TG_ALGORITHMS(X) \
    X(TG_ANY_ALGORITHM, "any") \
    X(TG_DIRECT, "direct") /* for a chain: one stage after another */ \
    X(TG_WINOGRAD, "winograd") /* of a convolution */ \
    X(TG_BANDS, "bands") /* of a chain */

#define TG_STAGE_KINDS(X) \
    X(TG_STAGE_CONV, "product") \
    X(TG_STAGE_DEPTHWISE, "depthwise") \
    X(TG_STAGE_MAX_POOL, "max pool")
// clang-format on

#define TG_ENUMERATOR(enumerator, ...) enumerator,
typedef enum { TG_REDUCTIONS(TG_ENUMERATOR) } tg_reduction;
typedef enum { TG_NORMALISATIONS(TG_ENUMERATOR) } tg_normalisation;
typedef enum { TG_POOLINGS(TG_ENUMERATOR) } tg_pooling;
typedef enum { TG_INTERPOLATIONS(TG_ENUMERATOR) } tg_interpolation;
typedef enum { TG_RECURRENCES(TG_ENUMERATOR) } tg_recurrence;
typedef enum { TG_ALGORITHMS(TG_ENUMERATOR) } tg_algorithm;
typedef enum { TG_STAGE_KINDS(TG_ENUMERATOR) } tg_stage_kind;

/* What is summed over the pairs of elements from a row and a column. */
typedef enum { TG_PRODUCTS, TG_DIFFERENCES, TG_SQUARED_DIFFERENCES } tg_terms;

/* The modes of grid_sample, as ATen numbers them. */
typedef enum { TG_SAMPLE_LINEAR, TG_SAMPLE_NEAREST, TG_SAMPLE_CUBIC } tg_sampling;
typedef enum { TG_ZEROS_OUTSIDE, TG_BORDER_OUTSIDE, TG_MIRROR_OUTSIDE } tg_outside;

/* torchvision's ImageReadMode. Each but the first is also its number of channels. */
typedef enum {
    TG_READ_UNCHANGED = 0,
    TG_READ_GRAY = 1,
    TG_READ_GRAY_ALPHA = 2,
    TG_READ_RGB = 3,
    TG_READ_RGB_ALPHA = 4,
} tg_read_mode;

/* A list as an array, as in TG_ROWS(TG_REDUCTIONS)[kind].name. */
typedef struct {
    const char *enumerator, *name;
    int properties[2];
} tg_kind;

#define TG_KIND_PADDED(enumerator, name, first, second, ...) {enumerator, name, {first, second}},
#define TG_KIND(enumerator, ...) TG_KIND_PADDED(#enumerator, __VA_ARGS__, 0, 0, 0)
#define TG_ROWS(list) ((const tg_kind[]){list(TG_KIND)})

#define TG_PROPERTY(function, type, list, index)       \
    static inline int function(type kind)              \
    {                                                  \
        static const tg_kind rows[] = {list(TG_KIND)}; \
        return rows[kind].properties[index];           \
    }
TG_PROPERTY(tg_radius_of, tg_interpolation, TG_INTERPOLATIONS, 0)
TG_PROPERTY(tg_gates_of, tg_recurrence, TG_RECURRENCES, 0)

enum { TG_MAX_RANK = 12 };

#endif
