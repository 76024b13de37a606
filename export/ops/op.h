/* Ops: each is one function that builds primitives, and one row in its family's table.
 *
 * An op's shape rule is what building it computes, and its guards are what building it requires. */
#ifndef TG_EXPORT_OPS_OP_H
#define TG_EXPORT_OPS_OP_H

#include "export/graph/complex.h"
#include "export/trace/trace.h"
#include "tables/extras.h"

typedef enum {
    TG_ARG_NONE,
    TG_ARG_TENSOR, /* or a Python number, as a weak scalar */
    TG_ARG_STRING,
    TG_ARG_DTYPE,
    TG_ARG_LIST,
} tg_arg_kind;

typedef struct tg_arg {
    const char *name; /* NULL if it goes by its position */
    tg_arg_kind kind;
    tg_value value;
    const char *string;
    tg_dtype dtype;
    size_t count;
    struct tg_arg *items;
    bool is_given;   /* not a default */
    bool is_operand; /* the op has read it as a value to compute with, not as a size or an axis */
    bool is_written; /* by a custom op */
} tg_arg;

/* What the results of an op share with its first argument, which matters if either is written to.
 */
typedef enum {
    TG_COPIES,
    TG_ALIASES,
    TG_MAY_ALIAS, /* where the argument's layout allows */
    TG_WRITES,    /* the op is an in-place form */
} tg_aliasing;

typedef struct {
    const struct tg_op *op;
    TG_LIST(tg_arg) args; /* in the order of the schema, defaults included */
    tg_aliasing aliasing;
    tg_dtype rounded;  /* what its results in float32 become: that, or a type of 16 bits */
    bool makes_tensor; /* of sizes that nothing ties to another tensor */
    const tg_variable *recorded; /* what the trace has for the first result; may be NULL */
    tg_values results;
} tg_call;

/* Returns its result. An op with several gives them to tg_return and returns NULL. */
typedef tg_value tg_op_function(tg_builder *b, tg_call *call);

/* A schema is ATen's, without the types: "add.Tensor|Scalar(self, other, alpha=1)". Overloads that
 * take the same arguments share one. The in-place form, add_, follows from it, and so does the
 * copying form of a view, such as view_copy. An op of another library has a prefix, as in
 * "torchvision::nms". A table ends with a row of zeros. */
typedef struct tg_op {
    const char *schema;
    tg_op_function *build;
    int variant; /* for a function that serves several rows */
    tg_aliasing aliasing;
} tg_op;

extern const tg_op tg_activation_ops[], tg_arithmetic_ops[], tg_assertion_ops[], tg_attention_ops[],
    tg_conv_ops[], tg_count_ops[], tg_create_ops[], tg_diagonal_ops[], tg_distance_ops[],
    tg_einsum_ops[], tg_function_ops[], tg_image_ops[], tg_index_ops[], tg_join_ops[],
    tg_logic_ops[], tg_loss_ops[], tg_matmul_ops[], tg_norm_ops[], tg_patch_ops[], tg_pool_ops[],
    tg_quantised_ops[], tg_random_ops[], tg_rank_ops[], tg_recurrent_ops[], tg_reduce_ops[],
    tg_resize_ops[], tg_sample_ops[], tg_scatter_ops[], tg_series_ops[], tg_shape_ops[],
    tg_sort_ops[], tg_split_ops[], tg_complex_ops[], tg_factor_ops[], tg_fourier_ops[],
    tg_solve_ops[], tg_special_ops[], tg_spectral_ops[], tg_spectrogram_ops[], tg_text_ops[],
    tg_view_ops[];

void tg_return(tg_builder *b, tg_call *call, tg_value result);

/* A call of a tg_custom_function, to which tg_result_new then adds the results. */
tg_value tg_invoke(tg_builder *b, tg_callee callee, const tg_arg *args, size_t count);
/* The same for a kernel of tables/invoked.h. A value may be NULL. */
tg_value tg_invoke_kernel(tg_builder *b, tg_invoked_kernel kernel, const tg_value *values,
                          size_t count);
/* And for one of tables/extras.h. */
tg_value tg_invoke_extra(tg_builder *b, tg_extra extra, const tg_value *values, size_t count);

/* The arguments of a call, by name. One of another kind is rejected. A name that the schema lacks
 * reads as None, so one function can serve schemas that differ. */
const tg_arg *tg_arg_named(const tg_call *call, const char *name);
bool tg_arg_is_given(const tg_call *call, const char *name);
tg_value tg_arg_tensor(tg_builder *b, const tg_call *call, const char *name);
/* NULL for None. */
tg_value tg_arg_optional(tg_builder *b, const tg_call *call, const char *name);
/* `x` as an op on 16 bits sees it where PyTorch first gives all operands that type, as for a limit.
 * Other ops take a number at its full precision. */
tg_value tg_as_rounded(tg_builder *b, const tg_call *call, tg_value x);
/* The first argument, whatever it is called. */
tg_value tg_arg_self(tg_builder *b, const tg_call *call);
/* Each None in the list is NULL. */
tg_values tg_arg_tensors(tg_builder *b, const tg_call *call, const char *name);
/* Those of "tensors", in their common type. There is at least one. */
tg_values tg_arg_promoted(tg_builder *b, const tg_call *call);
/* Any Python number, symbolic or not. */
tg_expr tg_arg_number(tg_builder *b, const tg_call *call, const char *name);
tg_expr tg_arg_size(tg_builder *b, const tg_call *call, const char *name);
/* A lone integer counts as a list of one, and None as an empty one. */
typedef TG_LIST(tg_expr) tg_exprs;
tg_exprs tg_arg_sizes(tg_builder *b, const tg_call *call, const char *name);
tg_shape tg_arg_shape(tg_builder *b, const tg_call *call, const char *name);
/* These must not be symbolic. None is false. */
int64_t tg_arg_int(tg_builder *b, const tg_call *call, const char *name);
double tg_arg_real(tg_builder *b, const tg_call *call, const char *name);
bool tg_arg_bool(tg_builder *b, const tg_call *call, const char *name);
int tg_arg_axis(tg_builder *b, const tg_call *call, const char *name, int rank);
/* The first argument, flattened if "dim" is None, and that axis of it. */
tg_value tg_arg_along_axis(tg_builder *b, const tg_call *call, int *out_axis);
/* A bit for each axis listed. */
unsigned tg_arg_axes(tg_builder *b, const tg_call *call, const char *name, int rank);
/* The same for a reduction, where None or an empty list is all of them. */
unsigned tg_arg_reduced_axes(tg_builder *b, const tg_call *call, int rank);
/* Drops the axes that were reduced, unless "keepdim" is true. */
tg_value tg_arg_keeping(tg_builder *b, const tg_call *call, tg_value reduced, unsigned axes);
/* The first argument, in the type that "dtype" asks for. */
tg_value tg_arg_converted(tg_builder *b, const tg_call *call);
bool tg_arg_equals(const tg_call *call, const char *name, const char *string);
tg_dtype tg_arg_dtype(tg_builder *b, const tg_call *call, tg_dtype otherwise);
int64_t tg_static_int(tg_builder *b, tg_expr e);
/* For an op that draws at random, or learns, if `is_training`. */
void tg_expect_evaluation(tg_builder *b, bool is_training);

#endif
