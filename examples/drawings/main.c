/* Calls an exported model, which is linked like any other library. `make demo` builds and runs it.
 */
#include <stdio.h>
#include <string.h>

#include "drawings.h"

enum { MOST_PIXELS = 64 * 64, FIGURE_COUNT = 4 };

static const char *const figures[FIGURE_COUNT] = {"box", "cross", "diamond", "triangle"};

/* `rows` ends with NULL. */
static tg_status classify(tg_instance *model, const char *const *rows)
{
    float pixels[MOST_PIXELS];
    int64_t height = 0, width = (int64_t)strlen(rows[0]);
    for (; rows[height]; height++) {
        printf("    %s\n", rows[height]);
        for (int64_t x = 0; x < width; x++)
            pixels[height * width + x] = rows[height][x] == '#' ? 1 : 0;
    }
    int64_t shape[] = {1, height, width};
    DLTensor input = {.data = pixels,
                      .device = {kDLCPU, 0},
                      .ndim = 3,
                      .dtype = {kDLFloat, 32, 1},
                      .shape = shape};
    DLTensor outputs[DRAWINGS_OUTPUT_COUNT];
    tg_status status = tg_instance_run(model, &input, 1, outputs, DRAWINGS_OUTPUT_COUNT);
    if (status != TG_OK) {
        printf("refused: %s\n\n", tg_instance_error(model));
        return status;
    }
    const float *probabilities = outputs[DRAWINGS_OUTPUT_PROBABILITIES].data;
    int best = 0;
    for (int i = 1; i < FIGURE_COUNT; i++)
        best = probabilities[i] > probabilities[best] ? i : best;
    printf("a %s, with probability %.3f\n\n", figures[best], probabilities[best]);
    return TG_OK;
}

int main(void)
{
    // clang-format off
    static const char *const diamond[] = {
        ".....#.....",
        "....#.#....",
        "...#...#...",
        "..#.....#..",
        "...#...#...",
        "....#.#....",
        ".....#.....",
        NULL,
    };
    static const char *const too_small[] = {
        "###",
        "#.#",
        "###",
        NULL,
    };
    // clang-format on
    tg_instance *model;
    int as_expected = tg_instance_new(NULL, &model) == TG_OK;
    if (!as_expected)
        fprintf(stderr, "%s\n", tg_instance_error(model));
    as_expected = as_expected && classify(model, diamond) == TG_OK &&
                  classify(model, too_small) == TG_GUARD_FAILED;
    tg_instance_free(model);
    return !as_expected;
}
