/* Symbolic sizes: tables of text, and random expressions against plain arithmetic. */
#include <math.h>
#include <string.h>

#include "symshape/evaluate.h"
#include "symshape/guard.h"
#include "symshape/parse.h"
#include "symshape/print.h"
#include "symshape/prover.h"
#include "tests/harness/harness.h"

enum { LARGEST = 12 };

/* The sizes a and b, traced at 8 and 3. */
static tg_shapes *two_sizes(void)
{
    tg_shapes *s = tg_shapes_new(arena);
    tg_expr_symbol(s, "a", "a", 8, (tg_range){0, TG_UNBOUNDED});
    tg_expr_symbol(s, "b", "b", 3, (tg_range){0, TG_UNBOUNDED});
    return s;
}

static tg_expr symbol_named(void *shapes, const char *name)
{
    TG_EACH(symbol, ((tg_shapes *)shapes)->symbols)
        if (strcmp((*symbol)->name, name) == 0)
            return (*symbol)->expr;
    return NULL;
}

static tg_expr parsed(tg_shapes *s, const char *text)
{
    tg_problem problem;
    tg_expr e = tg_expr_parse(s, text, symbol_named, s, &problem);
    if (!e)
        fail_msg("%s: %s", text, problem.message);
    return e;
}

TEST(equal_expressions_have_one_form)
{
    static const char *const pairs[][2] = {
        {"(a + b) * (a - b)", "a**2 - b*b"},
        {"(6*a + 4) // 2", "3*a + 2"},
        {"(4*a + 7) % 4", "3"},
        {"((a - 1) // 2) // 2 + 1", "(a + 3) // 4"},
        {"-7 // 2 + -7 % 2", "-3"},
        {"max(a, 0)", "a"},
        {"not a < b", "a >= b"},
        {"Mul(Integer(14), Symbol('a', positive=True, integer=True))", "14*a"},
        {"FloorDiv(Add(Symbol('a'), Integer(-1)), Integer(2))", "(a - 1) // 2"},
    };
    for (size_t i = 0; i < TG_COUNT(pairs); i++) {
        tg_shapes *s = two_sizes();
        assert_string_equal(tg_expr_text(arena, parsed(s, pairs[i][0])),
                            tg_expr_text(arena, parsed(s, pairs[i][1])));
    }
}

TEST(questions_are_proved_refuted_or_left_open)
{
    static const struct {
        const char *assumed, *question;
        tg_truth answer;
    } cases[] = {
        {"True", "a % 4 < 4", TG_PROVED},
        {"True", "(a + (64 - a % 64) % 64) % 64 == 0", TG_PROVED},
        {"True", "(a + 63) // 64 * 64 >= a", TG_PROVED},
        {"True", "max(a, b) + min(a, b) == a + b", TG_PROVED},
        {"a >= 1 and a <= 100000", "math.trunc(1.7 * a) >= 1", TG_PROVED},
        {"a >= 1 and a <= 4000", "math.floor(1.7 * a) >= a", TG_PROVED},
        {"True", "a * 4611686018427387904 >= 0", TG_PROVED},
        {"True", "a // 2 <= a", TG_PROVED},
        {"True", "min(a, b) <= a", TG_PROVED},
        {"True", "2*a == 2*b + 1", TG_REFUTED},
        {"True", "a >= b", TG_OPEN},
        {"True", "a == 8", TG_OPEN},
        {"a % 4 == 0", "a % 2 == 0", TG_PROVED},
        {"a % 4 == 0", "4 * (a // 4) == a", TG_PROVED},
        {"a % 4 == 0", "a % 8 == 0", TG_OPEN},
        {"a == 2*b + 2", "a > b", TG_PROVED},
        {"a <= 64 and b <= 4", "a*b > 256", TG_REFUTED},
        {"a <= 64 and b <= 4", "2*a <= 9223372036854775808 - b", TG_PROVED},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        tg_shapes *s = two_sizes();
        assert_true(tg_assume(s, (tg_guard){TG_GUARD_RECORDED, parsed(s, cases[i].assumed)}));
        if (tg_decide(s, parsed(s, cases[i].question)) != cases[i].answer)
            fail_msg("given %s: %s", cases[i].assumed, cases[i].question);
    }
}

TEST(bad_text_is_not_guessed_at)
{
    static const char *const texts[] = {
        "", "a +", "(a", "a b", "c", "frobnicate(a)", "99999999999999999999999", "'a"};
    for (size_t i = 0; i < TG_COUNT(texts); i++) {
        tg_shapes *s = two_sizes();
        tg_problem problem;
        assert_null(tg_expr_parse(s, texts[i], symbol_named, s, &problem));
        assert_non_null(problem.message);
    }
}

/* Text, and its value at every a and b up to LARGEST. Doubles hold these exactly. */
typedef struct {
    const char *text;
    double values[LARGEST + 1][LARGEST + 1];
} table;

static const char *const operations[] = {
    "(%s + %s)", "(%s - %s)", "(%s * %s)", "(%s // %s)", "(%s %% %s)", "min(%s, %s)", "max(%s, %s)",
    "(%s & %s)", "(%s | %s)", "(%s ^ %s)", "(%s == %s)", "(%s != %s)", "(%s < %s)",   "(%s >= %s)"};
enum { DIVIDE = 3, MODULO, FIRST_COMPARISON = 10 };

static double plainly(int64_t operation, double x, double y)
{
    const int64_t i = (int64_t)x, j = (int64_t)y;
    double quotient = y == 0 ? 0 : floor(x / y);
    const double results[] = {
        x + y,      x - y,      x * y,           quotient,        x - y * quotient,
        fmin(x, y), fmax(x, y), (double)(i & j), (double)(i | j), (double)(i ^ j),
        x == y,     x != y,     x < y,           x >= y};
    return results[operation];
}

static table leaf(int64_t of_a, int64_t of_b, int64_t constant)
{
    table t = {tg_format(arena, "(%ld*a + %ld*b + %ld)", of_a, of_b, constant)};
    for (int64_t a = 0; a <= LARGEST; a++)
        for (int64_t b = 0; b <= LARGEST; b++)
            t.values[a][b] = (double)(of_a * a + of_b * b + constant);
    return t;
}

static table random_table(int depth, bool is_condition)
{
    if (depth == 0)
        return leaf(ONE_OF(0, 0, 1, 1, 2, -1), ONE_OF(0, 0, 0, 1, 4), ONE_OF(0, 0, 1, -1, 3, 8));
    int64_t operation = is_condition ? random_in(FIRST_COMPARISON, TG_COUNT(operations) - 1)
                                     : random_in(0, FIRST_COMPARISON - 1);
    table x = random_table(depth - 1, false), y = random_table((int)random_in(0, depth - 1), false);
    if (operation == DIVIDE || operation == MODULO)
        y = random_in(0, 4) ? leaf(0, 0, ONE_OF(1, 2, 2, 3, 4, 8, -2)) : leaf(0, 1, 1);
    x.text = tg_format(arena, operations[operation], x.text, y.text);
    for (int a = 0; a <= LARGEST; a++)
        for (int b = 0; b <= LARGEST; b++)
            x.values[a][b] = plainly(operation, x.values[a][b], y.values[a][b]);
    return x;
}

/* Wherever `allowed` holds: the expression, its printed form, its bounds and the prover are right.
 */
static void assert_sound(tg_shapes *s, const table *t, const table *allowed, bool is_condition)
{
    tg_expr e = parsed(s, t->text), again = parsed(s, tg_expr_text(arena, e));
    tg_range bounds = tg_bounds(s, e);
    tg_truth truth = is_condition ? tg_decide(s, e) : TG_OPEN;
    for (int64_t a = 0; a <= LARGEST; a++) {
        for (int64_t b = 0; b <= LARGEST; b++) {
            int64_t want = (int64_t)t->values[a][b];
            tg_number got, got_again;
            assert_true(tg_evaluate(e, (int64_t[]){a, b}, &got) &&
                        tg_evaluate(again, (int64_t[]){a, b}, &got_again));
            if (allowed->values[a][b] != 0 &&
                (got.integer != want || got_again.integer != want || want < bounds.min ||
                 want > bounds.max || truth == (want ? TG_REFUTED : TG_PROVED)))
                fail_msg("given %s, at a=%ld b=%ld: %s became %s", allowed->text, a, b, t->text,
                         tg_expr_text(arena, e));
        }
    }
}

TEST(simplifying_and_proving_never_change_the_truth)
{
    for (int trial = 0; trial < 1500; trial++) {
        tg_shapes *s = two_sizes();
        table allowed = leaf(0, 0, 1);
        for (int64_t guards = random_in(0, 3); guards; guards--) {
            table guard = random_table((int)random_in(1, 2), true);
            bool holds = guard.values[8][3] != 0;
            assert_int_equal(tg_assume(s, (tg_guard){TG_GUARD_RECORDED, parsed(s, guard.text)}),
                             holds);
            allowed.text =
                holds ? tg_format(arena, "%s and %s", allowed.text, guard.text) : allowed.text;
            for (int i = 0; i < (LARGEST + 1) * (LARGEST + 1) && holds; i++)
                allowed.values[i / (LARGEST + 1)][i % (LARGEST + 1)] *=
                    guard.values[i / (LARGEST + 1)][i % (LARGEST + 1)];
        }
        for (int question = 0; question < 6; question++) {
            table t = random_table((int)random_in(1, 3), question % 2);
            assert_sound(s, &t, &allowed, question % 2);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(equal_expressions_have_one_form),
        ENTRY(questions_are_proved_refuted_or_left_open),
        ENTRY(bad_text_is_not_guessed_at),
        ENTRY(simplifying_and_proving_never_change_the_truth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
