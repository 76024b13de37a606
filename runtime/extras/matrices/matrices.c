/* Hands each matrix of a batch to its solver, on all threads. */
#include "runtime/extras/matrices/problem.h"

typedef struct {
    solver *solve;
    problem first;
    int64_t operand_bytes[2], result_bytes[MOST_RESULTS]; /* of one matrix */
} batch;

static int64_t bytes_of_each(const DLTensor *x)
{
    int64_t bytes = x->dtype.bits / 8;
    for (int axis = 1; axis < x->ndim; axis++)
        bytes *= x->shape[axis];
    return bytes;
}

static void *moved(const void *start, int64_t bytes)
{
    return bytes ? (char *)start + bytes : (void *)start;
}

static void solve_each(const void *context, tg_span span, void *scratch)
{
    const batch *all = context;
    problem p = all->first;
    p.scratch = scratch;
    for (int64_t i = span.begin; i < span.end; i++) {
        p.first = moved(all->first.first, i * all->operand_bytes[0]);
        p.second = moved(all->first.second, i * all->operand_bytes[1]);
        for (int result = 0; result < MOST_RESULTS; result++)
            p.results[result] = moved(all->first.results[result], i * all->result_bytes[result]);
        all->solve(&p);
    }
}

tg_status tg_matrices(tg_custom_call *call)
{
#define ROW(isa, name) {tg_##isa##_##name##_of_reals, tg_##isa##_##name##_of_complex},
#define ROWS(isa) {SOLVERS(ROW, isa)},
    static solver *const solvers[][TG_EXPONENTIATE + 1][2] = {TG_SETS(ROWS)};
    tg_run *run = call->context;
    enum { TASK, FLAGS, FIRST, SECOND, COST_OF_STEP = 16 };
    const tg_custom_argument *given = call->arguments;
    const DLTensor *first = &given[FIRST].tensor, *second = &given[SECOND].tensor;
    const int64_t task = given[TASK].integer, count = first->shape[0], rows = first->shape[1],
                  columns = first->shape[2];
    batch all = {solvers[tg_set_of(run)][task][first->ndim > 3],
                 {first->data, second->data, .rows = rows, columns, given[FLAGS].integer,
                  second->ndim ? second->shape[1] : 0},
                 {bytes_of_each(first), bytes_of_each(second)}};
    for (size_t i = 0; i < call->result_count; i++) {
        if (!(all.first.results[i] = tg_expected_result(call, i)))
            return TG_OK;
        all.result_bytes[i] = bytes_of_each(&call->expected[i]);
        all.first.result_rows[i] = call->expected[i].ndim > 1 ? call->expected[i].shape[1] : 0;
    }
    const double elements = (double)(rows + 4) * (double)(columns + 4);
    run->kernels->spans(run, solve_each, &all, count,
                        (double)count * elements * (double)rows * COST_OF_STEP,
                        task >= TG_DIAGONALISE ? 3 * elements * 2 * sizeof(double) : 0);
    return TG_OK;
}
