/* The table of one instruction set. It follows from tables/. */
#include "runtime/kernels/kernels.h"

// clang-format off
#define WIDENED(name, signature) .name = ISA(name##_float32),
#define FOR_EACH(name, signature) WIDENED(name, signature) .name##_float64 = ISA(name##_float64),
#define IN_DOUBLES FOR_EACH
#define LIST_OP(op, name, count, traits, integers, reals, form, types, value) TG_##form##_ROUTINES(types, name)
#define LIST_LIBM(op, name, count, form, types, value) TG_##form##_ROUTINES(types, name)
#define PORTABLE(name, ...) .name = tg_portable_##name,
#define VECTOR(name, ...) .name = ISA(name),
#define PORTABLE_INVOKED(kernel, ...) PORTABLE(__VA_ARGS__)
#define VECTOR_INVOKED(kernel, ...) VECTOR(__VA_ARGS__)
#define QUOTED(name) #name
#define NAME_OF(isa) QUOTED(isa)

const tg_kernels ISA(kernels) = {
    .name = NAME_OF(TG_ISA),
    .invoke = tg_run_invoke,
    .spans = tg_run_spans,
    .shared = tg_run_shared,
    .saturate = ISA(saturate),
    .random = tg_run_random,
    .find_outside = ISA(find_outside),
    .play = ISA(play_float32),
    .play_float64 = ISA(play_float64),
    .from_float16 = ISA(from_float16),
    .from_bfloat16 = ISA(from_bfloat16),
    .to_float16 = ISA(to_float16),
    .to_bfloat16 = ISA(to_bfloat16),
    TG_CALLED_KERNELS(PORTABLE, VECTOR)
    TG_INVOKED_KERNELS(PORTABLE_INVOKED, VECTOR_INVOKED)
    TG_POINTWISE_OPS(LIST_OP, LIST_LIBM)
    TG_EACH_TYPED_ROUTINE(VECTOR)
};
// clang-format on
