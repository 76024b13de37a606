/* What goes by the rows of the tables: the ops' formulas, the graph's verifier, and pure kernels.
 */
#include <math.h>
#include <string.h>

#include "aot/toolchain/toolchain.h"
#include "export/graph/compute.h"
#include "export/graph/invariants.h"
#include "tests/harness/harness.h"

enum { COUNT = 40 };

static tg_graph *built_by(void (*body)(tg_builder *, void *), void *context)
{
    tg_graph *graph = tg_graph_new(arena, tg_shapes_new(arena));
    assert_true(tg_build(graph, body, context, error));
    tg_graph_prune(graph);
    return graph;
}

static tg_value random_constant(tg_builder *b, float scale)
{
    float *values = random_floats(COUNT);
    for (int i = 0; i < COUNT; i++)
        values[i] *= scale;
    return tg_constant(b, TG_FLOAT32, TG_SHAPE(tg_fixed(b, COUNT)), values);
}

static void add_output(tg_builder *b, tg_value x)
{
    TG_PUSH(b->arena, b->graph->outputs, {"y", x});
}

/* Each op of reals in float32 and then in float64, and each of integers, all as float64. */
static void apply_each_op(tg_builder *b, void *names)
{
    const tg_value operands[] = {random_constant(b, 3), random_constant(b, 3)};
    for (tg_pointwise op = 0; op < TG_POINTWISE_COUNT; op++) {
        const tg_pointwise_info *row = &tg_pointwise_ops[op];
        if (op == TG_NONE || op == TG_CAST || op == TG_WHERE || row->routine == TG_BOUNDED)
            continue;
        assert_true(row->of_reals || row->of_integers);
        const tg_dtype dtypes[2][2] = {{TG_FLOAT32, TG_FLOAT64}, {TG_INT32, TG_INT64}};
        for (int is_whole = !row->of_reals; is_whole < 1 + (row->of_integers != NULL); is_whole++) {
            for (int is_wide = 0; is_wide < 2; is_wide++) {
                const tg_dtype dtype = dtypes[is_whole][is_wide];
                tg_value x = tg_cast(b, operands[0], dtype), y = tg_cast(b, operands[1], dtype);
                y = is_whole ? tg_abs(b, y) : y;
                tg_value result =
                    row->operand_count == 1 ? tg_unary_op(b, op, x) : tg_binary_op(b, op, x, y);
                add_output(b, tg_cast(b, result, TG_FLOAT64));
            }
            TG_PUSH(b->arena, *(tg_paths *)names, row->name);
        }
    }
}

/* Folding compiles and runs them. The wide types take the formula, and float32 any routine. */
TEST(each_pointwise_row_compiles_and_its_routine_agrees_with_its_formula)
{
    tg_paths names = {0};
    tg_graph *graph = built_by(apply_each_op, &names);
    const tg_evaluator evaluator = tg_tcc_evaluator(arena);
    assert_true(tg_optimise(graph, TG_AT_FP32, &evaluator, error));
    assert_true(names.count >= TG_POINTWISE_COUNT);
    for (size_t op = 0; op < names.count; op++) {
        const double *narrow = graph->outputs.items[2 * op].value->as.data,
                     *wide = graph->outputs.items[2 * op + 1].value->as.data;
        for (int i = 0; i < COUNT; i++)
            if (narrow[i] != wide[i] && !(isnan(narrow[i]) && isnan(wide[i])) &&
                !(fabs(narrow[i] - wide[i]) <= 1e-6 * (1 + fabs(wide[i]))))
                fail_msg("%s gives %.9g and %.9g", names.items[op], narrow[i], wide[i]);
    }
}

/* %0 and %1 are constants, %2 is their sum, and %3 its reshape. */
static void add_and_reshape(tg_builder *b, void *context)
{
    (void)context;
    tg_value x = random_constant(b, 1), y = random_constant(b, 1);
    add_output(b, tg_reshape(b, tg_add(b, x, y), TG_SHAPE(tg_fixed(b, 2), tg_fixed(b, COUNT / 2))));
}

#define assert_found(damage, fault)                        \
    do {                                                   \
        tg_graph *graph = built_by(add_and_reshape, NULL); \
        tg_value *node = graph->nodes.items;               \
        assert_null(tg_graph_fault(graph));                \
        (damage);                                          \
        assert_non_null(tg_graph_fault(graph));            \
        assert_contains(tg_graph_fault(graph), fault);     \
    } while (0)

TEST(the_verifier_finds_each_kind_of_damage)
{
    assert_found(node[2]->operands[0] = node[3],
                 "%2, a pointwise, uses a node that does not come before");
    assert_found(node[2]->operands[1] = NULL, "lacks an operand");
    assert_found(node[2]->operand_count = 1, "wrong number of operands");
    assert_found(node[1]->dtype = TG_INT32, "dtypes that do not fit");
    assert_found(node[3]->shape.sizes[0] = node[3]->shape.sizes[1], "%3, a reshape, has a shape");
    assert_found(node[3]->as.axis = 1, "an attribute that its row does not list");
    assert_found((node[3]->primitive = TG_END, node[3]->dtype = TG_BOOL), "is out of place");
}

static const char *source_of(const char *statements)
{
    const char *text = tg_format(arena, "input x: float32[8]\n%s", statements);
    assert_outcome(TOOL(write_text("m.tg", text), "--backend", QUICK, "-o", scratch("m.tgx")), 0,
                   "wrote");
    return TOOL("inspect", "--source", scratch("m.tgx")).out;
}

TEST(a_pure_kernel_runs_only_if_its_results_or_their_sizes_are_used)
{
    const char *call = "run->kernels->true_positions";
    assert_null(strstr(source_of("at = nonzero(x)\ny = relu(x)\noutput y\n"), call));
    assert_contains(source_of("at = nonzero(x)\noutput at\n"), call);
    assert_contains(source_of("at = nonzero(x)\ny = ones_like(at)\noutput y\n"), call);
    assert_contains(source_of("bins = histc(x, 4)\ny = relu(x)\noutput y\n"),
                    "run->kernels->histogram");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENTRY(each_pointwise_row_compiles_and_its_routine_agrees_with_its_formula),
        ENTRY(the_verifier_finds_each_kind_of_damage),
        ENTRY(a_pure_kernel_runs_only_if_its_results_or_their_sizes_are_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
