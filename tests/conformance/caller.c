/* Calls a library for a test that cannot load it: one for another machine, or in a chroot.
 * caller.py is the other end.
 *
 * All numbers are int64. A request is the counts of inputs and of outputs, and the inputs. The
 * reply is the status, and then the outputs and the inputs as they now are, or else the message
 * with its length in front. A tensor is its code, bits, rank, shape and bytes. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/tgrt.h"

enum { MOST_TENSORS = 256, MOST_AXES = 64 };

static void receive(void *data, size_t size)
{
    if (size && fread(data, size, 1, stdin) != 1)
        exit(0);
}

static int64_t receive_number(int64_t most)
{
    int64_t number;
    receive(&number, sizeof number);
    if (number < 0 || number > most)
        abort();
    return number;
}

static void send_number(int64_t number)
{
    fwrite(&number, sizeof number, 1, stdout);
}

static size_t bytes_of(const DLTensor *tensor)
{
    size_t bytes = tensor->dtype.bits / 8;
    for (int axis = 0; axis < tensor->ndim; axis++)
        bytes *= tensor->shape[axis];
    return bytes;
}

static DLTensor receive_tensor(int64_t shape[static MOST_AXES])
{
    DLTensor tensor = {.device = {kDLCPU, 0}, .dtype.lanes = 1, .shape = shape};
    tensor.dtype.code = receive_number(UINT8_MAX);
    tensor.dtype.bits = receive_number(UINT8_MAX);
    tensor.ndim = (int)receive_number(MOST_AXES);
    receive(shape, tensor.ndim * sizeof *shape);
    receive(tensor.data = malloc(bytes_of(&tensor) + 1), bytes_of(&tensor));
    return tensor;
}

static void send_tensor(const DLTensor *tensor)
{
    send_number(tensor->dtype.code);
    send_number(tensor->dtype.bits);
    send_number(tensor->ndim);
    fwrite(tensor->shape, sizeof *tensor->shape, tensor->ndim, stdout);
    fwrite(tensor->data, 1, bytes_of(tensor), stdout);
}

static void serve(const tg_functions *model, tg_instance *instance)
{
    static int64_t shapes[MOST_TENSORS][MOST_AXES];
    static DLTensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    const int64_t input_count = receive_number(MOST_TENSORS),
                  output_count = receive_number(MOST_TENSORS);
    for (int64_t i = 0; i < input_count; i++)
        inputs[i] = receive_tensor(shapes[i]);
    tg_status status = model->instance_run(instance, inputs, input_count, outputs, output_count);
    send_number(status);
    for (int64_t i = 0; !status && i < output_count + input_count; i++)
        send_tensor(i < output_count ? &outputs[i] : &inputs[i - output_count]);
    if (status) {
        send_number((int64_t)strlen(model->instance_error(instance)));
        fputs(model->instance_error(instance), stdout);
    }
    fflush(stdout);
    for (int64_t i = 0; i < input_count; i++)
        free(inputs[i].data);
}

#define FIND(name) memcpy(&model.name, &(void *){dlsym(library, "tg_" #name)}, sizeof(void *))

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!library) {
        fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: caller LIBRARY");
        return 1;
    }
    tg_functions model;
    FIND(instance_new), FIND(instance_run), FIND(instance_error);
    tg_instance *instance;
    if (model.instance_new(NULL, &instance))
        return 1;
    for (;;)
        serve(&model, instance);
}
