/* Complex values. What computes with them is built from their parts, so it fuses like all else. */
#ifndef TG_EXPORT_GRAPH_COMPLEX_H
#define TG_EXPORT_GRAPH_COMPLEX_H

#include "export/graph/compute.h"

typedef struct {
    tg_value re, im;
} tg_parts;

/* These are views: torch.view_as_real, its inverse, and Tensor.real or Tensor.imag. The first gives
 * a real `z` as it is. */
tg_value tg_as_pairs(tg_builder *b, tg_value z);
tg_value tg_from_pairs(tg_builder *b, tg_value pairs);
tg_value tg_part_view(tg_builder *b, tg_value z, bool is_imaginary);
/* So are these, and they take reals too. The last two are of the last two axes. */
tg_value tg_conjugate(tg_builder *b, tg_value z);
tg_value tg_transposed(tg_builder *b, tg_value z);
tg_value tg_adjoint(tg_builder *b, tg_value z);

/* To compute with. A real `z` has no `im`. */
tg_parts tg_both_parts(tg_builder *b, tg_value z);
/* The parts have one dtype, and are broadcast. `im` may be NULL. */
tg_value tg_complex(tg_builder *b, tg_value re, tg_value im);
tg_value tg_complex_literal(tg_builder *b, double re, double im);
tg_value tg_polar(tg_builder *b, tg_value size, tg_value angle);
tg_value tg_angle(tg_builder *b, tg_value z);
/* These take reals too. The second is a cast as the user asks for one: it may drop a part. */
tg_value tg_squared_size(tg_builder *b, tg_value z);
tg_value tg_converted(tg_builder *b, tg_value z, tg_dtype dtype);

/* What the functions of compute.h hand over to. */
tg_value tg_complex_cast(tg_builder *b, tg_value z, tg_dtype dtype);
tg_value tg_complex_unary(tg_builder *b, tg_pointwise op, tg_value z);
tg_value tg_complex_binary(tg_builder *b, tg_pointwise op, tg_dtype dtype, tg_value x, tg_value y);
tg_value tg_complex_reduction(tg_builder *b, tg_reduction kind, tg_value z, unsigned axes,
                              bool scans);

#endif
