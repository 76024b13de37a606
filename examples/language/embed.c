/* Prints the vector of each line of standard input. */
#include <stdio.h>

#include "stream.h"

int main(void)
{
    tg_instance *model;
    tg_status status = tg_instance_new(NULL, &model);
    for (const char *line; status == TG_OK && (line = read_line()); puts("")) {
        DLTensor vector;
        status = call_with_text(model, 0, line, &vector);
        for (int64_t i = 0; status == TG_OK && i < vector.shape[0]; i++)
            printf("%.7f ", ((const float *)vector.data)[i]);
    }
    return finish(model, status);
}
