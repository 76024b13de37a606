/* Finds an op by name, and matches a call's arguments to its schema. */
#ifndef TG_EXPORT_DERIVE_REGISTRY_H
#define TG_EXPORT_DERIVE_REGISTRY_H

#include "export/ops/op.h"

typedef struct tg_registry tg_registry;
tg_registry *tg_registry_new(tg_arena *arena);
/* `name` is such as "aten.add_.Tensor". The prefix and the overload may be left out. */
bool tg_registry_knows(const tg_registry *registry, const char *name);
/* The full name of the first overload that takes these arguments. */
const char *tg_registry_choose(tg_builder *b, const tg_registry *registry, const char *name,
                               const tg_arg *args, size_t count);
tg_aliasing tg_registry_aliasing(const tg_registry *registry, const char *full_name);

/* Every schema, sorted, with its library in front. */
typedef TG_LIST(const char *) tg_schemas;
tg_schemas tg_registry_schemas(tg_arena *arena);

/* Builds an op that the registry has under this full name. */
tg_call tg_call_op(tg_builder *b, const tg_registry *registry, const char *name, const tg_arg *args,
                   size_t count, const tg_variable *recorded, size_t recorded_count);

#endif
