/* Lays integers out as tables/formats.h describes. */
#include <string.h>

#include "codegen/quantise/matrix.h"

static void store_bytes(char *panel, int64_t column, const int8_t *values, int64_t depth)
{
    for (int64_t k = 0; k < depth; k += 4)
        memcpy(panel + sizeof(tg_panel_head) + k * TG_PANEL + column * 4, values + k, 4);
}

static void store_nibbles(char *panel, int64_t column, const int8_t *values,
                          const int8_t *multipliers, int64_t depth)
{
    uint8_t *lines = (uint8_t *)panel + sizeof(tg_panel_head);
    for (int64_t k = 0; k < depth; k++) {
        const int8_t multiplier = multipliers[k / TG_NIBBLE_GROUP];
        lines[k / 8 * TG_LINE + column * 4 + k % 4] |=
            tg_nibble_for(values[k] / multiplier, multiplier) << (k & 4);
        panel[tg_multipliers_offset(depth) + k / TG_NIBBLE_GROUP * TG_PANEL + column] = multiplier;
    }
}

static void store_column(char *panel, const tg_integers *m, int64_t n, int64_t depth)
{
    tg_panel_head *head = (tg_panel_head *)panel;
    const int64_t column = n % TG_PANEL;
    const int8_t *values = m->values + n * m->stride;
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; k++)
        sum += values[k];
    head->starts[column] = -TG_BYTE_ZERO * sum;
    head->scales[column] = m->scales[n];
    head->shifts[column] = m->shifts[n];
    if (m->format == TG_NIBBLE_WEIGHTS)
        store_nibbles(panel, column, values, m->multipliers + n * m->stride / TG_NIBBLE_GROUP,
                      depth);
    else
        store_bytes(panel, column, values, depth);
}

tg_bytes tg_store_integers(tg_arena *arena, const tg_integers *m)
{
    const int64_t depth = tg_stored_depth(m->depth, !m->input),
                  panel_bytes = tg_strip_bytes(m->format, depth),
                  panels = tg_divide_up(m->columns, TG_PANEL) * panel_bytes,
                  row = depth * (int64_t)sizeof(float),
                  size = panels + (m->input ? depth : 2 * row) + TG_SLACK_BYTES;
    char *data = tg_alloc(arena, size, 1);
    for (int64_t n = 0; n < m->columns; n++)
        store_column(data + n / TG_PANEL * panel_bytes, m, n, depth);
    if (m->input) {
        for (int64_t k = 0; k < depth; k++)
            ((uint8_t *)data)[panels + k] = (uint8_t)m->input->zeros[k % m->input->channels];
    } else {
        memcpy(data + panels, m->centres, row);
        memcpy(data + panels + row, m->factors, row);
    }
    return (tg_bytes){data, size};
}
