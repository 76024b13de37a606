/* Inside symshape: integer expressions taken apart into terms, and put together again. */
#ifndef TG_SYMSHAPE_POLYNOMIAL_H
#define TG_SYMSHAPE_POLYNOMIAL_H

#include "symshape/evaluate.h"

/* Past these, an expression counts as overflowed. Real models stay below a tenth of each. */
enum { TG_MAX_TERMS = 128, TG_MAX_FACTORS = 32, TG_MAX_PARTS = 1000, TG_MAX_DEPTH = 2000 };
/* An expression of more nodes is long, where a long part counts as one. */
enum { TG_SHORT_NODES = 60 };

struct tg_knowledge {
    tg_range assumed; /* by construction, or by a guard */
    tg_range bounds;  /* cached, while the age of the facts is `bounds_age - 1` */
    size_t bounds_age;
    int truth; /* cached likewise */
    size_t truth_age;
    size_t nodes, depth;
    tg_number value; /* of a long part, during an evaluation */
};

struct tg_lesson {
    tg_expr subject;
    tg_range assumed; /* before */
    tg_expr equal_to; /* likewise, of a symbol */
};

typedef struct {
    int64_t coefficient;
    tg_expr monomial; /* an atom, or a product of atoms */
} tg_term;

typedef struct {
    int64_t constant;
    size_t count;
    tg_term terms[TG_MAX_TERMS];
} tg_polynomial;

void tg_polynomial_of(tg_expr e, tg_polynomial *out);
/* The terms must be in order. Those with a zero coefficient are left out. */
tg_expr tg_polynomial_expr(tg_shapes *s, const tg_polynomial *p);
/* The greatest common divisor of `with` and the coefficients. The constant plays no part. */
int64_t tg_polynomial_gcd(const tg_polynomial *p, int64_t with);
/* Writes a non-constant `e` as scale * core + offset, and returns the core: it has no constant,
 * no common factor and a positive first coefficient. Facts are recorded about cores. */
tg_expr tg_expr_core(tg_shapes *s, tg_expr e, int64_t *out_scale, int64_t *out_offset);
/* The atoms of a monomial. */
size_t tg_monomial_factors(const tg_expr *monomial, const tg_expr **out_factors);

/* Whether the terms of `e` cancel once its groups are opened. */
bool tg_cancels_ungrouped(tg_shapes *s, tg_expr e);

/* A node exactly as given, with no simplification. `b` may be NULL. */
tg_expr tg_expr_intern(tg_shapes *s, tg_expr_kind kind, tg_expr a, tg_expr b);

int64_t tg_floor_divide(int64_t a, int64_t b);
int64_t tg_floor_modulo(int64_t a, int64_t b);

#endif
