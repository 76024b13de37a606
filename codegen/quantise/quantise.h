/* Puts the large layers and tables of an optimised graph in integers. Whoever has samples runs the
 * graphs that this makes on them, in the order of the functions below. */
#ifndef TG_CODEGEN_QUANTISE_QUANTISE_H
#define TG_CODEGEN_QUANTISE_QUANTISE_H

#include "codegen/codegen.h"

typedef struct tg_quantiser tg_quantiser;

/* `run` lends its kernels and its threads. The graph is never changed. Those that are made of it
 * are NULL on failure. */
tg_quantiser *tg_quantiser_new(const tg_graph *graph, tg_precision precision, tg_run *run);

/* The host's ops that the next two graphs call. Both give the results of float32. */
enum { TG_QUANTISER_OPS = 2 };
void tg_quantiser_ops(tg_quantiser *q, tg_custom_op out[TG_QUANTISER_OPS]);

/* It shows the quantiser what each layer takes. */
tg_graph *tg_observing_graph(tg_quantiser *q, tg_error *error);
/* By what has been shown, which may be nothing. A convolution that has had no input stays as it is.
 */
void tg_round_weights(tg_quantiser *q);
/* It shows the quantiser each layer's own error, given the inputs of float32. */
tg_graph *tg_comparing_graph(tg_quantiser *q, tg_error *error);
/* Gives more bits to layers that have at most `share` of the cost together: those that gain most,
 * of those whose error is `times` the median. False if there is none. If so, rounding comes next.
 */
bool tg_promote_layers(tg_quantiser *q, double times, double share);

tg_graph *tg_quantised_graph(tg_quantiser *q, tg_error *error);
/* The "layers" of a manifest's "quantisation". */
json_t *tg_describe_layers(const tg_quantiser *q);

#endif
