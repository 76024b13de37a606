/* Finds the element that a stable sort would put at a place, without sorting. It halves the range
 * of keys that holds the place, and counts those below, which no order of the data can slow down.
 */
#include "runtime/kernels/isa.h"
#include "runtime/kernels/reals/keys.h"

enum { COUNTED_IN_LANES = 1 << 20, COST_OF_ELEMENT = 64 };

static int64_t count_up_to(const ivec *keys, int64_t vectors, lane_integer limit)
{
    int64_t total = 0;
    for (int64_t first = 0; first < vectors; first += COUNTED_IN_LANES) {
        ivec counts = {0};
#pragma GCC unroll 4
        for (int64_t v = first; v < tg_smaller(first + COUNTED_IN_LANES, vectors); v++)
            counts -= keys[v] <= limit;
        lane_integer sum = 0;
        for (int i = 0; i < LANES; i++)
            sum += counts[i];
        total += sum;
    }
    return total;
}

static int64_t position_at(const ivec *keys, int64_t length, int64_t place)
{
    lane_integer low = -MAGNITUDE_BITS - 1, high = MAGNITUDE_BITS;
    tg_span inside = {0, length}; /* the places of the keys from low to high */
    while (low < high && inside.end - inside.begin > 1) {
        const lane_integer middle = (low & high) + ((low ^ high) >> 1);
        const int64_t count = count_up_to(keys, tg_divide_up(length, LANES), middle);
        if (place < count)
            high = middle, inside.end = count;
        else
            low = middle + 1, inside.begin = count;
    }
    for (int64_t v = 0, passed = inside.begin;; v++) {
        const ivec is_inside = (keys[v] >= low) & (keys[v] <= high);
        for (int i = 0; any_lane(is_inside) && i < LANES; i++)
            if (is_inside[i] && passed++ == place)
                return v * LANES + i;
    }
}

static void select_in_lines(const void *context, tg_span lines, void *scratch)
{
    const tg_sort s = *(const tg_sort *)context;
    const vec last = (vec)((ivec){0} + MAGNITUDE_BITS);
    ivec *keys = scratch;
    for (int64_t line = lines.begin; line < lines.end; line++) {
        for (int64_t v = 0, left = s.rows; left > 0; v++, left -= LANES) {
            const vec x = load_up_to((const real *)s.x + line * s.rows + v * LANES, left);
            const vec key = s.type == TG_INT64 ? x : (vec)sorting_key(x);
            keys[v] = (ivec)choose(first_lanes(tg_smaller(left, LANES)), key, last);
        }
        for (int64_t i = line * s.kept; i < (line + 1) * s.kept; i++)
            s.y[i] = position_at(keys, s.rows, tg_larger(0, tg_smaller(s.places[i], s.rows - 1)));
    }
}

void REAL(select)(tg_run *run, const tg_sort *s)
{
    tg_run_spans(run, select_in_lines, s, s->count,
                 (double)(s->count * s->rows) * (double)s->kept * COST_OF_ELEMENT,
                 (double)tg_divide_up(s->rows, LANES) * sizeof(ivec));
}
