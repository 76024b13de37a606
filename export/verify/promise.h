/* The ranges that SPECs promise, in terms of the graph's symbols. */
#ifndef TG_EXPORT_VERIFY_PROMISE_H
#define TG_EXPORT_VERIFY_PROMISE_H

#include "export/verify/verify.h"
#include "symshape/search.h"

/* A bound that is left out promises nothing beyond the traced size. */
tg_promise tg_promise_of(const tg_derivation *d);

/* Adds a violation for each way in which a promise is broken, or a warning where that is open. The
 * symbols that `is_excused` marks have a violation already. Without any, it then replaces the
 * guards that the promise makes needless by the promised ranges. */
void tg_verify_promises(tg_verdict *verdict, const bool *is_excused, bool is_strict);

/* PyTorch keeps no line for its guards and ranges. This finds the ops that need the same. */
void tg_find_causes(tg_verdict *verdict);

#endif
