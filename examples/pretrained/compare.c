/* Opens a package with libtgrt, makes the calls that trace.py recorded, and compares each answer
 * with PyTorch's. `make examples` builds and runs it.
 *
 * usage: compare PACKAGE CALLS float32|int64 INPUT_COUNT */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tgrt.h"

enum { MOST_AXES = 4, MOST_INPUTS = 2 };

static const double tolerance = 1e-4; /* of the answer's largest magnitude */
static const DLDataType float32 = {kDLFloat, 32, 1}, int64 = {kDLInt, 64, 1};

static size_t element_count(const DLTensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++)
        count *= tensor->shape[axis];
    return count;
}

/* The caller frees out->data, whatever the result. */
static bool read_tensor(FILE *file, DLDataType dtype, int64_t *shape, DLTensor *out)
{
    int64_t rank;
    if (fread(&rank, sizeof rank, 1, file) != 1 || rank < 1 || rank > MOST_AXES ||
        fread(shape, sizeof *shape, rank, file) != (size_t)rank)
        return false;
    *out = (DLTensor){.device = {kDLCPU, 0}, .ndim = (int)rank, .dtype = dtype, .shape = shape};
    size_t bytes = element_count(out) * dtype.bits / 8;
    return (out->data = malloc(bytes)) && fread(out->data, bytes, 1, file) == 1;
}

static bool agrees(const DLTensor *input, const DLTensor *got, const DLTensor *want)
{
    bool is_comparable = got->ndim == want->ndim &&
                         memcmp(got->shape, want->shape, got->ndim * sizeof(int64_t)) == 0;
    const float *ours = got->data, *theirs = want->data;
    double largest = 0, difference = 0;
    for (size_t i = 0; is_comparable && i < element_count(want); i++) {
        is_comparable = isfinite(ours[i]);
        largest = fmax(largest, fabsf(theirs[i]));
        difference = fmax(difference, fabsf(ours[i] - theirs[i]));
    }
    bool is_close = is_comparable && difference <= tolerance * largest;
    for (int axis = 0; axis < input->ndim; axis++)
        printf("%s%ld", axis ? ", " : "input [", (long)input->shape[axis]);
    printf("]: %s PyTorch; largest difference %.1e in values up to %.2f\n",
           is_close ? "agrees with" : "DIFFERS from", difference, largest);
    return is_close;
}

static bool compare_call(const tg_functions *model, tg_instance *instance, FILE *calls,
                         DLDataType dtype, int input_count)
{
    DLTensor tensors[MOST_INPUTS + 1] = {0}, answer;
    int64_t shapes[MOST_INPUTS + 1][MOST_AXES];
    bool is_read = true;
    for (int i = 0; i <= input_count && is_read; i++)
        is_read = read_tensor(calls, i < input_count ? dtype : float32, shapes[i], &tensors[i]);
    bool ran = is_read && model->instance_run(instance, tensors, input_count, &answer, 1) == TG_OK;
    if (!ran)
        fprintf(stderr, "%s\n", is_read ? model->instance_error(instance) : "a call is cut short");
    bool is_right = ran && agrees(&tensors[0], &answer, &tensors[input_count]);
    for (int i = 0; i <= input_count; i++)
        free(tensors[i].data);
    return is_right;
}

static bool compare_calls(const tg_functions *model, FILE *calls, DLDataType dtype, int input_count)
{
    tg_instance *instance;
    bool is_right = model->instance_new(NULL, &instance) == TG_OK;
    if (!is_right)
        fprintf(stderr, "%s\n", model->instance_error(instance));
    do
        is_right = is_right && compare_call(model, instance, calls, dtype, input_count);
    while (is_right && ungetc(getc(calls), calls) != EOF);
    model->instance_free(instance);
    return is_right;
}

int main(int argc, char **argv)
{
    int input_count = argc == 5 ? (int)strtol(argv[4], NULL, 10) : 0;
    FILE *calls = input_count >= 1 && input_count <= MOST_INPUTS ? fopen(argv[2], "rb") : NULL;
    if (!calls) {
        fputs("usage: compare PACKAGE CALLS float32|int64 INPUT_COUNT\n", stderr);
        return 2;
    }
    tg_package *package;
    bool is_right = tg_package_open(argv[1], &package) == TG_OK;
    if (!is_right)
        fprintf(stderr, "%s\n", tg_package_error(package));
    is_right = is_right && compare_calls(tg_package_functions(package), calls,
                                         strcmp(argv[3], "int64") ? float32 : int64, input_count);
    tg_package_close(package);
    fclose(calls);
    return !is_right;
}
