/* Opens the package of examples/drawings with libtgrt, and shows it a cross.
 *
 *     cc main.c $(pkg-config --cflags --libs tgrt) && ./a.out drawings.tgx */
#include <stdio.h>

#include <tgrt.h>

enum { SIDE = 9 };

static tg_status classify(const tg_functions *model, tg_instance *instance)
{
    float pixels[SIDE][SIDE] = {{0}};
    for (int i = 1; i < SIDE - 1; i++)
        pixels[i][SIDE / 2] = pixels[SIDE / 2][i] = 1;
    DLTensor input = {pixels, {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, (int64_t[]){1, SIDE, SIDE}},
             output;
    tg_status status = model->instance_run(instance, &input, 1, &output, 1);
    for (int64_t i = 0; status == TG_OK && i < output.shape[1]; i++)
        printf("%.4f\n", ((const float *)output.data)[i]);
    return status;
}

int main(int argc, char **argv)
{
    tg_package *package;
    tg_status status = tg_package_open(argc > 1 ? argv[1] : "drawings.tgx", &package);
    if (status == TG_OK) {
        const tg_functions *model = tg_package_functions(package);
        tg_instance *instance;
        if ((status = model->instance_new(NULL, &instance)) || (status = classify(model, instance)))
            fprintf(stderr, "%s\n", model->instance_error(instance));
        model->instance_free(instance);
    } else {
        fprintf(stderr, "%s\n", tg_package_error(package));
    }
    tg_package_close(package);
    return status;
}
