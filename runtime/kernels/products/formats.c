/* The functions of each format of weights. */
#include "runtime/kernels/products/dots/nibbles.h"
#include "runtime/kernels/products/product.h"
#include "runtime/kernels/products/rotation.h"

static void unpack_float16(void *to, const void *panel, int64_t depth, tg_span part)
{
    (void)depth;
    ISA(from_float16)
    ((part.end - part.begin) * TG_PANEL, to, (const uint16_t *)panel + part.begin * TG_PANEL);
}

static void unpack_bfloat16(void *to, const void *panel, int64_t depth, tg_span part)
{
    (void)depth;
    ISA(from_bfloat16)
    ((part.end - part.begin) * TG_PANEL, to, (const uint16_t *)panel + part.begin * TG_PANEL);
}

static void unpack_scaled(void *to, const void *panel, int64_t depth, tg_span part)
{
    (void)depth;
    const int64_t group = tg_formats[TG_SCALED_WEIGHTS].depth;
    float *floats = to;
    for (int64_t k = part.begin; k < part.end; k++, floats += TG_PANEL) {
        const float *scales =
            (const void *)((const char *)panel + k / group * tg_formats[TG_SCALED_WEIGHTS].bytes);
        const int8_t *row = (const int8_t *)(scales + TG_PANEL) + k % group * TG_PANEL;
        UNROLLED
        for (int64_t at = 0; at < TG_PANEL; at += LANES)
            store(floats + at,
                  as_floats((widened_bytes(row + at, LANES) ^ 0x80) - 0x80) * load(scales + at));
    }
}

/* The part is of whole groups. */
void ISA(unpack_nibbles)(void *to, const void *panel, int64_t depth, tg_span part)
{
    const int8_t *groups = (const int8_t *)panel + tg_multipliers_offset(depth);
    const float *lines =
        (const float *)((const tg_panel_head *)panel + 1) + part.begin / 8 * TG_PANEL;
    float *bytes = to;
    for (int64_t group = part.begin / TG_NIBBLE_GROUP; group < part.end / TG_NIBBLE_GROUP;
         group++) {
        for (int64_t column = 0; column < TG_PANEL; column += LANES) {
            const multipliers m = multipliers_at(groups + group * TG_PANEL + column);
            UNROLLED
            for (int64_t i = 0; i < (int64_t)2 * LINES_IN_GROUP; i++)
                store(
                    bytes + i * TG_PANEL + column,
                    (vec)weights_in((uvec)load(lines + i / 2 * TG_PANEL + column), (int)i % 2, m));
        }
        lines += (int64_t)LINES_IN_GROUP * TG_PANEL;
        bytes += (int64_t)2 * LINES_IN_GROUP * TG_PANEL;
    }
}

static void gather_floats(float *y, const packed_matrix *w, int64_t column, float *scratch)
{
    const format_functions *format = &ISA(formats)[w->format];
    const void *panel = w->data + column / TG_PANEL * tg_strip_bytes(w->format, w->depth);
    if (format->unpack)
        format->unpack(scratch, panel, w->depth, (tg_span){0, w->depth});
    const float *floats = format->unpack ? scratch : panel;
    for (int64_t k = 0; k < w->depth; k++)
        y[k] = floats[k * TG_PANEL + column % TG_PANEL];
}

/* The weights were rotated and divided by the factors, for which the input makes up. */
void ISA(gather_integers)(float *y, const packed_matrix *w, int64_t column, float *scratch)
{
    const format_functions *format = &ISA(formats)[w->format];
    const int64_t depth = tg_stored_depth(w->depth, true), bytes = tg_strip_bytes(w->format, depth);
    const tg_panel_head *head = (const void *)(w->data + column / TG_PANEL * bytes);
    const float *factors =
        (const float *)(w->data + tg_divide_up(w->columns, TG_PANEL) * bytes) + depth;
    if (format->unpack)
        format->unpack(scratch + depth, head, depth, (tg_span){0, depth});
    const int8_t *lines = format->unpack ? (const void *)(scratch + depth) : head + 1;
    for (int64_t k = 0; k < depth; k++) {
        const int64_t at = k / 4 * TG_LINE + column % TG_PANEL * 4 + k % 4;
        scratch[k] = lines[at];
    }
    for (int64_t k = 0; k < depth; k += TG_ROTATED)
        rotate(scratch + k);
    for (int64_t k = 0; k < w->depth; k++)
        y[k] = scratch[k] * head->scales[column % TG_PANEL] * factors[k];
}

// clang-format off
const format_functions ISA(formats)[] = {
    [TG_FP32]              = {ISA(pack_floats), NULL,                gather_floats,        ISA(multiply_directly)},
    [TG_FLOAT16_WEIGHTS]   = {ISA(pack_halves), unpack_float16,      gather_floats,        ISA(multiply_directly)},
    [TG_BFLOAT16_WEIGHTS]  = {ISA(pack_halves), unpack_bfloat16,     gather_floats,        ISA(multiply_directly)},
    [TG_SCALED_WEIGHTS]    = {NULL,             unpack_scaled,       gather_floats,        ISA(multiply_directly)},
    [TG_BF16]              = {ISA(pack_bricks), NULL,                NULL,                 ISA(multiply_bricks)},
    [TG_BF16X3]            = {ISA(pack_bricks), NULL,                NULL,                 ISA(multiply_bricks)},
    [TG_BYTE_WEIGHTS]      = {NULL,             NULL,                ISA(gather_integers), ISA(multiply_integers)},
    [TG_FULL_BYTE_WEIGHTS] = {NULL,             NULL,                ISA(gather_integers), ISA(multiply_integers)},
    [TG_NIBBLE_WEIGHTS]    = {NULL,             ISA(unpack_nibbles), ISA(gather_integers), ISA(multiply_integers)},
};
// clang-format on

typedef struct {
    packed_matrix w;
    const int64_t *indices;
    float *y;
} gathering;

/* The indices have been checked. To be safe, one that is outside is passed over. */
static void gather_each(const void *context, tg_span span, void *scratch)
{
    const gathering *g = context;
    for (int64_t i = span.begin; i < span.end; i++)
        if (is_inside(g->indices[i], g->w.columns))
            ISA(formats)[g->w.format].gather(g->y + i * g->w.depth, &g->w, g->indices[i], scratch);
}

tg_status ISA(gather_columns)(tg_custom_call *call)
{
    enum { MATRIX, FORMAT, COLUMNS, INDICES, COST_OF_ELEMENT = 64 };
    const tg_custom_argument *given = call->arguments;
    const int64_t count = call->expected[0].shape[0], depth = call->expected[0].shape[1];
    const gathering g = {
        {given[MATRIX].tensor.data, given[FORMAT].integer, depth, given[COLUMNS].integer},
        given[INDICES].tensor.data,
        tg_expected_result(call, 0)};
    const double elements = (double)count * (double)depth;
    tg_run_tally(call->context, tg_formats[g.w.format].name, 0, elements * sizeof(float));
    if (g.y)
        tg_run_spans(call->context, gather_each, &g, count, elements * COST_OF_ELEMENT,
                     (double)tg_stored_depth(depth, true) * TG_PANEL * sizeof(float));
    return TG_OK;
}
