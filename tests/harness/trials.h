/* What the tests of kernels share. A trial draws a case, and holds one instruction set's result
 * against plain loops. */
#ifndef TG_TESTS_HARNESS_TRIALS_H
#define TG_TESTS_HARNESS_TRIALS_H

#include <math.h>

#include "aot/tuning/measure.h"
#include "tests/harness/harness.h"

/* AVX-512's tiles in portable code, so that they are tested on any machine. */
extern const tg_kernels tg_wide_kernels;

enum { TRIALS = 60 };

static inline tg_instance *instance_with(const tg_kernels *kernels, int threads)
{
    tg_instance *instance = tg_bare_instance(threads, error);
    assert_non_null(instance);
    instance->run.kernels = kernels;
    return instance;
}

static inline void on_each_set(void (*trial)(tg_run *, const tg_kernels *), int trials)
{
    const tg_kernels *sets[] = {tg_kernels_for_cpu(TG_ISA_GENERIC), tg_kernels_for_cpu(TG_ISA_AVX2),
                                tg_kernels_for_cpu(TG_ISA_AVX512), &tg_wide_kernels};
    for (size_t i = 0; i < TG_COUNT(sets); i++) {
        tg_instance *instance = instance_with(sets[i], 3);
        for (int done = 0; done < trials; done++)
            trial(&instance->run, sets[i]);
        assert_int_equal(instance->status, TG_OK);
        tg_instance_free(instance);
    }
}

static inline void assert_close(const tg_kernels *k, float got, double want, double tolerance)
{
    if (!(fabs(got - want) <= tolerance) && got != (float)want && !(isnan(got) && isnan(want)))
        fail_msg("%s: %.9g, not %.9g", k->name, got, want);
}

static inline int64_t edgy_size(void)
{
    return ONE_OF(0, 1, 2, 5, 6, 7, 15, 16, 17, 31, 33, 63, 64, 65, 131);
}

/* Now and then, one element is not finite. */
static inline float *edgy_floats(int64_t count)
{
    float *values = random_floats(count);
    if (count && random_in(0, 4) == 0)
        values[random_in(0, count - 1)] = (float[]){NAN, INFINITY, -INFINITY}[random_in(0, 2)];
    return values;
}

static inline tg_window random_window(void)
{
    tg_window w;
    for (int axis = 0; axis < 3; axis++) {
        w.kernel[axis] = axis ? random_in(1, 3) : ONE_OF(1, 1, 2);
        w.stride[axis] = random_in(1, 2);
        w.dilation[axis] = ONE_OF(1, 1, 2);
        w.padding[axis] = random_in(0, w.kernel[axis] / 2);
        int64_t reach = (w.kernel[axis] - 1) * w.dilation[axis] + 1;
        w.input[axis] = reach + random_in(0, axis ? 8 : 1);
        w.output[axis] = (w.input[axis] + 2 * w.padding[axis] - reach) / w.stride[axis] + 1;
    }
    return w;
}

static inline int64_t volume(const int64_t sizes[3])
{
    return sizes[0] * sizes[1] * sizes[2];
}

/* The input pixel that a tap of an output pixel reads, or -1 in the padding. */
static inline int64_t pixel_under(const tg_window *w, int64_t pixel, int64_t tap)
{
    int64_t found = 0, scale = 1;
    for (int axis = 2; axis >= 0; axis--) {
        int64_t at = pixel % w->output[axis] * w->stride[axis] - w->padding[axis] +
                     tap % w->kernel[axis] * w->dilation[axis];
        if (at < 0 || at >= w->input[axis])
            return -1;
        found += at * scale;
        scale *= w->input[axis];
        pixel /= w->output[axis];
        tap /= w->kernel[axis];
    }
    return found + pixel * scale;
}

static inline double larger(double a, double b)
{
    return isnan(a) || isnan(b) ? NAN : fmax(a, b);
}

#define KERNEL_TEST(name, trials)        \
    TEST(name)                           \
    {                                    \
        on_each_set(try_##name, trials); \
    }

#endif
