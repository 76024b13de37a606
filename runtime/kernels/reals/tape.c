/* Plays a tape of tables/moves.h, on as many vectors at a time as leave room in the registers. Each
 * move jumps straight to the next: the one jump of a switch is too often mispredicted. */
#include "runtime/kernels/isa.h"

#pragma GCC diagnostic ignored "-Wpedantic" /* for the addresses of labels */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* it need not unroll a loop of one round */
#endif

enum { VECTORS = REGISTERS / 4, STEP = VECTORS * LANES };

/* `a`, with `b` in the lanes of `mask`. Given choose(), gcc copies each vector twice here. */
INLINE vec replaced(vec a, ivec mask, vec b)
{
#ifdef __AVX512F__
    return (vec)_mm512_ternarylogic_epi32((__m512i)a, (__m512i)mask, (__m512i)b, 0xb8);
#else
    return choose(mask, b, a);
#endif
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are labels and statements
#define a values[v]
#define holds truths[v]
#define subject VECTOR_OF(move->compared)
#define LEFT (is_whole ? LANES : end - at)
#define VECTOR_OF(array) load_up_to((const real *)(array) + at + v * LANES, LEFT)

#define MOVE(label, statement) \
    label: \
        UNROLLED for (int64_t v = 0; v < count; v++) statement; \
        goto *labels[(++move)->kind];
#define TWO_MOVES(label, statement) \
    MOVE(label, { const vec b = VECTOR_OF(move->operand.array); statement; }) \
    MOVE(label##_NUMBER, { const vec b = splat((real)move->operand.number); statement; })
#define LABEL(label, statement) &&label,
#define TWO_LABELS(label, statement) &&label, &&label##_NUMBER,

/* For the elements from `at` up to `end`. If `whole`, those are a multiple of STEP. */
#define PLAYER(name, whole) \
    static void name(const tg_move *restrict tape, int64_t at, int64_t end) \
    { \
        static const void *const labels[] = {&&TG_STOP, &&TG_STORE, TG_MOVES(TWO_LABELS, LABEL)}; \
        enum { is_whole = whole, count = is_whole ? VECTORS : 1 }; \
        vec values[count] = {0}; \
        ivec truths[count] = {0}; \
        const tg_move *move = tape; \
        goto *labels[move->kind]; \
        TG_MOVES(TWO_MOVES, MOVE) \
        MOVE(TG_STORE, store_up_to((real *)move->operand.array + at + v * LANES, a, LEFT)) \
    TG_STOP: \
        at += (int64_t)count * LANES; \
        OPAQUE(at); \
        if (at < end) \
            goto *labels[(move = tape)->kind]; \
    }
// NOLINTEND(bugprone-macro-parentheses)

PLAYER(play_steps, true)
PLAYER(play_rest, false)
// clang-format on

void REAL(play)(int64_t n, const tg_move *tape)
{
    const int64_t whole = n - n % STEP;
    if (whole)
        play_steps(tape, 0, whole);
    if (whole < n)
        play_rest(tape, whole, n);
}
