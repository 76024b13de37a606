/* Ops that rearrange elements into a new tensor: joining, padding, repeating and shuffling. */
#include "export/ops/join.h"

#include <string.h>

static tg_value cat(tg_builder *b, tg_call *call)
{
    return tg_join(b, tg_arg_promoted(b, call), tg_arg_int(b, call, "dim"));
}

static tg_value stack(tg_builder *b, tg_call *call)
{
    tg_values parts = tg_arg_promoted(b, call);
    TG_EACH(part, parts)
        *part = tg_unsqueeze(b, *part, tg_arg_axis(b, call, "dim", tg_rank(*part) + 1));
    return tg_cat(b, parts.items, parts.count,
                  tg_arg_axis(b, call, "dim", tg_rank(parts.items[0])));
}

static tg_value flip(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    unsigned axes = tg_arg_axes(b, call, "dims", tg_rank(x));
    for (int axis = 0; axis < tg_rank(x); axis++)
        x = axes >> axis & 1 ? tg_flip(b, x, axis) : x;
    return x;
}

/* The views along an axis that are to be joined. */
typedef struct {
    int axis, count;
    struct {
        tg_expr start, length;
        int64_t step;
    } pieces[3];
} cutting;

/* Joins views of `x` itself along all the axes, so that each element is copied once. Past three
 * axes there would be too many views. */
static tg_value rejoin(tg_builder *b, tg_value x, const cutting *cuts, size_t count)
{
    enum { MOST_AXES = 3 };
    for (; count > MOST_AXES; cuts += MOST_AXES, count -= MOST_AXES)
        x = rejoin(b, x, cuts, MOST_AXES);
    if (!count)
        return x;
    tg_value parts[3];
    for (int i = 0; i < cuts->count; i++) {
        tg_view view = tg_view_whole(b, x);
        view.start[cuts->axis] = cuts->pieces[i].start;
        view.shape.sizes[cuts->axis] = cuts->pieces[i].length;
        view.step[cuts->axis] = tg_fixed(b, cuts->pieces[i].step);
        view.source[cuts->axis] = cuts->pieces[i].step ? cuts->axis : TG_NO_AXIS;
        parts[i] = rejoin(b, tg_view_of(b, x, &view), cuts + 1, count - 1);
    }
    return tg_cat(b, parts, cuts->count, cuts->axis);
}

static cutting rolled(tg_builder *b, tg_value x, int axis, tg_expr shift)
{
    tg_expr size = tg_size(b, x, axis);
    tg_expr moved =
        tg_expr_min(b->s, tg_expr_mod(b->s, shift, tg_expr_max(b->s, size, tg_fixed(b, 1))), size);
    tg_expr kept = tg_expr_sub(b->s, size, moved);
    return (cutting){axis, 2, {{kept, moved, 1}, {tg_fixed(b, 0), kept, 1}}};
}

tg_value tg_roll(tg_builder *b, tg_value x, const tg_expr *shifts)
{
    cutting cuts[TG_MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < tg_rank(x); axis++)
        if (shifts[axis])
            cuts[count++] = rolled(b, x, axis, shifts[axis]);
    return rejoin(b, x, cuts, count);
}

static tg_value roll(tg_builder *b, tg_call *call)
{
    tg_value given = tg_arg_self(b, call);
    tg_exprs shifts = tg_arg_sizes(b, call, "shifts"), axes = tg_arg_sizes(b, call, "dims");
    tg_expect(b, shifts.count == (axes.count ? axes.count : 1), "one shift for each axis");
    tg_value x = axes.count && tg_rank(given) ? given : tg_flatten(b, given, 0, tg_rank(given));
    tg_expr totals[TG_MAX_RANK] = {0};
    for (size_t i = 0; i < shifts.count; i++) {
        const int axis = axes.count ? tg_axis(b, tg_static_int(b, axes.items[i]), tg_rank(x)) : 0;
        totals[axis] =
            totals[axis] ? tg_expr_add(b->s, totals[axis], shifts.items[i]) : shifts.items[i];
    }
    return tg_reshape(b, tg_roll(b, x, totals), &given->shape);
}

/* Repeats `axis` as a whole or, if `interleaves`, each element of it. */
static tg_value repeat_axis(tg_builder *b, tg_value x, int axis, tg_expr times, bool interleaves)
{
    tg_require(b, tg_expr_ge(b->s, times, tg_fixed(b, 0)), "to repeat a tensor");
    tg_expect(b, axis < tg_rank(x), "a tensor with at least one axis");
    if (tg_expr_is(times, 1))
        return x;
    tg_view view = tg_view_begin(b, x);
    tg_view_push_axes(b, &view, x, 0, axis + interleaves);
    tg_view_push(b, &view, times, TG_NO_AXIS);
    tg_view_push_axes(b, &view, x, axis + interleaves, tg_rank(x));
    return tg_flatten(b, tg_view_of(b, x, &view), axis, axis + 2);
}

static tg_value repeat(tg_builder *b, tg_call *call)
{
    tg_value x = tg_arg_self(b, call);
    tg_shape times = tg_arg_shape(b, call, call->args.items[1].name);
    while (tg_rank(x) < times.rank)
        x = tg_unsqueeze(b, x, 0);
    for (int i = 0; i < times.rank; i++)
        x = repeat_axis(b, x, tg_rank(x) - (int)times.rank + i, times.sizes[i], false);
    return x;
}

static tg_value repeat_interleave(tg_builder *b, tg_call *call)
{
    int axis;
    tg_value x = tg_arg_along_axis(b, call, &axis);
    return repeat_axis(b, x, axis, tg_arg_size(b, call, "repeats"), true);
}

enum { CONSTANT, REFLECT, REPLICATE, CIRCULAR, BY_NAME };

/* For a mode other than constant. */
static cutting bordered(tg_builder *b, tg_value x, int axis, int mode, tg_expr before,
                        tg_expr after)
{
    tg_shapes *s = b->s;
    tg_expr size = x->shape.sizes[axis], zero = tg_fixed(b, 0),
            last = tg_expr_linear(s, 1, size, -1);
    if (mode == REPLICATE) {
        tg_require(b, tg_expr_ge(s, last, zero), "to pad with the edge");
        return (cutting){axis, 3, {{zero, before, 0}, {zero, size, 1}, {last, after, 0}}};
    }
    for (int side = 0; side < 2; side++)
        tg_require(b, tg_expr_ge(s, mode == REFLECT ? last : size, side ? after : before),
                   "to pad an axis with its own elements");
    if (mode == CIRCULAR)
        return (cutting){
            axis,
            3,
            {{tg_expr_sub(s, size, before), before, 1}, {zero, size, 1}, {zero, after, 1}}};
    return (cutting){
        axis,
        3,
        {{before, before, -1}, {zero, size, 1}, {tg_expr_linear(s, 1, size, -2), after, -1}}};
}

static int mode_named(tg_builder *b, const char *name)
{
    static const char *const names[] = {[CONSTANT] = "constant",
                                        [REFLECT] = "reflect",
                                        [REPLICATE] = "replicate",
                                        [CIRCULAR] = "circular"};
    for (int mode = 0; mode < (int)TG_COUNT(names); mode++)
        if (name && strcmp(name, names[mode]) == 0)
            return mode;
    tg_reject(b, TG_MALFORMED, "unknown padding mode");
}

tg_value tg_pad_ends(tg_builder *b, tg_value x, tg_expr amount, const char *mode)
{
    const int last = tg_rank(x) - 1;
    tg_expr amounts[TG_MAX_RANK] = {0};
    amounts[last] = amount;
    if (mode_named(b, mode) == CONSTANT)
        return tg_pad(b, x, amounts, amounts, tg_fixed(b, 0));
    const cutting cut = bordered(b, x, last, mode_named(b, mode), amount, amount);
    return rejoin(b, x, &cut, 1);
}

/* Pads by what is positive, then crops by what is negative. */
static tg_value pad(tg_builder *b, tg_call *call)
{
    tg_shapes *s = b->s;
    tg_value x = tg_arg_self(b, call);
    tg_exprs amounts = tg_arg_sizes(b, call, call->args.items[1].name);
    const int mode = call->op->variant == BY_NAME
                         ? mode_named(b, tg_arg_named(call, "mode")->string)
                         : call->op->variant;
    int rank = tg_rank(x), first = rank - (int)(amounts.count / 2);
    tg_expect(b, amounts.count % 2 == 0 && amounts.count / 2 <= (size_t)rank,
              "two amounts for each padded axis");
    tg_expr before[TG_MAX_RANK] = {0}, after[TG_MAX_RANK] = {0}, zero = tg_fixed(b, 0);
    tg_view kept = tg_view_whole(b, x);
    for (int axis = first; axis < rank; axis++) {
        const tg_expr *pair = amounts.items + (size_t)(rank - 1 - axis) * 2;
        before[axis] = tg_expr_max(s, pair[0], zero);
        after[axis] = tg_expr_max(s, pair[1], zero);
        kept.start[axis] = tg_expr_sub(s, before[axis], pair[0]);
        kept.shape.sizes[axis] =
            tg_expr_add(s, x->shape.sizes[axis], tg_expr_add(s, pair[0], pair[1]));
        tg_require(b, tg_expr_ge(s, kept.shape.sizes[axis], zero), "to crop an axis");
        if (mode == CIRCULAR) { /* which wraps around what is left after cropping */
            tg_expr added = tg_expr_add(s, before[axis], after[axis]),
                    left = tg_expr_sub(s, kept.shape.sizes[axis], added);
            tg_require(b, tg_expr_ge(s, left, zero), "to crop an axis");
            x = tg_narrow(b, x, axis, kept.start[axis], left);
            kept.start[axis] = zero;
        }
    }
    if (mode == CONSTANT)
        x = tg_pad(b, x, before, after,
                   tg_arg_is_given(call, "value") ? tg_arg_number(b, call, "value") : zero);
    cutting cuts[TG_MAX_RANK];
    size_t count = 0;
    for (int axis = first; axis < rank && mode != CONSTANT; axis++)
        cuts[count++] = bordered(b, x, axis, mode, before[axis], after[axis]);
    return tg_view_of(b, rejoin(b, x, cuts, count), &kept);
}

/* Splits the last three axes into `parts`, orders those as given, and merges them into `merged`. */
static tg_value regroup(tg_builder *b, tg_value x, const tg_shape *parts, const int order[5],
                        const tg_shape *merged)
{
    int leading = tg_rank(x) - 3, full_order[TG_MAX_RANK] = {0};
    tg_shape split = {0}, result = {0};
    tg_shape_push_axes(b, &split, &x->shape, 0, leading);
    tg_shape_push_axes(b, &split, parts, 0, 5);
    tg_shape_push_axes(b, &result, &x->shape, 0, leading);
    tg_shape_push_axes(b, &result, merged, 0, 3);
    for (int axis = 0; axis < split.rank; axis++)
        full_order[axis] = axis < leading ? axis : leading + order[axis - leading];
    return tg_reshape(b, tg_permute(b, tg_reshape(b, x, &split), full_order), &result);
}

static tg_value pixel_shuffle(tg_builder *b, tg_call *call)
{
    tg_shapes *s = b->s;
    tg_value x = tg_arg_self(b, call);
    tg_expr r = tg_arg_size(b, call, call->args.items[1].name), area = tg_expr_mul(s, r, r);
    tg_expr c = tg_size(b, x, -3), h = tg_size(b, x, -2), w = tg_size(b, x, -1);
    tg_require(b, tg_expr_gt(s, r, tg_fixed(b, 0)), "to shuffle pixels");
    if (call->op->variant) {
        c = tg_expr_floordiv(s, c, area);
        return regroup(b, x, TG_SHAPE(c, r, r, h, w), (int[]){0, 3, 1, 4, 2},
                       TG_SHAPE(c, tg_expr_mul(s, h, r), tg_expr_mul(s, w, r)));
    }
    h = tg_expr_floordiv(s, h, r);
    w = tg_expr_floordiv(s, w, r);
    return regroup(b, x, TG_SHAPE(c, h, r, w, r), (int[]){0, 2, 4, 1, 3},
                   TG_SHAPE(tg_expr_mul(s, c, area), h, w));
}

const tg_op tg_join_ops[] = {
    {"cat(tensors, dim=0)", cat},
    {"concat(tensors, dim=0)", cat},
    {"concatenate(tensors, dim=0)", cat},
    {"stack(tensors, dim=0)", stack},
    {"flip(self, dims)", flip},
    {"roll(self, shifts, dims=[])", roll},
    {"repeat(self, repeats)", repeat},
    {"tile(self, dims)", repeat},
    {"repeat_interleave.self_int(self, repeats, dim=None, output_size=None)", repeat_interleave},
    {"pad(self, pad, mode='constant', value=None)", pad, BY_NAME},
    {"constant_pad_nd(self, pad, value=0)", pad, CONSTANT},
    {"reflection_pad1d(self, padding)", pad, REFLECT},
    {"reflection_pad2d(self, padding)", pad, REFLECT},
    {"reflection_pad3d(self, padding)", pad, REFLECT},
    {"replication_pad1d(self, padding)", pad, REPLICATE},
    {"replication_pad2d(self, padding)", pad, REPLICATE},
    {"replication_pad3d(self, padding)", pad, REPLICATE},
    {"pixel_shuffle(self, upscale_factor)", pixel_shuffle, true},
    {"pixel_unshuffle(self, downscale_factor)", pixel_shuffle, false},
    {0},
};
