/* Each instruction set's vector functions against libm's in extended precision, over all
 * magnitudes. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "tests/harness/trials.h"

enum { COUNT = 20011 };

static long double sigmoidl(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double gelul(long double x)
{
    return x * erfcl(-x / sqrtl(2)) / 2;
}

/* By bisection. Near 1 only erfc has the digits. */
static long double erfinvl(long double y)
{
    const long double size = fabsl(y);
    if (!(size < 1) || size == 0)
        return size == 1 ? y * INFINITY : size == 0 ? y : NAN;
    long double low = size / 2, high = 7 * size;
    for (int i = 0; i < 40; i++) {
        const long double middle = (low + high) / 2;
        *((size < 0.5 ? erfl(middle) < size : erfcl(middle) > 1 - size) ? &low : &high) = middle;
    }
    return copysignl(low, y);
}

typedef struct {
    const char *name;
    size_t of_floats, of_doubles; /* where the routines are in the table */
    long double (*of_one)(long double);
    long double (*of_two)(long double, long double);
    double ulps;  /* as docs/models.md has them */
    double floor; /* a result below this has the ulp of this */
} function;

#define PLACES(name) #name, offsetof(tg_kernels, name), offsetof(tg_kernels, name##_float64)
#define ONE(name, ...)                           \
    {                                            \
        PLACES(name), name##l, NULL, __VA_ARGS__ \
    }
#define TWO(name, ...)                           \
    {                                            \
        PLACES(name), NULL, name##l, __VA_ARGS__ \
    }
static const function rows[] = {
    ONE(floor, 0),    ONE(ceil, 0),   ONE(trunc, 0), ONE(nearbyint, 0),
    TWO(copysign, 0), TWO(fmod, 0),   ONE(sqrt, 1),  TWO(pow, 1),
    ONE(log10, 1),    ONE(exp, 2),    ONE(exp2, 2),  ONE(log, 2),
    ONE(log1p, 2),    ONE(sin, 2),    ONE(cos, 2),   ONE(cosh, 2),
    TWO(hypot, 2),    ONE(expm1, 3),  ONE(log2, 3),  ONE(erf, 3),
    ONE(tanh, 3),     ONE(sinh, 3),   ONE(asinh, 3), ONE(acosh, 3),
    ONE(atanh, 3),    ONE(atan, 3),   TWO(atan2, 3), ONE(asin, 4),
    ONE(acos, 4),     ONE(tan, 4),    ONE(erfc, 6),  ONE(sigmoid, 3, 1e-30),
    ONE(gelu, 3, 1),  ONE(erfinv, 1),
};

/* The edges, and then numbers of every size, and many of a usual one. */
static double argument(size_t i, bool is_double)
{
    static const double edges[] = {0,    -0.0, NAN,    INFINITY, -INFINITY, 1,     -1,    0.5,
                                   -2.5, 3.5,  88.7,   88.8,     -104,      1000,  709.7, 709.8,
                                   -745, 2,    M_PI_2, M_PI,     1e-40,     5e-324};
    if (i < TG_COUNT(edges))
        return edges[i];
    const double unit =
        (double)random_in(-(INT64_C(1) << 30), INT64_C(1) << 30) * 0x1p-30 * (1 + 0x1p-31 * M_E);
    const int64_t widest = is_double ? 1074 : 149;
    return i % 4 == 0   ? ldexp(unit, (int)random_in(-widest, widest))
           : i % 4 == 1 ? ldexp(unit, (int)random_in(-8, 22))
                        : unit * (i % 4 == 2 ? 1.2 : 30);
}

static double ulps_apart(const function *f, double got, long double want, bool is_double)
{
    const double rounded = is_double ? (double)want : (float)want;
    if (isnan(rounded) || isnan(got))
        return isnan(rounded) && isnan(got) ? 0 : INFINITY;
    if (got == rounded)
        return signbit(got) == signbit(rounded) || f->floor ? 0 : INFINITY;
    const double size = fmax(fmax(fabs(rounded), f->floor), is_double ? DBL_MIN : FLT_MIN);
    return (double)(fabsl(got - want) / ldexpl(is_double ? DBL_EPSILON : FLT_EPSILON, ilogb(size)));
}

static void check(const tg_kernels *k, const function *f, bool is_double)
{
    static float x[3][COUNT];
    static double wide[3][COUNT];
    void (*routine)(void);
    memcpy(&routine, (const char *)k + (is_double ? f->of_doubles : f->of_floats), sizeof routine);
    if (!routine)
        return;
    for (size_t i = 0; i < COUNT; i++) {
        const size_t which[] = {i < 484 ? i % 22 : i, i < 484 ? i / 22 : i + random_in(0, 3)};
        for (int own = 0; own < 2; own++) {
            x[own][i] = (float)(wide[own][i] = argument(which[own], is_double));
            wide[own][i] = is_double ? wide[own][i] : x[own][i];
        }
    }
    if (f->of_one && is_double)
        ((tg_unary_of_doubles *)routine)(COUNT, wide[2], wide[0]);
    else if (f->of_one)
        ((tg_unary *)routine)(COUNT, x[2], x[0]);
    else if (is_double)
        ((tg_binary_of_doubles *)routine)(COUNT, wide[2], wide[0], wide[1]);
    else
        ((tg_binary *)routine)(COUNT, x[2], x[0], x[1]);
    for (size_t i = 0; i < COUNT; i++) {
        const long double want =
            f->of_one ? f->of_one(wide[0][i]) : f->of_two(wide[0][i], wide[1][i]);
        const double got = is_double ? wide[2][i] : x[2][i],
                     apart = ulps_apart(f, got, want, is_double);
        if (!(apart <= f->ulps))
            fail_msg("%s: %s(%a, %a) in float%d is %a, %g ulps from %La", k->name, f->name,
                     wide[0][i], wide[1][i], is_double ? 64 : 32, got, apart, want);
    }
}

static void try_functions(tg_run *run, const tg_kernels *k)
{
    (void)run;
    for (size_t i = 0; i < 2 * TG_COUNT(rows); i++)
        check(k, &rows[i / 2], i % 2);
}

KERNEL_TEST(functions, 1)

int main(void)
{
    const struct CMUnitTest tests[] = {ENTRY(functions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
