#include <libresnet.h>
#include <stdio.h>

int main(void)
{
    static float pixels[3 * 224 * 224];
    int64_t shape[] = {1, 3, 224, 224};
    DLTensor image = {pixels, {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, shape, NULL, 0}, scores;
    tg_instance *model;
    if (resnet_instance_new(NULL, &model) || resnet_instance_run(model, &image, 1, &scores, 1))
        return fprintf(stderr, "%s\n", resnet_instance_error(model)), 1;
    printf("%g\n", ((const float *)scores.data)[0]);
    resnet_instance_free(model);
    return 0;
}
