/* The names of one instruction set's kernels. Each gets the set's name in front of it. */
#ifndef TG_KERNELS_ISA_H
#define TG_KERNELS_ISA_H

#include "runtime/instance/run.h"
#include "runtime/kernels/vector/lanes.h"

#define TG_JOIN(isa, name) tg_##isa##_##name
#define TG_JOIN_EXPANDED(isa, name) TG_JOIN(isa, name)
#define ISA(name) TG_JOIN_EXPANDED(TG_ISA, name)
/* Of a function in reals/. */
#define REAL(name) BY_TYPE(ISA(name##_float32), ISA(name##_float64))

#define DECLARE_CALLED(name, call) void ISA(name)(tg_run *, const call *);
#define DECLARE_INVOKED(kernel, name, purity) tg_custom_function ISA(name);
#define DECLARE_TYPED(name, ...) tg_##name##_routine ISA(name);
#define DECLARE_ROUTINE(name, signature) \
    tg_##signature ISA(name##_float32);  \
    tg_##signature##_of_doubles ISA(name##_float64);
#define DECLARE_OP(op, name, count, traits, integers, reals, form, types, value) \
    TG_##form##_ROUTINES(DECLARE_ROUTINE, name)
#define DECLARE_LIBM(op, name, count, form, types, value) \
    TG_##form##_ROUTINES(DECLARE_ROUTINE, name)
TG_CALLED_KERNELS(TG_NOT_HERE, DECLARE_CALLED)
TG_INVOKED_KERNELS(TG_NOT_HERE, DECLARE_INVOKED)
TG_EACH_TYPED_ROUTINE(DECLARE_TYPED)
TG_POINTWISE_OPS(DECLARE_OP, DECLARE_LIBM)

/* False if it has no loop for this one. There are elements. */
bool ISA(fold)(tg_run *run, const tg_reduce *r);

/* In reals/. */
tg_player ISA(play_float32), ISA(play_float64);
void ISA(reduce_float32)(tg_run *run, const tg_reduce *given);
void ISA(reduce_float64)(tg_run *run, const tg_reduce *given);
/* As a fold does. */
bool ISA(scan_float32)(tg_run *run, const tg_reduce *r);
bool ISA(scan_float64)(tg_run *run, const tg_reduce *r);
tg_custom_function ISA(plain_product_float32), ISA(plain_product_float64);
tg_custom_function ISA(sample_float32), ISA(sample_float64);
void ISA(select_float32)(tg_run *run, const tg_sort *sort);
void ISA(select_float64)(tg_run *run, const tg_sort *sort);

#endif
