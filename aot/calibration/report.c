/* What people read of a manifest's "quantisation". */
#include <math.h>
#include <string.h>

#include "aot/calibration/calibration.h"

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void count_formats(tg_text *out, const json_t *layers)
{
    const char *joint = "layers  ";
    for (size_t format = TG_COUNT(tg_formats); format--;) {
        size_t count = 0;
        for (size_t i = 0; i < json_array_size(layers); i++)
            count +=
                strcmp(text_of(json_array_get(layers, i), "format"), tg_formats[format].name) == 0;
        if (count)
            tg_text_printf(out, "%s%zu in %s", joint, count, tg_formats[format].name);
        joint = count ? ", " : joint;
    }
    tg_text_printf(out, json_array_size(layers) ? ", which `tgexport explain` lists\n"
                                                : "layers  none gains from integers\n");
}

const char *tg_quantisation_summary(tg_arena *arena, const json_t *quantisation)
{
    if (!json_is_object(quantisation))
        return "";
    tg_text out = {.arena = arena};
    count_formats(&out, json_object_get(quantisation, "layers"));
    const double measured = number_of(quantisation, "measured_on"),
                 calibrated = number_of(quantisation, "calibrated_on");
    if (measured > 0)
        tg_text_printf(&out,
                       "error   %.3g against float32 (the bound is %g), on %.0f sample%s; "
                       "calibrated on %.0f other%s\n",
                       json_is_null(json_object_get(quantisation, "error"))
                           ? INFINITY
                           : number_of(quantisation, "error"),
                       number_of(quantisation, "max_error"), measured, measured > 1 ? "s" : "",
                       calibrated, calibrated == 1 ? "" : "s");
    else
        tg_text_printf(&out,
                       "error   not measured: --samples would measure it, and make it smaller\n");
    return out.data;
}

const char *tg_quantisation_table(tg_arena *arena, const json_t *quantisation)
{
    const json_t *layers = json_object_get(quantisation, "layers");
    tg_text out = {.arena = arena};
    tg_text_printf(&out, "%-7s %9s  %s\n", "format", "own error", "layer");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i), *shape = json_object_get(layer, "shape");
        const char *error = json_is_number(json_object_get(layer, "error"))
                                ? tg_format(arena, "%.4f", number_of(layer, "error"))
                                : "";
        tg_text_printf(&out, "%-7s %9s  %s %lld x %lld%s%s\n", text_of(layer, "format"), error,
                       text_of(layer, "kind"), json_integer_value(json_array_get(shape, 0)),
                       json_integer_value(json_array_get(shape, 1)),
                       *text_of(layer, "origin") ? " at " : "", text_of(layer, "origin"));
    }
    return out.data;
}
