/* Classifies JPEG and PNG files. The library does it all: it takes a file's bytes, and gives the
 * five likeliest classes.
 *
 * usage: classify CLASSES.txt IMAGE... */
#include <stdio.h>
#include <stdlib.h>

#include "tgabi.h" /* or photos.h, which has it and a constant for each output */

enum { PROBABILITIES, CLASSES, OUTPUT_COUNT };
enum { CLASS_COUNT = 1000, LONGEST_NAME = 128 };

static char names[CLASS_COUNT][LONGEST_NAME];

static int read_names(const char *path)
{
    FILE *file = fopen(path, "r");
    int count = 0;
    while (file && count < CLASS_COUNT && fgets(names[count], LONGEST_NAME, file))
        count++;
    if (file)
        fclose(file);
    return count == CLASS_COUNT;
}

/* NULL on failure. */
static void *read_bytes(const char *path, int64_t *out_size)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return NULL;
    *out_size = fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    void *bytes = *out_size < 0 || fseek(file, 0, SEEK_SET) ? NULL : malloc((size_t)*out_size + 1);
    if (bytes && fread(bytes, 1, *out_size, file) != (size_t)*out_size) {
        free(bytes);
        bytes = NULL;
    }
    fclose(file);
    return bytes;
}

static tg_status classify(tg_instance *model, const char *path)
{
    int64_t size;
    DLTensor file = {read_bytes(path, &size), {kDLCPU, 0}, 1, {kDLUInt, 8, 1}, &size, NULL, 0};
    DLTensor outputs[OUTPUT_COUNT];
    if (!file.data) {
        perror(path);
        return TG_FAILED;
    }
    tg_status status = tg_instance_run(model, &file, 1, outputs, OUTPUT_COUNT);
    free(file.data);
    if (status != TG_OK) {
        fprintf(stderr, "%s: %s\n", path, tg_instance_error(model));
        return status;
    }
    const float *probabilities = outputs[PROBABILITIES].data;
    const int64_t *classes = outputs[CLASSES].data;
    printf("%s\n", path);
    for (int i = 0; i < outputs[CLASSES].shape[0]; i++)
        printf("  %.6f  %3d  %s", probabilities[i], (int)classes[i], names[classes[i]]);
    return TG_OK;
}

int main(int argc, char **argv)
{
    if (argc < 3 || !read_names(argv[1])) {
        fprintf(stderr, "usage: classify CLASSES.txt IMAGE...\n");
        return TG_BAD_ARGUMENT;
    }
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model), worst = status;
    if (status != TG_OK)
        fprintf(stderr, "%s\n", tg_instance_error(model));
    for (int i = 2; i < argc && status == TG_OK; i++) {
        tg_status own = classify(model, argv[i]);
        worst = own > worst ? own : worst;
    }
    tg_instance_free(model);
    return (int)worst;
}
